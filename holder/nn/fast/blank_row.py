"""The iterative blank as one more node. On a GPU, its own way through a layer doubles the operations of a step."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import SortAggregation
from holder.nn.conv import MultisetConv
from holder.nn.fast.conditions import inside, why_rows_differ


def fits_blank_row(stack: Any, x: Tensor, graph: Tensor | PreparedGraph) -> bool:
    """Whether the blank is the state of an isolated node in every layer. It is not under a norm, which it skips."""
    if x.is_cpu or not stack.carries_blank or not isinstance(graph, PreparedGraph) or graph.source is None:
        return False
    if not graph.num_groups == graph.num_sources == len(x):
        return False
    for layer in stack.layers:
        conv = getattr(layer, "conv", None)
        if type(conv) is not MultisetConv or not conv.can_fuse or type(conv.aggregation) is not SortAggregation:
            return False
        if conv.aggregation.blank_method != "iterative":
            return False
    has_norm = any(isinstance(module, nn.BatchNorm1d | nn.LayerNorm) for module in inside(stack.layers))
    return not has_norm and not why_rows_differ(stack.layers, training=False)


def run_with_blank_row(stack: Any, x: Tensor, wiring: Any, edge_attr: Tensor | None) -> tuple[Tensor, Tensor]:
    """The node states that the readout sees, and the blank."""
    graph = wiring.edges
    ptr, source_ptr = (torch.cat([pointers, pointers[-1:]]) for pointers in (graph.ptr, graph.source_ptr))
    wiring = replace(wiring, edges=replace(graph, ptr=ptr, source_ptr=source_ptr, num_sources=len(x) + 1))
    states = [F.pad(x, (0, 0, 0, 1))]
    for layer in stack.layers:
        x = states[-1]
        states.append(layer.update(x, layer.convolve(x, wiring, edge_attr, x[-1])[0]))
    rows = stack.jump(states)
    return rows[:-1], rows[-1]
