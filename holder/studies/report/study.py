"""Writing a study's result: results.csv, the table, and the figure."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from holder.config.outside import import_object
from holder.config.paper import Study
from holder.runs.records import code_hash, describe_protocol
from holder.studies.report.study_comparison import compare_study
from holder.studies.results import RULE, Result
from holder.studies.spec.trials import python_path
from holder.studies.tables import Table
from holder.support.files import write_csv

COLUMNS = ("row", "column", "published", "ours", "std", "runs", "scale", "verdict")
DEFAULT_FIGURE = "holder.studies.figures.against_published:draw"


def write_report(study: Study, results: Sequence[Result], out: Path) -> Table:
    metrics = {record["metric"] for result in results for record in result.records}
    if study.percent is None and not (study.is_ours or study.published) and metrics == {"accuracy"}:
        study = replace(study, percent=True, digits=2 if study.digits == Study.digits else study.digits)  # as compared
    write_results_csv(results, out)
    table = result_table(study, results)
    table.save(out / "table")
    if any(result.records for result in results):
        import_object(study.figure or DEFAULT_FIGURE, python_path(study))(study, list(results), out)
    if (comparison := compare_study(study, results, out)) is None:
        return table
    says_all = len(study.columns) == 1 and all(result.records and not result.cell.published for result in results)
    return comparison if says_all else replace(table, after=[comparison])


def write_results_csv(results: Sequence[Result], out: Path) -> None:
    write_csv(out / "results.csv", COLUMNS, map(_csv_row, results))


def result_table(study: Study, results: Sequence[Result]) -> Table:
    """Each row of the study gives a line of ours, and one of published values where there are any."""
    cells = {(result.row, result.column): result for result in results}
    scales = list(dict.fromkeys(result.scale for result in results if result.records and result.scale != "full"))
    compared = any(result.cell.published for result in results)
    lines = []
    for row in dict.fromkeys(result.row for result in results):
        line = [cells.get((row, column)) for column in study.columns]
        quoted = all(result.cell.optional and not result.records for result in line if result)
        if not quoted:
            source = ["ours, rerun" if row in study.optional else "ours"] if compared else []
            lines.append([row, *source, *(_ours(study, result, scales) if result else "" for result in line)])
        if any(result and result.cell.published for result in line):
            published = [_published(study, result) if result else "" for result in line]
            lines.append([row if quoted else "", "published, quoted" if quoted else "published", *published])
    records = [record for result in results for record in result.records]
    notes = [f"({number}) Not full scale: {scale}." for number, scale in enumerate(scales, 1)]
    notes += _protocols(results)
    notes += study.notes
    if any(result.verdict not in ("", "not run") for result in results):
        notes.append(RULE)
    if records:
        notes.append(_cost(records))
    if other := [record for record in records if record["code"] != code_hash()]:
        notes.append(_other_code(other, len(records)))
    return Table(study.title or study.name, ["", *[""] * compared, *study.columns], lines, notes)


def _protocols(results: Sequence[Result]) -> list[str]:
    """A note for each protocol, with its rows unless it holds for all that were trained."""
    rows: dict[str, dict[str, None]] = {}
    for result in results:
        for record in result.records:
            if "protocol" in record:
                rows.setdefault(describe_protocol(record), {})[result.row] = None
    trained = set().union(*rows.values())
    scopes = {text: "" if set(own) == trained else f" ({', '.join(own)})" for text, own in rows.items()}
    return [f"Protocol {text}{scope}." for text, scope in scopes.items()]


def number(study: Study, mean: float, std: float | None = None) -> str:
    def text(value: float) -> str:
        value *= 100 if study.percent else 1
        return f"{value:.2e}" if 0 < abs(value) < 10**-study.digits and value == mean else f"{value:.{study.digits}f}"

    return text(mean) if std is None else f"{text(mean)} ± {text(std)}"


def _ours(study: Study, result: Result, scales: list[str]) -> str:
    if not result.records:
        return result.scale if result.scale not in ("", "quoted") else "not run"
    mark = f"({scales.index(result.scale) + 1})" if result.scale in scales else result.verdict
    mark += f" same as {result.cell.same_as}" if result.cell.same_as else ""
    return f"{'none' if result.ours is None else number(study, result.ours, result.std)} {mark}".strip()


def _published(study: Study, result: Result) -> str:
    published = result.cell.published
    return "" if published is None else "≥ " * published.lower_bound + number(study, published.mean, published.std)


def _cost(records: Sequence[dict]) -> str:
    seconds: dict[str, float] = {}
    for record in {id(record): record for record in records}.values():
        seconds[record["device"]] = seconds.get(record["device"], 0) + record["seconds"]
    parts = [f"{total / 60:.1f} minutes on {device}" for device, total in seconds.items()]
    return f"Wall time, summed over trials: {'; '.join(parts)}."


def _other_code(other: Sequence[dict], total: int) -> str:
    """It stays true in a table that is kept while holder changes."""
    commits = list(dict.fromkeys(str(record["commit"] or f"source {record['code']}") for record in other))
    named = ", ".join(commits[:3]) + f" and {len(commits) - 3} more" * (len(commits) > 3)
    share = "The records" if len(other) == total else f"{len(other)} of the {total} records"
    return f"{share} came from other holder code ({named}) than drew this table; --rerun runs their trials again."


def _csv_row(result: Result) -> list[object]:
    values = (result.cell.published and result.cell.published.mean, result.ours, result.std)
    numbers = [None if value is None else f"{value:.6g}" for value in values]
    return [result.row, result.column, *numbers, result.runs, result.scale, result.verdict]
