"""Linear maps of many rows on the CPU. `F.linear` is the plain twin.

torch sends float32 products to MKL, which uses its best code only on Intel's processors. On AMD's, the oneDNN that
torch also ships is faster: twice as fast with AVX-512, and by a third with AVX2. What stays with MKL goes block by
block, so that a block is in the cache from its bias to its last product.

The choice follows from the processor and the shapes, and never from a timing, so that a run repeats bit for bit.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.twins import backward_needs_twin, needs_twin, twin_gradients

BLOCK_ENTRIES = 2**18  # of the output, for each thread
MIN_BLOCK_ROWS = 1024
BLOCKS_FROM = 4


class OneDNNRule(NamedTuple):
    """Which products go to oneDNN. It takes 0.3 ms to prepare for a new shape, which small products do not repay."""

    least_work: int  # rows × inputs × outputs
    least_width: int  # of the inputs and of the outputs
    weight_gradient: bool  # also the product whose sum runs over the rows


def rule_for(processor: Mapping[str, Any]) -> OneDNNRule | None:
    """The rule for a processor with these `torch.cpu.get_capabilities()`; None where torch's own choice is best."""
    if not (processor.get("sse4a") and processor.get("avx2")):  # only AMD's processors have SSE4a
        return None
    return OneDNNRule(2**24, 32, True) if processor.get("avx512_f") else OneDNNRule(2**27, 96, False)


@cache
def onednn_rule() -> OneDNNRule | None:
    """This machine's rule. It is None if torch lacks the operator, which is private, or cannot name the processor."""
    has_both = torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return rule_for(torch.cpu.get_capabilities()) if has_both and hasattr(torch.cpu, "get_capabilities") else None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x·weightᵀ + bias."""
    return _SumOfProducts.apply(bias, x, weight) if _is_large(x, weight) else F.linear(x, weight, bias)


def linear_sum(x: Tensor, x_weight: Tensor, y: Tensor, y_weight: Tensor) -> Tensor:
    """x·x_weightᵀ + y·y_weightᵀ."""
    if _is_large(x, x_weight) and _is_large(y, y_weight) and x.dtype == y.dtype:
        return _SumOfProducts.apply(None, y, y_weight, x, x_weight)
    out = F.linear(y, y_weight)
    same_dtype = out.dtype == x.dtype == x_weight.dtype  # autocast does not reach in-place products
    if x.dim() == 2 and same_dtype and not needs_twin():
        return out.addmm_(x, x_weight.T)
    return out + F.linear(x, x_weight)


def _is_large(x: Tensor, weight: Tensor) -> bool:
    if needs_twin() or not x.is_cpu or x.dim() != 2 or x.layout != torch.strided or x.size(1) != weight.size(1):
        return False
    if x.dtype != weight.dtype or weight.numel() == 0 or torch.is_autocast_enabled("cpu"):
        return False
    return len(x) >= BLOCKS_FROM * _block_rows(weight) or _suits_onednn(x, weight)


def _suits_onednn(x: Tensor, weight: Tensor, *, weight_gradient: bool = False) -> bool:
    rule = onednn_rule()
    if rule is None or len(x) * weight.numel() < rule.least_work or min(weight.shape) < rule.least_width:
        return False
    allowed = torch.backends.mkldnn.enabled and (rule.weight_gradient or not weight_gradient)
    return bool(allowed) and x.dtype == torch.float32


def _block_rows(weight: Tensor) -> int:
    return max(BLOCK_ENTRIES // len(weight), MIN_BLOCK_ROWS) * torch.get_num_threads()


def _plain(bias: Tensor | None, *factors: Tensor) -> Tensor:
    return sum(map(F.linear, factors[2::2], factors[3::2]), F.linear(factors[0], factors[1], bias))


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x·weightᵀ + bias. The public route, a 1×1 convolution, is half as fast as MKL on the weight's gradient."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


class _SumOfProducts(torch.autograd.Function):
    """bias + Σ x·weightᵀ over the `factors` x, weight, x, weight, …"""

    @staticmethod
    def forward(ctx: Any, bias: Tensor | None, *factors: Tensor) -> Tensor:
        ctx.save_for_backward(bias, *factors)
        if all(map(_suits_onednn, factors[::2], factors[1::2])):
            out = _onednn(factors[0], factors[1].contiguous(), None if bias is None else bias.contiguous())
            for x, weight in zip(factors[2::2], factors[3::2], strict=True):
                out += _onednn(x, weight.contiguous())
            return out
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
        grad, gradients = grad.contiguous(), []
        for i in range(0, len(factors), 2):
            x, weight = factors[i : i + 2]
            gradients.append(_input_gradient(grad, weight) if needed[i] else None)
            gradients.append(_weight_gradient(grad, x, weight) if needed[i + 1] else None)
        return grad.sum(0) if bias_needed else None, *gradients


def _input_gradient(grad: Tensor, weight: Tensor) -> Tensor:
    if _suits_onednn(grad, weight):
        return _onednn(grad, weight.T.contiguous())
    rows, out, weight = _block_rows(weight), grad.new_empty(len(grad), weight.size(1)), weight.contiguous()
    for block, part in zip(out.split(rows), grad.split(rows), strict=True):
        torch.mm(part, weight, out=block)
    return out


def _weight_gradient(grad: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    if _suits_onednn(x, weight, weight_gradient=True):
        return _onednn(grad.T, x.contiguous().T)
    return torch.mm(grad.T, x, out=weight.new_empty(weight.shape))  # with `out`, autocast does not lower it
