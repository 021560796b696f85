"""Choosing the accelerator, and making Lightning's Trainer."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from holder.config.schema import TrainerConfig
from holder.runs.records import provenance
from holder.support.errors import HolderError
from holder.support.gpus import expected_gpus, gpu_problem
from holder.support.resources import srun_tasks


def choose_accelerator(trainer: TrainerConfig) -> str:
    """cpu, cuda or mps. A run that was given a GPU stops if it cannot use it; any other says why it takes the CPU."""
    wanted, has_mps = trainer.accelerator, torch.backends.mps.is_available()
    if wanted == "cpu":
        found = "cpu"
    elif wanted == "mps" or (has_mps and wanted != "cuda"):
        if not has_mps:
            raise HolderError("trainer.accelerator is mps, and torch finds no Apple GPU. Set it to auto or cpu.")
        found = "mps"
    elif (problem := gpu_problem()) is None:
        found = "cuda"
    elif wanted == "auto" and not expected_gpus():  # it says why, if there is a GPU
        found = "cpu"
    else:
        asked = "CUDA_VISIBLE_DEVICES names a GPU" if wanted == "auto" else f"trainer.accelerator is {wanted}"
        raise HolderError(f"{asked}, but {problem} To train on the CPU, set trainer.accelerator=cpu.")
    _check_devices(trainer.devices, found)
    return found


def _check_devices(devices: int | list[int], accelerator: str) -> None:
    if accelerator == "cpu":
        if isinstance(devices, list):
            raise HolderError(
                f"trainer.devices lists the GPUs {devices}, and this run is on the CPU. "
                f"For CPU processes, give a count: trainer.devices={len(devices)}."
            )
        return
    count = torch.cuda.device_count() if accelerator == "cuda" else 1
    if isinstance(devices, list) and max(devices) >= count:
        raise HolderError(f"trainer.devices names GPU {max(devices)}, and torch sees {count}, numbered from 0.")
    if isinstance(devices, int) and devices > count:
        way_out = "Ask Slurm for GPUs with --gres, so that each task sees all" if srun_tasks() > 1 else "Lower it"
        raise HolderError(f"trainer.devices is {devices}, and torch sees {count}. {way_out}.")


def use_own_gpu(trainer: TrainerConfig) -> None:
    """Make "cuda" mean this rank's GPU. Otherwise each would also take memory on GPU 0, which may be another user's."""
    if choose_accelerator(trainer) == "cuda":
        place = int(os.environ.get("LOCAL_RANK", 0)) if trainer.device_count > 1 else 0
        torch.cuda.set_device(trainer.devices[place] if isinstance(trainer.devices, list) else place)


def has_ranks(trainer: TrainerConfig) -> bool:
    return trainer.device_count * trainer.num_nodes > 1 or trainer.strategy == "ddp"


def device_name(device: torch.device) -> str:
    """As a record gives it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else str(provenance()["device"])


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, and its advice on things that we do in another way."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


class OwnSignals(pl.Callback):
    """Around and inside `trainer.fit`, it leaves Ctrl-C and SIGTERM to the process, as they are at any other time.

    Lightning would exit on Ctrl-C and ignore it from then on. On SIGTERM it would exit with status 0, as if the run
    had succeeded, and before submitit could queue a pre-empted job again.
    """

    def __enter__(self) -> "OwnSignals":
        self.handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._restore()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._restore()
        if isinstance(error, SystemExit) and isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None

    def _restore(self) -> None:
        for number, handler in self.handlers.items():
            if handler is not None and signal.getsignal(number) is not handler:
                signal.signal(number, handler)


def make_trainer(settings: TrainerConfig, callbacks: list[pl.Callback], folder: str, **overrides: Any) -> pl.Trainer:
    """`overrides` replace the arguments that holder would give the Trainer."""
    several = has_ranks(settings)
    arguments: dict[str, Any] = {
        "max_epochs": settings.max_epochs,
        "accelerator": choose_accelerator(settings),
        "devices": settings.devices,
        "num_nodes": settings.num_nodes,
        # Some parameters, such as an edge term in a batch with no edges, are unused in some steps.
        "strategy": DDPStrategy(find_unused_parameters=True, broadcast_buffers=False) if several else "auto",
        "plugins": [LightningEnvironment()],  # Lightning's Slurm environment would requeue jobs, and refuse some
        "precision": settings.precision,
        "accumulate_grad_batches": settings.accumulate_grad_batches,
        "limit_train_batches": settings.limit_train_batches,
        "deterministic": settings.deterministic,
        "detect_anomaly": settings.detect_anomaly,
        "profiler": settings.profiler,
        "callbacks": callbacks,
        "default_root_dir": folder,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "inference_mode": False,
    }
    return pl.Trainer(**(arguments | overrides))
