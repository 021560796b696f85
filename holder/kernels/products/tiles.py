"""Products of a tall float32 matrix and a small one, in tiles of ROWS rows and two vector registers of columns.

A general library copies both factors into a layout of its own. Here the tall one is read once where it lies, and its
next rows are fetched while these are multiplied. The last tile of a row or column is moved back to end with the
matrix, so some results are computed twice and nothing is padded. There must be WIDTH rows at least.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy import ndarray
from torch import Tensor

from holder.kernels.numba.lanes import WIDTH, floats, get, put
from holder.kernels.numba.runtime import aligned_zeros, inlined, kernel, run_chunks
from holder.kernels.products.tile import ROWS, tile

HALF, DOUBLE = WIDTH // 2, 2 * WIDTH
DEPTH = 64  # rows of the tall matrices that a weight's gradient takes at a time, which fit the first cache
THREAD_WORK = 2**23  # rows × inputs × outputs: enough that waking a thread is worth it


def products(inputs: Sequence[Tensor], weights: Sequence[Tensor], bias: Tensor | None) -> Tensor:
    """bias + Σ input·weightᵀ, for one or two terms."""
    rows, outputs = len(inputs[0]), len(weights[0])
    if outputs < WIDTH:  # the gradient of a narrow input
        (x,), (weight,) = inputs, weights
        return F.linear(x, weight, bias)
    first, *rest = map(_array, inputs)
    (second,) = rest or [first[:, :0].copy()]
    joined = np.concatenate([weight.numpy(force=True) for weight in weights], axis=1)
    assert rows >= WIDTH and len(second) == rows and joined.shape[1] == first.shape[1] + second.shape[1]
    width = _width(outputs)
    columns = _starts(outputs, width)[:, None] + np.arange(width)
    panels = aligned_zeros((len(columns), joined.shape[1], width), np.float32)
    panels[:] = joined[columns].transpose(0, 2, 1)
    start = np.zeros((1, outputs), np.float32) if bias is None else _array(bias).reshape(1, outputs)
    out = inputs[0].new_empty(rows, outputs)
    array, count = out.numpy(), _parts(rows, joined.size)
    _in_parts(rows, count, lambda _, part: _multiply(first[part], second[part], panels, start, array[part]))
    return out


def parameter_gradients(grad: Tensor, x: Tensor, biased: bool) -> tuple[Tensor, Tensor | None]:
    """gradᵀ·x, and the sum of grad's rows if `biased`. `grad` has at least WIDTH columns."""
    (rows, outputs), inputs = grad.shape, max(x.size(1), ROWS)
    tall = _array(x if x.size(1) == inputs else F.pad(x, (0, inputs - x.size(1)))), _array(grad)
    assert outputs >= WIDTH and len(x) == rows
    width = _width(outputs)
    shape = len(_starts(inputs, ROWS)) * ROWS + 1, len(_starts(outputs, width)) * width
    sums = aligned_zeros((_parts(rows, inputs * outputs), *shape), np.float32)

    def task(i: int, part: slice) -> None:
        _accumulate(tall[0][part], tall[1][part], sums[i], aligned_zeros((DEPTH, width), np.float32))

    _in_parts(rows, len(sums), task)
    total = sums.sum(axis=0).T[_places(outputs, width)]
    grad_weight = np.ascontiguousarray(total[:, _places(inputs, ROWS)[: x.size(1)]])
    return torch.from_numpy(grad_weight), torch.from_numpy(total[:, -1].copy()) if biased else None


@kernel
def _multiply(x: ndarray, y: ndarray, panels: ndarray, bias: ndarray, out: ndarray) -> None:
    """out = bias + [x, y]·W, where panels[p] holds the columns of W that tile p covers."""
    (rows, outputs), (_, inputs, width) = out.shape, panels.shape
    for top in range(0, rows, ROWS):
        i = min(top, rows - ROWS)
        for p in range(panels.shape[0]):
            skip = _skipped(outputs - p * width, width)
            j = min(p * width, outputs - width) + skip
            panel, to = p * inputs * width + skip, (out, i * outputs + j, outputs)
            for term in range(2 if y.size else 1):
                tall = y if term else x
                count, later = tall.shape[1], out if p & 1 else tall
                ahead = later, (i + 2 * ROWS) * later.shape[1] + (p // 2) * 2 * count, 2
                right = panels, panel + term * x.shape[1] * width, width
                start = to if term else (bias, j, 0 * j)
                _tile(width - skip, count, (tall, i * count, 1), count, right, start, to, ahead)


@kernel
def _accumulate(x: ndarray, grad: ndarray, sums: ndarray, panel: ndarray) -> None:
    """Add xᵀ·grad to `sums`, in which each tile has a place of its own, and the sum of grad's rows to its last row."""
    (rows, outputs), inputs, wide, width = grad.shape, x.shape[1], sums.shape[1], panel.shape[1]
    for first in range(0, rows, DEPTH):
        count, turn = min(DEPTH, rows - first), 0
        for column in range(0, outputs, width):
            for c in range(0, width, WIDTH):
                total = floats(0, grad)
                for k in range(count):
                    put(panel, k, c, get(grad, first + k, min(column, outputs - width) + c))
                    total += get(panel, k, c)
                put(sums, sums.shape[0] - 1, column + c, get(sums, sums.shape[0] - 1, column + c) + total)
            skip = _skipped(outputs - column, width)
            for row in range(0, inputs, ROWS):
                later = grad if turn & 1 else x
                ahead = later, (first + DEPTH) * later.shape[1] + (turn // 2) * 2 * DEPTH, 2
                left = x, first * inputs + min(row, inputs - ROWS), inputs
                to = sums, row * wide + column + skip, wide
                _tile(width - skip, count, left, 1, (panel, skip, width), to, to, ahead)
                turn += 1


@inlined
def _skipped(remaining: int, width: int) -> int:
    """A last panel leaves out its first half if the panel before has covered that."""
    return width // 2 if remaining <= width // 2 else 0


@inlined
def _tile(
    width: int, count: int, left: tuple, stride: int, right: tuple, start: tuple, out: tuple, ahead: tuple
) -> None:
    if width == HALF:
        tile(HALF, count, left, stride, right, start, out, ahead)
    elif width == WIDTH:
        tile(WIDTH, count, left, stride, right, start, out, ahead)
    else:
        tile(DOUBLE, count, left, stride, right, start, out, ahead)


def _width(outputs: int) -> int:
    """The columns of a tile. They do not change the order of any sum."""
    return DOUBLE if outputs >= DOUBLE and torch.backends.cpu.get_cpu_capability() == "AVX512" else WIDTH


@cache
def _starts(size: int, step: int) -> ndarray:
    """Where each tile along a side begins."""
    return np.minimum(np.arange(0, size, step), size - step)


@cache
def _places(size: int, step: int) -> ndarray:
    """Where each entry along a side is found, if the tiles are laid end to end."""
    entries = np.arange(size)
    return entries - _starts(size, step)[entries // step] + entries // step * step


def _parts(rows: int, work_a_row: int) -> int:
    return max(1, min(torch.get_num_threads(), rows * work_a_row // THREAD_WORK, rows // WIDTH))


def _in_parts(rows: int, count: int, task: Callable[[int, slice], None]) -> None:
    run_chunks(lambda i: task(i, slice(i * rows // count, (i + 1) * rows // count)), count)


def _array(tensor: Tensor) -> ndarray:
    return tensor.contiguous().numpy(force=True)
