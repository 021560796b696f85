"""Ways to make a mapping keep more edges: FAQ on sparse matrices, annealing, and the best parts of two mappings."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from holder.alignment.assignment import assign
from holder.alignment.clock import Clock
from holder.alignment.kernels.swaps import swap_partners
from holder.alignment.pair import Pair

_FAQ_STEPS = 30
_FAQ_TOLERANCE = 0.03
_STAGES = 100
_DRAWS_A_NODE = 100  # in each stage
_FULL_DEGREE = 40  # a draw takes time in proportion to the degree, so graphs of higher mean degree get fewer
_HOT, _COLD = 0.35, 0.1


def sparse_faq(pair: Pair, start: np.ndarray, clock: Clock) -> np.ndarray:
    """What `faq.faq` computes, with no dense product and in steps that the clock can stop.

    Each Frank-Wolfe step moves P towards the permutation Q that is best for the gradient APB, which is linear in P.
    """
    a, b, nodes = pair.a.sparse, pair.b.sparse, np.arange(pair.n)
    plan = start.astype(np.float64)
    gradient = np.ascontiguousarray(a @ plan @ b)
    for _ in clock.steps("FAQ", _FAQ_STEPS):
        corner = assign(gradient, clock)
        here, across, there = np.vdot(gradient, plan), gradient[nodes, corner].sum(), 2 * pair.kept(corner)
        curvature = here - 2 * across + there  # of ⟨APB, P⟩ on the line from P to Q
        step = min(1.0, (here - across) / curvature) if curvature < 0 else float(there >= here)
        distance = np.sqrt(max(0, np.vdot(plan, plan) - 2 * plan[nodes, corner].sum() + pair.n) / pair.n)
        plan *= 1 - step
        plan[nodes, corner] += step
        gradient *= 1 - step
        gradient += (step * a @ b[corner]).toarray()
        if step * distance < _FAQ_TOLERANCE:
            break
    return assign(plan, clock)


def anneal(pair: Pair, mapping: np.ndarray, clock: Clock, rng: np.random.Generator) -> np.ndarray:
    """The best mapping met while swapping partners at a falling temperature T.

    A swap that loses k edges is taken with probability exp(−k/T).
    """
    best, mapping, inverse = mapping, mapping.copy(), mapping.argsort()
    most = kept = pair.kept(mapping)
    temperatures = np.geomspace(_HOT, _COLD, _STAGES)
    count = int(_DRAWS_A_NODE * pair.n / max(1, 2 * pair.a.edges / pair.n / _FULL_DEGREE))
    for stage in clock.steps("Annealing", _STAGES):
        if most == pair.most_kept:
            break
        draws, least_gains = rng.random((count, 3)), -temperatures[stage] * rng.standard_exponential(count)
        kept += swap_partners(pair.a.neighbours, pair.b.neighbours, pair.b.dense, mapping, inverse, draws, least_gains)
        if kept > most:
            best, most = mapping.copy(), kept
    return best


def combine(pair: Pair, mapping: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`mapping`, with those parts of `other` that keep more edges. It is at least as good as both.

    A part is a set of nodes on which the two differ, which trade partners only among themselves and have no edge to
    another part. So each part can be chosen alone.
    """
    differs, (first, second) = mapping != other, pair.ends
    inside = differs[first] & differs[second]
    links = np.hstack([[first[inside], second[inside]], [np.arange(pair.n), mapping.argsort()[other]]])
    count, parts = connected_components(coo_array((np.ones(links.shape[1]), links), (pair.n, pair.n)), directed=False)
    changes = pair.keeps(other).astype(float) - pair.keeps(mapping)
    gains = np.bincount(parts[np.where(differs[first], first, second)], changes, count)
    return np.where(gains[parts] > 0, other, mapping)
