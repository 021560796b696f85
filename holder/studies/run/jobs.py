"""What a worker, a Slurm job or a wandb agent does for a trial. Each writes the same record."""

import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from holder.config.compose import from_dict
from holder.config.schema import LoggerConfig
from holder.config.user_classes import import_object
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.runs.records import FORMAT, Record, provenance, read_record
from holder.studies.run.folder import FAILURE, StudyFolder
from holder.studies.run.sources import check_unchanged
from holder.studies.spec.trials import Trial
from holder.support.errors import HolderError
from holder.support.files import locked, write_json, write_text
from holder.support.workers import Job, SendProgress


def trial_job(folder: StudyFolder, trial: Trial, roots: list[str], fits: list[str] | None = None) -> Job:
    """The job for a trial, or for some fits of a training run. `roots` hold the user's modules."""
    arguments = {"out": str(folder.path), "fields": asdict(trial), "roots": roots, "fits": fits}
    return Job(f"{__name__}:run_trial", arguments, str(folder.trial_dir(trial) / "log.txt"))


def trial_of(fields: dict[str, Any]) -> Trial:
    """The trial that `trial_job` was given."""
    config, logger = fields["config"] and from_dict(fields["config"]), LoggerConfig(**fields["logger"])
    return Trial(**{**fields, "config": config, "logger": logger})


def gpus_of(trial: Trial) -> int:
    """How many GPUs the trial would use. A measurement with no training config uses none."""
    if trial.config is None or trial.config.trainer.accelerator == "cpu":
        return 0
    return trial.config.trainer.device_count


def is_finished(folder: StudyFolder, trial: Trial, fits: list[str] | None) -> bool:
    """Whether the job for these fits has nothing left to do."""
    if folder.record_path(trial).exists():
        return True
    if fits is None or trial.config is None:
        return False
    run, names = RunFolder(folder.trial_dir(trial)), list(fits_of(trial.config))
    if all(map(run.is_done, names)):  # only the record is missing, and the job of the first fit writes it
        return names[0] not in fits
    return all(map(run.is_done, fits))


def run_trial(out: str, fields: dict[str, Any], roots: list[str], fits: list[str] | None, report: SendProgress) -> bool:
    """Do the job, and say whether the trial now has its record."""
    sys.path.extend(root for root in roots if root not in sys.path)
    trial, folder = trial_of(fields), StudyFolder(Path(out))
    directory, path = folder.trial_dir(trial), folder.record_path(trial)
    try:
        check_unchanged(trial, roots)
        if trial.measure is not None:
            with locked(directory / "locks" / "measure.lock"):
                record: Record | None = read_record(path) if path.exists() else _measure(trial, directory)
                check_unchanged(trial, roots)
                write_json(path, record)  # before the lock is free, or a second runner would measure again
        else:
            from holder.training.experiment import run_experiment

            assert trial.config is not None
            trial.config.run_dir, trial.config.jobs = str(directory), 1
            if (record := run_experiment(trial.config, only=fits, report=report)) is not None:
                check_unchanged(trial, roots)
                write_json(path, record | {"sources": trial.sources})  # they may be those of an earlier release
    except Exception as error:
        write_text(directory / FAILURE, f"{error}\n")
        raise
    if record is not None:
        (directory / FAILURE).unlink(missing_ok=True)
    return record is not None


def _measure(trial: Trial, directory: Path) -> Record:
    """Call function(folder=, seed=, [config=], **arguments), which returns `metric`, `mean` and what else it likes."""
    import torch

    from holder.training.build.datasets import load_data
    from holder.training.logging.tracking import tracked

    assert trial.measure is not None
    given: dict[str, Any] = {"folder": directory, "seed": trial.seed}
    record = {"format": FORMAT, "kind": "measure", "seed": trial.seed, "settings": trial.settings}
    if trial.config is not None:
        trial.config.run_dir, trial.config.jobs, trial.config.logger = str(directory / "run"), 1, LoggerConfig()
        given["config"] = trial.config
        record["data_hash"] = load_data(trial.config).hash
    torch.manual_seed(trial.seed)
    start = time.perf_counter()
    with tracked(trial.logger, trial.name, trial.settings, directory) as tracker:
        measured = import_object(trial.measure)(**given, **trial.arguments)
        if not isinstance(measured, dict) or not {"metric", "mean"} <= set(measured):
            raise HolderError(f"{trial.measure} must return a dict with `metric` and `mean`.")
        record |= {"sources": trial.sources, "seconds": round(time.perf_counter() - start, 3), **provenance()}
        record |= {"std": None, "scores": [measured["mean"]], **measured}
        tracker.finish(record)
    return record
