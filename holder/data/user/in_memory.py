"""Graphs and molecules that are handed over in Python."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holder.data.user.coding import Coding, stacked
from holder.data.user.inputs import Chunk, InputSpec
from holder.data.user.readers.chemistry import molecular_graph
from holder.data.user.readers.source import MAX_NODES, Graph, Row, Source, built
from holder.support.errors import HolderError

# Wider or more varied integers, such as a bag of words or counts, are read as numbers.
MAX_LABEL_COLUMNS = 64
MAX_CATEGORIES = 1000


def graph_source(graphs: Iterable[Any]) -> tuple[Source, str | None]:
    """Labelled PyG graphs as an opened file, and the task that the type of `y` tells, if it does."""
    graphs = _listed(graphs)
    checked = [_placed(number, _tables, graph) for number, graph in enumerate(graphs)]
    categorical = [_are_labels([tables[part] for tables in checked]) for part in (2, 3)]
    ys = [_placed(number, _label, graph) for number, graph in enumerate(graphs)]
    width = max(map(len, ys))
    if not width:
        raise HolderError("The graphs have no labels. Set y on each, to its class or its values.")
    if (
        odd := next((number for number, y in enumerate(ys) if len(y) not in (0, len(ys[0]) or width)), None)
    ) is not None:
        raise HolderError(
            f"The y of graph {odd} has {len(ys[odd])} entries, and that of others {len(ys[0]) or width}. It must hold"
            " the targets of the whole graph, not one for each node."
        )
    targets = ("y",) if width == 1 else tuple(f"y[{column}]" for column in range(width))
    cells = [tuple(map(_cell, y)) or ("",) * width for y in ys]
    rows = [Row("", number, cells[number], tables, counted="graph") for number, tables in enumerate(checked)]
    build = partial(_graph, node_labels=categorical[0], edge_labels=categorical[1])
    notes = tuple(
        f"The integer columns of {name} are read as categories. Convert them to floats to have them read as numbers."
        for name, labels in zip(("x", "edge_attr"), categorical, strict=True)
        if labels
    )
    return Source(
        Path("the graphs"), "graphs", targets, len(rows), rows.__iter__, build, notes, targets=targets
    ), _task(ys)


def encode_inputs(inputs: Iterable[Any], spec: InputSpec, size: int = 512) -> Iterator[Chunk]:
    """New PyG graphs, SMILES or RDKit molecules, encoded for a model. A molecule that is unreadable gets a reason."""
    return spec.chunks((_new_row(number, item, spec) for number, item in enumerate(_listed(inputs))), size)


def _listed(items: Any) -> list[Any]:
    from torch_geometric.data import Batch, Data

    if hasattr(type(items), "columns"):  # iterating over it would give the names of its columns
        raise HolderError('This is a whole table. Give its column of molecules or graphs, such as table["smiles"].')
    several = isinstance(items, Iterable) or hasattr(items, "__len__")
    given = items if several and not isinstance(items, str | Data) else [items]
    listed = [one for item in given for one in (item.to_data_list() if isinstance(item, Batch) else [item])]
    if not listed:
        raise HolderError("There are no graphs. Give at least one.")
    return listed


def _new_row(number: int, item: Any, spec: InputSpec) -> Row:
    if item is None or (isinstance(item, float) and math.isnan(item)):  # what RDKit and pandas leave for a bad one
        return Row("", number, ("",), reason="The input is missing.", counted="input")
    if isinstance(item, str) or hasattr(item, "GetNumAtoms"):
        if spec.kind != "molecules":
            raise HolderError(f"Input {number} is a molecule, and the model was trained on graphs. Give it PyG graphs.")
        return built(Row("", number, (item if isinstance(item, str) else "",), item, counted="input"), molecular_graph)
    tables = _placed(number, _tables, item)
    tables = (*tables[:2], _as_labels(tables[2], spec.nodes), _as_labels(tables[3], spec.edges))
    graph = _graph(tables, node_labels=spec.nodes.embed, edge_labels=spec.edges.embed)
    row = Row("", number, ("",), graph=graph, counted="graph")
    if (misfit := spec.misfit(graph)) is not None:
        raise HolderError(f"Graph {number}: {misfit} Give the features that the model was trained on.")
    return row


def _placed(number: int, read: Any, graph: Any) -> Any:
    try:
        return read(graph)
    except HolderError as error:
        raise HolderError(f"Graph {number}: {error}") from None


def _array(value: Any, name: str) -> np.ndarray:
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().to_dense()
        value = value.float() if value.dtype == torch.bfloat16 else value
    try:
        return np.asarray(value)
    except ValueError:
        raise HolderError(f"The rows of {name} differ in length.") from None


def _tables(graph: Any) -> tuple[int, np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The number of nodes, edge_index, x and edge_attr, checked."""
    from torch_geometric.data import Data

    if not isinstance(graph, Data):
        raise HolderError(f"It is a {type(graph).__name__}. Give torch_geometric.data.Data objects.")
    if graph.edge_index is None and any(key in graph for key in ("adj", "adj_t")):
        raise HolderError("It has an adjacency matrix and no edge_index. Convert the matrix to an edge_index.")
    edges = np.empty((2, 0)) if graph.edge_index is None else _array(graph.edge_index, "edge_index")
    edges = edges if edges.size else np.empty((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iuf" or (edges % 1 != 0).any():
        raise HolderError(f"edge_index is {edges.dtype} {list(edges.shape)}. It must be integers of shape [2, edges].")
    edges = edges.astype(np.int64)
    x = None if graph.x is None else _array(graph.x, "x")
    if "num_nodes" in graph or graph.pos is not None:
        size = graph.num_nodes
    else:
        size = int(edges.max(initial=-1)) + 1 if x is None else len(np.atleast_1d(x))
    if not 0 < size <= MAX_NODES:
        raise HolderError(f"It has {size:,} nodes, and needs from 1 to {MAX_NODES:,}. Set x or num_nodes.")
    if len(outside := np.flatnonzero(((edges < 0) | (edges >= size)).any(0))):
        edge = tuple(edges[:, outside[0]].tolist())
        raise HolderError(f"Edge {outside[0]}, {edge}, points outside its {size} nodes. Number them from 0.")
    edge_attr = None if graph.edge_attr is None else _array(graph.edge_attr, "edge_attr")
    return size, edges, _table(x, "x", size, "node"), _table(edge_attr, "edge_attr", edges.shape[1], "edge")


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
    return table.astype(np.int64) if table.dtype.kind in "iu" else table.astype(np.float32)


def _are_labels(tables: list[np.ndarray | None]) -> bool:
    given = [table for table in tables if table is not None]
    if any(table.dtype.kind != "i" or table.shape[1] != given[0].shape[1] for table in given):
        return False
    joined = stacked(given)
    if joined is None or joined.shape[1] > MAX_LABEL_COLUMNS:
        return False
    return all(len(np.unique(column)) <= MAX_CATEGORIES for column in joined.T)


def _as_labels(table: np.ndarray | None, coding: Coding) -> np.ndarray | None:
    whole = table is not None and coding.embed and not (table % 1).any()
    return table.astype(np.int64) if table is not None and whole else table


def _graph(tables: tuple[Any, ...], *, node_labels: bool, edge_labels: bool) -> Graph:
    size, edges, x, edge_attr = tables

    def parts(table: np.ndarray | None, labels: bool) -> tuple[np.ndarray | None, np.ndarray | None]:
        if table is None:
            return None, None
        return (table, None) if labels and table.dtype.kind == "i" else (None, table.astype(np.float32))

    nodes, links = parts(x, node_labels), parts(edge_attr, edge_labels)
    return Graph(size, edges, nodes[0], links[0], nodes[1], links[1])


def _label(graph: Any) -> np.ndarray:
    return np.empty(0) if graph.y is None else _array(graph.y, "y").reshape(-1)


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
