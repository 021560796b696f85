"""From scores to a mapping of nodes, and how good a mapping is."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from holder.support.errors import HolderError


def decode(scores: np.ndarray) -> np.ndarray:
    """The one-to-one mapping [n] with the highest total of scores [n, n]."""
    if not np.isfinite(scores).all():
        raise HolderError("The model's scores are not finite, so it has diverged. Train it with a lower learning rate.")
    return linear_sum_assignment(scores, maximize=True)[1]


def kept_edges(a: np.ndarray, b: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """[n, n]: the edges of the adjacency matrix `a` that the mapping sends to edges of `b`."""
    return (a != 0) & (b != 0)[np.ix_(mapping, mapping)]
