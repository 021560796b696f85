"""One model's findings over its seeds, with intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import stats

from holder.stability.distortion import LEVELS, Spread
from holder.stability.findings import Findings
from holder.stability.formatting import number, without_infinity


@dataclass(frozen=True)
class Estimate:
    """A positive figure over seeds: its geometric mean, and that mean's 95% interval from Student's t on logarithms.

    If a seed gives 0 or infinity, they are the median and the range. One seed gives no interval.
    """

    value: float
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, values: Sequence[float], least: float = 0.0) -> "Estimate":
        """The interval stops at `least`, the smallest value that the figure can have."""
        if len(values) == 1:
            return cls(values[0], None)
        if not 0 < min(values) <= max(values) < math.inf:
            return cls(float(np.median(values)), (min(values), max(values)))
        logs = np.log(values)
        half = stats.t.ppf(0.975, len(logs) - 1) * logs.std(ddof=1) / math.sqrt(len(logs))
        low, centre, high = np.exp(logs.mean() + half * np.array([-1, 0, 1])).tolist()
        return cls(centre, (max(low, least), high))

    def __str__(self) -> str:
        if self.interval is None:
            return number(self.value)
        return f"{number(self.value)} [{number(self.interval[0])}, {number(self.interval[1])}]"


@dataclass(frozen=True)
class Stage:
    """One layer, or the readout, over the seeds."""

    name: str
    depth: int
    typical: Estimate | None
    apart: int
    collapsed: tuple[int, int]  # the fewest and the most of any seed


@dataclass(frozen=True)
class Seeds:
    """One model's reports, one for each set of weights. Only the first has exponents, conflicts and the ceiling."""

    name: str
    reports: Sequence[Findings]
    untrained: bool = False
    detailed: bool = True  # whether the page has a section on the first report

    @property
    def typical(self) -> Estimate | None:
        return _estimate([report.spread for report in self.reports], lambda spread: spread.typical)

    @property
    def wide(self) -> Estimate | None:
        return _estimate([report.spread for report in self.reports], lambda spread: spread.wide)

    @property
    def distortion(self) -> Estimate | None:
        values = [report.distortion for report in self.reports if report.distortion is not None]
        return Estimate.of(values, least=1) if len(values) == len(self.reports) else None

    @property
    def collapsed(self) -> tuple[int, int]:
        counts = [report.collapsed.count for report in self.reports]
        return min(counts), max(counts)

    @property
    def quantiles(self) -> dict[int, Estimate]:
        """The ratio's quantiles over its median, since an embedding's scale means nothing. Empty if a median is 0."""
        found = [report.spread.quantiles for report in self.reports if report.spread and report.spread.quantiles[50]]
        if len(found) < len(self.reports):
            return {}
        return {level: Estimate.of([each[level] / each[50] for each in found]) for level in LEVELS}

    @property
    def stages(self) -> list[Stage]:
        stages = []
        for seeds in zip(*(report.layers for report in self.reports), strict=False):
            typical = _estimate([layer.spread for layer in seeds], lambda spread: spread.typical)
            counts = [layer.collapsed for layer in seeds]
            stages.append(Stage(seeds[0].name, seeds[0].depth, typical, seeds[0].apart, (min(counts), max(counts))))
        return stages

    def as_dict(self) -> dict[str, Any]:
        estimates = {"typical": self.typical, "wide": self.wide, "distortion": self.distortion}
        content = {
            "name": self.name,
            "untrained": self.untrained,
            **{name: estimate and asdict(estimate) for name, estimate in estimates.items()},
            "quantiles": {level: asdict(estimate) for level, estimate in self.quantiles.items()},
            "layers": [asdict(stage) for stage in self.stages],
        }
        return {**without_infinity(content), "seeds": [report.as_dict() for report in self.reports]}


def _estimate(spreads: Sequence[Spread | None], figure: Callable[[Spread], float]) -> Estimate | None:
    values = [figure(spread) for spread in spreads if spread is not None]
    return Estimate.of(values, least=1) if len(values) == len(spreads) else None
