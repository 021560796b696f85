"""Writing a comparison: its tables, its CSV files and its figures."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from holder.runs.scores import sign
from holder.studies.compare.comparison import Test, against_baseline, effects
from holder.studies.compare.entries import Entry, scores_of
from holder.studies.figures.comparison import draw_cost, draw_heat_map, metric_label
from holder.studies.report.notes import notes_of_runs
from holder.studies.report.paper import FOLDER, paper_folder
from holder.studies.results import cut_notes, cuts_among
from holder.support.files import write_csv
from holder.support.tables import Table

LEVEL = 0.05
MAX_SHOWN = 30  # of a larger grid, the terminal shows the effects alone
_TEST_HEADER = ("difference", "95% interval", "p", "Holm p", "verdict")
_NOT_IN_A_PAPER = ("parameters", "s/epoch", "p")  # the cost is left to the figure
_EFFECT_COLUMNS = ("model", "setting", "value", "against", "cells")
_TEST_COLUMNS = ("pairs", "difference", "low", "high", "p", "p_holm")
_EFFECTS = ("effects.md", "effects.tex", "effects.csv")
FILES = (
    *("comparison.md", "comparison.tex", "comparison.csv", "folds.csv", *_EFFECTS),
    *("heatmap.png", "heatmap.pdf", "cost.png", "cost.pdf"),
)
PAPER_FILES = tuple(f"{FOLDER}/{name}" for name in ("comparison.tex", "effects.tex", "heatmap.pdf", "cost.pdf"))


@dataclass(frozen=True)
class Style:
    """How scores are printed. Accuracy is in percent."""

    digits: int | None = None  # by default two for percent, and else four significant ones

    def unit(self, entry: Entry) -> int:
        return 100 if entry.metric == "accuracy" else 1

    def text(self, entry: Entry, value: float, sign: str = "") -> str:
        size = abs(statistics.fmean(entry.values))
        natural = min(max(3 - math.floor(math.log10(size)), 0), 12) if 0 < size < math.inf else 4
        digits = self.digits if self.digits is not None else 2 if self.unit(entry) == 100 else natural
        return f"{value * self.unit(entry):{sign}.{digits}f}"


def write_comparison(
    title: str,
    entries: Sequence[Entry],
    baseline: str | None,
    out: Path,
    style: Style,
    notes: Sequence[str] = (),
    *,
    paper: bool = False,
) -> Table:
    """comparison.md, .tex and .csv, folds.csv, heatmap and cost; and for a grid, effects.md, .tex and .csv.

    With `paper`, the tables and figures go into the folder paper/ too. Gives what the terminal should show.
    """
    tests, found = against_baseline(entries, baseline), effects(entries)
    had_effects = (out / "comparison.csv").exists() and (out / "effects.csv").exists()
    table = _comparison(title, entries, tests, style, notes)
    effect_table = _effects(title, entries, found, style)
    table.save(out / "comparison")
    by_entry = {id(test.pairs[0][0]): test for test in tests}
    columns = ("row", "column", "metric", "mean", "std", "runs", "parameters", "seconds_per_epoch", "scale", "baseline")
    write_csv(out / "comparison.csv", (*columns, *_TEST_COLUMNS), (_numbers(e, by_entry.get(id(e))) for e in entries))
    write_csv(out / "folds.csv", ("row", "column", "seed", "fold", "split", "metric", "score"), _folds(entries))
    draw_heat_map(title, entries, style.text, out / "heatmap")
    draw_cost(title, entries, out / "cost")
    if paper:
        with paper_folder(out) as folder:
            table.without(*_NOT_IN_A_PAPER).save(folder / "comparison")
            draw_heat_map(title, entries, style.text, folder / "heatmap")
            draw_cost(title, entries, folder / "cost")
            if found:
                effect_table.without(*_NOT_IN_A_PAPER).save(folder / "effects")
    if not found:
        for name in _EFFECTS if had_effects else ():
            (out / name).unlink(missing_ok=True)
        return table
    effect_table.save(out / "effects")
    numbers = ([*key, len(test.pairs), *_test_numbers(test)] for key, test in found.items())
    write_csv(out / "effects.csv", (*_EFFECT_COLUMNS, *_TEST_COLUMNS), numbers)
    if len(entries) > MAX_SHOWN:
        return replace(effect_table, notes=[*effect_table.notes, "comparison.md tests each cell against the baseline."])
    return replace(table, after=[effect_table])


def remove_comparison(out: Path) -> None:
    """Remove the files of an earlier comparison, if there was one."""
    if not (out / "comparison.csv").exists():
        return
    for name in FILES:
        (out / name).unlink(missing_ok=True)


def _comparison(title: str, entries: Sequence[Entry], tests: list[Test], style: Style, notes: Sequence[str]) -> Table:
    by_entry = {id(test.pairs[0][0]): test for test in tests}
    bases = {id(test.pairs[0][1]) for test in tests}
    columns = list(dict.fromkeys(entry.column for entry in entries))
    scales = cuts_among(entry.scale for entry in entries)
    metrics = dict.fromkeys(map(metric_label, entries))
    by_column = all(entry.row != reference.row for test in tests for entry, reference in test.pairs)
    rows = []
    for entry in sorted(entries, key=lambda entry: columns.index(entry.column)) if by_column else entries:
        score = _score(entry, style)
        if len(metrics) > 1:
            score += f" {entry.metric}"
        if entry.scale in scales:
            score += f" ({scales.index(entry.scale) + 1})"
        role = "baseline" if id(entry) in bases else f"same as {entry.same_as}" if entry.same_as else ""
        outcome = _texts(by_entry[id(entry)], style) if id(entry) in by_entry else ["", "", "", "", role]
        if entry.same_as and id(entry) in by_entry:
            outcome[-1] += f"; {role}"
        cost = [f"{entry.median('parameters'):,.0f}", f"{entry.median('seconds_per_epoch'):.3g}"]
        names = [entry.row, entry.column] if len(columns) > 1 else [entry.row]
        rows.append([*names, score, str(len(entry.values)), *cost, *outcome])
    blank = ["", ""] if len(columns) > 1 else [""]
    header = [*blank, " or ".join(metrics), "runs", "parameters", "s/epoch", *_TEST_HEADER]
    cut = cut_notes(scales, numbered=True)
    return Table(title, header, rows, [*cut, *_circumstances(entries, tests), *notes, *_method(tests)])


def _effects(title: str, entries: Sequence[Entry], found: Mapping[Any, Test], style: Style) -> Table:
    rows = [[*key, str(len(test.pairs)), *_texts(test, style)] for key, test in found.items()]
    averaged = "Each line is the mean over the pairs of cells that differ in that setting alone."
    notes = [averaged, *cut_notes(cuts_among(entry.scale for entry in entries)), *_method([*found.values()])]
    return Table(f"{title}; the effect of each setting", [*_EFFECT_COLUMNS, *_TEST_HEADER], rows, notes)


def _score(entry: Entry, style: Style) -> str:
    mean = style.text(entry, statistics.fmean(entry.values))
    return f"{mean} ± {style.text(entry, statistics.pstdev(entry.values))}" if len(entry.values) > 1 else mean


def _texts(test: Test, style: Style) -> list[str]:
    entry, paired = test.pairs[0][0], test.paired
    if paired is None:
        return ["", "", "", "", f"no test: {test.obstacle}"]
    difference = style.text(entry, paired.difference, "+")
    if paired.p is None or test.adjusted is None:
        return [difference, "", "", "", "no test: one pair"]
    interval = " to ".join(style.text(entry, end, "+") for end in paired.interval or ())
    gain = (paired.difference < 0) == (sign(entry.metric) < 0)
    verdict = "not significant" if test.adjusted >= LEVEL else "better" if gain else "worse"
    return [difference, interval, *(f"{p:.3f}" if p >= 0.001 else "<0.001" for p in (paired.p, test.adjusted)), verdict]


def _circumstances(entries: Sequence[Entry], tests: list[Test]) -> Iterator[str]:
    """What a reader must know before trusting the differences."""
    records = [record for entry in entries for record in entry.records]
    yield from notes_of_runs({(entry.row, entry.column): entry.records for entry in entries})
    for test in tests:
        ((entry, reference),) = test.pairs
        tried = [max(len(e.records[0]["settings"].get("protocol.candidates", [])), 1) for e in (entry, reference)]
        if tried[0] != tried[1]:
            yield f"Unequal search: {entry.row} tried {tried[0]} settings, and {reference.row} {tried[1]}."
        units = [{s.split if test.over_splits else s.seed for s in scores} for scores in scores_of([entry, reference])]
        if test.paired and units[0] != units[1]:
            yield f"{entry.name} is tested only on the {test.paired.pairs} runs that it shares with its baseline."
    if any(test.paired and test.paired.pairs == 1 for test in tests):
        yield "A test needs several seeds or folds."
    machines = dict.fromkeys(f"{record['device']}, threads: {record['threads']}" for record in records)
    yield f"Times are from {'; '.join(machines)}{', so they cannot be compared' if len(machines) > 1 else ''}."
    if len({record["code"] for record in records}) > 1:
        yield "The runs were made by different versions of holder's code."


def _method(tests: Sequence[Test]) -> Iterator[str]:
    made = [test for test in tests if test.adjusted is not None]
    if any(test.over_splits for test in made):
        yield (
            "Over folds or splits, the test is a paired t-test with Nadeau and Bengio's correction for their overlap. "
            "Seeds on one split are averaged first."
        )
    if any(not test.over_splits for test in made):
        yield "On one fixed split, the test is a paired t-test over seeds. It says nothing of other splits."
    if any(test.paired and test.paired.interval is None for test in made):
        yield "Where all differences are equal there is no interval, and p is the sign test's."
    if made:
        yield (
            f"Holm's p is adjusted for the {len(made)} test{'s' if len(made) > 1 else ''} of this table, and gives the "
            f"verdict at {LEVEL}. The intervals are not adjusted."
        )


def _numbers(entry: Entry, test: Test | None) -> list[Any]:
    spread = statistics.pstdev(entry.values) if len(entry.values) > 1 else None
    cost = round(entry.median("parameters")), entry.median("seconds_per_epoch")
    own = [entry.row, entry.column, entry.metric, statistics.fmean(entry.values), spread, len(entry.values), *cost]
    return [*_rounded(own), entry.scale, test and test.pairs[0][1].name, *_test_numbers(test)]


def _test_numbers(test: Test | None) -> list[Any]:
    if test is None or (paired := test.paired) is None:
        return [None] * len(_TEST_COLUMNS)
    return _rounded([paired.pairs, paired.difference, *(paired.interval or (None, None)), paired.p, test.adjusted])


def _rounded(values: Sequence[Any]) -> list[Any]:
    return [float(f"{value:.8g}") if isinstance(value, float) else value for value in values]


def _folds(entries: Sequence[Entry]) -> Iterator[list[Any]]:
    for entry, scores in zip(entries, scores_of(entries), strict=True):
        yield from ([entry.row, entry.column, s.seed, s.fold, s.split, entry.metric, s.value] for s in scores)
