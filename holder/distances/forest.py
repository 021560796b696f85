"""The computation trees of a list of graphs, with equal trees numbered alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch_geometric.data import Data

from holder.distances.graphs import edges_of
from holder.distances.numbering import number_multisets, number_rows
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
    source, target = np.hstack([edges_of(graph, place) + node_ptr[place] for place, graph in enumerate(graphs)])
    child_ptr = np.concatenate([[0], np.bincount(target, minlength=len(x)).cumsum()])

    kind, slot, members = (np.zeros((len(weights), len(x)), np.int64) for _ in range(3))
    children = np.zeros((len(weights) - 1, len(source)), np.int64)
    mass = np.zeros(kind.shape)
    kind[0] = number_rows(x)
    with np.errstate(over="ignore", invalid="ignore"):
        mass[0] = x.shape[1] ** (1 / p) if categorical else np.linalg.norm(x - blank, p, axis=1)
        for k in range(1, len(weights)):
            children[k - 1] = source[np.lexsort((kind[k - 1, source], target))]
            kind[k] = number_multisets(kind[0], target, kind[k - 1, source])
            mass[k] = mass[0] + weights[k] * np.bincount(target, mass[k - 1, source], len(x))
        if not np.isfinite(4 * mass.sum()):
            raise HolderError("TMD overflows float64 on these graphs. Lower the depth, or scale the features down.")
    for k in range(len(weights)):
        members[k] = np.lexsort((kind[k], graph_of))
        rank = (np.diff(kind[k, members[k]], prepend=-1) != 0).cumsum()
        slot[k, members[k]] = rank - rank[node_ptr[graph_of]]
    features = x[np.unique(kind[0], return_index=True)[1]]
    return Forest(features, categorical, float(p), weights, node_ptr, child_ptr, kind, slot, mass, children, members)
