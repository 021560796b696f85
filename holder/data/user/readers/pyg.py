"""PyG graphs as rows, with the chosen attributes as their features."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from holder.data.dataset import PARTS
from holder.data.io.masks import MASKS, parts_by_mask
from holder.data.io.unpickle import unpickle_graphs
from holder.data.sources.tu import one_way_notes
from holder.data.user.readers.extras import extra_rows, find_extra, is_passed
from holder.data.user.readers.source import MAX_NODES, PART_NAMES, Attribute, Graph, NodeLabels, Row, Selection, Source
from holder.data.user.readers.transforms import first_draw, has_transform
from holder.support.errors import HolderError
from holder.support.resources import require_memory

# Wider or more varied integers, such as a bag of words or counts, are read as numbers.
MAX_LABEL_COLUMNS = 64
MAX_CATEGORIES = 1000

_QUANTITIES = ("pos", "edge_weight")  # numbers, even if they are integers
_STRUCTURE = ("edge_index", "num_nodes", "y", *MASKS)
_SHAPES = "Give y the shape [1, targets] for a graph's labels, or [nodes, targets] for its nodes'."


def listed(items: Any) -> list[Any]:
    """One input, a sequence, a Batch or a loader, as a list of single inputs."""
    if hasattr(type(items), "columns"):  # iterating over it would give the names of its columns
        raise HolderError('This is a whole table. Give its column of molecules or graphs, such as table["smiles"].')
    if has_transform(items):
        return first_draw(items)
    several = isinstance(items, Iterable) or hasattr(items, "__len__")
    given = items if several and not isinstance(items, str | Data) else [items]
    return [one for item in given for one in (item.to_data_list() if isinstance(item, Batch) else [item])]


def parts_of(given: Any) -> dict[str, list[Any]]:
    """The graphs of a dict under the names in PARTS, or those of a sequence under the name ""."""
    if not isinstance(given, Mapping):
        return {"": listed(given)}
    sides = [PART_NAMES.get(str(name).casefold(), -1) for name in given]
    if -1 in sides or 0 not in sides or len(set(sides)) < len(sides):
        keys = ", ".join(map(str, given))[:200]
        raise HolderError(f"The dict has the keys {keys}. It needs train, and may have val and test.")
    by_side = dict(zip(sides, given.values(), strict=True))
    return {PARTS[side]: listed(by_side[side]) for side in sorted(by_side)}


def pyg_source(
    parts: Mapping[str, Sequence[Any]], selection: Selection, *, labelled: bool = True, file: Path | None = None
) -> Source:
    """Graphs as an opened file. Its columns are the entries of `y`, or if not `labelled` the graph's number."""
    rows = []
    for name, part in parts.items():
        place = ", ".join(str(word) for word in (file, name) if word)
        if not len(part):
            raise HolderError(f"There are no graphs{f' in {place}' if place else ''}. Give at least one.")
        rows += [Row(place, number, (str(number),), graph, counted="graph") for number, graph in enumerate(part)]
    for row in rows:
        placed(row, _check_type)
    graphs = [row.content for row in rows]
    selection = replace(selection, nodes=_resolved(selection.nodes, graphs), edges=_resolved(selection.edges, graphs))
    selection = _with_extras(selection, rows) if selection.wanted else selection
    if (near := selection.neighbourhoods) and near.span is None:
        selection = replace(selection, neighbourhoods=near.spanning([placed(row, _positions) for row in rows]))
    read = [one.name for one in selection.nodes + selection.edges] + [one.name for one in selection.extras]
    unread = tuple(key for key in _keys(graphs) if key not in (*_STRUCTURE, *read) and not (near and key == "pos"))
    split = None
    if "" not in parts:
        numbers = iter(range(len(rows)))
        split = {name: [next(numbers) for _ in parts.get(name, ())] for name in PARTS}
    source = Source(
        file or Path("the graphs"),
        "graphs",
        ("graph",),
        len(rows),
        rows.__iter__,
        partial(pyg_graph, selection=selection),
        (*(_notes(selection, unread) if labelled else ()), *(() if near else _direction_notes(graphs))),
        split=split,
        selection=selection,
        unread=unread,
    )
    return _with_labels(source, rows) if labelled else source


def open_pt(path: Path, content: bytes, selection: Selection, labelled: bool) -> Source:
    """A saved list of graphs, a dict of such lists, or the processed file of an InMemoryDataset."""
    saved = unpickle_graphs(content, path)
    try:
        parts = parts_of(saved)
    except HolderError as error:
        raise HolderError(f"{path} must hold a list of PyG graphs. {error}") from None
    return pyg_source(parts, selection, labelled=labelled, file=path)


