"""The computation trees of a list of graphs, with equal trees numbered alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holder.distances.graphs import Graph, edge_rows, edges_of, encoding_rows
from holder.distances.numbering import number_multisets, number_rows, number_tuples
from holder.support.errors import HolderError


class Features(NamedTuple):
    """The distinct features of the nodes, or of the edges."""

    rows: np.ndarray  # [F, width], float64
    categories: int  # this many leading columns hold numbers of categories, which are compared one-hot
    p: float  # the norm
    mass: np.ndarray  # [F]: the distance to the blank
    table: np.ndarray  # [F, F]: the distances between the rows, or [0, 0] if they are computed when needed


class Lists(NamedTuple):
    """Lists of trees, for each depth. List i takes the places ptr[i]:ptr[i + 1], and is in ascending `kind`.

    A child is listed together with the edge that joins it to its parent.
    """

    ptr: np.ndarray
    node: np.ndarray  # [depths, places]: the root
    edge: np.ndarray  # [depths, places]: the row of the edge's features; 0 where there is no edge
    kind: np.ndarray  # [depths, places]: equal at two places exactly if both the trees and the edges are
    mass: np.ndarray  # [depths, places]: the distance of tree and edge to the blank


class Forest(NamedTuple):
    """The trees of depth 0 to K of N nodes in G graphs. Nodes are numbered through all graphs."""

    nodes: Features  # in the order of kind[0]
    edges: Features
    weights: np.ndarray  # [K + 1]: what the children's transport cost counts in a tree of each depth
    kind: np.ndarray  # [K + 1, N]: equal for two nodes exactly if their trees of depth k are
    slot: np.ndarray  # [K + 1, N]: the same, numbered from 0 within each graph
    children: Lists  # a list for each node, at the depths 0 to K − 1
    members: Lists  # a list for each graph, at the depths 0 to K


def grow_forest(
    graphs: Sequence[Graph],
    x: np.ndarray,
    categorical: bool,
    blank: np.ndarray,
    p: float,
    weights: np.ndarray,
    *,
    edge_features: bool = False,
    encodings: Sequence[str] = (),
) -> Forest:
    """`x` [N, width] holds the features of all graphs, and `weights` [K + 1] sets the depth."""
    sizes = np.array([graph.num_nodes for graph in graphs], np.int64)
    node_ptr = np.concatenate([[0], sizes.cumsum()])
    graph_of = np.repeat(np.arange(len(graphs)), sizes)
    local_edges = [edges_of(graph, place) for place, graph in enumerate(graphs)]
    source, target = np.hstack([ends + start for ends, start in zip(local_edges, node_ptr, strict=False)])
    edge_attr, categorical_edges = (
        edge_rows(graphs, local_edges) if edge_features else (np.zeros((len(source), 0)), False)
    )
    child_ptr = np.concatenate([[0], np.bincount(target, minlength=len(x)).cumsum()])
    children, members = _blank_lists(child_ptr, len(weights) - 1), _blank_lists(node_ptr, len(weights))
    kind, slot = np.zeros_like(members.kind), np.zeros_like(members.kind)
    mass = np.zeros(kind.shape)

    with np.errstate(over="ignore", invalid="ignore"):
        nodes, kind[0] = _node_features(
            x, categorical, blank, encoding_rows(graphs, encodings) if encodings else None, p
        )
        edges, edge = _edge_features(edge_attr, categorical_edges, p)
        mass[0] = nodes.mass[kind[0]]
        for k in range(len(weights) - 1):
            child_kind = kind[k, source] if len(edges.rows) < 2 else number_tuples(kind[k, source], edge)
            child_mass = mass[k, source] + edges.mass[edge]
            order = np.lexsort((child_kind, target))
            children.node[k], children.edge[k] = source[order], edge[order]
            children.kind[k], children.mass[k] = child_kind[order], child_mass[order]
            kind[k + 1] = number_multisets(kind[0], target, child_kind)
            # Summed in the order of the kinds, so that equal trees get the same mass to the last bit.
            mass[k + 1] = mass[0] + weights[k + 1] * np.bincount(target[order], children.mass[k], len(x))
        if not np.isfinite(4 * mass.sum()):
            raise HolderError("TMD overflows float64 on these graphs. Lower the depth, or scale the features down.")

    for k in range(len(weights)):
        order = np.lexsort((kind[k], graph_of))
        members.node[k], members.kind[k], members.mass[k] = order, kind[k, order], mass[k, order]
        rank = (np.diff(members.kind[k], prepend=-1) != 0).cumsum()
        slot[k, order] = rank - rank[node_ptr[graph_of]]
    return Forest(nodes, edges, weights, kind, slot, children, members)


def _blank_lists(ptr: np.ndarray, depths: int) -> Lists:
    node, edge, kind = (np.zeros((depths, ptr[-1]), np.int64) for _ in range(3))
    return Lists(ptr, node, edge, kind, np.zeros(node.shape))


def _node_features(
    x: np.ndarray, categorical: bool, blank: np.ndarray, encodings: np.ndarray | None, p: float
) -> tuple[Features, np.ndarray]:
    """The distinct features, and the row of each node. The blank has no category, and the encoding 0."""
    width = x.shape[1]
    rows, number = _distinct(x if encodings is None else np.hstack([x, encodings]))
    from_blank = rows.copy()
    from_blank[:, :width] = 1 if categorical else rows[:, :width] - blank
    mass = np.linalg.norm(from_blank, p, axis=1)
    return Features(rows, width if categorical else 0, float(p), mass, np.zeros((0, 0))), number


def _edge_features(edge_attr: np.ndarray, categorical: bool, p: float) -> tuple[Features, np.ndarray]:
    """The distinct features, and the row of each edge. The blank is a row of zeros, read like any other row."""
    rows, number = _distinct(edge_attr)
    from_blank = np.hstack([rows != 0, rows != 0]) if categorical else rows  # one-hot vectors differ in two places
    mass = np.linalg.norm(from_blank, p, axis=1) if rows.shape[1] else np.zeros(len(rows))
    return Features(rows, rows.shape[1] if categorical else 0, float(p), mass, np.zeros((0, 0))), number


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    number = number_rows(rows)
    return np.ascontiguousarray(rows[np.unique(number, return_index=True)[1]]), number
