"""Linear maps of many rows. On the CPU they go block by block; `F.linear` is the plain twin.

A block stays in the cache from its bias to its last product. And on AMD processors, torch's matrix library is up to
twice as fast on such blocks as on one tall matrix.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.twins import backward_needs_twin, needs_twin, twin_gradients

BLOCK_ENTRIES = 2**18  # of the output, for each thread
MIN_BLOCK_ROWS = 1024
BLOCKS_FROM = 4


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x·weightᵀ + bias."""
    return _SumOfProducts.apply(bias, x, weight) if _in_blocks(x, weight) else F.linear(x, weight, bias)


def linear_sum(x: Tensor, x_weight: Tensor, y: Tensor, y_weight: Tensor) -> Tensor:
    """x·x_weightᵀ + y·y_weightᵀ."""
    if _in_blocks(x, x_weight) and _in_blocks(y, y_weight) and x.dtype == y.dtype:
        return _SumOfProducts.apply(None, y, y_weight, x, x_weight)
    out = F.linear(y, y_weight)
    if (
        x.dim() == 2 and out.dtype == x.dtype == x_weight.dtype and not needs_twin()
    ):  # autocast does not reach in-place products
        return out.addmm_(x, x_weight.T)
    return out + F.linear(x, x_weight)


def _in_blocks(x: Tensor, weight: Tensor) -> bool:
    if needs_twin() or not x.is_cpu or x.dim() != 2 or len(x) < BLOCKS_FROM * _block_rows(weight):
        return False
    return x.dtype == weight.dtype and not torch.is_autocast_enabled("cpu")


def _block_rows(weight: Tensor) -> int:
    return max(BLOCK_ENTRIES // len(weight), MIN_BLOCK_ROWS) * torch.get_num_threads()


def _plain(bias: Tensor | None, *factors: Tensor) -> Tensor:
    return sum(map(F.linear, factors[2::2], factors[3::2]), F.linear(factors[0], factors[1], bias))


class _SumOfProducts(torch.autograd.Function):
    """bias + Σ x·weightᵀ over the `factors` x, weight, x, weight, …"""

    @staticmethod
    def forward(ctx: Any, bias: Tensor | None, *factors: Tensor) -> Tensor:
        ctx.save_for_backward(bias, *factors)
        rows, out = _block_rows(factors[1]), factors[0].new_empty(len(factors[0]), len(factors[1]))
        weights = [weight.T.contiguous() for weight in factors[1::2]]
        for block, *inputs in zip(out.split(rows), *(x.split(rows) for x in factors[::2]), strict=True):
            if bias is None:
                torch.mm(inputs[0], weights[0], out=block)
            else:
                torch.addmm(bias, inputs[0], weights[0], out=block)
            for x, weight in zip(inputs[1:], weights[1:], strict=True):
                block.addmm_(x, weight)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        if backward_needs_twin(grad):
            return twin_gradients(_plain, ctx.saved_tensors, ctx.needs_input_grad, grad)
        factors, (bias_needed, *needed) = ctx.saved_tensors[1:], ctx.needs_input_grad
        rows, terms = _block_rows(factors[1]), []
        for i in range(0, len(factors), 2):
            x, weight = factors[i : i + 2]
            grad_x = x.new_empty(x.shape) if needed[i] else None
            terms.append((x, weight.contiguous(), grad_x, weight.new_zeros(weight.shape) if needed[i + 1] else None))
        grad_bias = grad.new_zeros(grad.size(1)) if bias_needed else None
        for start in range(0, len(grad), rows):
            block = grad[start : start + rows]
            if grad_bias is not None:
                grad_bias += block.sum(0)
            for x, weight, grad_x, grad_weight in terms:
                if grad_x is not None:
                    torch.mm(block, weight, out=grad_x[start : start + rows])
                if grad_weight is not None:
                    grad_weight.addmm_(block.T, x[start : start + rows])
        return grad_bias, *(gradient for term in terms for gradient in term[2:])
