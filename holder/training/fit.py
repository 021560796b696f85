"""One fit, from its start or its last checkpoint to its fit.json."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.data.user.inputs import InputSpec
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.dispatch import backend_name
from holder.nn.aggr import FUSED
from holder.runs.checkpoints import load_checkpoint, save_checkpoint
from holder.runs.curves import write_metrics
from holder.runs.fits import Fit, fits_of, within_budget
from holder.runs.folder import RunFolder
from holder.runs.records import FORMAT, provenance
from holder.support.errors import HolderError
from holder.support.files import write_json
from holder.support.workers import Report
from holder.training.build.datasets import LoadedData, parts_of
from holder.training.build.models import apply_model, build_model, count_parameters, make_blueprint
from holder.training.data_module import FoldData, batch_count, derived_seed, limited
from holder.training.devices import OwnSignals, choose_accelerator, device_name, make_trainer, quiet_lightning
from holder.training.metrics import in_units, label_counts, score, standardised
from holder.training.module import TrainingModule

CHECKPOINT_SECONDS = 10.0


def train_fit(run: Config, folder: RunFolder, fit: Fit, data: LoadedData, report: Report) -> None:
    """Train, then score the kept weights. The test graphs are read only after training has ended."""
    dataset, directory = data.dataset, folder.fit_dir(fit.name)
    config = within_budget(fit.config(run), len(dataset))
    parts = parts_of(config, dataset, fit.fold)
    for part, limit in (("val", config.trainer.limit_val_batches), ("test", config.trainer.limit_test_batches)):
        if part in parts:
            parts[part] = limited(parts[part], config.batch_size, limit)
    blueprint, seed = make_blueprint(config, dataset, parts["train"]), derived_seed(config.seed, fit.fold)
    torch.manual_seed(seed)
    model: Any = build_model(config, blueprint)
    device = torch.device(choose_accelerator(config.trainer))
    if device.type == "cpu" and config.dataset.source != "memory":  # holder.fit runs in the user's own process
        keep_freed_memory()
    if hasattr(model.backbone, "check_memory"):
        graphs = min(config.batch_size, len(parts["train"])) * (2 if dataset.task.kind == "alignment" else 1)
        model.backbone.check_memory(math.ceil(graphs / config.trainer.device_count), blueprint.max_nodes, device=device)

    y = getattr(dataset.store, "y", None)
    store = replace(dataset.store, y=standardised(blueprint, y)) if blueprint.scale and y is not None else dataset.store
    fold = FoldData(config, store, parts, label_counts(dataset.task, y, len(dataset)), seed)
    module = TrainingModule(config, blueprint, model, fold, seed, _probe(config, dataset.store, parts["val"]))
    if (directory / "last.ckpt").exists():
        module.resume(load_checkpoint(directory / "last.ckpt"))
    report({"fit": fit.name, "epochs": len(module.history)})
    if not (module.resumed and module.resumed["finished"]):
        metrics = (folder.path if len(fits_of(run)) == 1 else directory) / "metrics.csv"
        saver = _Saver(fit.name, directory / "last.ckpt", metrics, report)
        with quiet_lightning(), OwnSignals() as signals:
            epochs = config.trainer.max_epochs - len(module.history)
            batches = batch_count(len(parts["train"]), config.batch_size, config.trainer.limit_train_batches)
            settings = replace(config.trainer, max_epochs=epochs, limit_train_batches=batches)
            trainer = make_trainer(settings, [saver, signals], str(directory))
            try:
                trainer.fit(module, datamodule=fold)
            except torch.OutOfMemoryError:
                raise HolderError(
                    "The GPU ran out of memory. Run fewer jobs on it, or lower batch_size and raise "
                    "trainer.accumulate_grad_batches, or set trainer.precision=bf16-mixed."
                ) from None
        if config.trainer.profiler and trainer.is_global_zero:
            print(trainer.profiler.summary())  # type: ignore[attr-defined]
        if not trainer.is_global_zero:
            return

    chosen = module.chosen()
    model.load_state_dict(chosen["state_dict"])
    blueprint = replace(blueprint, inputs=_inputs(data, parts["train"]))
    save_checkpoint(directory / "model.ckpt", {**chosen, "blueprint": blueprint.state()})
    outputs, scores = {}, {}
    for part in ("val", "test"):
        if part in parts:
            predicted, truth = evaluate(model.to(device), dataset.store, parts[part], config.batch_size)
            outputs[part] = in_units(blueprint, predicted)
            scores[part] = score(dataset.task, outputs[part], truth)
    if dataset.task.kind != "alignment":
        save_checkpoint(directory / "outputs.pt", {"parts": parts, "outputs": outputs})
    summary = {
        "format": FORMAT,
        "metric": dataset.task.metric,
        "epoch": chosen["epoch"],
        "scores": scores,
        "chosen_by_loss": blueprint.mixes_units,
        "parameters": count_parameters(model),
        "width": blueprint.width,
        "backend": backend_name(device) if any(isinstance(part, FUSED) for part in model.modules()) else "torch",
        **provenance(),
        "device": " and ".join(module.trained_on or [device_name(device)]),
        "threads": torch.get_num_threads(),
        "history": module.history,
    }
    write_json(directory / "fit.json", summary)
    report({"fit": fit.name, "epochs": config.trainer.max_epochs})


def _inputs(data: LoadedData, train: Tensor) -> InputSpec:
    dataset = data.dataset
    spec = data.user.spec if data.user else InputSpec.of_features(dataset.node_features, dataset.edge_features)
    return spec.trained_on(dataset.store.subset(train)) if spec.kind == "molecules" else spec


@torch.no_grad()
def evaluate(model: nn.Module, store: GraphStore, graphs: Tensor, batch_size: int) -> tuple[Tensor, Tensor]:
    """The model's outputs on these graphs, and their labels, on the CPU."""
    model.eval()
    device, outputs, labels = next(model.parameters()).device, [], []
    for part in graphs.split(batch_size):
        batch = store.cut(part)
        assert batch.y is not None
        outputs.append(apply_model(model, batch.to(device)).float().cpu())
        labels.append(batch.y.cpu())
    return torch.cat(outputs), torch.cat(labels)


