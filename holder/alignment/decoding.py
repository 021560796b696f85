"""From scores to a mapping of nodes, and how good a mapping is."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from holder.support.errors import HolderError

UNMATCHED = -1


def decode(scores: np.ndarray) -> np.ndarray:
    """The one-to-one mapping [n] with the highest total of scores [n, m]. If n > m, n − m rows get UNMATCHED."""
    if not np.isfinite(scores).all():
        raise HolderError("The model's scores are not finite, so it has diverged. Train it with a lower learning rate.")
    rows, columns = linear_sum_assignment(scores, maximize=True)
    mapping = np.full(len(scores), UNMATCHED)
    mapping[rows] = columns
    return mapping


def kept_edges(a: np.ndarray, b: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """[n, n]: the edges of the adjacency matrix `a` that the mapping sends to edges of `b`."""
    matched = mapping != UNMATCHED
    return (a != 0) & (b != 0)[np.ix_(mapping, mapping)] & matched & matched[:, None]


def count_edges(adjacency: np.ndarray) -> int:
    """The undirected edges of a symmetric matrix. A loop is one edge."""
    return int(np.count_nonzero(adjacency) + np.count_nonzero(adjacency.diagonal())) // 2
