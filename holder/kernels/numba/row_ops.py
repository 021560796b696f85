"""Differentiable operations on the kernels of `rows`. Their references are in `holder.nn.blocks`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from holder.kernels.fallback import backward_uses_reference, reference_gradients
from holder.kernels.numba import rows
from holder.kernels.numba.lanes import WIDTH
from holder.kernels.numba.rows import BLOCK, MEAN, OFFSET, SCALE, SLOPE
from holder.kernels.numba.runtime import aligned_zeros, run_chunks

CHUNK_ENTRIES = 2**19  # enough that waking a thread is worth it

_NO_KEYS = np.empty(0, np.int32), np.empty((0, 0), np.int32)


def statistics(y: Tensor, copies: Tensor | None, count: float) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance of each column, where row i counts copies[i] times, and all `count` times."""
    values, weights = _array(y), _weights(copies, y)
    table, sums = _table(values), _sums(values)
    guess = table[MEAN, : y.size(1)] = values[:BLOCK].mean(axis=0)  # near the mean, so that squares do not cancel
    _run(rows.moments, values, weights, table, sums)
    rest, square = _total(sums, values) / count
    mean, variance = np.stack([guess + rest, np.maximum(square - rest * rest, 0)]).astype(values.dtype)
    return torch.from_numpy(mean), torch.from_numpy(variance)


def dropout_keys(count: int, columns: int, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Random keys for `rows.drop`, of the rows and of the columns. With p = 0 none are drawn."""
    if p == 0:
        return _NO_KEYS
    drawn = torch.randint(-(2**31), 2**31, (count + columns,), dtype=torch.int32).numpy()
    return drawn[:count], drawn[None, count:]


def dropout_factors(like: Tensor, p: float, row_keys: np.ndarray, column_keys: np.ndarray) -> Tensor:
    """The mask that these keys give, times 1/(1 − p): one row a key, and the columns of `like`."""
    factors = np.ones((len(row_keys), like.size(1)), np.float64 if like.dtype == torch.float64 else np.float32)
    table = _table(factors)
    table[SCALE] = 1
    _run(rows.forward, factors, table, False, float(p), row_keys, column_keys, factors[:0], factors)
    return torch.from_numpy(factors)


class Moments(NamedTuple):
    """What a batch norm subtracts and divides by."""

    mean: Tensor
    variance: Tensor
    eps: float
    rows: float | None = None  # their number, if these are the input's own `statistics`; None if they are constants
    copies: Tensor | None = None  # how often each row counts


class FinishRows(torch.autograd.Function):
    """residual + dropout(ReLU((y − mean)/√(variance + ε)·weight + bias)) for a contiguous y; every step is optional."""

    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor,
        residual: Tensor | None,
        weight: Tensor | None,
        bias: Tensor | None,
        norm: Moments | None,
        relu: bool,
        p: float,
    ) -> Tensor:
        values, out = _array(y), torch.empty_like(y)
        count, channels = values.shape
        table = _table(values)
        table[SCALE] = 1
        ctx.norm = norm
        if norm is not None and weight is not None and bias is not None:
            ctx.inverse_std = (_array(norm.variance) + norm.eps) ** -0.5
            table[:OFFSET, :channels] = _array(norm.mean), _array(weight) * ctx.inverse_std, _array(bias)
        ctx.table, ctx.steps = table, (relu, float(p), *dropout_keys(count, table.shape[1], p))
        added = values[:0] if residual is None else _array(residual.contiguous())
        _run(rows.forward, values, table, *ctx.steps, added, out.numpy())
        ctx.save_for_backward(y if relu or norm is not None else None, weight, bias)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (y, weight, bias), norm, needed = ctx.saved_tensors, ctx.norm, ctx.needs_input_grad
        grad_residual = grad if needed[1] else None
        if backward_uses_reference(grad):
            if y is None:  # dropout alone
                return grad * dropout_factors(grad, *ctx.steps[1:]), grad_residual, *[None] * 5
            reference = partial(_reference, norm, ctx.steps)
            grad_y, *others = reference_gradients(reference, (y, weight, bias), (needed[0], *needed[2:4]), grad)
            return grad_y, grad_residual, *others, None, None, None
        grad = grad.contiguous()
        values, table, out = _array(grad if y is None else y), ctx.table, torch.empty_like(grad)
        channels = values.shape[1]
        arguments = (values, table, *ctx.steps, _array(grad), _weights(norm and norm.copies, grad))
        grad_weight = grad_bias = None
        if norm is not None:
            sums = _sums(values)
            _run(rows.backward, *arguments, sums, values[:0])
            plain, centred = _total(sums, values)
            grad_weight, grad_bias = torch.from_numpy(np.stack([centred * ctx.inverse_std, plain]).astype(values.dtype))
            if norm.rows is not None:
                share = table[SCALE, :channels] / norm.rows
                table[OFFSET, :channels], table[SLOPE, :channels] = share * plain, share * centred * ctx.inverse_std**2
        _run(rows.backward, *arguments, values[:0], out.numpy())
        return out, grad_residual, grad_weight, grad_bias, None, None, None


def _reference(norm: Moments | None, steps: tuple, y: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    relu, p, *keys = steps
    if norm is not None:
        mean, variance = norm.mean, norm.variance
        if norm.rows is not None:
            shares = (1 if norm.copies is None else norm.copies.to(y.dtype).unsqueeze(1)) / norm.rows
            mean = (shares * y).sum(0)
            variance = (shares * (y - mean).square()).sum(0)
        y = (y - mean) * (variance + norm.eps).rsqrt() * weight + bias
    y = y.relu() if relu else y
    return y * dropout_factors(y, p, *keys) if p else y


def _run(kernel: Callable, values: np.ndarray, *arguments: object) -> None:
    """Run a kernel over chunks of whole blocks. Each block has its own sums, so threads never change a result."""
    step = BLOCK * -(-CHUNK_ENTRIES // (BLOCK * values.shape[1]))
    count = len(values)
    run_chunks(lambda i: kernel(i * step, min((i + 1) * step, count), values, *arguments), -(-count // step))


def _padded(values: np.ndarray) -> int:
    return -(-values.shape[1] // WIDTH) * WIDTH


def _table(values: np.ndarray) -> np.ndarray:
    return aligned_zeros((SLOPE + 1, _padded(values)), values.dtype)


def _sums(values: np.ndarray) -> np.ndarray:
    return aligned_zeros((2 * -(-len(values) // BLOCK), _padded(values)), values.dtype)


def _total(sums: np.ndarray, values: np.ndarray) -> np.ndarray:
    return sums.reshape(-1, 2, sums.shape[1])[..., : values.shape[1]].sum(axis=0, dtype=np.float64)


def _weights(copies: Tensor | None, like: Tensor) -> np.ndarray:
    return _array(like.new_empty(0) if copies is None else copies.to(like.dtype).contiguous())


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)
