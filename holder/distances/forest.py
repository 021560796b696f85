"""The computation trees of a list of graphs, with equal trees numbered alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch_geometric.data import Data

from holder.distances.wl import _number_multisets, _number_rows
from holder.support.errors import HolderError


class Forest(NamedTuple):
    """The trees of depth 0 to K of N nodes with E edges in G graphs. Nodes are numbered through all graphs."""

    features: np.ndarray  # [F, width], float64: the distinct node features, in the order of kind[0]
    categorical: bool  # whether the features are numbers of categories, which are compared one-hot
    p: float  # the norm on features
    weights: np.ndarray  # [K + 1]: what the children's transport cost counts in a tree of each depth
    node_ptr: np.ndarray  # [G + 1]: graph g has the nodes node_ptr[g]:node_ptr[g + 1]
    child_ptr: np.ndarray  # [N + 1]: node v has the children children[k, child_ptr[v]:child_ptr[v + 1]]
    kind: np.ndarray  # [K + 1, N]: equal for two nodes exactly if their trees of depth k are
    slot: np.ndarray  # [K + 1, N]: the same, numbered from 0 within each graph
    mass: np.ndarray  # [K + 1, N]: the distance to the blank tree
    children: np.ndarray  # [K, E]: each node's children, in ascending kind[k]
    members: np.ndarray  # [K + 1, N]: each graph's nodes, in ascending kind[k]


def grow_forest(
    graphs: Sequence[Data], x: np.ndarray, categorical: bool, blank: np.ndarray, p: float, weights: np.ndarray
) -> Forest:
    """`x` [N, width] holds the features of all graphs, and `weights` [K + 1] sets the depth."""
    sizes = np.array([graph.num_nodes or 0 for graph in graphs], np.int64)
    node_ptr = np.concatenate([[0], sizes.cumsum()])
    graph_of = np.repeat(np.arange(len(graphs)), sizes)
    source, target = np.hstack([_edges(graph, place) + node_ptr[place] for place, graph in enumerate(graphs)])
    child_ptr = np.concatenate([[0], np.bincount(target, minlength=len(x)).cumsum()])

    kind, slot, members = (np.zeros((len(weights), len(x)), np.int64) for _ in range(3))
    children = np.zeros((len(weights) - 1, len(source)), np.int64)
    mass = np.zeros(kind.shape)
    kind[0] = _number_rows(x)
    with np.errstate(over="ignore", invalid="ignore"):
        mass[0] = x.shape[1] ** (1 / p) if categorical else np.linalg.norm(x - blank, p, axis=1)
        for k in range(1, len(weights)):
            children[k - 1] = source[np.lexsort((kind[k - 1, source], target))]
            kind[k] = _number_multisets(kind[0], target, kind[k - 1, source])
            mass[k] = mass[0] + weights[k] * np.bincount(target, mass[k - 1, source], len(x))
        if not np.isfinite(4 * mass.sum()):
            raise HolderError("TMD overflows float64 on these graphs. Lower the depth, or scale the features down.")
    for k in range(len(weights)):
        members[k] = np.lexsort((kind[k], graph_of))
        rank = (np.diff(kind[k, members[k]], prepend=-1) != 0).cumsum()
        slot[k, members[k]] = rank - rank[node_ptr[graph_of]]
    features = x[np.unique(kind[0], return_index=True)[1]]
    return Forest(features, categorical, float(p), weights, node_ptr, child_ptr, kind, slot, mass, children, members)


def node_features(graphs: Sequence[Data], categorical: bool | None = None) -> tuple[np.ndarray, bool]:
    """The features of all nodes as float64 [N, width], and whether they are numbers of categories.

    A graph without `x` has the feature 1 on every node. Unless the caller says otherwise, integers are categories, and
    floats and rows that are one-hot already are coordinates.
    """
    blocks: list[np.ndarray] = []
    integers = set()
    for place, graph in enumerate(graphs):
        if not isinstance(graph, Data):
            raise HolderError(f"Graph {place} is a {type(graph).__name__}. Give torch_geometric.data.Data objects.")
        size = graph.num_nodes or 0
        if graph.x is not None and len(graph.x) != size:
            raise HolderError(f"Graph {place} has {size} nodes and {len(graph.x)} rows in x: make them equal.")
        if size:
            rows = np.ones((size, 1)) if graph.x is None else graph.x.detach().cpu().double().reshape(size, -1).numpy()
            if not np.isfinite(rows).all():
                node = np.flatnonzero(~np.isfinite(rows).all(axis=1))[0]
                raise HolderError(f"Node {node} of graph {place} has a NaN or infinite feature. Replace that value.")
            if blocks and rows.shape[1] != blocks[0].shape[1]:
                raise HolderError(
                    f"Graph {place} has {rows.shape[1]} features a node, and those before it {blocks[0].shape[1]}. "
                    "Give all graphs the same columns."
                )
            blocks.append(rows)
            integers.add(graph.x is not None and not graph.x.is_floating_point())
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


def _edges(graph: Data, place: int) -> np.ndarray:
    if graph.edge_index is None:
        if "adj_t" in graph or "adj" in graph:
            raise HolderError(f"Graph {place} has a sparse adjacency matrix. Give its edges as edge_index.")
        return np.zeros((2, 0), np.int64)
    edges, size = graph.edge_index.cpu().numpy().astype(np.int64), graph.num_nodes or 0
    if edges.size and (edges.ndim != 2 or len(edges) != 2 or edges.min() < 0 or edges.max() >= size):
        raise HolderError(f"Graph {place} has {size} nodes, so its edge_index must be [2, edges] with values below it.")
    return edges.reshape(2, -1)
