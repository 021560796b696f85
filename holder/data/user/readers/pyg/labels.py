"""The labels of PyG graphs: `y`, on the graphs or on their nodes, and the nodes' masks."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from holder.data.io.masks import MASKS, parts_by_mask
from holder.data.user.readers.pyg.graph import array_of, placed
from holder.data.user.readers.source import NodeLabels, Row, Source
from holder.support.errors import HolderError

_SHAPES = "Give y the shape [1, targets] for a graph's labels, or [nodes, targets] for its nodes'."


def with_labels(source: Source, rows: list[Row]) -> Source:
    given = [placed(row, partial(array_of, name="y")) for row in rows]
    ys = [np.empty(0) if y is None else y.reshape(-1) for y in given]
    width = next((len(y) for y in ys if len(y)), 0)
    if not width:
        raise HolderError("The graphs have no labels. Set y on each, to its class or its values.")
    notes, on_nodes = source.notes, _on_nodes(source, rows, given)
    if on_nodes:
        return _with_node_labels(source, rows, given)
    if on_nodes is None:
        notes += (f"y has an entry for each node, and is read as {width} targets of the graph. {_SHAPES}",)
    for row, y in zip(rows, ys, strict=True):
        if len(y) not in (0, width):
            raise HolderError(f"The y of {row.place} has {len(y)} entries, and that of others {width}. {_SHAPES}")
    targets = _target_names(width)
    rows = [replace(row, cells=tuple(map(_cell, y)) or ("",) * width) for row, y in zip(rows, ys, strict=True)]
    return replace(source, columns=targets, targets=targets, records=rows.__iter__, notes=notes, task_hint=_task(ys))


def _on_nodes(source: Source, rows: list[Row], ys: list[np.ndarray | None]) -> bool | None:
    """None if it may be either: all graphs have n nodes, no masks, and a y of the shape [n]."""
    labelled = [(row, np.atleast_1d(y)) for row, y in zip(rows, ys, strict=True) if y is not None and y.size]
    lengths = {len(y) for _, y in labelled}
    if lengths == {1} or not all(len(y) == placed(row, source.build).num_nodes for row, y in labelled):
        return False
    first, y = labelled[0]
    return len(lengths) > 1 or len(labelled) == 1 or y.ndim > 1 or any(key in first.content for key in MASKS) or None


def _with_node_labels(source: Source, rows: list[Row], ys: list[np.ndarray | None]) -> Source:
    tables: list[np.ndarray] = []
    for row, y in zip(rows, ys, strict=True):
        if y is None or not y.size:
            raise row.refusal("It has no y, and other graphs have one on their nodes. Give it one, or leave it out.")
        tables.append(y.reshape(len(np.atleast_1d(y)), -1))
        if tables[-1].shape[1] != tables[0].shape[1]:
            raise row.refusal(f"Its y has other columns than the first graph's {tables[0].shape[1]}. Match them.")
    table, targets = np.concatenate(tables), _target_names(tables[0].shape[1])
    masks = _masks(rows, [len(own) for own in tables])
    labels = NodeLabels([tuple(map(_cell, node)) for node in table], masks)
    rows = [replace(row, cells=("",) * len(targets)) for row in rows]
    hint = _task(list(table))
    return replace(source, columns=targets, targets=targets, records=rows.__iter__, task_hint=hint, node_labels=labels)


def _masks(rows: list[Row], sizes: list[int]) -> np.ndarray | None:
    if not any(name in row.content for row in rows for name in MASKS):
        return None
    tables = [placed(row, partial(parts_by_mask, size=size)) for row, size in zip(rows, sizes, strict=True)]
    for row, table in zip(rows, tables, strict=True):
        if table.shape[1] != tables[0].shape[1]:
            raise row.refusal(f"Its masks have other columns than the first graph's {tables[0].shape[1]}. Match them.")
    return np.concatenate(tables)


def _target_names(width: int) -> tuple[str, ...]:
    return ("y",) if width == 1 else tuple(f"y[{column}]" for column in range(width))


def _cell(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, np.floating) else str(value)


def _task(ys: list[np.ndarray]) -> str | None:
    """As in PyTorch's losses: one integer is a class, and floats are quantities unless they are all 0 or 1."""
    values = np.concatenate([y for y in ys if len(y)])
    if values.dtype.kind == "f":
        return None if np.isin(values[~np.isnan(values)], (0, 1)).all() else "regression"
    single = max(map(len, ys)) == 1
    return (
        "classification" if values.dtype.kind in "iu" and single and 2 * len(np.unique(values)) <= len(values) else None
    )
