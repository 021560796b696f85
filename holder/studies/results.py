"""A study's cells, summarised from their records and judged against the published values."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from holder.config.study.file import Cell, Study
from holder.runs.records import Record
from holder.runs.scores import sign
from holder.studies.compare.verdicts import Interval, seed_interval, verdict
from holder.studies.spec.trials import Plan
from holder.support.errors import HolderError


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
    interval: Interval | None = None  # of the mean, where it was judged

    @property
    def row(self) -> str:
        return self.cell.row

    @property
    def column(self) -> str:
        return self.cell.column


def cuts_among(scales: Iterable[str]) -> list[str]:
    """Each scale that is not full, once."""
    return [scale for scale in dict.fromkeys(scales) if scale != "full"]


def cuts_of(results: Iterable[Result]) -> list[str]:
    """What was cut in the cells that ran."""
    return cuts_among(result.scale for result in results if result.records)


def cut_notes(cuts: Iterable[str], *, numbered: bool = False) -> list[str]:
    """The notes under a table. They are `numbered` where its cells refer to them."""
    notes = [f"Not full scale: {cut}." for cut in cuts]
    return [f"({number}) {note}" for number, note in enumerate(notes, 1)] if numbered else notes


def further_seeds(study: Study, results: Sequence[Result]) -> list[str]:
    """Which cells have more seeds than the study asks for."""
    finished = [result for result in results if result.records]
    cells: dict[int, list[str]] = {}
    for result in finished:
        if len(result.records) > len(study.seeds):
            cells.setdefault(len(result.records), []).append(result.cell.name)
    places = {count: "every cell" if len(own) == len(finished) else ", ".join(own) for count, own in cells.items()}
    return [f"{count} seeds, not {len(study.seeds)}, in {place}." for count, place in places.items()]


def summarise(study: Study, plan: Plan, records: Mapping[str, Record], reasons: Mapping[str, str]) -> Result:
    """`records`, and the `reasons` for absent ones, are by the key of their trial."""
    cell = plan.cell
    found = [records[trial.key] for trial in plan.trials if trial.key in records]
    if not found:
        reason = next((reasons[trial.key] for trial in plan.trials if trial.key in reasons), "")
        return Result(cell, [], None, None, 0, reason or ("quoted" if cell.optional else ""), "not run")
    value = cell.settings.get("value")
    by_seed = [_scores(record, value, cell) for record in found]
    scores = [score for own in by_seed for score in own]
    partly = [f"{len(found)} of {len(plan.trials)} seeds"] if len(found) < len(plan.trials) else []
    scale = "; ".join([*plan.cuts, *partly]) or "full"
    if any(score is None for score in scores):
        return Result(cell, found, None, None, 0, scale, "")
    mean = statistics.fmean(scores)
    std = statistics.pstdev(scores) if len(scores) > 1 else None
    if std is None and not value and found[0]["kind"] == "measure":
        std = found[0]["std"]
    if cell.published is None or scale != "full":
        return Result(cell, found, mean, std, len(scores), scale, "")
    goal = study.goal or ("min" if sign(found[0]["metric"]) < 0 else "max")
    means = list(map(statistics.fmean, by_seed))
    interval = seed_interval(means) or _own_interval(found[0], scores, value)
    return Result(cell, found, mean, std, len(scores), scale, verdict(means, cell.published, goal, interval), interval)


def _scores(record: Record, value: str | None, cell: Cell) -> list[Any]:
    """A record's scores, or the one entry `value` of a measurement's data."""
    if not value:
        return record["scores"]
    if value not in record.get("data", {}):
        raise HolderError(f"The record of {cell.name} lacks the value {value!r}. Restore it, or use --rerun.")
    return [record["data"][value]]


def _own_interval(record: Record, scores: Sequence[float], value: str | None) -> Interval | None:
    """A measurement needs no second seed if it is an exact count, or has an interval from its own random draws."""
    if record["kind"] != "measure":
        return None
    if len(scores) == 1 and isinstance(scores[0], int):
        return scores[0], scores[0]
    ends = None if value else record.get("data", {}).get("interval")
    return (ends[0], ends[1]) if ends else None
