"""The padded formulas, as the paper writes them: the oracle of the tests and the peer of the benchmarks.

They take the arguments of the functions in `holder.kernels.ops`, and get their gradients from autograd.
"""

import torch
from torch import Tensor

from holder.kernels.graph import PreparedGraph


def sorted_sum(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    base: Tensor,
    offsets: Tensor | None = None,
    room: int = 0,
) -> Tensor:
    """Pad every group with zeros to `room`, sort it, and take its inner product with the weights."""
    length = max(room, graph.max_size)
    padded, _ = _pad(graph, values, edge, length)
    if offsets is None and length == room:
        return base + (weights[:room] * padded.sort(dim=1, stable=True).values).sum(1)
    places = torch.arange(length, device=values.device)
    used = places < graph.ptr.diff().clamp(min=room).unsqueeze(1)  # [G, length]
    ascending = padded.masked_fill(~used.unsqueeze(2), torch.inf).sort(dim=1, stable=True).values
    rows = (places if offsets is None else offsets.unsqueeze(1) + places) * used
    return base + (weights[rows] * ascending.masked_fill(~used.unsqueeze(2), 0)).sum(1)


def adaptive_relu(
    graph: PreparedGraph, values: Tensor, edge: Tensor | None, mix: Tensor, base: Tensor, t: Tensor, mean: bool = True
) -> Tensor:
    """Mix the size, minimum, maximum, mean or summed ReLU, and sum of every padded group."""
    p, real = _pad(graph, values, edge, max(graph.max_size, 1))
    size = real.sum(1)
    low = p.masked_fill(~real, torch.inf).min(1).values.masked_fill(size == 0, 0)
    high = p.masked_fill(~real, -torch.inf).flip(1).max(1).values.masked_fill(size == 0, 0)  # flipped: the last of ties
    relu = (((p - low.unsqueeze(1)) - (t * (high - low)).unsqueeze(1)).relu() * real).sum(1)
    relu = relu / size.clamp(min=1) if mean else relu
    return base + mix[0] * size + mix[1] * low + mix[2] * high + mix[3] * relu + mix[4] * p.sum(1)


def _pad(graph: PreparedGraph, values: Tensor, edge: Tensor | None, length: int) -> tuple[Tensor, Tensor]:
    """The groups as [G, length, C], filled up with zeros, and the mask [G, length, 1] of their real elements."""
    p = graph.gather(values) if edge is None else graph.gather(values) + edge
    place = torch.arange(len(p), device=p.device) - graph.ptr[graph.index]
    padded = p.new_zeros(graph.num_groups * length, p.size(1)).index_copy(0, graph.index * length + place, p)
    real = torch.arange(length, device=p.device) < graph.ptr.diff().unsqueeze(1)
    return padded.view(graph.num_groups, length, p.size(1)), real.unsqueeze(2)
