"""One PyG graph as checked arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from holder.data.user.readers.extras import extra_rows
from holder.data.user.readers.source import MAX_NODES, Attribute, Graph, Row, Selection
from holder.support.errors import HolderError
from holder.support.resources import require_memory


def placed(row: Row, read: Any) -> Any:
    """`read` of the row's graph, with the row's place in any error."""
    try:
        return read(row.content)
    except HolderError as error:
        raise row.refusal(str(error)) from None


def pyg_graph(graph: Any, selection: Selection) -> Graph:
    """The selected attributes of a Data, checked and set side by side."""
    check_type(graph)
    edges = edges_of(graph)
    size = size_of(graph, edges, selection)
    if not 0 < size <= MAX_NODES:
        raise HolderError(f"It has {size:,} nodes, and needs from 1 to {MAX_NODES:,}. Check x or num_nodes.")
    if len(outside := np.flatnonzero(((edges < 0) | (edges >= size)).any(0))):
        edge = tuple(edges[:, outside[0]].tolist())
        raise HolderError(f"Edge {outside[0]}, {edge}, points outside its {size} nodes. Number them from 0.")
    node_labels, node_values = _features(graph, selection.nodes, size, "node")
    edge_labels, edge_values = _features(graph, selection.edges, edges.shape[1], "edge")
    if selection.neighbourhoods:
        edges, edge_values = selection.neighbourhoods.edges(positions_of(graph))
    extras = {one.name: extra_rows(one, array_of(graph, one.name), size, edges.shape[1]) for one in selection.extras}
    return Graph(size, edges, node_labels, edge_labels, node_values, edge_values, extras)


def positions_of(graph: Data) -> np.ndarray:
    pos = array_of(graph, "pos")
    if pos is None or not pos.size:
        raise HolderError("It has no pos, from which dataset.radius and dataset.neighbours build its edges.")
    _table(pos, "pos", size := size_of(graph, edges_of(graph), Selection()), "node")
    return pos.reshape(size, -1)


def check_type(graph: Any) -> None:
    if not isinstance(graph, Data):
        raise HolderError(f"It is a {type(graph).__name__}. Give torch_geometric.data.Data objects.")


def array_of(graph: Data, name: str) -> np.ndarray | None:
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


def edges_of(graph: Data) -> np.ndarray:
    edges = array_of(graph, "edge_index")
    if edges is None and any(key in graph for key in ("adj", "adj_t")):
        raise HolderError("It has an adjacency matrix and no edge_index. Convert the matrix to an edge_index.")
    if edges is None or not edges.size:
        return np.empty((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iuf" or (edges % 1 != 0).any():
        raise HolderError(f"edge_index is {edges.dtype} {list(edges.shape)}. It must be integers of shape [2, edges].")
    return edges.astype(np.int64)


def size_of(graph: Data, edges: np.ndarray, selection: Selection) -> int:
    if "num_nodes" in graph:
        return int(graph.num_nodes)
    for name in ("x", "pos", *(attribute.name for attribute in selection.nodes)):
        if (table := array_of(graph, name)) is not None:
            return len(np.atleast_1d(table))
    return int(edges.max(initial=-1)) + 1


def _features(
    graph: Data, attributes: Sequence[Attribute], rows: int, what: str
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The labels and the values of the nodes, or of the edges."""
    labels, values = [], []
    for attribute in attributes:
        table = _table(array_of(graph, attribute.name), attribute.name, rows, what)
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
