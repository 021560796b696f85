"""The choice among the fast paths that replace a model's whole forward pass."""

from typing import Any

import torch
from torch import Tensor

from holder.kernels.fallback import use_reference
from holder.kernels.graph import PreparedGraph
from holder.nn.fast.blank_row import fits_blank_row, run_with_blank_row
from holder.nn.fast.conditions import is_built_in, why_rows_differ
from holder.nn.fast.whole_layers import fit_whole, run_whole
from holder.nn.norm import weighted_rows

SHARE_ON_GPU_FROM = 2**18  # nodes × largest graph; a weighted norm takes more launches, which small bags do not repay


def run_stack(stack: Any, x: Tensor, wiring: Any, edge_attr: Tensor | None) -> tuple[Tensor, Tensor | None] | None:
    """What `LayerStack.propagate` returns."""
    if use_reference() or stack.virtual_node is not None:
        return None
    if edge_attr is None and stack.jump.mode is None and fit_whole(stack.layers, x, wiring.edges, stack.carries_blank):
        return run_whole(stack.layers, x, wiring.edges, stack.carries_blank)
    if fits_blank_row(stack, x, wiring.edges):
        return run_with_blank_row(stack, x, wiring, edge_attr)
    return None


def run_esan(
    model: Any, x: Tensor, edges: PreparedGraph, nodes: PreparedGraph, edge_attr: Tensor | None
) -> Tensor | None:
    """What `ESAN.forward` returns. A node has one state in all ego nets that it lies outside of, and gets one row."""
    if not is_built_in(model) or not model.policy.startswith("ego") or why_rows_differ(model.layers):
        return None
    if not x.is_cpu and x.size(0) * nodes.max_size < SHARE_ON_GPU_FROM:
        return None
    bags = model.make_bags(x, edges, nodes, share_isolated=True)
    with weighted_rows(bag_nodes=bags.copies.to(torch.promote_types(x.dtype, torch.float32))):
        return model.on_bags(bags, x, edges, nodes, edge_attr)
