"""Models across datasets, by their ranks (Demšar 2006). Ranks need no common unit, so the metrics may differ."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

LEVEL = 0.05


@dataclass(frozen=True)
class Ranking:
    mean_ranks: np.ndarray  # 1 is the best, and ties share their ranks
    wins: np.ndarray  # a tie for the best is a win for each
    p: float  # Friedman's, that all models are alike
    pairs: np.ndarray  # [models, models]: Nemenyi's p, which is adjusted for all pairs
    critical_difference: float  # of mean ranks

    @property
    def differ(self) -> np.ndarray:
        """A pair is tested only once Friedman's test has rejected."""
        return (self.pairs < LEVEL) & (self.p < LEVEL)


def rank(scores: np.ndarray) -> Ranking:
    """`scores` is [datasets, models], and larger is better. For two models, both tests are the exact sign test."""
    datasets, models = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    mean_ranks, wins = ranks.mean(0), (ranks == ranks.min(1, keepdims=True)).sum(0)
    error = math.sqrt(models * (models + 1) / (12 * datasets))
    decided = int((np.ptp(ranks, axis=1) > 0).sum())
    if not decided:
        p, pairs = 1.0, np.ones((models, models))
    elif models == 2:
        p = stats.binomtest(int((ranks[:, 0] == 1).sum()), decided).pvalue
        pairs = np.array([[1, p], [p, 1]])
    else:
        p = stats.friedmanchisquare(*ranks.T).pvalue
        gaps, places = np.unique(abs(mean_ranks[:, None] - mean_ranks).round(12), return_inverse=True)
        pairs = stats.studentized_range.sf(gaps / error, models, np.inf)[places].reshape(models, models)
    return Ranking(mean_ranks, wins, float(p), pairs, error * stats.studentized_range.isf(LEVEL, models, np.inf))


def datasets_needed(models: int) -> tuple[int, int]:
    """The fewest on which Friedman's test can reject, and on which a pair can differ: all rank the models alike."""
    if models == 2:
        count = math.ceil(math.log2(2 / LEVEL))
        return count, count
    friedman = math.ceil(stats.chi2.isf(LEVEL, models - 1) / (models - 1))
    largest_range = stats.studentized_range.isf(LEVEL, models, np.inf)
    return friedman, max(friedman, math.ceil((largest_range / (models - 1)) ** 2 * models * (models + 1) / 12))
