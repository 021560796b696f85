"""Lightning callbacks: ours, which saves progress, and those that the config names."""

import copy
import io
import math
import pickle
import time
import uuid
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint, StochasticWeightAveraging, WeightAveraging

from holder.config.schema import Config
from holder.config.user_classes import construct, import_object
from holder.runs.checkpoints import save_progress
from holder.runs.curves import write_metrics
from holder.support.console import say
from holder.support.errors import HolderError, check_choice
from holder.support.workers import SendProgress
from holder.training.fit import Fit

CHECKPOINT_SECONDS = 10.0
_handed_over: dict[str, tuple[pl.Callback, dict[str, Any]]] = {}  # each with the state that it came with


class Saver(pl.Callback):
    """On rank 0: reports progress, and saves after the first epoch, the last, and at intervals between."""

    def __init__(self, directory: Path, metrics: Path, report: SendProgress, others: dict[str, pl.Callback]) -> None:
        self.name, self.directory, self.metrics = directory.name, directory, metrics
        self.report, self.others = report, others
        self.saved, self.reported, self.has_trained = -math.inf, time.monotonic(), False

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, number: int) -> None:
        self.has_trained = True
        if time.monotonic() - self.reported > 1 and trainer.is_global_zero:
            self.reported = time.monotonic()
            self.report({"fit": self.name, "epochs": len(module.fit.history) + number / trainer.num_training_batches})

    # An epoch is saved as the next begins, when every other callback has seen its end.
    def on_train_epoch_start(self, trainer: pl.Trainer, module: Any) -> None:
        if self.has_trained:
            self._after_epoch(trainer, module.fit, time.monotonic() - self.saved >= CHECKPOINT_SECONDS)

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        module.fit.stopped_early |= not module.fit.is_finished  # a callback has ended it
        self._after_epoch(trainer, module.fit, True)

    def _after_epoch(self, trainer: pl.Trainer, fit: Fit, save: bool) -> None:
        if not trainer.is_global_zero:
            return
        if save:
            save_progress(self.directory, fit.state() | {"callbacks": self._states()})
            write_metrics(self.metrics, {self.name: fit.history})
            self.saved = time.monotonic()
        self.reported = time.monotonic()
        self.report({"fit": self.name, "epochs": len(fit.history), "row": fit.history[-1]})

    def _states(self) -> dict[str, Any]:
        """The other callbacks' states, if they are tensors and plain values, which is all that a checkpoint loads."""
        states = {}
        for name, callback in list(self.others.items()):
            try:
                torch.save(callback.state_dict(), stream := io.BytesIO())
                states[name] = torch.load(io.BytesIO(stream.getvalue()), map_location="cpu", weights_only=True)
            except (pickle.PickleError, AttributeError, TypeError):
                say(f"The state of the callback {name} is more than plain values, so a resumed fit starts it afresh.")
                del self.others[name]
        return states


def hand_over(callback: Any) -> dict[str, str]:
    """The settings that stand for a callback object. They are new each time, since nothing says what it will do."""
    if not isinstance(callback, pl.Callback):
        raise HolderError(f"callbacks takes objects of pytorch_lightning.Callback, not a {type(callback).__name__}.")
    key = f"object_{uuid.uuid4().hex}"
    _handed_over[key] = callback, copy.deepcopy(callback.state_dict())
    return {"_target_": f"{__name__}.handed_over", "key": key}


def handed_over(key: str) -> pl.Callback:
    """The object itself, in its first state, so that one fold's patience is not spent by another."""
    if key not in _handed_over:
        raise HolderError("A callback object serves only the process that made it. Name its class, as `_target_`.")
    callback, state = _handed_over[key]
    callback.load_state_dict(copy.deepcopy(state))
    return callback


def user_callbacks(config: Config) -> dict[str, pl.Callback]:
    callbacks = {}
    for name, settings in config.callbacks.items():
        path, options = settings["_target_"], {key: value for key, value in settings.items() if key != "_target_"}
        callbacks[name] = construct(import_object(path, config.python_path), {}, options, path, f"+callbacks.{name}")
        if not isinstance(callbacks[name], pl.Callback):
            raise HolderError(f"{path} is not a callback of this Lightning. Subclass pytorch_lightning.Callback.")
        if isinstance(callbacks[name], StochasticWeightAveraging | WeightAveraging):
            raise HolderError(
                f"{path} averages weights, but the weights that are scored and kept are those of one epoch. Leave it "
                "out. To average predictions, give several runs to `holder export`."
            )
    return callbacks


def check_monitors(callbacks: dict[str, pl.Callback], config: Config, metric: str) -> None:
    """Refuse a `monitor` that nothing logs, unless some other callback or the distortion probe might."""
    if config.stability.every or any(type(one) not in (EarlyStopping, ModelCheckpoint) for one in callbacks.values()):
        return
    logged = ["epoch", "step", "train_loss", "val_loss", f"val_{metric}", "lr", "seconds"]
    for name, callback in callbacks.items():
        check_choice(f"callbacks.{name}.monitor", getattr(callback, "monitor", None) or "epoch", logged)