def placed(row: Row, read: Any) -> Any:
    """`read` of the row's graph, with the row's place in any error."""
    try:
        return read(row.content)
    except HolderError as error:
        raise row.refusal(str(error)) from None


def pyg_graph(graph: Any, selection: Selection) -> Graph:
    """The selected attributes of a Data, checked and set side by side."""
    _check_type(graph)
    edges = _edges(graph)
    size = _size(graph, edges, selection)
    if not 0 < size <= MAX_NODES:
        raise HolderError(f"It has {size:,} nodes, and needs from 1 to {MAX_NODES:,}. Check x or num_nodes.")
    if len(outside := np.flatnonzero(((edges < 0) | (edges >= size)).any(0))):
        edge = tuple(edges[:, outside[0]].tolist())
        raise HolderError(f"Edge {outside[0]}, {edge}, points outside its {size} nodes. Number them from 0.")
    node_labels, node_values = _features(graph, selection.nodes, size, "node")
    edge_labels, edge_values = _features(graph, selection.edges, edges.shape[1], "edge")
    if selection.neighbourhoods:
        edges, edge_values = selection.neighbourhoods.edges(_positions(graph))
    extras = {one.name: extra_rows(one, _array(graph, one.name), size, edges.shape[1]) for one in selection.extras}
    return Graph(size, edges, node_labels, edge_labels, node_values, edge_values, extras)


def _positions(graph: Data) -> np.ndarray:
    pos = _array(graph, "pos")
    if pos is None or not pos.size:
        raise HolderError("It has no pos, from which dataset.radius and dataset.neighbours build its edges.")
    _table(pos, "pos", size := _size(graph, _edges(graph), Selection()), "node")
    return pos.reshape(size, -1)


def _with_extras(selection: Selection, rows: list[Row]) -> Selection:
    """The selection with those of its `wanted` attributes that the graphs have."""
    sizes, found = [], []
    for row in rows:
        edges = placed(row, _edges)
        sizes.append((_size(row.content, edges, selection), edges.shape[1]))
    for name in _keys([row.content for row in rows]):
        if is_passed(name, selection.wanted):
            with suppress(HolderError):  # a list of things that differ in length is no table
                found.append(find_extra(name, [_array(row.content, name) for row in rows], sizes))
    extras = tuple(one for one in found if one and not (one.level == "edge" and selection.neighbourhoods))
    return replace(selection, extras=extras, wanted=())


def _check_type(graph: Any) -> None:
    if not isinstance(graph, Data):
        raise HolderError(f"It is a {type(graph).__name__}. Give torch_geometric.data.Data objects.")


def _array(graph: Data, name: str) -> np.ndarray | None:
    value = graph.stores[0].get(name)
    if isinstance(value, torch.Tensor):
        if value.numel() > 10**7:  # a sparse or expanded tensor may claim any size
            require_memory(16.0 * value.numel(), f"Its {name}", "Give fewer features.")
        value = value.detach().cpu().to_dense()
        value = value.float() if value.dtype == torch.bfloat16 else value
    try:
        return None if value is None else np.asarray(value)
    except ValueError:
        raise HolderError(f"The rows of {name} differ in length.") from None


