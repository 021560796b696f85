"""Paired tests of two models' scores, and Holm's adjustment for making many."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Paired:
    """The mean of paired differences, with its 95% interval and two-sided p-value where they exist."""

    difference: float
    pairs: int
    interval: tuple[float, float] | None = None
    p: float | None = None


def paired_test(differences: Sequence[float], overlap: float = 0.0) -> Paired:
    """Student's t with n − 1 degrees of freedom, on the variance (1/n + overlap)·s² of the mean.

    `overlap` is test size over training size where the pairs are folds or splits of one dataset (Nadeau and Bengio,
    2003), and 0 where they are independent. If all differences are equal, t has no value, and p is the sign test's.
    """
    from scipy.special import stdtr, stdtrit

    n, mean = len(differences), statistics.fmean(differences)
    if n < 2:
        return Paired(mean, n)
    spread = statistics.stdev(differences)
    if spread <= 1e-9 * abs(mean) or spread < 1e-15:
        return Paired(mean, n, None, 2.0 ** (1 - n) if abs(mean) > 1e-15 else 1.0)
    error = spread * math.sqrt(1 / n + overlap)
    margin = float(stdtrit(n - 1, 0.975)) * error
    return Paired(mean, n, (mean - margin, mean + margin), 2 * float(stdtr(n - 1, -abs(mean) / error)))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted p-values: with no true difference, any is below α with probability at most α. None is no test."""
    tests = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    largest = 0.0
    for rank, (p, place) in enumerate(tests):
        adjusted[place] = largest = min(1.0, max(largest, (len(tests) - rank) * p))
    return adjusted
