"""The aggregations in ordinary torch operations, with one row for each element: the references of `ops`.

Autograd differentiates them any number of times, and torch.func and torch.export can trace them, since no shape
depends on a value. They break ties as the kernels do. `p` is [E, C], and `weight` is the elements' weights [E, 1].
"""

import math

import torch
from torch import Tensor

from holder.kernels.graph import PreparedGraph


def elements(graph: PreparedGraph, values: Tensor, edge: Tensor | None, dtype: torch.dtype) -> Tensor:
    """p: each element's row of `values` [N, C], plus its row of `edge` [E, C]."""
    p = graph.gather(values).to(dtype)
    return p if edge is None else p + edge.to(dtype)


def group_sum(graph: PreparedGraph, rows: Tensor) -> Tensor:
    """[E, C] -> [G, C]."""
    return rows.new_zeros(()).expand(graph.num_groups, rows.size(1)).index_add(0, graph.index, rows)


def sorted_sum(
    graph: PreparedGraph, p: Tensor, table: Tensor, base: Tensor, offsets: Tensor | None, room: int
) -> Tensor:
    """`ops.sorted_sum`. The blanks are 0, so they only raise the ranks of the positive values."""
    ascending = p.gather(0, _ascending_order(graph, p))
    place = torch.arange(p.size(0), device=p.device) - graph.ptr[graph.index]
    blanks = (room - graph.ptr.diff()).clamp(min=0)[graph.index]
    ranks = place.unsqueeze(1) + blanks.unsqueeze(1) * (ascending > 0)
    return ranked_sum(graph, ascending, table, base, offsets, ranks)


def ranked_sum(
    graph: PreparedGraph, p: Tensor, table: Tensor, base: Tensor, offsets: Tensor | None, ranks: Tensor
) -> Tensor:
    """base + Σ_e table[offsets[g] + ranks[e]]·p[e], for each group g."""
    rows = ranks.long() if offsets is None else offsets[graph.index].unsqueeze(1) + ranks
    return base + group_sum(graph, table.gather(0, rows) * p)


def adaptive_relu(
    graph: PreparedGraph, p: Tensor, mix: Tensor, base: Tensor, t: Tensor, mean: bool, weight: Tensor | None = None
) -> Tensor:
    """`ops.adaptive_relu`, in which a weight counts an element that many times.

    An element of weight below 1 is drawn toward its group's mean, so that it leaves the minimum and the maximum as its
    weight goes to 0. A group of total weight below 1 fades toward the empty group.
    """
    weight = torch.ones_like(p[:, :1]) if weight is None else weight
    size, total = group_sum(graph, weight), group_sum(graph, weight * p)
    divisor, fade = torch.where(size > 0, size, 1), size.clamp(max=1)
    q = p + (1 - weight.clamp(max=1)) * ((total / divisor)[graph.index] - p)
    low, high = _extreme(graph, q, "amin"), _extreme(graph, q, "amax")
    relu = group_sum(graph, weight * ((q - low[graph.index]) - (t * (high - low))[graph.index]).relu())
    if mean:
        relu = fade * relu / divisor
    return base + mix[0] * size + fade * (mix[1] * low + mix[2] * high) + mix[3] * relu + mix[4] * total


def weighted_fsw(graph: PreparedGraph, p: Tensor, frequency: Tensor, weight: Tensor) -> Tensor:
    """[G, C + 1]: (1 + ξ)·Σ_i s_i·(g(c_i) − g(c_{i−1})) with g(c) = sin(2πξc)/(πξ), and then the total weight.

    s is a group's values in ascending order, and c the running sum of their weights, scaled to end at 1.
    """
    order = _ascending_order(graph, p)
    size = group_sum(graph, weight)
    share = (weight / torch.where(size > 0, size, 1)[graph.index]).squeeze(1)[order]
    # One running sum goes through all groups, so it needs float64.
    before = share.double().cumsum(0) - share
    middle = (before - before[graph.ptr[graph.index]]).to(p.dtype) + share / 2
    # g(c + h) − g(c − h) = 2·cos(2πξc)·sin(2πξh)/(πξ), which loses no digits to cancellation.
    angle = math.pi * torch.where(frequency > 0, frequency, 1)
    width = torch.where(frequency > 0, torch.sin(angle * share) / angle, share)
    terms = p.gather(0, order) * width * torch.cos(2 * math.pi * frequency * middle)
    return torch.cat([2 * (1 + frequency) * group_sum(graph, terms), size], dim=1)


def _ascending_order(graph: PreparedGraph, p: Tensor) -> Tensor:
    """[E, C]: in each channel, the elements by group, then by value, then by place."""
    by_value = p.detach().T.argsort(dim=1, stable=True)
    return by_value.gather(1, graph.index[by_value].argsort(dim=1, stable=True)).T


def _extreme(graph: PreparedGraph, p: Tensor, how: str) -> Tensor:
    """[G, C]: the first minimum ("amin") or the last maximum ("amax") of each group; 0 for an empty one."""
    index = graph.index.unsqueeze(1).expand_as(p)

    def best_of_own_group(rows: Tensor) -> Tensor:
        zeros = rows.new_zeros(graph.num_groups, p.size(1))
        return zeros.scatter_reduce(0, index, rows, how, include_self=False)[graph.index]

    place = torch.arange(p.size(0), device=p.device).unsqueeze(1)
    candidates = torch.where(p == best_of_own_group(p.detach()), place, p.size(0) if how == "amin" else -1)
    return group_sum(graph, torch.where(place == best_of_own_group(candidates), p, 0))
