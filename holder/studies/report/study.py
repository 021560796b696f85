"""Writing a study's result: results.csv, the table, and the figure."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from holder.config.study.file import Study
from holder.config.user_classes import import_object
from holder.runs.records import code_hash, distinct_names
from holder.runs.scores import sign
from holder.studies.compare.entries import Entry, mismatch
from holder.studies.compare.verdicts import ONE_SEED, RULE
from holder.studies.report.notes import notes_of_runs
from holder.studies.report.paper import paper_folder, warn_if_stale, write_document
from holder.studies.report.study_comparison import compare_study
from holder.studies.results import Result, cut_notes, cuts_of, further_seeds
from holder.studies.spec.trials import python_path
from holder.support.errors import HolderError
from holder.support.files import write_csv
from holder.support.tables import Bold, Table

COLUMNS = ("row", "column", "published", "ours", "std", "runs", "scale", "verdict")
_VERDICT_COLUMNS = (
    *("row", "column", "published", "published_std", "published_runs", "tolerance"),
    *("ours", "low", "high", "seeds", "verdict"),
)
DEFAULT_FIGURE = "holder.studies.figures.against_published:draw"
# A verdict's superscript in a paper's table.
_MARKS = {"agrees": "ᵃ", "better": "ᵇ", "worse": "ʷ", "differs": "ᵈ", "inconclusive": "ⁱ", f"{ONE_SEED}within": "ᵒ"}
_MARKS |= {ONE_SEED + side: "ᵒ" + _MARKS[side] for side in ("better", "worse", "differs")}
_RAISED = str.maketrans("(0123456789)", "⁽⁰¹²³⁴⁵⁶⁷⁸⁹⁾")


def write_report(study: Study, results: Sequence[Result], out: Path, *, paper: bool = False) -> Table:
    """Write the result into `out`, and with `paper` into its folder paper/ too. Gives what the terminal shows."""
    metrics = {record["metric"] for result in results for record in result.records}
    if study.percent is None and not (study.is_ours or study.published) and metrics == {"accuracy"}:
        study = replace(study, percent=True, digits=2 if study.digits == Study.digits else study.digits)  # as compared
    write_results_csv(results, out)
    _write_verdicts(results, out / "verdicts.csv")
    table = result_table(study, results)
    table.save(out / "table")
    _draw(study, results, out)
    if paper:
        with paper_folder(out) as folder:
            result_table(study, results, paper=True).save(folder / "table")
            _draw(study, results, folder)
    else:
        warn_if_stale(out)
    comparison = compare_study(study, results, out, paper=paper)
    if paper:
        write_document(study.title or study.name, out)
    if comparison is None:
        return table
    says_all = len(study.columns) == 1 and all(result.records and not result.cell.published for result in results)
    return comparison if says_all else replace(table, after=[replace(comparison, after=()), *comparison.after])


def write_results_csv(results: Sequence[Result], out: Path) -> None:
    write_csv(out / "results.csv", COLUMNS, map(_csv_row, results))


def _write_verdicts(results: Sequence[Result], path: Path) -> None:
    """The numbers behind each verdict."""
    rows = []
    for result in results:
        if _is_judged(result) and (published := result.cell.published):
            theirs = (published.mean, published.std, published.runs, published.tolerance)
            ours = (result.ours, *(result.interval or (None, None)), len(result.records))
            rows.append([result.row, result.column, *map(_csv_number, (*theirs, *ours)), result.verdict])
    if rows:
        write_csv(path, _VERDICT_COLUMNS, rows)
    else:
        path.unlink(missing_ok=True)


def _draw(study: Study, results: Sequence[Result], out: Path) -> None:
    if not any(result.records for result in results):
        return
    try:
        import_object(study.figure or DEFAULT_FIGURE, python_path(study))(study, list(results), out)
    except KeyError as error:
        if not study.is_ours:  # the user's own function, whose traceback they need
            raise
        raise HolderError(f"A record of {study.name} lacks {error}. Restore it, or use --rerun.") from error


def result_table(study: Study, results: Sequence[Result], *, paper: bool = False) -> Table:
    """Each row of the study gives a line of ours, and one of published values where there are any.

    For a `paper`, verdicts and cuts are superscripts, and the cost is left out.
    """
    cells = {(result.row, result.column): result for result in results}
    scales, best = cuts_of(results), _best(results)
    compared = any(result.cell.published for result in results)
    lines = []
    for row in dict.fromkeys(result.row for result in results):
        line = [cells.get((row, column)) for column in study.columns]
        quoted = all(result.cell.optional and not result.records for result in line if result)
        if not quoted:
            source = ["ours, rerun" if row in study.optional else "ours"] if compared else []
            texts = [_ours(study, result, scales, paper) if result else "" for result in line]
            bold = [Bold(text) if (row, c) in best else text for c, text in zip(study.columns, texts, strict=True)]
            lines.append([row, *source, *bold])
        if any(result and result.cell.published for result in line):
            published = [_published(study, result) if result else "" for result in line]
            lines.append([row if quoted else "", "published, quoted" if quoted else "published", *published])
    records = [record for result in results for record in result.records]
    notes = _notes(study, results)
    if best:
        notes.append("Bold marks the best of our means in a column, which may not be significantly better.")
    if paper:
        notes = [*_key(results), *notes]
    elif records:
        notes.append(_cost(records))
        if other := [record for record in records if record["code"] != code_hash()]:
            notes.append(_other_code(other, len(records)))
    return Table(study.title or study.name, [*(["", ""] if compared else [""]), *study.columns], lines, notes)


def _best(results: Sequence[Result]) -> set[tuple[str, str]]:
    """The cells with the best mean of their column, where it has several runs that can be compared."""
    best = set()
    for column in {result.column for result in results}:
        own = [result for result in results if result.column == column and result.records]
        entries = [Entry(result.row, column, result.records) for result in own]
        are_alike = len({r.scale for r in own}) == 1 and all(r.records[0]["kind"] == "train" for r in own)
        if len(own) > 1 and are_alike and not any(mismatch(entry, entries[0]) for entry in entries):
            merits = [sign(entries[0].metric) * float(f"{result.ours:.12g}") for result in own]
            best |= {(result.row, column) for result, merit in zip(own, merits, strict=True) if merit == max(merits)}
    return best


def _key(results: Sequence[Result]) -> list[str]:
    """What a paper's reader needs to read the cells."""
    spread = any(result.runs > 1 or (result.cell.published and result.cell.published.std) for result in results)
    marks = [f"{mark} {verdict}." for verdict, mark in _MARKS.items() if any(r.verdict == verdict for r in results)]
    return ["Mean ± standard deviation.", *marks] if spread else marks


