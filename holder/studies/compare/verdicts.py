"""Judging a result against a published value, on a stated tolerance."""

import math
import statistics
from collections.abc import Sequence

from holder.config.study.file import Published

LEVEL = 0.9  # an interval at this level is the usual test of equivalence: two one-sided tests at 5%
RULE = (
    "A cell agrees when its interval (90% over seeds, or a measurement's own) lies within the tolerance of the "
    "published value. It is better, worse or differs when the interval lies wholly outside, and is inconclusive "
    "otherwise. One seed with no interval is no reproduction: the cell only says where it fell. A cut run gets no "
    "verdict."
)
ONE_SEED = "one seed: "
Interval = tuple[float, float]


def seed_interval(scores: Sequence[float]) -> Interval | None:
    """Student's interval for the mean of one score a seed. Folds overlap, so a seed's folds are averaged first."""
    if len(scores) < 2:
        return None
    from scipy.special import stdtrit

    half = float(stdtrit(len(scores) - 1, (1 + LEVEL) / 2)) * statistics.stdev(scores) / math.sqrt(len(scores))
    return statistics.fmean(scores) - half, statistics.fmean(scores) + half


def verdict(scores: Sequence[float], published: Published, goal: str, interval: Interval | None = None) -> str:
    """Apply RULE to one score a seed. A measurement may bring its own `interval`.

    More spread can only make a verdict inconclusive. A theorem's lower bound is judged from one side.
    """
    interval = interval or seed_interval(scores)
    low, high = interval or (scores[0], scores[0])
    slack = published.tolerance + 1e-12
    floor, ceiling = published.mean - slack, math.inf if published.lower_bound else published.mean + slack
    if floor <= low and high <= ceiling:
        return "agrees" if interval else f"{ONE_SEED}within"
    if low <= ceiling and floor <= high:
        return "inconclusive"
    if published.lower_bound or goal == "match":
        side = "differs"
    else:
        side = "better" if (low > ceiling) == (goal == "max") else "worse"
    return side if interval else ONE_SEED + side
