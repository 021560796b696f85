"""The references of the kernels. They follow the formulas, and are far too slow for real graphs."""

import itertools
import math

import numpy as np

from holder.alignment.kernels.matchings import BETHE_PASSES, EXACT_DEGREE, Round
from holder.alignment.kernels.neighbours import Neighbours


def matching_sum(weights: np.ndarray) -> float:
    """Z: the sum, over all partial matchings of rows with columns, of the product of the matched weights."""
    rows, columns = weights.shape
    return sum(
        math.prod(weights[row, column] for row, column in zip(taken, partners, strict=True))
        for size in range(min(rows, columns) + 1)
        for taken in itertools.combinations(range(rows), size)
        for partners in itertools.permutations(range(columns), size)
    )


def exact_sums(weights: np.ndarray) -> tuple[float, np.ndarray]:
    """log Z, and for each entry Z without its row and column, over Z."""
    total, ratios = matching_sum(weights), np.empty(weights.shape)
    for row, column in np.ndindex(weights.shape):
        ratios[row, column] = matching_sum(np.delete(np.delete(weights, row, 0), column, 1)) / total
    return math.log(total), ratios


def bethe_sums(weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The Bethe approximation of `exact_sums`: rows and columns tell each other how free they are."""
    from_columns = np.ones(weights.shape)
    for _ in range(BETHE_PASSES):
        from_rows = 1 / (1 + (weights * from_columns).sum(1, keepdims=True) - weights * from_columns)
        from_columns = 1 / (1 + (weights * from_rows).sum(0, keepdims=True) - weights * from_rows)
    free = from_rows * from_columns
    sides = np.log1p((weights * from_columns).sum(1)).sum() + np.log1p((weights * from_rows).sum(0)).sum()
    return sides - np.log1p(weights * free).sum(), free / (1 + weights * free)


def matching_round(a: Neighbours, b: Neighbours, ratios: np.ndarray, odds: np.ndarray, reward: float) -> Round:
    cavity = odds[np.ix_(a.end, b.end)] * ratios[np.ix_(a.reverse, b.reverse)]
    weights = reward * cavity / (1 + cavity)
    out = Round(np.empty_like(ratios), np.empty(odds.shape))
    for node, other in np.ndindex(odds.shape):
        edges = slice(*a.ptr[node : node + 2]), slice(*b.ptr[other : other + 2])
        sums = exact_sums if min(weights[edges].shape) <= EXACT_DEGREE else bethe_sums
        out.log_sums[node, other], out.ratios[edges] = sums(weights[edges])
    return out


def swap_partners(
    a: np.ndarray, b: np.ndarray, mapping: np.ndarray, draws: np.ndarray, least_gains: np.ndarray
) -> np.ndarray:
    """The mapping after the steps of `swaps.swap_partners`, for adjacency matrices."""

    def kept(candidate: np.ndarray) -> int:
        return int(np.count_nonzero(a * b[np.ix_(candidate, candidate)])) // 2

    for (first, second, third), least_gain in zip(draws, least_gains, strict=True):
        node = int(first * len(a))
        if len(neighbours := np.flatnonzero(a[node])) == 0:
            continue
        if len(partners := np.flatnonzero(b[mapping[neighbours[int(second * len(neighbours))]]])) == 0:
            continue
        new = partners[int(third * len(partners))]
        swapped = np.where(mapping == new, mapping[node], mapping)
        swapped[node] = new
        if kept(swapped) - kept(mapping) >= least_gain:
            mapping = swapped
    return mapping
