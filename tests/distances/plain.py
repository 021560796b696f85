"""The Tree Mover's Distance as its definition reads. Tests and the benchmark hold the compiled version to it."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.optimize import linear_sum_assignment
from torch_geometric.data import Data

Root = int | None  # a node, or None for the blank tree
Child = tuple[Root, np.ndarray | float]  # a tree, and the features of the edge to its parent
BLANK: Child = (None, 0.0)


def plain_tmd(
    g: Data,
    h: Data,
    *,
    depth: int,
    weights: Sequence[float] | None = None,
    p: float = 2,
    blank: Sequence[float] = (0,),
    edge_features: bool = False,
) -> float:
    """TMD between graphs with float features [nodes, width] and, with `edge_features`, [edges, width]."""
    x, y = g.x.double().numpy(), h.x.double().numpy()
    g_children, h_children = _children(g, edge_features), _children(h, edge_features)
    z = np.broadcast_to(np.asarray(blank, np.float64), x.shape[1])

    def norm(difference: np.ndarray | float) -> float:
        return abs(difference) if isinstance(difference, float) else float(np.linalg.norm(difference, p))

    @cache
    def tree_distance(u: Root, v: Root, k: int) -> float:
        roots = norm((z if u is None else x[u]) - (z if v is None else y[v]))
        if k == 0:
            return roots
        return roots + (1 if weights is None else weights[k - 1]) * transport(g_children[u], h_children[v], k - 1)

    def transport(first: Sequence[Child], second: Sequence[Child], k: int) -> float:
        size = max(len(first), len(second))
        first, second = ([*trees, *[BLANK] * (size - len(trees))] for trees in (first, second))
        cost = np.array([[tree_distance(u, v, k) + norm(e - f) for v, f in second] for u, e in first])
        cost = cost.reshape(size, size)
        return float(cost[linear_sum_assignment(cost)].sum())

    return transport([(u, 0.0) for u in range(len(x))], [(v, 0.0) for v in range(len(y))], depth)


def _children(graph: Data, edge_features: bool) -> dict[Root, list[Child]]:
    children: dict[Root, list[Child]] = {node: [] for node in (None, *range(len(graph.x)))}
    for edge, (source, target) in enumerate(graph.edge_index.T.tolist()):
        children[target].append((source, graph.edge_attr[edge].double().numpy() if edge_features else 0.0))
    return children
