"""PyG graphs as checked arrays. A graph's `place` among the others names it in a message."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from holder.support.errors import HolderError

if TYPE_CHECKING:
    from torch_geometric.data import Data


class Graph(SimpleNamespace):
    """`num_nodes`, `edge_index` and the features of a graph. PyG is slow to import, and its `Data` to read."""

    @classmethod
    def of(cls, graph: Data | Graph, place: int, features: Iterable[str]) -> Graph:
        if isinstance(graph, Graph):
            return graph
        size = checked_graph(graph, place).num_nodes or 0
        return cls(num_nodes=size, **{name: getattr(graph, name, None) for name in ("edge_index", *features)})


def listed_graphs(graphs: Iterable[Data | Graph]) -> list[Any]:
    """The single graphs of a list, a dataset, a batch or a loader."""
    if isinstance(graphs, list) and graphs and all(isinstance(graph, Graph) for graph in graphs):
        return graphs
    from torch_geometric.data import Batch, Data

    if isinstance(graphs, Data) and not isinstance(graphs, Batch):
        raise HolderError("Expected a list of graphs and got one graph. For two graphs, use tmd(g, h, depth=...).")
    items = [graphs] if isinstance(graphs, Batch) else graphs
    listed = [graph for item in items for graph in (item.to_data_list() if isinstance(item, Batch) else [item])]
    if not listed:
        raise HolderError("The list of graphs is empty.")
    return listed


def checked_graph(graph: Data | Graph, place: int) -> Data | Graph:
    if isinstance(graph, Graph):
        return graph
    from torch_geometric.data import Data

    if not isinstance(graph, Data):
        raise HolderError(f"Graph {place} is a {type(graph).__name__}. Give torch_geometric.data.Data objects.")
    if graph.edge_index is None and ("adj_t" in graph or "adj" in graph):
        raise HolderError(f"Graph {place} has an adjacency matrix. Give its edges as edge_index.")
    return graph


def edges_of(graph: Data | Graph, place: int) -> np.ndarray:
    """int64 [2, edges]."""
    size, index = checked_graph(graph, place).num_nodes or 0, graph.edge_index
    given = np.zeros(0) if index is None else torch.as_tensor(index).cpu().numpy()
    edges = given.astype(np.int64)
    whole = given.dtype.kind == "i" or (edges == given).all()
    if edges.size and not (edges.shape[:-1] == (2,) and whole and 0 <= edges.min() <= edges.max() < size):
        raise HolderError(f"Graph {place} has {size} nodes, so edge_index must be [2, edges] with integers below that.")
    return edges.reshape(2, -1)


def feature_rows(graph: Data | Graph, name: str, rows: int, place: int) -> np.ndarray | None:
    """An attribute such as `x` as int64 or float64 [rows, width]; None if it is absent or there are no rows."""
    if (values := getattr(graph, name, None)) is None:
        return None
    if len(values) != rows:
        raise HolderError(f"Graph {place} has {len(values)} rows in {name}, where {rows} are needed.")
    values = torch.as_tensor(values).detach().cpu()
    return (
        (values.double() if values.is_floating_point() else values.long()).reshape(rows, -1).numpy() if rows else None
    )


def node_features(graphs: Sequence[Data | Graph], categorical: bool | None = None) -> tuple[np.ndarray, bool]:
    """The features of all nodes as float64 [N, width], and whether they are numbers of categories.

    A graph without `x` has the feature 1 on every node. Unless the caller says otherwise, integers are categories, and
    floats and rows that are one-hot already are coordinates.
    """
    blocks: list[np.ndarray] = []
    integers = set()
    for place, graph in enumerate(graphs):
        size = checked_graph(graph, place).num_nodes or 0
        given = feature_rows(graph, "x", size, place)
        if size:
            rows = np.ones((size, 1)) if given is None else given.astype(np.float64)
            if not np.isfinite(rows).all():
                node = np.flatnonzero(~np.isfinite(rows).all(axis=1))[0]
                raise HolderError(f"Node {node} of graph {place} has a NaN or infinite feature. Replace that value.")
            if blocks and rows.shape[1] != blocks[0].shape[1]:
                raise HolderError(
                    f"Graph {place} has {rows.shape[1]} features a node, and those before it {blocks[0].shape[1]}. "
                    "Give all graphs the same columns."
                )
            blocks.append(rows)
            integers.add(given is not None and given.dtype.kind == "i")
    x = np.concatenate(blocks) + 0.0 if blocks else np.zeros((0, 1))  # adding 0 turns -0 into 0
    if x.shape[1] == 0:
        x = np.ones((len(x), 1))
    if categorical is None:
        if len(integers) > 1:
            raise HolderError(
                "Some graphs have integer features (categories) and some floats. Give them one dtype, or say which "
                "is meant with categorical=True or False."
            )
        one_hot = x.shape[1] > 1 and bool(np.isin(x, (0, 1)).all() and (x.sum(axis=1) == 1).all())
        categorical = integers == {True} and not one_hot
    return x, bool(categorical)


def edge_rows(graphs: Sequence[Graph], edges: Sequence[np.ndarray]) -> tuple[np.ndarray, bool]:
    """The `edge_attr` of all edges as float64 [E, width], and whether they are integers, and so categories."""
    blocks = _blocks(graphs, "edge_attr", [ends.shape[1] for ends in edges])
    integers = {block.dtype.kind == "i" for block in blocks.values()}
    if len(integers) > 1:
        raise HolderError("Some graphs have integers (categories) in edge_attr and some floats. Give them one dtype.")
    return _joined(blocks, "edge_attr"), integers == {True}


def encoding_rows(graphs: Sequence[Graph], names: Sequence[str]) -> np.ndarray:
    """These attributes of all nodes side by side, as float64 [N, width]. NaN, a missing eigenvalue, counts as 0."""
    columns = []
    for name in names:
        blocks = _blocks(graphs, name, [graph.num_nodes for graph in graphs])
        columns.append(_joined({place: np.where(np.isnan(rows), 0, rows) for place, rows in blocks.items()}, name))
    return np.hstack(columns)


def _blocks(graphs: Sequence[Graph], name: str, lengths: Sequence[int]) -> dict[int, np.ndarray]:
    """The rows of an attribute, by the place of each graph that has nodes, or edges."""
    blocks = {}
    for place, (graph, length) in enumerate(zip(graphs, lengths, strict=True)):
        if (rows := feature_rows(graph, name, length, place)) is not None:
            blocks[place] = rows
        elif length:
            raise HolderError(f"Graph {place} has no {name}. Give it to every graph, or compare them without it.")
    return blocks


def _joined(blocks: dict[int, np.ndarray], name: str) -> np.ndarray:
    width = next((rows.shape[1] for rows in blocks.values()), 0)
    for place, rows in blocks.items():
        if rows.shape[1] != width:
            raise HolderError(
                f"Graph {place} has {rows.shape[1]} columns in {name}, and those before it {width}. "
                "Give all graphs the same columns."
            )
        if not np.isfinite(rows).all():
            raise HolderError(f"Graph {place} has a NaN or infinite value in {name}. Replace that value.")
    return np.concatenate([np.zeros((0, width)), *blocks.values()]) + 0.0  # adding 0 turns -0 into 0


def relabelled(graph: Data, generator: torch.Generator) -> Data:
    """The same graph, with its nodes and its edges in a random order."""
    nodes = torch.randperm(graph.num_nodes or 0, generator=generator)
    edges = torch.randperm(graph.num_edges, generator=generator)
    out = copy.copy(graph)
    for key, value in graph.items():
        if key == "edge_index":
            out[key] = nodes.argsort().to(value.device)[value[:, edges]]
        elif isinstance(value, Tensor) and graph.is_node_attr(key):
            out[key] = value.index_select(graph.__cat_dim__(key, value), nodes.to(value.device))
        elif isinstance(value, Tensor) and graph.is_edge_attr(key):
            out[key] = value.index_select(graph.__cat_dim__(key, value), edges.to(value.device))
    return out
