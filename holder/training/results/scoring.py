"""A trained model's outputs and scores on held-out graphs."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.training.build.data_spec import DataSpec
from holder.training.build.models import apply_model
from holder.training.loop.fit import Fitted
from holder.training.tasks.base import objective_of


def score_model(
    config: Config, data_spec: DataSpec, fitted: Fitted, store: GraphStore, parts: dict[str, Tensor]
) -> tuple[dict[str, Tensor], dict[str, float]]:
    """For "val" and "test": the outputs, in the targets' units, and the score."""
    outputs, scores = {}, {}
    for part in [name for name in parts if name != "train"]:
        predicted, labels = evaluate(fitted.model, store, parts[part], config.batch_size)
        outputs[part] = data_spec.in_units(predicted)
        scores[part] = objective_of(data_spec.task).score(outputs[part], labels)
    return outputs, scores


@torch.no_grad()
def evaluate(model: nn.Module, store: GraphStore, graphs: Tensor, batch_size: int) -> tuple[Tensor, Tensor]:
    """The model's outputs on these graphs, and their labels, on the CPU."""
    model.eval()
    device, outputs, labels = next(model.parameters()).device, [], []
    for part in graphs.split(batch_size):
        batch = store.cut(part)
        assert batch.y is not None
        outputs.append(apply_model(model, replace(batch, y=None).to(device)).float().cpu())
        labels.append(batch.y.cpu())
    return torch.cat(outputs), torch.cat(labels)
