"""A whole run: its fits, here or in other processes, and then its result."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from holder.config.compose import from_dict
from holder.config.schema import Config
from holder.runs.curves import plot_curves, write_metrics
from holder.runs.fits import Fit, fits_of
from holder.runs.folder import RunFolder
from holder.runs.records import FORMAT, Record, read_versioned
from holder.support.errors import HolderError
from holder.support.files import locked, write_json
from holder.support.resources import visible_gpus
from holder.support.workers import Job, Pool, Report, Worker, ignore, slot_environments
from holder.training.build.datasets import LoadedData, load_data, parts_of, split_hashes
from holder.training.build.models import build_model, make_blueprint
from holder.training.devices import choose_accelerator, has_ranks
from holder.training.fit import train_fit
from holder.training.held_out import report_held_out
from holder.training.protocols import select
from holder.training.tracking import tracked


def run_experiment(
    config: Config, *, only: Sequence[str] | None = None, report: Report = ignore, data: LoadedData | None = None
) -> Record | None:
    """Run what is left of the experiment, or `only` these fits, and return its result once every fit has ended.

    `report` is given each fit's progress. `data` stands in for the config's dataset, and then all runs in this process.
    """
    folder, fits = RunFolder.of(config), fits_of(config)
    config = replace(config, run_dir=str(folder.path))
    in_memory, data = data is not None, data or load_data(config, folder.skipped)
    waiting = [fits[name] for name in only or fits if not folder.is_done(name)]
    if waiting:  # whatever can be refused is refused before the folder is made
        choose_accelerator(config.trainer)
        for fold in {fit.fold for fit in waiting}:
            parts_of(config, data.dataset, fold)
        build_model(waiting[0].config(config), make_blueprint(waiting[0].config(config), data.dataset))
    if in_memory and (config.jobs > 1 or has_ranks(config.trainer)):
        raise HolderError("Graphs in memory train in one process. Leave out jobs and trainer.devices, or use a file.")
    folder.begin(config, data.hash)
    if not waiting and config.logger.name != "wandb":
        return _finish(config, folder, data)

    with tracked(config.logger, folder.path.name, asdict(config), folder.path) as tracker:

        def both(message: dict[str, Any]) -> None:
            report(message)
            if "row" in message:
                tracker.log(message["fit"], message["row"])

        if config.jobs > 1 and len(waiting) > 1:
            _in_workers(config, folder, waiting, both)
        else:
            for fit in waiting:
                _run_fit(config, folder, fit, data, both)
        result = _finish(config, folder, data)
        if result is not None:
            tracker.finish(result, {name: _summary(folder, name)["history"] for name in fits})
    return result


def fit_job(config: dict[str, Any], name: str, as_rank: bool, report: Report) -> None:
    """A worker's job: one fit of a run that has begun."""
    run = from_dict(config)
    (train_fit if as_rank else _run_fit)(run, RunFolder(str(run.run_dir)), fits_of(run)[name], load_data(run), report)


def _job(config: Config, folder: RunFolder, fit: Fit, as_rank: bool = False) -> Job:
    arguments = {"config": asdict(config), "name": fit.name, "as_rank": as_rank}
    return Job(f"{__name__}:fit_job", arguments, str(folder.fit_dir(fit.name) / "log.txt"))


def _run_fit(config: Config, folder: RunFolder, fit: Fit, data: LoadedData, report: Report) -> None:
    with locked(folder.path / "locks" / f"{fit.name}.lock"):
        if folder.is_done(fit.name):
            return
        if not has_ranks(config.trainer):
            train_fit(config, folder, fit, data, report)
            return
        # Lightning starts ranks by running its process's command again, which must then be this fit and no more.
        worker = Worker(slot_environments(config.trainer.devices, [])[0], single=True)
        try:
            worker.call(_job(config, folder, fit, as_rank=True), report)
        finally:
            worker.close()


def _in_workers(config: Config, folder: RunFolder, fits: list[Fit], report: Report) -> None:
    gpus = visible_gpus() if choose_accelerator(config.trainer) == "cuda" else []
    with Pool(slot_environments(min(config.jobs, len(fits)), gpus, config.trainer.devices)) as pool:
        for _, value in pool.run([_job(config, folder, fit) for fit in fits], report):
            if isinstance(value, HolderError):
                raise value


def _summary(folder: RunFolder, name: str) -> dict[str, Any]:
    return read_versioned(folder.fit_dir(name) / "fit.json")


def _finish(config: Config, folder: RunFolder, data: LoadedData) -> Record | None:
    with locked(folder.path / "locks" / "folder"):
        if folder.result() is None and all(map(folder.is_done, fits_of(config))):
            _write_result(config, folder, data)
        return folder.result()


def _write_result(config: Config, folder: RunFolder, data: LoadedData) -> None:
    summaries = {name: _summary(folder, name) for name in fits_of(config)}
    histories = {name: summary["history"] for name, summary in summaries.items()}
    chosen = select(config, summaries)
    first, kept = summaries[chosen["fits"][0]], {name: histories[name] for name in chosen["fits"]}
    timed = [row for history in kept.values() for row in history[1:] or history]  # a first epoch loads the kernels
    devices = [device for summary in summaries.values() for device in summary["device"].split(" and ")]
    result = {
        "format": FORMAT,
        "kind": "train",
        "model": config.model.name,
        "dataset": data.dataset.name,
        **chosen,
        **report_held_out(config, folder, data, chosen["fits"]),
        "splits": split_hashes(config, data.dataset, len(chosen["scores"])),
        **{key: first[key] for key in ("parameters", "width", "backend")},
        "seconds_per_epoch": round(fmean(row["seconds"] for row in timed), 5),
        "seconds": round(sum(row["seconds"] for history in histories.values() for row in history), 3),
        "recipe": config.recipe,
        "scale": config.scale,
        "seed": config.seed,
        **{key: folder.identity()[key] for key in ("settings", "sources", "data_hash")},
        **{key: first[key] for key in ("code", "commit", "versions", "threads")},
        "device": " and ".join(dict.fromkeys(devices)),
    }
    write_metrics(folder.path / "metrics.csv", histories)
    plot_curves(folder.path / "curves", kept, chosen["metric"], f"{config.model.name} on {data.dataset.name}")
    write_json(folder.path / "result.json", result)
