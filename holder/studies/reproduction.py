"""One study in one folder: choosing its cells, running them, and drawing the result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from holder.config.identity import sources_of
from holder.config.study.file import Cell, Study
from holder.runs.folder import RELEASE, RunFolder
from holder.runs.migrations import describe_earlier, earlier_defaults, release_of, selections
from holder.runs.records import Record, code_hash
from holder.studies.report.study import write_report
from holder.studies.report.study_comparison import check_shared_splits, drawn_sources
from holder.studies.results import Result, summarise
from holder.studies.run.folder import FAILURE, StudyFolder
from holder.studies.run.jobs import gpus_of, run_trial, trial_job
from holder.studies.run.level_field import check_edge_features
from holder.studies.run.runner import Launcher, Outcome, run_trials
from holder.studies.run.slurm_queue import SLURM_FOLDER, queued_trials
from holder.studies.run.sources import as_last_run
from holder.studies.spec.cost import duration, estimate
from holder.studies.spec.grids import level, without_meaningless
from holder.studies.spec.trials import Plan, Trial, matches, plan, python_path
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.files import locked
from holder.support.gpus import usable_gpus
from holder.support.resources import visible_gpus
from holder.support.tables import Table
from holder.support.workers import Pool, ignore
from holder.training.logging.tracking import announce, tracked


def trial_label(cell: str, seed: int) -> str:
    return f"{cell} seed {seed}"


def _plan_for(
    study: Study, cell: Cell, overrides: Mapping[str, Any], quick: bool = False, on_gpu: bool | None = None
) -> Plan:
    """The cell's trials as a machine with or without a GPU would plan them. None is this machine."""
    here = plan(study, cell, overrides, quick)
    if (config := here.trials[0].config) is None:
        return here
    if config.trainer.accelerator != "auto":
        on_gpu = config.trainer.accelerator in ("gpu", "cuda")
    if on_gpu is None or (not on_gpu and not visible_gpus()):
        return here
    accelerator = "gpu" if on_gpu else "cpu"
    key = "train.trainer.accelerator" if "measure" in cell.settings else "trainer.accelerator"
    others = {name: value for name, value in overrides.items() if name != "trainer.accelerator"}
    there = plan(study, replace(cell, settings={**cell.settings, key: accelerator}), others, quick)
    # Most cells are the same everywhere, and keep trainer.accelerator=auto.
    is_same = (there.trials[0].key, there.cuts) == (here.trials[0].key, here.cuts)
    return here if is_same else replace(there, cell=cell)


