"""The Tree Mover's Distance as its definition reads. Tests and the benchmark hold the compiled version to it."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.optimize import linear_sum_assignment
from torch_geometric.data import Data

Root = int | None  # a node, or None for the blank tree


def plain_tmd(
    g: Data, h: Data, *, depth: int, weights: Sequence[float] | None = None, p: float = 2, blank: Sequence[float] = (0,)
) -> float:
    """TMD between graphs with float features [nodes, width]."""
    x, y = g.x.double().numpy(), h.x.double().numpy()
    g_children, h_children = _children(g), _children(h)
    z = np.broadcast_to(np.asarray(blank, np.float64), x.shape[1])

    @cache
    def tree_distance(u: Root, v: Root, k: int) -> float:
        roots = float(np.linalg.norm((z if u is None else x[u]) - (z if v is None else y[v]), p))
        if k == 0:
            return roots
        return roots + (1 if weights is None else weights[k - 1]) * transport(g_children[u], h_children[v], k - 1)

    def transport(first: Sequence[Root], second: Sequence[Root], k: int) -> float:
        size = max(len(first), len(second))
        first, second = ([*trees, *[None] * (size - len(trees))] for trees in (first, second))
        cost = np.array([[tree_distance(u, v, k) for v in second] for u in first]).reshape(size, size)
        return float(cost[linear_sum_assignment(cost)].sum())

    return transport(range(len(x)), range(len(y)), depth)


def _children(graph: Data) -> dict[Root, list[int]]:
    children: dict[Root, list[int]] = {node: [] for node in (None, *range(len(graph.x)))}
    for source, target in graph.edge_index.T.tolist():
        children[target].append(source)
    return children
