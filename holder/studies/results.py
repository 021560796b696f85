"""A study's cells, summarised from their records and judged against the published values."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from holder.config.paper import Cell, Published, Study
from holder.runs.records import Record
from holder.runs.scores import sign
from holder.studies.spec.trials import Plan

RULE = (
    "A cell agrees when the two means are within two standard errors of their difference, or within the stated "
    "tolerance. A side with one run borrows the other's spread. A cut run gets no verdict."
)


@dataclass(frozen=True)
class Result:
    """One cell of the table. `ours` is None where nothing has finished."""

    cell: Cell
    records: list[Record]  # one for each finished seed
    ours: float | None
    std: float | None  # over folds and seeds, with ddof 0
    runs: int
    scale: str  # "full", or what was cut; for a cell that was not run, why, where that is known
    verdict: str

    @property
    def row(self) -> str:
        return self.cell.row

    @property
    def column(self) -> str:
        return self.cell.column


def summarise(study: Study, plan: Plan, records: Mapping[str, Record], reasons: Mapping[str, str]) -> Result:
    """`records`, and the `reasons` for absent ones, are by the key of their trial."""
    cell = plan.cell
    found = [records[trial.key] for trial in plan.trials if trial.key in records]
    if not found:
        reason = next((reasons[trial.key] for trial in plan.trials if trial.key in reasons), "")
        return Result(cell, [], None, None, 0, reason or ("quoted" if cell.optional else ""), "not run")
    value = cell.settings.get("value")
    scores = [score for record in found for score in ([record["data"][value]] if value else record["scores"])]
    partly = [f"{len(found)} of {len(plan.trials)} seeds"] if len(found) < len(plan.trials) else []
    scale = "; ".join([*plan.cuts, *partly]) or "full"
    if any(score is None for score in scores):
        return Result(cell, found, None, None, 0, f"{scale}; no value could be measured", "")
    mean = statistics.fmean(scores)
    std = statistics.pstdev(scores) if len(scores) > 1 else None
    if std is None and not value and found[0]["kind"] == "measure":
        std = found[0]["std"]
    goal = study.goal or ("min" if sign(found[0]["metric"]) < 0 else "max")
    judged = verdict(scores, cell.published, goal) if cell.published and scale == "full" else ""
    return Result(cell, found, mean, std, len(scores), scale, judged)


def verdict(scores: Sequence[float], published: Published, goal: str) -> str:
    """Apply RULE. A theorem's lower bound is judged from one side."""
    ours = statistics.pvariance(scores) if len(scores) > 1 else None
    theirs = None if published.std is None else published.std**2
    variance = (theirs or 0 if ours is None else ours) / len(scores)
    variance += (ours or 0 if theirs is None else theirs) / published.runs
    difference = statistics.fmean(scores) - published.mean
    if abs(difference) <= max(2 * math.sqrt(variance), published.tolerance) + 1e-12:
        return "agrees"
    if published.lower_bound:
        return "agrees" if difference > 0 else "differs"
    if goal == "match":
        return "differs"
    return "better" if (difference > 0) == (goal == "max") else "worse"
