"""A training step of FGNN against the same network written the usual way, with 1×1 convolutions."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.timing import Options, Row, Step, median_seconds
from holder.data.sources.pairs import alignment_pairs
from holder.nn.models.dense.fgnn import FGNN, PairMLP


def usual_mlp(mlp: PairMLP, h: Tensor) -> Tensor:
    assert mlp.norm is not None
    for linear in (mlp.first, mlp.second, mlp.third):
        h = functional.conv2d(h if linear is mlp.first else h.relu(), linear.weight[..., None, None], linear.bias)
    return functional.instance_norm(h, weight=mlp.norm.weight / (2 * h.shape[-1] ** 0.5), bias=mlp.norm.bias)


def usual_fgnn(model: FGNN, adjacency: Tensor) -> Tensor:
    degrees = adjacency.sum(-1)
    h = torch.stack([adjacency, degrees.diag_embed(), torch.ones_like(degrees).diag_embed()], dim=1)
    for layer in model.layers:
        h = usual_mlp(layer.f0, torch.cat([h, usual_mlp(layer.f1, h) @ usual_mlp(layer.f2, h)], dim=1))
    return h.max(-1).values.mT.flatten(0, 1)


def measure(options: Options) -> list[Row]:
    pairs = 2 if options.quick else 16
    store = alignment_pairs(train=pairs, val=0, test=0).store.to(options.device)
    batch, adjacency = store.cut(torch.arange(pairs)), store.adjacency.flatten(0, 1).float()
    model = FGNN(1, 32, 4, readout=None).to(options.device)
    ways = {"holder": lambda: model(batch.x, batch.edges, batch.nodes), "usual": lambda: usual_fgnn(model, adjacency)}
    with torch.no_grad():
        torch.testing.assert_close(*(way() for way in ways.values()), atol=1e-2, rtol=1e-2)

    def step(way: Callable[[], Tensor]) -> Step:
        return lambda: torch.autograd.grad(way().square().sum(), list(model.parameters()))

    seconds = median_seconds({name: step(way) for name, way in ways.items()}, options)
    ratio = seconds["usual"] / seconds["holder"]
    return [{"Model": "FGNN 4×32", "ms a pair": 1e3 * seconds["holder"] / pairs, "The usual way ÷ that": ratio}]
