"""Linear maps of many rows on the CPU, by the fastest code that `choice` knows. `F.linear` is the reference."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.fallback import backward_uses_reference, reference_gradients, use_reference
from holder.kernels.products.choice import library_for


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x·weightᵀ + bias."""
    fits = bias is None or (bias.shape == weight.shape[:1] and bias.dtype == weight.dtype)
    if fits and (library := _library(x, weight)) is not None:
        return _SumOfProducts.apply(library, bias, x, weight)
    return F.linear(x, weight, bias)


def linear_sum(x: Tensor, x_weight: Tensor, y: Tensor, y_weight: Tensor) -> Tensor:
    """x·x_weightᵀ + y·y_weightᵀ."""
    library = _library(x, x_weight)
    alike = library is not None and library is _library(y, y_weight) and x.dtype == y.dtype
    if alike and (len(x), len(x_weight)) == (len(y), len(y_weight)):
        return _SumOfProducts.apply(library, None, y, y_weight, x, x_weight)
    out = F.linear(y, y_weight)
    same_dtype = out.dtype == x.dtype == x_weight.dtype  # autocast does not reach in-place products
    if x.dim() == 2 and same_dtype and not use_reference():
        return out.addmm_(x, x_weight.T)
    return out + F.linear(x, x_weight)


def _library(x: Tensor, weight: Tensor) -> Any:
    if use_reference() or not (x.is_cpu and weight.is_cpu) or type(x) is not Tensor or x.layout != torch.strided:
        return None
    if not x.dim() == weight.dim() == 2 or x.size(1) != weight.size(1) or x.dtype != weight.dtype:
        return None
    return None if torch.is_autocast_enabled("cpu") else library_for(len(x), len(weight), x.size(1), x.dtype)


def _plain(_: Any, bias: Tensor | None, *factors: Tensor) -> Tensor:
    return sum(map(F.linear, factors[2::2], factors[3::2]), F.linear(factors[0], factors[1], bias))


class _SumOfProducts(torch.autograd.Function):
    """bias + Σ x·weightᵀ over the `factors` x, weight, x, weight, …"""

    @staticmethod
    def forward(ctx: Any, library: Any, bias: Tensor | None, *factors: Tensor) -> Tensor:
        ctx.save_for_backward(bias, *factors)
        ctx.library = library
        return library.products(factors[::2], factors[1::2], bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        if backward_uses_reference(grad):
            return reference_gradients(_plain, (None, *ctx.saved_tensors), ctx.needs_input_grad, grad)
        factors, (_, bias_needed, *needed) = ctx.saved_tensors[1:], ctx.needs_input_grad
        grad, grad_bias, gradients = grad.contiguous(), None, []
        for i in range(0, len(factors), 2):
            x, weight, grad_weight = factors[i], factors[i + 1], None
            if needed[i + 1]:
                grad_weight, grad_bias = ctx.library.parameter_gradients(grad, x, bias_needed)
            elif bias_needed:
                grad_bias = grad.sum(0)
            gradients += [ctx.library.products([grad], [weight.T], None) if needed[i] else None, grad_weight]
        return None, grad_bias, *gradients
