"""Expand a grid into cells, without invalid or duplicate ones, and with the same search budget in each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from holder.config.checks import MeaninglessError
from holder.config.identity import key_of
from holder.config.study.file import Study
from holder.config.study.lines import TableLine, as_settings
from holder.studies.spec.trials import Plan, Trial, cell_config
from holder.support.errors import HolderError


def without_meaningless(study: Study) -> Study:
    """Drop the cells of a grid whose model would not read one of their settings, and count them in a note.

    A model that reads nothing of an axis keeps one cell, without that axis in its name.
    """
    if not any(isinstance(line, TableLine) and line.varied for line in (*study.rows.values(), *study.columns.values())):
        return study
    rows, columns, kept, dropped = dict[str, TableLine](), dict[str, TableLine](), {}, Counter[str]()
    for cell in study.all_cells():
        row, column = study.rows[cell.row], study.columns[cell.column]
        own = study.cells.get(cell.row, {}).get(cell.column, {})
        first = None
        while (error := _objection(study, as_settings([study.settings, row, column, own]))) is not None:
            first = first or error
            axis = (error.key or "").removesuffix(".name")
            if axis not in row.varied and axis not in column.varied:
                break
            row, column = row.without(axis), column.without(axis)
        if error is not None and not (study.rows[cell.row].varied or study.columns[cell.column].varied):
            raise HolderError(f"In the cell {cell.name} of {study.name}: {error}")
        if first is not None and (error is not None or (row.name, column.name) in kept):
            dropped[re.sub(r"=\S+ has", " has", str(first).partition(". ")[0], count=1)] += 1
        else:
            rows[row.name], columns[column.name], kept[row.name, column.name] = row, column, own
    if not kept:
        raise HolderError(f"No cell of {study.name} has a meaning: {next(iter(dropped))}. Change the grid.")
    cells = {row: {column: kept.get((row, column)) for column in columns} for row in rows}
    reasons = "; ".join(f"{reason} ({count})" for reason, count in dropped.items())
    notes = [f"Cells dropped from the grid: {dropped.total()}. {reasons}."] if dropped else []
    if study.baseline and study.baseline not in (*rows, *columns, *map("/".join, kept)):
        raise HolderError(f"The baseline {study.baseline!r} has no meaning. Choose from: {', '.join(rows)}.")
    return replace(study, rows=rows, columns=columns, cells=cells, notes=[*study.notes, *notes])


def level(study: Study, plans: Sequence[Plan]) -> list[Plan]:
    """Give equivalent training cells the trials of the first of them, and refuse unequal search budgets."""
    first: dict[tuple[str, ...], Plan] = {}
    levelled = []
    for plan in plans:
        if plan.trials[0].measure is None:
            twin = first.setdefault(tuple(map(_experiment, plan.trials)), plan)
            if twin is not plan:
                lines = zip((twin.cell.row, twin.cell.column), (plan.cell.row, plan.cell.column), strict=True)
                name = "/".join(theirs for theirs, ours in lines if theirs != ours)
                plan = replace(plan, cell=replace(plan.cell, same_as=name), trials=_as_own(twin.trials, plan))
        levelled.append(plan)
    budgets = {
        max(len(config.protocol.candidates), 1): plan.cell.name
        for plan in plans
        if study.search is not None and plan.cuts == plans[0].cuts and (config := plan.trials[0].config)
    }
    if len(budgets) > 1:
        few, many = min(budgets), max(budgets)
        raise HolderError(
            f"The search of {study.name} is not equal: {budgets[many]} would try {many} settings and {budgets[few]} "
            f"only {few}, as it fixes or does not read some of them. Set `trials: {few}` in `search`, or add values."
        )
    return levelled


def _objection(study: Study, settings: dict[str, Any]) -> MeaninglessError | None:
    try:
        if "measure" not in settings:
            cell_config(study, settings)
    except MeaninglessError as error:
        return error
    except HolderError:
        pass  # planning the cell reports it, with the cell's name
    return None


def _as_own(trials: Sequence[Trial], plan: Plan) -> list[Trial]:
    """A twin's trials with the plan's own python_path: the twin's overrides may come from someone else's folder."""
    roots = plan.trials[0].config.python_path if plan.trials[0].config else []
    return [replace(trial, config=trial.config and replace(trial.config, python_path=roots)) for trial in trials]


def _experiment(trial: Trial) -> str:
    """A key that trials share when their settings differ only in ways that give the same model."""
    config, settings = trial.config, trial.settings
    assert config is not None
    model = config.model
    if model.layer == "gine":
        settings["model.layer"] = "gin"  # one class; edge features make it GINE
    if not config.protocol.candidates:
        if model.budget is not None:
            settings.pop("model.width", None)
        biased = config.aggregation.bias or model.feed_forward or model.jumping_knowledge == "cat_project"
        keeps_zero = not biased and model.activation != "sigmoid" and config.esan.policy is None
        if config.blank_method == "iterative" and config.aggregation.name == "sort" and keeps_zero:
            settings["blank_method"] = "zero"  # with no bias, an isolated node with feature 0 stays at 0
    return key_of(settings, trial.sources)
