"""One study in one folder: choosing its cells, running them, and drawing the result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from holder.config.paper import Study
from holder.runs.records import code_hash
from holder.studies.report.study import write_report
from holder.studies.report.study_comparison import check_shared_splits
from holder.studies.results import Result, summarise
from holder.studies.run.folder import FAILURE, StudyFolder
from holder.studies.run.jobs import run_trial, trial_job
from holder.studies.run.runner import Launcher, Outcome, run_trials
from holder.studies.spec.cost import duration, estimate
from holder.studies.spec.grids import level, without_meaningless
from holder.studies.spec.trials import Trial, matches, plan, python_path
from holder.studies.tables import Table
from holder.support.files import locked
from holder.support.workers import Pool, ignore
from holder.training.tracking import announce, tracked


def trial_label(cell: str, seed: int) -> str:
    return f"{cell} seed {seed}"


class Reproduction:
    """`only` picks cells and seeds; `overrides` and `quick` apply to the picked cells.

    The others, and with `as_before` all, keep the overrides that they last ran with in this folder. So one table can
    be filled piece by piece, and a folder of records is drawn again with no further arguments.
    """

    def __init__(
        self,
        study: Study,
        out: Path,
        *,
        only: Mapping[str, Sequence[str]] | None = None,
        overrides: Mapping[str, Any] | None = None,
        quick: bool = False,
        as_before: bool = False,
    ) -> None:
        study = without_meaningless(study)
        self.study, self.folder = study, StudyFolder(out)
        only = dict(only or {})
        seeds, labels = only.pop("seed", None), only.pop("trial", None)
        if labels is not None:
            only.setdefault("cell", [label.rpartition(" seed ")[0] for label in labels])
        cells = study.all_cells()
        picked = [cell for cell in cells if matches(study, cell, only)]
        # A quoted baseline runs when the choice names it: that is, when it leaves out the study's main rows.
        by_row = {"row", "cell", "model"} & set(only)
        picked = [cell for cell in picked if not cell.optional or by_row or all(c.optional for c in picked)]
        choice = {"overrides": dict(overrides or {}), "quick": quick}
        earlier = self.folder.choices(study.name)
        self.choices = {cell.name: earlier.get(cell.name, choice) if as_before else choice for cell in picked}
        choices = earlier | self.choices
        self.plans = level(study, [plan(study, cell, **choices.get(cell.name, {"overrides": {}})) for cell in cells])
        check_shared_splits(study, self.plans)
        self.trials: dict[str, Trial] = {
            label: trial
            for entry in self.plans
            for trial in entry.trials
            if entry.cell.name in self.choices and (seeds is None or str(trial.seed) in seeds)
            for label in [trial_label(entry.cell.name, trial.seed)]
            if labels is None or label in labels
        }
        self.outcome = Outcome()

    def run(self, pool: Pool, launcher: Launcher | None = None, *, rerun: bool = False) -> None:
        self._begin(rerun)
        self.outcome = run_trials(self.folder, self.trials, pool, launcher=launcher, roots=python_path(self.study))

    def run_here(self, *, rerun: bool = False) -> None:
        """Run the picked trials in this process, as an agent of wandb needs. A finished one is only logged."""
        self._begin(rerun)
        records = self.folder.records()
        for trial in self.trials.values():
            directory = self.folder.trial_dir(trial)
            announce(trial.logger, directory)
            if trial.key in records and (trial.measure is not None or not (directory / "result.json").exists()):
                with tracked(trial.logger, trial.name, trial.settings, directory) as tracker:
                    tracker.finish(records[trial.key])
            else:  # a run folder logs its curves too
                run_trial(**trial_job(self.folder, trial, python_path(self.study)).arguments, report=ignore)

    def _begin(self, rerun: bool) -> None:
        self.folder.remember(self.study.name, self.choices)
        if rerun:
            self.folder.set_aside(list(self.trials.values()))

    def results(self) -> list[Result]:
        reasons = dict.fromkeys(self.outcome.failed, "failed") | dict.fromkeys(self.outcome.lacking_data, "lacks data")
        records = self.folder.records()
        return [summarise(self.study, entry, records, reasons) for entry in self.plans]

    def render(self) -> Table:
        self.folder.remember(self.study.name, {})
        with locked(self.folder.path / ".lock"):
            return write_report(self.study, self.results(), self.folder.path)

    def export(self, target: Path) -> "Reproduction":
        """Copy the records of this table, and nothing else, into `target`."""
        keys = [trial.key for entry in self.plans for trial in entry.trials]
        StudyFolder(target).take(self.study.name, self.folder, keys)
        copy = Reproduction(self.study, target, as_before=True)
        copy.outcome = self.outcome
        return copy

    def remarks(self) -> list[str]:
        """The study's notes, which count a grid's dropped cells, and how many cells run as another one."""
        same = sum(entry.cell.same_as is not None for entry in self.plans)
        return [*self.study.notes, *[f"Cells that are the same as another, and run once: {same}."] * (same > 0)]

    def status(self) -> Table:
        """Each picked trial with its state and its cost."""
        records, rows, left = self.folder.records(), [], {}
        for label, trial in self.trials.items():
            if record := records.get(trial.key):
                remark = "" if record["code"] == code_hash() else "made by other holder code"
                rows.append([label, "done", duration(record["seconds"]), remark])
            else:
                state, left[trial.key] = self.folder.state(trial), estimate(trial)
                failure = self.folder.trial_dir(trial) / FAILURE
                remark = failure.read_text(encoding="utf-8").strip() if state == "failed" else ""
                rows.append([label, state, f"about {duration(left[trial.key])}", remark])
        counts = Counter(row[1] for row in rows)
        summary = ", ".join(f"{counts[state]} {state}" for state in ("done", "running", "failed", "left"))
        note = (
            f"{len(rows)} trials: {summary}. Estimate for the unfinished: {duration(sum(left.values()))} of one core."
        )
        return Table(self.study.title or self.study.name, ["trial", "state", "time", ""], rows, [note, *self.remarks()])
