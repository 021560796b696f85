"""Running a fit's remaining epochs with Lightning's Trainer."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning import callbacks as stock
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from holder.support.errors import HolderError
from holder.support.workers import SendProgress
from holder.training.callbacks import Saver, user_callbacks
from holder.training.devices import choose_accelerator
from holder.training.fit import Fit
from holder.training.module import FitModule
from holder.training.step import matmul_precision


def train(fit: Fit, directory: Path, metrics: Path, report: SendProgress) -> bool:
    """Train the fit to its end, with checkpoints in `directory`. Say whether this is the first rank."""
    settings, callbacks = fit.config.trainer, user_callbacks(fit.config)
    for name, state in fit.saved.get("callbacks", {}).items():
        callbacks[name].load_state_dict(state)
    saver = Saver(directory, metrics, report, dict(callbacks))
    with _for_this_fit(), _ProcessSignals() as signals, matmul_precision(settings.matmul_precision):
        trainer = _Trainer(fit, [saver, signals], list(callbacks.values()), directory)
        try:
            trainer.fit(FitModule(fit))
        except torch.OutOfMemoryError:
            raise HolderError(
                "The GPU ran out of memory. Run fewer jobs on it, or lower batch_size and raise "
                "trainer.accumulate_grad_batches, or set trainer.precision=bf16-mixed."
            ) from None
    if settings.profiler and trainer.is_global_zero:
        print(trainer.profiler.summary())  # type: ignore[attr-defined]
    return trainer.is_global_zero


class _Trainer(pl.Trainer):
    """To callbacks, it counts a resumed fit's epochs from the very first."""

    def __init__(self, fit: Fit, ours: list[pl.Callback], users: list[pl.Callback], directory: Path) -> None:
        settings, self.earlier_epochs = fit.config.trainer, len(fit.history)
        # Some parameters, such as an edge term in a batch with no edges, are unused in some steps.
        strategy: Any = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
        super().__init__(
            max_epochs=settings.max_epochs,
            accelerator=choose_accelerator(settings),
            devices=settings.devices,
            num_nodes=settings.num_nodes,
            strategy=strategy if settings.has_ranks else "auto",
            plugins=[_Environment()],
            deterministic=settings.deterministic or None,  # False would turn the caller's own choice off
            detect_anomaly=settings.detect_anomaly,
            profiler=settings.profiler,
            callbacks=[*ours, *users],
            default_root_dir=directory,
            logger=CSVLogger(directory, name="lightning") if users else False,
            enable_checkpointing=any(isinstance(callback, stock.Checkpoint) for callback in users),
            enable_progress_bar=any(isinstance(callback, stock.ProgressBar) for callback in users),
            enable_model_summary=any(isinstance(callback, stock.ModelSummary) for callback in users),
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            inference_mode=False,
        )

    @property
    def current_epoch(self) -> int:
        return self.earlier_epochs + super().current_epoch


class _Environment(LightningEnvironment):
    """Lightning's Slurm environment would requeue jobs, and refuse some."""

    def teardown(self) -> None:
        """Keep WORLD_SIZE, for the next run under the same torchrun."""


class _ProcessSignals(pl.Callback):
    """Around and inside `trainer.fit`, it leaves Ctrl-C and SIGTERM to the process, as they are at any other time.

    Lightning has no setting for that. It would exit on Ctrl-C and ignore it from then on. On SIGTERM it would exit with
    status 0, as if the run had succeeded, and before submitit could queue a pre-empted job again.
    """

    def __enter__(self) -> "_ProcessSignals":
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


@contextmanager
def _for_this_fit() -> Iterator[None]:
    """Hide Lightning's banners and hints, though not its warnings. Afterwards, determinism is the caller's again."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric"))}
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=PossibleUserWarning):
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)  # torch's, about Lightning's own code
            yield
    finally:
        if not was_deterministic and torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
        for logger, level in loggers.items():
            logger.setLevel(level)
