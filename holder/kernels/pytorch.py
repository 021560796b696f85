"""The back end in plain PyTorch: any device, and memory that follows the edges. The contract is in `dispatch`."""

import torch
from torch import Tensor

from holder.kernels.dispatch import integer_dtype
from holder.kernels.graph import PreparedGraph

_COUNT_UP_TO = 16  # the largest group that is ranked by comparing neighbours in the list rather than by sorting


def sort_forward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    base: Tensor,
    offsets: Tensor | None,
    room: int,
) -> tuple[Tensor, Tensor]:
    p = _elements(graph, values, edge)
    dtype = integer_dtype(max(room, graph.max_size))
    ranks = _count_ranks(graph, p, dtype) if graph.max_size <= _COUNT_UP_TO else _sort_ranks(graph, p, dtype)
    ranks += (room - _sizes(graph)).clamp_(min=0).to(dtype) * (p > 0)
    terms = weights.gather(0, _table_rows(graph, offsets, ranks)).mul_(p)
    return base.repeat(graph.num_groups, 1).index_add_(0, graph.index, terms), ranks


def sort_backward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    offsets: Tensor | None,
    ranks: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor]:
    rows = _table_rows(graph, offsets, ranks)
    grad = grad.index_select(0, graph.index)
    grad_weights = torch.zeros_like(weights).scatter_add_(0, rows, grad * _elements(graph, values, edge))
    return *_element_gradients(graph, values, edge, grad.mul_(weights.gather(0, rows))), grad_weights


def adapt_forward(
    graph: PreparedGraph, values: Tensor, edge: Tensor | None, mix: Tensor, base: Tensor, t: Tensor, mean: bool
) -> tuple[Tensor, Tensor]:
    p = _elements(graph, values, edge)
    index = graph.index
    low, high = _reduce(graph, p, "amin"), _reduce(graph, p, "amax")
    h = (p - low[index]) - (t * (high - low))[index]
    sizes = graph.ptr.diff().unsqueeze(1)
    relu = _reduce(graph, h.relu(), "sum") / (sizes.clamp(min=1) if mean else 1)
    out = base + mix[0] * sizes + mix[1] * low + mix[2] * high + mix[3] * relu + mix[4] * _reduce(graph, p, "sum")

    place = torch.arange(len(p), dtype=torch.int32, device=p.device).unsqueeze(1)
    first = _reduce(graph, torch.where(p == low[index], place, len(p)), "amin")[index] == place
    last = _reduce(graph, torch.where(p == high[index], place, -1), "amax")[index] == place
    active = (h > 0).int()
    codes = active + 2 * first.int() + 4 * last.int() + 8 * _reduce(graph, active, "sum")[index]
    return out, codes.to(integer_dtype(8 * graph.max_size + 7))


def adapt_backward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    mix: Tensor,
    t: Tensor,
    mean: bool,
    codes: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    active, first, last = ((codes & bit).bool().to(grad.dtype) for bit in (1, 2, 4))
    scale = 1 / _sizes(graph).to(grad.dtype) if mean else 1
    count = (codes >> 3).to(grad.dtype)
    slope = scale * (active - count * (first + t * (last - first)))  # of the ReLU term, by p
    grad = grad.index_select(0, graph.index)
    weighted = grad * _elements(graph, values, edge)
    grad_mix = torch.stack([grad.sum(0), *((weighted * x).sum(0) for x in (first, last, slope)), weighted.sum(0)])
    grad_t = mix[3] * (weighted * scale * count * (first - last)).sum(0)
    grad_p = grad * (mix[1] * first + mix[2] * last + mix[3] * slope + mix[4])
    return *_element_gradients(graph, values, edge, grad_p), grad_mix, grad_t


def _elements(graph: PreparedGraph, values: Tensor, edge: Tensor | None) -> Tensor:
    return graph.gather(values) if edge is None else graph.gather(values) + edge


def _element_gradients(
    graph: PreparedGraph, values: Tensor, edge: Tensor | None, grad_p: Tensor
) -> tuple[Tensor, Tensor | None]:
    if graph.source is None:
        return grad_p, None if edge is None else grad_p.clone()
    return torch.zeros_like(values).index_add_(0, graph.source, grad_p), None if edge is None else grad_p


def _sizes(graph: PreparedGraph) -> Tensor:
    """[E, 1]: the size of each element's group."""
    return graph.ptr.diff()[graph.index].unsqueeze(1)


def _table_rows(graph: PreparedGraph, offsets: Tensor | None, ranks: Tensor) -> Tensor:
    return ranks.long() if offsets is None else offsets[graph.index].unsqueeze(1) + ranks


def _reduce(graph: PreparedGraph, rows: Tensor, how: str) -> Tensor:
    """[E, C] -> [G, C], with zeros for empty groups."""
    index = graph.index.unsqueeze(1).expand_as(rows)
    return rows.new_zeros(graph.num_groups, rows.size(1)).scatter_reduce_(0, index, rows, how, include_self=False)


def _count_ranks(graph: PreparedGraph, p: Tensor, dtype: torch.dtype) -> Tensor:
    ranks = torch.zeros_like(p, dtype=dtype)
    for gap in range(1, min(graph.max_size, len(p))):
        together = (graph.index[gap:] == graph.index[:-gap]).unsqueeze(1)
        falls = p[gap:] < p[:-gap]
        ranks[:-gap] += together & falls
        ranks[gap:] += together & ~falls
    return ranks


def _sort_ranks(graph: PreparedGraph, p: Tensor, dtype: torch.dtype) -> Tensor:
    by_value = p.T.contiguous().argsort(dim=1, stable=True)
    by_group = by_value.gather(1, graph.index.int()[by_value].argsort(dim=1, stable=True))
    places = (torch.arange(len(p), device=p.device) - graph.ptr[graph.index]).to(dtype)
    return torch.empty_like(by_group, dtype=dtype).scatter_(1, by_group, places.expand_as(by_group)).T.contiguous()
