"""The files of a fit that has ended: model.ckpt, outputs.pt and, last, fit.json."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from holder.kernels.dispatch import backend_name
from holder.nn.aggr import FUSED
from holder.runs.checkpoints import save_checkpoint
from holder.runs.records import FORMAT, provenance
from holder.support.files import write_json
from holder.training.build.data_spec import DataSpec
from holder.training.build.datasets import LoadedData
from holder.training.build.models import count_parameters
from holder.training.build.user_models import reads_edge_features
from holder.training.loop.fit import Fitted
from holder.training.results.unseen import unseen_flags
from holder.training.tasks.base import objective_of


def record_fit(
    directory: Path,
    data: LoadedData,
    parts: dict[str, Tensor],
    data_spec: DataSpec,
    fitted: Fitted,
    outputs: dict[str, Tensor],
    scores: dict[str, float],
) -> None:
    model, data_spec = fitted.model, replace(data_spec, inputs=data.inputs)
    weights = {name: value.cpu() for name, value in model.state_dict().items()}
    saved = {"epoch": fitted.epoch, "state_dict": weights, "blueprint": data_spec.state()}
    save_checkpoint(directory / "model.ckpt", saved)
    if objective_of(data_spec.task).about_one_graph:
        held_out = {part: data.dataset.store.subset(parts[part]) for part in outputs}
        flags = {part: unseen_flags([(data_spec, model)], data.inputs, store) for part, store in held_out.items()}
        save_checkpoint(directory / "outputs.pt", {"parts": parts, "outputs": outputs, "flags": flags})
    is_fused = any(isinstance(part, FUSED) for part in model.modules())
    summary = {
        "format": FORMAT,
        "metric": data_spec.task.metric,
        "epoch": fitted.epoch,
        "scores": scores,
        "chosen_by_loss": data_spec.mixes_units,
        "parameters": count_parameters(model),
        "width": data_spec.width,
        "reads_edge_features": reads_edge_features(model, data_spec),
        "backend": backend_name(fitted.device) if is_fused else "torch",
        **provenance(),
        "device": " and ".join(fitted.trained_on),
        "threads": torch.get_num_threads(),
        "history": fitted.history,
    }
    write_json(directory / "fit.json", summary)