class _Saver(pl.Callback):
    """On rank 0: reports progress, and saves after the first epoch, the last, and at intervals between."""

    def __init__(self, name: str, checkpoint: Path, metrics: Path, report: Report) -> None:
        self.name, self.checkpoint, self.metrics, self.report = name, checkpoint, metrics, report
        self.saved, self.reported = -math.inf, time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, number: int) -> None:
        if time.monotonic() - self.reported > 1 and trainer.is_global_zero:
            self.reported = time.monotonic()
            self.report({"fit": self.name, "epochs": len(module.history) + number / trainer.num_training_batches})

    # A callback's on_train_epoch_end runs before the module's, so the epoch is saved as the next begins.
    def on_train_epoch_start(self, trainer: pl.Trainer, module: Any) -> None:
        if trainer.current_epoch > 0:
            self._after_epoch(trainer, module, time.monotonic() - self.saved >= CHECKPOINT_SECONDS)

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        self._after_epoch(trainer, module, True)

    def _after_epoch(self, trainer: pl.Trainer, module: TrainingModule, save: bool) -> None:
        if not trainer.is_global_zero:
            return
        if save:
            save_checkpoint(self.checkpoint, module.progress_state())
            write_metrics(self.metrics, {self.name: module.history})
            self.saved = time.monotonic()
        self.reported = time.monotonic()
        self.report({"fit": self.name, "epochs": len(module.history), "row": module.history[-1]})


def _probe(config: Config, store: GraphStore, validation: Tensor) -> Callable[[nn.Module, int], dict[str, float]]:
    """For `stability.every`: the function that gives an epoch's extra columns."""
    every = config.stability.every
    if not every:
        return lambda model, epoch: {}
    from holder.stability.distortion import FixedPairs

    if store.encoding is not None or (config.model.edge_features and store.edge_attr is not None):
        raise HolderError(
            "stability.every compares with the Tree Mover's Distance, which sees no edge features or encodings, and "
            "this model does. Set model.edge_features=null and encoding.kind=null, or leave it out."
        )
    graphs = limited(validation, 1, config.stability.pairs)
    pairs = FixedPairs([store.graph(int(i)) for i in graphs], depth=config.model.depth, count=config.stability.pairs)

    @torch.no_grad()
    def probe(model: Any, epoch: int) -> dict[str, float]:
        if epoch % every:
            return {}
        device = next(model.parameters()).device
        model.eval()
        rows = [apply_model(model.embed, store.cut(part).to(device)) for part in graphs.split(config.batch_size)]
        model.train()
        return {"distortion": pairs.distortion(torch.cat(rows).cpu())}

    return probe
