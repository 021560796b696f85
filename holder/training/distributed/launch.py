"""Running fits in other processes: side by side in workers, or as the ranks of one fit."""

from dataclasses import asdict

from holder.config.schema import Config
from holder.runs.fits import FitPlan
from holder.runs.folder import RunFolder
from holder.support.errors import HolderError
from holder.support.resources import visible_gpus
from holder.support.workers import Job, Pool, SendProgress, Worker, slot_environments
from holder.training.devices import choose_accelerator


def in_workers(config: Config, folder: RunFolder, fits: list[FitPlan], report: SendProgress) -> None:
    listed = isinstance(config.trainer.devices, list)  # a fit that names its GPUs by number must see them all
    gpus = visible_gpus() if choose_accelerator(config.trainer) == "cuda" and not listed else []
    with Pool(slot_environments(min(config.jobs, len(fits)), gpus, config.trainer.device_count)) as pool:
        for _, value in pool.run([_job(config, folder, fit) for fit in fits], report):
            if isinstance(value, HolderError):
                raise value


def in_ranks(config: Config, folder: RunFolder, fit: FitPlan, report: SendProgress) -> None:
    """Lightning starts ranks by running its process's command again, so that process must do this fit and no more."""
    worker = Worker(slot_environments(config.trainer.device_count, [])[0], single=True)
    try:
        worker.call(_job(config, folder, fit, as_rank=True), report)
    finally:
        worker.close()


def _job(config: Config, folder: RunFolder, fit: FitPlan, as_rank: bool = False) -> Job:
    arguments = {"config": asdict(config), "name": fit.name, "as_rank": as_rank}
    return Job("holder.training.experiment:fit_job", arguments, str(folder.fit_dir(fit.name) / "log.txt"))
