"""A stack's layers as one operation each, for the small CPU batches of the TU recipes. `Layer` is the reference.

On a few thousand nodes the separate operations of a layer cost twice as much as its matrix products.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import AdaptiveReLUAggregation, SortAggregation
from holder.nn.combine import LinearCombination, LTSum
from holder.nn.conv import MultisetConv
from holder.nn.fast import conditions
from holder.nn.fast.conditions import inside, is_built_in, is_watched, suits_numba
from holder.nn.fast.rows import active_rate

MIN_ENTRIES = 2**11  # nodes × width; a smaller job is not worth loading these kernels
MAX_ENTRIES = 2**19  # past it, the kernels that use several threads take over


def fit_whole(layers: Any, x: Tensor, graph: Tensor | PreparedGraph, with_blank: bool) -> bool:
    """Whether the fused kernel supports these layers and is faster on this batch."""
    if not isinstance(graph, PreparedGraph) or torch.is_autocast_enabled("cpu"):
        return False
    if graph.source is None or not graph.ptr.is_cpu or not graph.num_groups == graph.num_sources == len(x):
        return False
    width = layers[0].out_channels
    if not MIN_ENTRIES <= len(x) * width <= MAX_ENTRIES or not suits_numba(x):
        return False
    from holder.kernels.numba.sort_layer import MAX_DEGREE, WIDTH

    if width % WIDTH or (with_blank and graph.max_size > MAX_DEGREE):
        return False
    if not all(_fits(layer, x, graph, with_blank) and layer.out_channels == width for layer in layers):
        return False
    return all(is_built_in(module) and not is_watched(module) for module in inside(layers))


def run_whole(layers: Any, x: Tensor, graph: Any, with_blank: bool) -> tuple[Tensor, Tensor | None]:
    """The last node states, and the iterative blank, which goes through the layers as one more row."""
    from holder.kernels.numba.bounds import check_graph
    from holder.kernels.numba.layer_op import Plan, WholeLayer

    check_graph(graph)
    edges = graph.ptr.numpy().copy(), graph.source.numpy().copy()
    hashed = len(x) * layers[0].out_channels >= conditions.FUSE_FROM  # on fewer entries, torch draws the masks
    x = torch.cat([x, x.new_zeros(1, x.size(1))]) if with_blank else x.contiguous()
    for layer in layers:
        aggregation, combine, rate = layer.conv.aggregation, layer.conv.combine, active_rate(layer.update.dropout)
        p = rate if hashed else 0.0
        own = (combine.weight, None) if type(combine) is LTSum else (None, combine.alpha)
        if with_blank:
            plan, rest = Plan(graph, edges, p, True), (aggregation.collapse_bias, None, aggregation.collapse_weight)
        else:
            plan = Plan(graph, edges, p, False, aggregation.reduction == "mean")
            rest = aggregation.mix_bias, aggregation.thresholds().clone(), aggregation.mix_weight
        x = WholeLayer.apply(plan, x, aggregation.weight, *own, aggregation.bias, *rest)
        if rate and not hashed:
            x = _dropped(x, rate, with_blank)
    return (x[:-1], x[-1].clone()) if with_blank else (x, None)


def _dropped(x: Tensor, p: float, with_blank: bool) -> Tensor:
    """With the masks that the separate operations would draw, in their order: the blank's first."""
    if not with_blank:
        return F.dropout(x, p)
    of_blank = F.dropout(x.new_ones(1, x.size(1)), p)
    return x * torch.cat([F.dropout(torch.ones_like(x[:-1]), p), of_blank])


def _fits(layer: Any, x: Tensor, graph: PreparedGraph, with_blank: bool) -> bool:
    if type(conv := getattr(layer, "conv", None)) is not MultisetConv:
        return False
    aggregation, update = conv.aggregation, layer.update
    if with_blank:
        known = type(aggregation) is SortAggregation and aggregation.blank_method == "iterative"
        known = known and graph.max_size <= aggregation.max_size
    else:
        known = type(aggregation) is AdaptiveReLUAggregation
    return (
        known
        and conv.can_fuse
        and aggregation.edge_dim is None
        and aggregation.weight.dtype == x.dtype
        and type(conv.combine) in (LTSum, LinearCombination)
        and not (update.residual or update.norm or update.activation or update.feed_forward)
    )
