"""Training one model with Lightning, from its start or its last checkpoint."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.kernels.allocator import keep_freed_memory
from holder.runs.checkpoints import load_progress
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.support.errors import HolderError
from holder.support.workers import SendProgress
from holder.training.build.data_spec import DataSpec
from holder.training.devices import OwnSignals, choose_accelerator, device_name, make_trainer, quiet_lightning
from holder.training.loop.callbacks import Saver, trainer_options, user_callbacks
from holder.training.loop.data_module import FoldData, batch_count
from holder.training.loop.module import TrainingModule
from holder.training.loop.probe import distortion_probe
from holder.training.replay.step import matmul_precision
from holder.training.tasks.base import objective_of


@dataclass(frozen=True)
class Fitted:
    model: nn.Module  # on `device`, with the weights of `epoch`
    device: torch.device
    epoch: int
    history: list[dict[str, float]]
    trained_on: list[str]  # more than one device, if the fit was resumed on another


def fit_model(
    config: Config,
    data_spec: DataSpec,
    model: nn.Module,
    store: GraphStore,
    parts: dict[str, Tensor],
    seed: int,
    folder: RunFolder,
    name: str,
    report: SendProgress,
) -> Fitted | None:
    """Train the fit `name` to its end. Ranks other than the first get None."""
    device = torch.device(choose_accelerator(config.trainer))
    if device.type == "cpu" and config.dataset.source != "memory":  # holder.fit runs in the user's own process
        keep_freed_memory()
    _check_memory(config, data_spec, model, len(parts["train"]), device)

    y = getattr(store, "y", None)
    scaled = store if y is None else replace(store, y=data_spec.standardised(y))
    data = FoldData(config, scaled, parts, objective_of(data_spec.task).label_counts(y, len(store)), seed)
    probe = distortion_probe(config, scaled, parts["val"], bool(getattr(model, "reads_edge_attr", False)))
    module = TrainingModule(config, data_spec, model, data, seed, probe)
    if (progress := load_progress(folder.fit_dir(name))) is not None:
        module.resume(progress)
    report({"fit": name, "epochs": len(module.history)})
    if not module.is_finished() and not _train(module, folder, name, report):
        return None
    chosen = module.chosen()
    model.load_state_dict(chosen["state_dict"])
    return Fitted(model.to(device), device, chosen["epoch"], module.history, module.trained_on or [device_name(device)])


def _train(module: TrainingModule, folder: RunFolder, name: str, report: SendProgress) -> bool:
    """Run the epochs that are left, and say whether this is the first rank."""
    config, directory = module.config, folder.fit_dir(name)
    callbacks = user_callbacks(config)
    for key, state in (module.resumed or {}).get("callbacks", {}).items():
        callbacks[key].load_state_dict(state)
    metrics = (folder.path if len(fits_of(config)) == 1 else directory) / "metrics.csv"
    saver = Saver(name, directory, metrics, report, dict(callbacks))
    batches = batch_count(len(module.data.parts["train"]), config.batch_size, config.trainer.limit_train_batches)
    settings = replace(config.trainer, limit_train_batches=batches)
    with quiet_lightning(), OwnSignals() as signals, matmul_precision(settings.matmul_precision):
        options = trainer_options(callbacks, directory)
        trainer = make_trainer(settings, [saver, signals, *callbacks.values()], str(directory), **options)
        epochs: Any = trainer.fit_loop.epoch_progress.current
        epochs.processed = epochs.completed = len(module.history)  # a resumed fit keeps counting
        try:
            trainer.fit(module, datamodule=module.data)
        except torch.OutOfMemoryError:
            raise HolderError(
                "The GPU ran out of memory. Run fewer jobs on it, or lower batch_size and raise "
                "trainer.accumulate_grad_batches, or set trainer.precision=bf16-mixed."
            ) from None
    if config.trainer.profiler and trainer.is_global_zero:
        print(trainer.profiler.summary())  # type: ignore[attr-defined]
    return trainer.is_global_zero


def _check_memory(config: Config, data_spec: DataSpec, model: Any, graphs: int, device: torch.device) -> None:
    """Networks that keep a state for every pair of nodes refuse a batch that cannot fit."""
    backbone = getattr(model, "backbone", None)
    if backbone is not None and hasattr(backbone, "check_memory"):
        graphs = min(config.batch_size, graphs) * (1 if objective_of(data_spec.task).about_one_graph else 2)
        ranks = config.trainer.device_count * config.trainer.num_nodes
        backbone.check_memory(math.ceil(graphs / ranks), data_spec.max_nodes, device=device)