def _edges(graph: Data) -> np.ndarray:
    edges = _array(graph, "edge_index")
    if edges is None and any(key in graph for key in ("adj", "adj_t")):
        raise HolderError("It has an adjacency matrix and no edge_index. Convert the matrix to an edge_index.")
    if edges is None or not edges.size:
        return np.empty((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iuf" or (edges % 1 != 0).any():
        raise HolderError(f"edge_index is {edges.dtype} {list(edges.shape)}. It must be integers of shape [2, edges].")
    return edges.astype(np.int64)


def _size(graph: Data, edges: np.ndarray, selection: Selection) -> int:
    if "num_nodes" in graph:
        return int(graph.num_nodes)
    for name in ("x", "pos", *(attribute.name for attribute in selection.nodes)):
        if (table := _array(graph, name)) is not None:
            return len(np.atleast_1d(table))
    return int(edges.max(initial=-1)) + 1


def _features(
    graph: Data, attributes: Sequence[Attribute], rows: int, what: str
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The labels and the values of the nodes, or of the edges."""
    labels, values = [], []
    for attribute in attributes:
        table = _table(_array(graph, attribute.name), attribute.name, rows, what)
        if attribute.chosen and rows:
            if table is None:
                raise HolderError(f"It has no {attribute.name}, which is one of the model's {what} features.")
            if attribute.width not in (None, table.shape[1]):
                raise HolderError(f"Its {attribute.name} has width {table.shape[1]}, and needs {attribute.width}.")
        if table is not None and attribute.labels and (table.dtype.kind == "i" or not (table % 1).any()):
            labels.append(table.astype(np.int64))
        elif table is not None:
            values.append(_as_floats(table))
    return np.hstack(labels) if labels else None, np.hstack(values) if values else None


def _table(table: np.ndarray | None, name: str, rows: int, what: str) -> np.ndarray | None:
    if table is None or (not table.size and (not rows or len(table) == rows)):
        return None
    table = np.atleast_1d(table)
    if len(table) != rows or table.dtype.kind not in "biuf":
        raise HolderError(
            f"{name} is {table.dtype} {list(table.shape)}. It needs a row of numbers for each of {rows} {what}s."
        )
    table = table.reshape(rows, -1)
    if table.dtype.kind == "f" and len(bad := np.argwhere(~(np.abs(table) <= np.finfo(np.float32).max))):
        row, column = bad[0]
        raise HolderError(f"{name} is {table[row, column]} at {what} {row}, column {column}. Give finite numbers.")
    return table.astype(np.int64) if table.dtype.kind in "iu" else _as_floats(table)


def _as_floats(table: np.ndarray) -> np.ndarray:
    return table.astype(np.promote_types(table.dtype, np.float32))


def _resolved(attributes: Sequence[Attribute], graphs: Sequence[Data]) -> tuple[Attribute, ...]:
    """Let the graphs decide which attributes are categories, where a trained model has not."""
    return tuple(_judged(attribute, graphs) if attribute.labels is None else attribute for attribute in attributes)


def _judged(attribute: Attribute, graphs: Sequence[Data]) -> Attribute:
    name = attribute.name
    if attribute.chosen and (name in _STRUCTURE or not any(name in graph for graph in graphs)):
        usable = ", ".join(key for key in _keys(graphs) if key not in _STRUCTURE) or "none"
        raise HolderError(
            f"The graphs have no feature {name!r}. Their attributes beside the edges and y are: {usable}."
        )
    tables = []
    for graph in graphs:
        try:
            table = _array(graph, name)
        except HolderError:  # it is reported with its place when the graph is built
            continue
        if table is not None and table.size:
            tables.append(table.reshape(len(np.atleast_1d(table)), -1))
    width = tables[0].shape[1] if tables else None
    labels = (
        name not in _QUANTITIES
        and 0 < (width or 0) <= MAX_LABEL_COLUMNS
        and all(table.dtype.kind in "iu" and table.shape[1] == width for table in tables)
        and all(len(np.unique(column)) <= MAX_CATEGORIES for column in np.concatenate(tables).T)
    )
    return replace(attribute, labels=labels, width=width)


def _keys(graphs: Sequence[Data]) -> list[str]:
    return sorted({key for graph in graphs for key in graph.keys()})  # noqa: SIM118 (a Data iterates over pairs)


def _notes(selection: Selection, unread: Sequence[str]) -> Iterable[str]:
    if near := selection.neighbourhoods:
        yield f"All edges are built from pos. Each holds its length, as Gaussians from 0 to {near.span:g}."
    for attribute in (*selection.nodes, *selection.edges):
        if attribute.labels:
            yield (
                f"The integer columns of {attribute.name} are read as categories. Convert them to floats to have them"
                " read as numbers."
            )
    if unread:
        yield (
            f"These attributes of the graphs are not used: {', '.join(unread)}. To use one, list it in"
            " dataset.node_features or dataset.edge_features, as in [x,pos]."
        )


def _direction_notes(graphs: Sequence[Data]) -> list[str]:
    edges, nodes = [np.empty((2, 0), np.int64)], 1
    for graph in graphs:
        with suppress(HolderError):  # it is reported with its place when the graph is built
            own = _edges(graph).clip(0, MAX_NODES)
            edges.append(own + nodes)
            nodes += int(own.max(initial=-1)) + 1
    source, target = np.hstack(edges)
    return one_way_notes(np.unique(source * nodes + target), nodes)


def _with_labels(source: Source, rows: list[Row]) -> Source:
    given = [placed(row, partial(_array, name="y")) for row in rows]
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
