"""Choosing the accelerator, and making Lightning's Trainer."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from holder.config.schema import TrainerConfig
from holder.runs.records import provenance
from holder.support.errors import HolderError
from holder.support.resources import visible_gpus


def choose_accelerator(trainer: TrainerConfig) -> str:
    """cpu, cuda or mps. A job that was given a GPU does not quietly run without it."""
    wanted, cuda, mps = trainer.accelerator, torch.cuda.is_available(), torch.backends.mps.is_available()
    given = wanted == "auto" and "CUDA_VISIBLE_DEVICES" in os.environ and bool(visible_gpus())
    if wanted == "cpu" or (wanted == "auto" and not (cuda or mps or given)):
        return "cpu"
    if cuda and wanted != "mps":
        found, count = "cuda", torch.cuda.device_count()
    elif mps and wanted != "cuda":
        found, count = "mps", 1
    else:
        asked = "CUDA_VISIBLE_DEVICES names a GPU" if given else f"trainer.accelerator is {wanted}"
        raise HolderError(
            f"{asked}, but torch {torch.__version__} cannot use one here. Install a build of torch that fits the "
            "driver, or set trainer.accelerator=cpu."
        )
    if trainer.devices > count:
        raise HolderError(f"trainer.devices is {trainer.devices}, and torch sees {count}. Lower it.")
    return found


def has_ranks(trainer: TrainerConfig) -> bool:
    return trainer.devices > 1 or trainer.strategy == "ddp"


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


def make_trainer(settings: TrainerConfig, callbacks: list[pl.Callback], folder: str) -> pl.Trainer:
    several = has_ranks(settings)
    return pl.Trainer(
        max_epochs=settings.max_epochs,
        accelerator=choose_accelerator(settings),
        devices=settings.devices,
        # Some parameters, such as an edge term in a batch with no edges, are unused in some steps.
        strategy=DDPStrategy(find_unused_parameters=True, broadcast_buffers=False) if several else "auto",
        plugins=[LightningEnvironment()],  # inside a Slurm job too, Lightning starts the ranks itself
        precision=settings.precision,  # type: ignore[arg-type]
        accumulate_grad_batches=settings.accumulate_grad_batches,
        limit_train_batches=settings.limit_train_batches,
        deterministic=settings.deterministic,
        detect_anomaly=settings.detect_anomaly,
        profiler=settings.profiler,
        callbacks=callbacks,
        default_root_dir=folder,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        inference_mode=False,
    )
