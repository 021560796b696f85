"""The files of a fit that has ended: model.ckpt, outputs.pt and, last, fit.json."""

from dataclasses import replace
from pathlib import Path

import torch

from holder.kernels.dispatch import backend_name
from holder.nn.aggr import FUSED
from holder.runs.checkpoints import save_checkpoint
from holder.runs.records import FORMAT, provenance
from holder.support.files import write_json
from holder.training.build.datasets import LoadedData
from holder.training.build.models import count_parameters
from holder.training.build.seen import seen_hashes
from holder.training.build.user_models import reads_edge_features
from holder.training.fit import Fit
from holder.training.results.scoring import score_fit
from holder.training.results.unseen import unseen_flags


def record_fit(directory: Path, fit: Fit, data: LoadedData) -> None:
    """Give the model its chosen weights, score it, and write its files."""
    model, parts, chosen = fit.model, fit.parts, fit.chosen()
    model.load_state_dict(chosen["state_dict"])
    assert data.dataset.store.y is not None
    outputs, scores = score_fit(fit, data.dataset.store.y)
    # Validation nodes count as seen, so that scoring the same graph again scores its test nodes.
    seen = torch.cat([parts["train"], parts["val"]]) if fit.data_spec.task.on_nodes else parts["train"]
    data_spec = replace(fit.data_spec, inputs=data.inputs, seen=seen_hashes(fit.config, data.dataset, seen))
    saved = chosen | {"blueprint": data_spec.state()}
    save_checkpoint(directory / "model.ckpt", saved)
    if data_spec.task.level != "pair":
        store, flags = data.dataset.store, {}
        for part in outputs:
            graphs, places = store.graphs_of(parts[part]).unique(return_inverse=True)
            of_graph = unseen_flags([(data_spec, model)], data.inputs, store.subset(graphs))
            flags[part] = [of_graph[place] for place in places.tolist()]
        save_checkpoint(directory / "outputs.pt", {"parts": parts, "outputs": outputs, "flags": flags})
    is_fused = any(isinstance(part, FUSED) for part in model.modules())
    summary = {
        "format": FORMAT,
        "metric": data_spec.task.metric,
        "epoch": chosen["epoch"],
        "scores": scores,
        "chosen_by_loss": data_spec.mixes_units,
        "parameters": count_parameters(model),
        "width": data_spec.width,
        "reads_edge_features": reads_edge_features(model, data_spec),
        "backend": backend_name(fit.device) if is_fused else "torch",
        **provenance(),
        **fit.origin_with_this_process(),
        "threads": torch.get_num_threads(),
        "history": fit.history,
    }
    write_json(directory / "fit.json", summary)
