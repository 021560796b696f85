"""Differentiable operations on the kernels of `rows`. Their plain twins are in `holder.nn.blocks`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from holder.kernels.numba import rows
from holder.kernels.numba.lanes import WIDTH
from holder.kernels.numba.rows import BLOCK, MEAN, OFFSET, SCALE, SLOPE
from holder.kernels.numba.runtime import aligned_zeros, run_chunks

CHUNK_ENTRIES = 2**19  # enough that waking a thread is worth it
MAX_TABLES = 8  # partial gradients of an embedding table

_NO_KEYS = np.empty(0, np.int32), np.empty((0, 0), np.int32)


def statistics(y: Tensor, copies: Tensor | None) -> tuple[Tensor, Tensor, float]:
    """The mean and the biased variance of each column, and the number of rows, where row i counts copies[i] times."""
    values, weights = _array(y), _weights(copies, y)
    table, sums = _table(values), _sums(values)
    guess = table[MEAN, : y.size(1)] = values[:BLOCK].mean(axis=0)  # near the mean, so that squares do not cancel
    _run(rows.moments, values, weights, table, sums)
    count = len(values) if copies is None else float(weights.sum(dtype=np.float64))
    rest, square = _total(sums, values) / count
    mean, variance = np.stack([guess + rest, np.maximum(square - rest * rest, 0)]).astype(values.dtype)
    return torch.from_numpy(mean), torch.from_numpy(variance), count


def dropout_keys(count: int, columns: int, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Random keys for `rows.drop`, of the rows and of the columns. With p = 0 none are drawn."""
    if p == 0:
        return _NO_KEYS
    drawn = torch.randint(-(2**31), 2**31, (count + columns,), dtype=torch.int32).numpy()
    return drawn[:count], drawn[None, count:]


class FinishRows(torch.autograd.Function):
    """residual + dropout(ReLU((y − mean)/√variance·weight + bias)) for a contiguous y; every step is optional.

    `norm` is (mean, variance with its ε, copies, count). With a count, the gradient treats the mean and the variance as
    y's own `statistics`; with None, as constants.
    """

    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor,
        residual: Tensor | None,
        weight: Tensor | None,
        bias: Tensor | None,
        norm: tuple[Tensor, Tensor, Tensor | None, float | None] | None,
        relu: bool,
        p: float,
    ) -> Tensor:
        values, out = _array(y), torch.empty_like(y)
        count, channels = values.shape
        table = _table(values)
        table[SCALE] = 1
        ctx.inverse_std = ctx.copies = ctx.count = None
        if norm is not None and weight is not None and bias is not None:
            mean, variance, ctx.copies, ctx.count = norm
            ctx.inverse_std = _array(variance) ** -0.5
            table[:OFFSET, :channels] = _array(mean), _array(weight) * ctx.inverse_std, _array(bias)
        ctx.table, ctx.steps = table, (relu, float(p), *dropout_keys(count, table.shape[1], p))
        added = values[:0] if residual is None else _array(residual.contiguous())
        _run(rows.forward, values, table, *ctx.steps, added, out.numpy())
        ctx.save_for_backward(y if relu or norm is not None else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (y,), grad = ctx.saved_tensors, grad.contiguous()
        values, table, out = _array(grad if y is None else y), ctx.table, torch.empty_like(grad)
        channels = values.shape[1]
        arguments = (values, table, *ctx.steps, _array(grad), _weights(ctx.copies, grad))
        grad_weight = grad_bias = None
        if ctx.inverse_std is not None:
            sums = _sums(values)
            _run(rows.backward, *arguments, sums, values[:0])
            plain, centred = _total(sums, values)
            grad_weight, grad_bias = torch.from_numpy(np.stack([centred * ctx.inverse_std, plain]).astype(values.dtype))
            if ctx.count is not None:
                share = table[SCALE, :channels] / ctx.count
                table[OFFSET, :channels], table[SLOPE, :channels] = share * plain, share * centred * ctx.inverse_std**2
        _run(rows.backward, *arguments, values[:0], out.numpy())
        return out, grad if ctx.needs_input_grad[1] else None, grad_weight, grad_bias, None, None, None


class SumRows(torch.autograd.Function):
    """out[i] = Σ_k weight[index[i, k]]. torch's own backward pass sorts the index, and is many times slower."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(index)
        ctx.table_rows = len(weight)
        return F.embedding_bag(index, weight.detach(), mode="sum")

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        index, values = _array(ctx.saved_tensors[0].contiguous()), _array(grad.contiguous())
        count = max(1, min(values.size // CHUNK_ENTRIES, len(values) // (4 * ctx.table_rows), MAX_TABLES))
        sums = aligned_zeros((count, ctx.table_rows, _padded(values)), values.dtype)
        bounds = [i * len(values) // count for i in range(count + 1)]
        run_chunks(lambda i: rows.add_rows(bounds[i], bounds[i + 1], index, values, sums[i]), count)
        return torch.from_numpy(sums[..., : values.shape[1]].sum(axis=0)), None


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
