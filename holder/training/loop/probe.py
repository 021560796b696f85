"""`stability.every`: the distortion on fixed validation pairs, while a model trains."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.support.errors import HolderError
from holder.training.build.models import apply_model
from holder.training.loop.data_module import limited


def distortion_probe(
    config: Config, store: GraphStore, validation: Tensor
) -> Callable[[nn.Module, int], dict[str, float]]:
    """The function that gives an epoch's extra columns."""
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