def _is_judged(result: Result) -> bool:
    return result.verdict not in ("", "not run")


def _notes(study: Study, results: Sequence[Result]) -> list[str]:
    notes = cut_notes(cuts_of(results), numbered=True)
    if any(result.records and result.ours is None for result in results):
        notes.append("Where a finished cell has no number, none could be measured.")
    of_runs = notes_of_runs({(result.row, result.column): result.records for result in results})
    notes += [*further_seeds(study, results), *of_runs, *study.notes]
    if judged := list(filter(_is_judged, results)):
        notes += [RULE, _tolerances(study, judged)]
    return notes


def _tolerances(study: Study, judged: Sequence[Result]) -> str:
    """The tolerance in the table's units: one value, one for each column, or its range."""
    by_column: dict[str, set[float]] = {}
    for result in judged:
        assert result.cell.published is not None
        by_column.setdefault(result.column, set()).add(result.cell.published.tolerance * (100 if study.percent else 1))
    values = set().union(*by_column.values())
    if len(values) == 1:
        return f"Tolerance: {min(values):g}."
    if all(len(own) == 1 for own in by_column.values()):
        return f"Tolerance: {', '.join(f'{min(own):g} for {column}' for column, own in by_column.items())}."
    return f"Tolerance: from {min(values):g} to {max(values):g}; verdicts.csv gives each cell's."


def number(study: Study, mean: float, std: float | None = None) -> str:
    def text(value: float) -> str:
        value *= 100 if study.percent else 1
        return f"{value:.2e}" if 0 < abs(value) < 10**-study.digits and value == mean else f"{value:.{study.digits}f}"

    return text(mean) if std is None else f"{text(mean)} ± {text(std)}"


def _ours(study: Study, result: Result, scales: list[str], paper: bool) -> str:
    if not result.records:
        return result.scale if result.scale not in ("", "quoted") else "not run"
    mark = f"({scales.index(result.scale) + 1})" if result.scale in scales else result.verdict
    if paper:
        mark = _MARKS.get(mark, mark.translate(_RAISED))
    elif result.cell.same_as:
        mark += f" same as {result.cell.same_as}"
    return f"{'none' if result.ours is None else number(study, result.ours, result.std)} {mark}".strip()


def _published(study: Study, result: Result) -> str:
    published = result.cell.published
    if published is None:
        return ""
    return ("≥ " if published.lower_bound else "") + number(study, published.mean, published.std)


def _cost(records: Sequence[dict]) -> str:
    seconds: dict[str, float] = {}
    for record in {id(record): record for record in records}.values():
        seconds[record["device"]] = seconds.get(record["device"], 0) + record["seconds"]
    parts = [f"{total / 60:.1f} minutes on {device}" for device, total in seconds.items()]
    return f"Wall time, summed over trials: {'; '.join(parts)}."


def _other_code(other: Sequence[dict], total: int) -> str:
    """It stays true in a table that is kept while holder changes."""
    commits = distinct_names(record["commit"] or f"source {record['code']}" for record in other)
    named = ", ".join(commits[:3]) + (f" and {len(commits) - 3} more" if len(commits) > 3 else "")
    share = "The records" if len(other) == total else f"{len(other)} of the {total} records"
    return f"{share} came from other holder code ({named}) than drew this table; --rerun runs their trials again."


def _csv_row(result: Result) -> list[object]:
    values = (result.cell.published.mean if result.cell.published else None, result.ours, result.std)
    return [result.row, result.column, *map(_csv_number, values), result.runs, result.scale, result.verdict]


def _csv_number(value: float | None) -> str | None:
    return None if value is None else f"{value:.6g}"
