"""Several models on the same pairs, each over its seeds: intervals, and the verdict that they allow."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from holder.stability.distortion import FEWEST_PAIRS, LEVELS, Spread
from holder.stability.formatting import FORMAT, number, span, without_infinity
from holder.support.files import write_json, write_text

if TYPE_CHECKING:
    from holder.stability.report import Report

FILES = ("audit.html", "audit.json")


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
    reports: list["Report"]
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


@dataclass(frozen=True)
class Legend:
    """What the page calls the graphs and their labels."""

    graphs: Sequence[str] = ()  # a name for each graph, such as its SMILES
    targets: Sequence[str] = ()
    classes: Sequence[Sequence[str]] = ()  # for each target, the names of its classes by number
    symbols: Mapping[int, str] = field(default_factory=dict)  # what to write on a node, by its first feature

    def label(self, target: int, value: float) -> str:
        return self.classes[target][int(value)] if self.classes and math.isfinite(value) else f"{value:.3g}"


@dataclass
class Comparison:
    """The result of `audit_models`."""

    name: str
    models: list[Seeds]
    legend: Legend = field(default_factory=Legend)
    notes: list[str] = field(default_factory=list)
    data_notes: list[str] = field(default_factory=list)  # on how the graphs were read

    def verdict(self) -> list[str]:
        """The best model among the trained and among the untrained, by typical distortion, and what collapses."""
        lines = []
        groups = [[model for model in self.models if model.untrained == kind] for kind in (False, True)]
        for group in groups if any(len(group) > 1 for group in groups) else [self.models]:
            lines += _ranking(group) if len(group) > 1 else []
        if len({(model.reports[0].depth, model.reports[0].reads) for model in self.models}) > 1:
            lines.append("The models differ in depth or in what they read, so each is held against its own TMD.")
        for model in self.models:
            if model.collapsed[1]:
                each = " with each set of weights" if len(model.reports) > 1 else ""
                pairs = "pair" if model.collapsed[1] == 1 else "pairs"
                lines.append(f"{model.name} collapses {span(model.collapsed)} {pairs}{each}.")
        return lines

    def summary(self) -> str:
        """The findings in a few lines."""
        lines = [model.reports[0].summary() + "\n" for model in self.models if model.detailed]
        if sum(len(model.reports) for model in self.models) > 1:
            lines.append("Typical distortion, with its 95% interval over seeds:")
            for model in self.models:
                seeds = "one set of weights" if len(model.reports) == 1 else f"{len(model.reports)} seeds"
                lines.append(f"  {model.name}: {model.typical or 'withheld'}, {seeds}")
        return "\n".join([*self.data_notes, *lines, *self.verdict(), *self.notes]).strip()

    def as_dict(self) -> dict[str, Any]:
        """Plain values for JSON. If one model was named, the fields of its first report stand at the top too."""
        models = [model.as_dict() for model in self.models]
        alone = models[0]["seeds"][0] if sum(model.detailed for model in self.models) == 1 else {}
        notes = [*alone.get("notes", []), *self.notes, *self.data_notes]
        return {
            "format": FORMAT,
            "name": self.name,
            **alone,
            "notes": notes,
            "verdict": self.verdict(),
            "models": models,
        }

    def html(self) -> str:
        """One page that needs no other file and no network."""
        from holder.stability.page import render_page  # matplotlib is slow to import

        return render_page(self)

    def save(self, folder: str | Path) -> Path:
        """Write audit.html and audit.json into `folder`, and return the page's path."""
        page, data = (Path(folder) / name for name in FILES)
        html = self.html()  # before anything is written, so that an interrupt leaves both files as they were
        write_json(data, self.as_dict())
        write_text(page, html)
        return page


def _estimate(spreads: Sequence[Spread | None], figure: Callable[[Spread], float]) -> Estimate | None:
    values = [figure(spread) for spread in spreads if spread is not None]
    return Estimate.of(values, least=1) if len(values) == len(spreads) else None


def _ranking(models: Sequence[Seeds]) -> list[str]:
    """The best model against each other one. A difference counts only if their intervals do not overlap."""
    spreads = [model.reports[0].spread for model in models]
    if any(spread is None or spread.pairs < FEWEST_PAIRS for spread in spreads):
        return [f"There is no verdict: it needs {FEWEST_PAIRS} random pairs with a positive TMD."]
    estimates = [(model.name, typical) for model in models if (typical := model.typical)]
    (name, best), *others = sorted(estimates, key=lambda entry: entry[1].value)
    lines = []
    for other, worse in others:
        figures = f"typical distortion {best} against {worse}"
        if best.interval is None or worse.interval is None:
            lines.append(f"{name} and {other}: {figures}. One set of weights gives no interval, so this may be chance.")
        elif best.interval[1] < worse.interval[0]:
            lines.append(f"{name} keeps TMD better than {other}: {figures}.")
        else:
            lines.append(f"{name} and {other} cannot be told apart, since their intervals overlap: {figures}.")
    return lines
