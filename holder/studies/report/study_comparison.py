"""The comparison that a study ends in, and the check, before it runs, that its cells will share their splits."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from holder.config.identity import key_of
from holder.config.study.file import Study
from holder.runs.protocols import protocol_of
from holder.runs.records import FORMAT, Record, read_versioned
from holder.studies.compare.comparison import references
from holder.studies.compare.entries import Entry, mismatch
from holder.studies.report.comparison import Style, remove_comparison, write_comparison
from holder.studies.report.overview import write_overview
from holder.studies.results import Result
from holder.studies.spec.trials import Plan, Trial, python_path
from holder.support.errors import HolderError
from holder.support.files import write_json
from holder.support.tables import Table

INDEX = "cells.json"  # which records are each cell's now, for `holder compare`


def check_shared_splits(study: Study, plans: Sequence[Plan]) -> None:
    """Refuse a study whose tests would mix data, protocols or splits. Cells run with overrides are judged later."""
    if _is_compared(study):
        alike = [plan for plan in plans if plan.trials[0].measure is None and plan.cuts == plans[0].cuts]
        shared = min((len(plan.trials) for plan in alike), default=0)  # a cell's further seeds pair with none
        entries = [
            Entry(plan.cell.row, plan.cell.column, [_foreseen(trial) for trial in plan.trials[:shared]])
            for plan in alike
        ]
        for entry, reference in references(entries, _baseline(study)):
            if reason := mismatch(entry, reference, whole=True):
                raise HolderError(
                    f"In {study.name}, {entry.name} cannot be tested against {reference.name}: they have {reason}. "
                    "Set that for all rows under `settings` or `columns`, or write `baseline: false` for no tests."
                )


def compare_study(study: Study, results: Sequence[Result], out: Path, *, paper: bool = False) -> Table | None:
    """Write the index of the cells, their overview and, if any can be tested against a baseline, the comparison."""
    entries = [
        Entry(r.row, r.column, r.records, r.cell.settings, r.scale, r.cell.same_as)
        for r in results
        if r.records and r.records[0]["kind"] == "train"
    ]
    compared = _is_compared(study) and bool(entries) and bool(references(entries, _baseline(study)))
    if not compared:
        remove_comparison(out)  # it was drawn from earlier records
    if not entries and not (out / INDEX).exists():
        return None
    cells = [
        {"row": e.row, "column": e.column, "settings": e.settings, "scale": e.scale, "same_as": e.same_as}
        | {"trials": [key_of(record["settings"], record["sources"]) for record in e.records]}
        for e in entries
    ]
    content = {"format": FORMAT, "study": study.name, "baseline": _baseline(study), "cells": cells}
    content["roots"] = [os.path.relpath(root, out) for root in python_path(study)[1:]]
    write_json(out / INDEX, json.loads(json.dumps(content, default=str)))  # YAML reads some values as dates
    title = study.title or study.name
    summary = write_overview(title, entries, out, ranked=compared, paper=paper)
    if not compared:
        return None
    natural = study.digits == Study.digits or bool(study.percent) != all(
        entry.metric == "accuracy" for entry in entries
    )
    absent = [result.cell.name for result in results if not result.records and not result.cell.optional]
    notes = [f"Cells with no result: {len(absent)}, such as {absent[0]}."] if absent else []
    style = Style(None if natural else study.digits)
    table = write_comparison(title, entries, _baseline(study), out, style, [*notes, *study.notes], paper=paper)
    return table.followed_by(summary)


def drawn_sources(out: Path, records: Mapping[str, Record]) -> dict[tuple[str, str], dict[str, str]]:
    """By row and column, the sources of the records that were last drawn. Earlier releases kept them nowhere else."""
    with suppress(HolderError, KeyError):  # --render replaces an index that is absent or damaged
        cells = read_versioned(out / INDEX)["cells"]
        pairs = (((cell["row"], cell["column"]), key) for cell in cells for key in cell["trials"])
        return {place: records[key]["sources"] for place, key in pairs if key in records}
    return {}


def _is_compared(study: Study) -> bool:
    return not study.is_ours if study.baseline is None else bool(study.baseline)


def _baseline(study: Study) -> str | None:
    return study.baseline if isinstance(study.baseline, str) else None


def _foreseen(trial: Trial) -> Record:
    """As much of a trial's record as its settings tell."""
    assert trial.config is not None
    dataset = trial.config.dataset
    not_data = ("dataset.standardise", "dataset.split", "dataset.split_column")
    data = {key: value for key, value in trial.settings.items() if key.startswith("dataset.") and key not in not_data}
    files = {key: value for key, value in trial.sources.items() if key.startswith("dataset.")}
    return {
        "dataset": dataset.name or dataset.path or dataset.source,
        "data_hash": key_of(data, files),
        "seed": trial.seed,
        "settings": trial.settings,
        "sources": trial.sources,
        "scores": [0.0] * protocol_of(trial.config).folds,
    }