class Reproduction:
    """`only` picks cells and seeds; `overrides` and `quick` apply to the picked cells.

    The others, and with `as_before` all, keep the overrides that they last ran with in this folder. So one table can
    be filled piece by piece, and a folder of records is drawn again with no further arguments.

    Some recipes have a smaller budget on a CPU. `on_gpu` says where the trials will run, if not on this machine. The
    folder remembers it, so that with `read_only` another machine, such as a login node, finds the same trials.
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
        on_gpu: bool | None = None,
        read_only: bool = False,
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
        oldest = min(map(release_of, earlier.values()), default=RELEASE)  # new cells match those that are there
        self.choices = {}
        for cell in picked:
            before = earlier.get(cell.name, {})
            if as_before and before:
                self.choices[cell.name] = before
            else:
                where = before.get("on_gpu") if on_gpu is None and read_only else on_gpu
                self.choices[cell.name] = choice | {
                    "on_gpu": where,
                    "release": release_of(before) if before else oldest,
                }
        unasked = {cell.name: {"overrides": {}, "release": oldest} for cell in cells}
        self._all_choices = unasked | earlier | self.choices
        self._last_sources = {name: each["sources"] for name, each in earlier.items() if "sources" in each}
        self._kept_defaults: dict[str, Any] = {}
        plans = level(study, [self._plan(cell, self._all_choices[cell.name]) for cell in cells])
        check_shared_splits(study, plans)
        self.plans = [replace(entry, trials=list(map(self._as_stored, entry.trials))) for entry in plans]
        self.trials: dict[str, Trial] = {
            label: trial
            for entry in self.plans
            for trial in entry.trials
            if entry.cell.name in self.choices and (seeds is None or str(trial.seed) in seeds)
            for label in [trial_label(entry.cell.name, trial.seed)]
            if labels is None or label in labels
        }
        self.outcome = Outcome()

    def _plan(self, cell: Cell, choice: Mapping[str, Any]) -> Plan:
        """The cell's trials, under the defaults of the release that began it."""

        def under(defaults: dict[str, Any]) -> Plan:
            overrides = defaults | choice["overrides"]
            return _plan_for(self.study, cell, overrides, choice.get("quick", False), choice.get("on_gpu"))

        found, release = under({}), release_of(choice)
        if release == RELEASE or (config := found.trials[0].config) is None:
            return found
        given = [key.removeprefix("train.") for key in (*cell.settings, *choice["overrides"])]
        if earlier := earlier_defaults(config, given):
            kept = next((own for own in selections(earlier) if any(map(self._has, under(own).trials))), earlier)
            found, self._kept_defaults = under(kept), self._kept_defaults | kept
        for trial in map(self._as_stored, found.trials):
            if trial.config is not None and trial.config.dataset.source == "file":
                trial.config.dataset.first_reader = (RunFolder(self.folder.trial_dir(trial)).release() or release) == 1
        return found

    def _as_stored(self, trial: Trial) -> Trial:
        return self.folder.as_stored(trial, python_path(self.study))

    def _has(self, trial: Trial) -> bool:
        trial = self._as_stored(trial)
        return self.folder.record_path(trial).exists() or self.folder.trial_dir(trial).exists()

    def run(self, pool: Pool, launcher: Launcher | None = None, *, rerun: bool = False) -> None:
        self._begin(pool, rerun)
        self.outcome = run_trials(self.folder, self.trials, pool, launcher=launcher, roots=python_path(self.study))

    def run_here(self, *, rerun: bool = False) -> None:
        """Run the picked trials in this process, as an agent of wandb needs. A finished one is only logged."""
        with Pool([{}]) as pool:
            self._begin(pool, rerun)
        records = self.folder.records()
        for trial in self.trials.values():
            directory = self.folder.trial_dir(trial)
            announce(trial.logger, directory)
            if trial.key in records and (trial.measure is not None or not (directory / "result.json").exists()):
                with tracked(trial.logger, trial.name, trial.settings, directory) as tracker:
                    tracker.finish(records[trial.key])
            else:  # a run folder logs its curves too
                run_trial(**trial_job(self.folder, trial, python_path(self.study)).arguments, report=ignore)

    def _begin(self, pool: Pool, rerun: bool) -> None:
        self._require_data()
        finished = {} if rerun else self.folder.records()
        waiting = [trial for trial in self.trials.values() if trial.key not in finished]
        check_edge_features(self.folder, self.plans, waiting, pool)
        if self._kept_defaults:
            say(describe_earlier(self.folder.path, self._kept_defaults, "--out"))
        on_gpu = any(map(gpus_of, self.trials.values())) and bool(usable_gpus())
        for choice in self.choices.values():
            if choice.get("on_gpu") is None:
                choice["on_gpu"] = on_gpu
        picked = {entry.cell.name: self.choice_of(entry) for entry in self.plans if entry.cell.name in self.choices}
        self.folder.remember(self.study.name, picked)
        if rerun:
            self.folder.set_aside(list(self.trials.values()))

    def _require_data(self) -> None:
        for config in (entry.trials[0].config for entry in self.plans if entry.cell.name in self.choices):
            if config is not None:
                sources_of(config)  # it refuses a file that is not there

    def choice_of(self, entry: Plan) -> dict[str, Any]:
        """What study.json holds for a cell that ran by this plan."""
        sources = entry.trials[0].sources
        return self._all_choices[entry.cell.name] | ({"sources": sources} if sources else {})

    def shown(self, records: Mapping[str, Record]) -> list[Plan]:
        """The plans that fill the table. A cell with no record of today's files and classes shows its last run."""
        drawn, plans = drawn_sources(self.folder.path, records), []
        tried = {*records, *self.outcome.failed, *self.outcome.lacking_data}
        for entry in self.plans:
            last = self._last_sources.get(entry.cell.name) or drawn.get((entry.cell.row, entry.cell.column))
            if last and not any(trial.key in tried for trial in entry.trials):
                entry = as_last_run(entry, last, python_path(self.study))
            plans.append(entry)
        return plans

    def results(self) -> list[Result]:
        reasons = dict.fromkeys(self.outcome.failed, "failed") | dict.fromkeys(self.outcome.lacking_data, "lacks data")
        records = self.folder.records()
        return [summarise(self.study, entry, records, reasons) for entry in self.shown(records)]

    def render(self, *, paper: bool = False) -> Table:
        self.folder.remember(self.study.name, {})
        with locked(self.folder.path / ".lock"):
            return write_report(self.study, self.results(), self.folder.path, paper=paper)

    def remarks(self) -> list[str]:
        """The study's notes, which count a grid's dropped cells, and how many cells run as another one."""
        same = sum(entry.cell.same_as is not None for entry in self.plans)
        return [*self.study.notes, *([f"Cells that are the same as another, and run once: {same}."] if same else [])]

    def status(self) -> Table:
        """Each picked trial with its state and its cost."""
        self._require_data()
        records, rows, left, notes = self.folder.records(), [], {}, self.remarks()
        try:
            in_queue = queued_trials(self.folder.path / SLURM_FOLDER)
        except HolderError as error:
            in_queue, notes = {}, [f"{error} Trials that are shown as left may be queued.", *notes]
        for label, trial in self.trials.items():
            if record := records.get(trial.key):
                remark = "" if record["code"] == code_hash() else "made by other holder code"
                rows.append([label, "done", duration(record["seconds"]), remark])
                continue
            state, remark, left[trial.key] = self.folder.state(trial), "", estimate(trial)
            if state == "failed":
                remark = (self.folder.trial_dir(trial) / FAILURE).read_text(encoding="utf-8").strip()
            elif trial.name in in_queue:
                job_id, slurm_state = in_queue[trial.name]
                state = "running" if slurm_state in ("RUNNING", "COMPLETING") else "queued"
                remark = f"Slurm job {job_id} is {slurm_state.lower()}"
            rows.append([label, state, f"about {duration(left[trial.key])}", remark])
        counts = Counter(row[1] for row in rows)
        shown = ["done", "running", *(["queued"] if counts["queued"] else []), "failed", "left"]
        summary = ", ".join(f"{counts[state]} {state}" for state in shown)
        note = (
            f"{len(rows)} trials: {summary}. Estimate for the unfinished: {duration(sum(left.values()))} of one core."
        )
        return Table(self.study.title or self.study.name, ["trial", "state", "time", ""], rows, [note, *notes])
