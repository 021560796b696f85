"""The classical baselines: SciPy's FAQ (Vogelstein et al. 2015), and the places to start it from.

FAQ climbs tr(APBᵀPᵀ), which counts the edges kept, over doubly stochastic matrices P. It finds a local maximum, so its
start decides its answer. Every function here takes symmetric 0/1 matrices of one size, as float64.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import quadratic_assignment
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from holder.alignment.decoding import decode, kept_edges

_QUANTILES = np.linspace(0, 1, 11)
_CONVEX_STEPS = 50


def faq(a: np.ndarray, b: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The mapping that FAQ reaches from a doubly stochastic matrix."""
    options = {"maximize": True, "P0": start, "rng": np.random.default_rng(0)}
    return quadratic_assignment(a, b, method="faq", options=options).col_ind


def refine(a: np.ndarray, b: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """FAQ from halfway between a mapping and the centre. The answer keeps at least as many edges as the mapping."""
    refined = faq(a, b, (np.eye(len(a))[mapping] + 1 / len(a)) / 2)
    return max(refined, mapping, key=lambda candidate: np.count_nonzero(kept_edges(a, b, candidate)))


def profile_scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return -cdist(degree_profiles(a), degree_profiles(b), "cityblock")


# FAQ from the assignment of similar degrees, from the minimum of the convex relaxation, and from the uniform matrix.
BASELINES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "degree_profiles": lambda a, b: refine(a, b, decode(profile_scores(a, b))),
    "convex": lambda a, b: faq(a, b, convex_relaxation(a, b)),
    "centre": lambda a, b: faq(a, b, np.full(a.shape, 1 / len(a))),
}


def convex_relaxation(a: np.ndarray, b: np.ndarray, steps: int = _CONVEX_STEPS) -> np.ndarray:
    """Approach min ‖AP − PB‖² over doubly stochastic P by Frank-Wolfe steps with an exact line search."""
    n = len(a)
    left, right = (csr_array(m) if n > 200 and m.mean() < 0.05 else m for m in (a, b))
    plan = np.full((n, n), 1 / n)
    residual = left @ plan - plan @ right
    for _ in range(steps):
        corner = decode(residual @ right - left @ residual)
        change = a[:, corner.argsort()] - b[corner] - residual
        descent = -np.vdot(residual, change)
        if descent < 1e-9:
            break
        step = min(1.0, descent / np.vdot(change, change))
        residual += step * change
        plan *= 1 - step
        plan[np.arange(n), corner] += step
    return plan


def degree_profiles(adjacency: np.ndarray) -> np.ndarray:
    """[n, 12]: log(1 + ·) of each node's degree and of the deciles of its neighbours' degrees."""
    degrees = np.count_nonzero(adjacency, axis=1)
    ascending = np.sort(adjacency * degrees, axis=1)  # a node's neighbours come last
    places = len(adjacency) - np.maximum(degrees, 1)[:, None] + np.maximum(degrees - 1, 0)[:, None] * _QUANTILES
    low, high = (np.take_along_axis(ascending, side(places).astype(int), axis=1) for side in (np.floor, np.ceil))
    return np.log1p(np.column_stack([degrees, low + (high - low) * (places % 1)]))
