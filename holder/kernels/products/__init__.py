"""Linear maps of many rows. `F.linear` is the reference.

torch sends float32 products to MKL, which uses its best code only on Intel's processors. On AMD's, large products go to
`tiles`. The choice follows from the processor and the shapes, so a run repeats bit for bit.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.dispatch import backend_name
from holder.kernels.fallback import backward_uses_reference, reference_gradients, use_reference

LEAST_WORK = 3 * 2**23  # rows × inputs × outputs; below it, the tiles take too long to prepare
LEAST_WIDTH = 32
MOST_TILED = 2**18  # entries of a weight, which the tiles read again for every few rows


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x·weightᵀ + bias."""
    fits = bias is None or (bias.shape == weight.shape[:1] and bias.dtype == weight.dtype)
    if fits and suits_tiles(x, weight):
        return _SumOfProducts.apply(bias, x, weight)
    return F.linear(x, weight, bias)


def linear_sum(x: Tensor, x_weight: Tensor, y: Tensor, y_weight: Tensor) -> Tensor:
    """x·x_weightᵀ + y·y_weightᵀ."""
    if suits_tiles(x, x_weight) and suits_tiles(y, y_weight) and (len(x), len(x_weight)) == (len(y), len(y_weight)):
        return _SumOfProducts.apply(None, y, y_weight, x, x_weight)
    out = F.linear(y, y_weight)
    same_dtype = out.dtype == x.dtype == x_weight.dtype  # autocast does not reach in-place products
    if x.dim() == 2 and same_dtype and not use_reference():
        return out.addmm_(x, x_weight.T)
    return out + F.linear(x, x_weight)


def suits_tiles(x: Tensor, weight: Tensor) -> bool:
    if use_reference() or not (x.is_cpu and weight.is_cpu) or type(x) is not Tensor or x.layout != torch.strided:
        return False
    if not x.dim() == weight.dim() == 2 or x.size(1) != weight.size(1) or x.dtype != weight.dtype:
        return False
    return _tiles_pay(len(x), len(weight), x.size(1), x.dtype) and not torch.is_autocast_enabled("cpu")


def _tiles_pay(rows: int, outputs: int, inputs: int, dtype: torch.dtype) -> bool:
    work = rows * outputs * max(inputs, LEAST_WIDTH)  # with few inputs, the time goes into moving the outputs
    large = min(rows, outputs) >= LEAST_WIDTH and work >= LEAST_WORK and 0 < outputs * inputs <= MOST_TILED
    return large and dtype == torch.float32 and _is_amd() and backend_name("cpu") == "numba"


@cache
def _is_amd() -> bool:
    """Whether the processor is AMD's, since only those have SSE4a, and has AVX2."""
    features = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return all(map(features.get, ("sse4a", "avx2", "fma3")))


def _plain(bias: Tensor | None, *factors: Tensor) -> Tensor:
    return sum(map(F.linear, factors[2::2], factors[3::2]), F.linear(factors[0], factors[1], bias))


class _SumOfProducts(torch.autograd.Function):
    """bias + Σ x·weightᵀ over the `factors` x, weight, x, weight, …"""

    @staticmethod
    def forward(ctx: Any, bias: Tensor | None, *factors: Tensor) -> Tensor:
        from holder.kernels.products import tiles

        ctx.save_for_backward(bias, *factors)
        return tiles.products(factors[::2], factors[1::2], bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        from holder.kernels.products import tiles

        if backward_uses_reference(grad):
            return reference_gradients(_plain, ctx.saved_tensors, ctx.needs_input_grad, grad)
        factors, (bias_needed, *needed) = ctx.saved_tensors[1:], ctx.needs_input_grad
        grad, grad_bias, gradients = grad.contiguous(), None, []
        for i in range(0, len(factors), 2):
            x, weight, grad_weight = factors[i], factors[i + 1], None
            if needed[i + 1]:
                grad_weight, grad_bias = tiles.parameter_gradients(grad, x, bias_needed)
            elif bias_needed:
                grad_bias = grad.sum(0)
            gradients += [tiles.products([grad], [weight.T], None) if needed[i] else None, grad_weight]
        return grad_bias, *gradients
