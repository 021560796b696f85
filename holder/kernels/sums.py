"""The sum of each group's rows, with no tensor of one row an element. The reference is `index_add` of `gather`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.fallback import use_reference
from holder.kernels.graph import PreparedGraph


def group_sums(graph: PreparedGraph, rows: Tensor) -> Tensor:
    """[sources, C] -> [groups, C]."""
    if use_reference() or graph.source is None or graph.source_elements is None or rows.numel() == 0:
        return rows.new_zeros(graph.num_groups, rows.size(1)).index_add(0, graph.index, graph.gather(rows))
    groups_by_source = graph.index.index_select(0, graph.source_elements)
    return _Sums.apply(rows, graph.ptr, graph.source, graph.source_ptr, groups_by_source)


class _Sums(torch.autograd.Function):
    """A product with a sparse matrix of ones, given by rows and by columns. Its gradient is that with the transpose."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, ptr: Tensor, index: Tensor, *transposed: Tensor) -> Tensor:
        ctx.save_for_backward(*transposed, ptr, index)
        return F.embedding_bag(index, rows.detach().contiguous(), ptr, mode="sum", include_last_offset=True)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        ptr, index = ctx.saved_tensors[:2]
        if use_reference() or torch._C._functorch.is_legacy_batchedtensor(grad) or grad.numel() == 0:
            zeros = grad.new_zeros(len(ptr) - 1, grad.size(1))
            return zeros.index_add(0, torch.repeat_interleave(ptr.diff()), grad.index_select(0, index)), *[None] * 4
        return _Sums.apply(grad, *ctx.saved_tensors), *[None] * 4
