"""`stability.every`: the distortion on fixed validation pairs, while a model trains."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.training.batches import limited


def distortion_probe(
    config: Config, store: GraphStore, validation: Tensor, reads_edge_attr: bool
) -> Callable[[nn.Module, int], dict[str, float]]:
    """The function that gives an epoch's extra columns."""
    every = config.stability.every
    if not every:
        return lambda model, epoch: {}
    from holder.stability.distortion import FixedPairs

    graphs = limited(validation, 1, config.stability.pairs)
    pairs = FixedPairs(
        [store.graph(int(i)) for i in graphs],
        depth=config.model.depth,
        count=config.stability.pairs,
        edge_features=reads_edge_attr,
        encodings="encoding" if "encoding" in store.columns else (),
    )

    @torch.no_grad()
    def probe(model: Any, epoch: int) -> dict[str, float]:
        if epoch % every:
            return {}
        device = next(model.parameters()).device
        model.eval()
        rows = [store.cut(part).to(device).feed(model.embed) for part in graphs.split(config.batch_size)]
        model.train()
        return {"distortion": pairs.distortion(torch.cat(rows).cpu())}

    return probe
