"""A whole layer as one differentiable operation: its matrix products around one kernel of `layer`."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.fallback import backward_uses_reference, reference_gradients
from holder.kernels.graph import PreparedGraph
from holder.kernels.numba import adapt_layer, sort_layer
from holder.kernels.numba.lanes import WIDTH
from holder.kernels.numba.launch import oversize_error
from holder.kernels.numba.layer import SCALE, WEIGHTS
from holder.kernels.numba.row_ops import dropout_factors, dropout_keys
from holder.kernels.numba.runtime import aligned_zeros
from holder.kernels.ops import adaptive_relu, sorted_sum


class Plan(NamedTuple):
    """All of a layer but its parameters."""

    graph: PreparedGraph
    edges: tuple[np.ndarray, np.ndarray]  # checked copies of its ptr and source, which the kernels follow
    p: float  # of dropout
    sorts: bool  # else adaptive ReLU
    mean: bool = False  # of the ReLUs, else their sum


class WholeLayer(torch.autograd.Function):
    """dropout(α·x·own_weightᵀ + aggregation(x·weightᵀ + bias) + base), where α or own_weight is None.

    The `parameters` are α, bias, base, t and the collapse or mixing weights, as the rows of `layer` list them. Each
    has one column or all, or is None. When sorting, the last row of x is the iterative blank.
    """

    @staticmethod
    def forward(ctx: Any, plan: Plan, x: Tensor, weight: Tensor, own_weight: Tensor | None, *parameters: Any) -> Tensor:
        values = torch.mm(x, weight.T)
        assert values.shape == (plan.graph.num_groups + plan.sorts, len(weight) // WIDTH * WIDTH), "kernels trust this"
        out = torch.empty_like(values) if own_weight is None else torch.mm(x, own_weight.T)
        own, projected = (x if own_weight is None else out).numpy(force=True), values.numpy()
        table = aligned_zeros((WEIGHTS + (len(parameters[-1]) if plan.sorts else 5), len(weight)), projected.dtype)
        table[SCALE] = 1
        ctx.shapes = [None if parameter is None else parameter.shape for parameter in parameters]
        for row, parameter in enumerate(parameters):
            if parameter is not None:
                table[_rows(row, parameter.shape)] = parameter.numpy(force=True)
        ctx.plan, ctx.edges = plan, plan.edges
        ctx.rest = (table, _dropout(plan, values), *(() if plan.sorts else (plan.mean,)))
        kernels = sort_layer if plan.sorts else adapt_layer
        if kernels.forward(*ctx.edges, projected, own, *ctx.rest, out.numpy()) is False:
            raise oversize_error(plan.graph)
        ctx.save_for_backward(values, x, weight, own_weight, *parameters)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        values, *inputs = ctx.saved_tensors
        if backward_uses_reference(grad):
            plain = partial(_reference, ctx.plan, ctx.rest[1])
            return None, *reference_gradients(plain, inputs, ctx.needs_input_grad[1:], grad)
        x, weight, own_weight = inputs[:3]
        grad_values, grad_own, projected = torch.zeros_like(values), torch.empty_like(values), values.numpy()
        sums = aligned_zeros(ctx.rest[0].shape, projected.dtype)
        own = x.numpy(force=True) if own_weight is None else projected[:0]
        gradients = grad.contiguous().numpy(force=True), grad_values.numpy(), grad_own.numpy(), sums
        (sort_layer if ctx.plan.sorts else adapt_layer).backward(*ctx.edges, projected, own, *ctx.rest, *gradients)
        grad_own_weight = None if own_weight is None else _product(grad_own.T, x)
        grad_weight, grad_x = _product(grad_values.T, x), None
        if ctx.needs_input_grad[1]:
            grad_x = (grad_own if own_weight is None else _product(grad_own, own_weight)).addmm_(grad_values, weight)
        small = [None if shape is None else _gradient(sums, row, shape) for row, shape in enumerate(ctx.shapes)]
        return None, grad_x, grad_weight, grad_own_weight, *small


def _reference(
    plan: Plan, dropout: tuple, x: Tensor, weight: Tensor, own_weight: Tensor | None, *parameters: Any
) -> Tensor:
    """The reference of `WholeLayer`, with the dropout mask that it drew."""
    alpha, bias, base, t, weights = parameters
    values, zeros = F.linear(x, weight, bias), x.new_zeros(len(weight))
    if plan.sorts:
        blank = values[-1]
        messages = sorted_sum(plan.graph, values[:-1] - blank, None, weights, zeros, room=len(weights))
        messages = F.pad(messages, (0, 0, 0, 1)) + blank * weights.sum(0)
    else:
        mix = F.pad(weights, (0, 0, 0, 5 - len(weights)))
        messages = adaptive_relu(plan.graph, values, None, mix, zeros, t, plan.mean)
    out = (alpha * x if own_weight is None else F.linear(x, own_weight)) + messages + (0 if base is None else base)
    p, row_keys, column_keys, of_blank = dropout
    return out * torch.cat([dropout_factors(out, p, row_keys, column_keys), torch.from_numpy(of_blank)]) if p else out


def _product(left: Tensor, right: Tensor) -> Tensor:
    """With `out`, which keeps an autocast around the backward pass from lowering it."""
    return torch.mm(left, right, out=left.new_empty(left.size(0), right.size(1)))


def _rows(first: int, shape: torch.Size) -> int | slice:
    return first if len(shape) == 1 else slice(first, first + shape[0])


def _gradient(sums: np.ndarray, first: int, shape: torch.Size) -> Tensor:
    rows = sums[_rows(first, shape)]
    return torch.from_numpy(np.add.reduce(rows, axis=-1, keepdims=True) if shape[-1] == 1 else rows.copy())


def _dropout(plan: Plan, values: Tensor) -> tuple:
    """The masks that the separate operations would draw, in their order: the blank's first."""
    factors = F.dropout(values.new_ones(1, values.size(1)), plan.p) if plan.p and plan.sorts else values[:0]
    return plan.p, *dropout_keys(plan.graph.num_groups, values.size(1), plan.p), factors.numpy()
