"""The tests of the study `continuous`, across datasets. docs/reference/where-sorting-pays.md states them."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

Scores = Mapping[str, Mapping[str, float]]  # by row, then by dataset


def gains(scores: Scores, row: str, baseline: str, datasets: Sequence[str]) -> np.ndarray | None:
    """The row's score minus the baseline's on each dataset, or None unless all of them have run."""
    if not all(name in scores.get(line, {}) for line in (row, baseline) for name in datasets):
        return None
    return np.array([scores[row][name] - scores[baseline][name] for name in datasets]).round(9)


def above_zero(values: np.ndarray) -> float:
    """The one-sided p of Wilcoxon's signed ranks, over all choices of signs."""
    if not values.any():
        return 1.0
    return float(stats.wilcoxon(values, alternative="greater", method=stats.PermutationMethod()).pvalue)


def above(values: np.ndarray, others: np.ndarray) -> float:
    """The one-sided p of Mann and Whitney, over all ways to divide the values."""
    return float(stats.mannwhitneyu(values, others, alternative="greater", method=stats.PermutationMethod()).pvalue)


def rises_with(values: np.ndarray, predictor: np.ndarray) -> tuple[float, float]:
    """Spearman's correlation, and its one-sided p from a fixed draw of permutations."""
    ranks = stats.rankdata(values), stats.rankdata(predictor)
    method = stats.PermutationMethod(n_resamples=20_000, random_state=np.random.default_rng(0))
    found = stats.pearsonr(*ranks, alternative="greater", method=method)
    return float(found.statistic), float(found.pvalue)
