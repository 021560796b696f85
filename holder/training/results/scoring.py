"""A trained model's outputs and scores on held-out graphs."""

import torch
from torch import Tensor, nn

from holder.data.store import GraphStore
from holder.training.fit import Fit


def score_fit(fit: Fit, labels: Tensor) -> tuple[dict[str, Tensor], dict[str, float]]:
    """For "val" and "test": the outputs, in the targets' units, and their score against the dataset's `labels`."""
    outputs, scores, model = {}, {}, fit.model.to(fit.device)
    for part in [name for name in fit.parts if name != "train"]:
        store, graphs, _ = fit.part(part, fit.store)
        outputs[part] = fit.data_spec.in_units(outputs_of(model, store, graphs, fit.config.batch_size))
        scores[part] = fit.objective.score(outputs[part], labels[fit.parts[part]])
    return outputs, scores


@torch.no_grad()
def outputs_of(model: nn.Module, store: GraphStore, graphs: Tensor, batch_size: int) -> Tensor:
    """The model's outputs on these graphs, on the CPU."""
    device = next(model.eval().parameters()).device
    batches = (store.cut(part).to(device) for part in graphs.split(batch_size))
    return torch.cat([batch.scored(batch.feed(model)).float() for batch in batches]).cpu()
