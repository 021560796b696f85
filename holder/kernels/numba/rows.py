# mypy: disable-error-code="call-arg, var-annotated"
"""Kernels on the rows of a matrix: batch norm, ReLU, dropout and residual in one.

`table` has the rows MEAN, SCALE, SHIFT, and for the backward pass OFFSET and SLOPE, padded to whole vectors. An empty
array stands for an input that is absent. Each block of BLOCK rows has two rows of `sums` to itself.
"""

from typing import Any

from numpy import ndarray

from holder.kernels.numba.lanes import WIDTH, floats, get, load, put, store, where
from holder.kernels.numba.runtime import inlined, kernel

BLOCK = 256
MEAN, SCALE, SHIFT, OFFSET, SLOPE = range(5)


@inlined
def _fold(bits: Any, shift: int) -> Any:
    """bits xor (bits >> shift), as for unsigned integers."""
    high = (bits >> shift) & ((1 << (32 - shift)) - 1)
    return (bits | high) - (bits & high)


@inlined
def drop(values: Any, row_keys: ndarray, column_keys: ndarray, i: int, c: int, p: float) -> Any:
    """Dropout. An entry's fate is a hash of its row's and its column's random keys, so no mask is stored."""
    bits = _fold(_fold(get(column_keys, 0, c) + row_keys[i], 16) * 0x7FEB352D, 15) * 0x846CA68B
    return values * where(bits > int(p * 2.0**32) - 2**31, floats(1 / (1 - p), values), 0)


@inlined
def _rectify(values: Any, centred: Any, table: ndarray, c: int) -> Any:
    """`values`, but 0 where the ReLU's input is not positive. A NaN passes."""
    normed = centred * get(table, SCALE, c) + get(table, SHIFT, c)
    return where((normed < 0) | (normed == 0), floats(0, values), values)


@kernel
def moments(first: int, last: int, y: ndarray, copies: ndarray, table: ndarray, sums: ndarray) -> None:
    """Σ copies·(y − MEAN) and Σ copies·(y − MEAN)²."""
    for i in range(first, last):
        row, weight = 2 * (i // BLOCK), floats(copies[i] if copies.size else 1, y)
        for c in range(0, y.shape[1], WIDTH):
            centred = load(y, i, c) - get(table, MEAN, c)
            put(sums, row, c, get(sums, row, c) + weight * centred)
            put(sums, row + 1, c, get(sums, row + 1, c) + weight * centred * centred)


@kernel
def forward(
    first: int,
    last: int,
    y: ndarray,
    table: ndarray,
    relu: bool,
    p: float,
    row_keys: ndarray,
    column_keys: ndarray,
    residual: ndarray,
    out: ndarray,
) -> None:
    """out = residual + dropout(ReLU((y − MEAN)·SCALE + SHIFT))."""
    for i in range(first, last):
        for c in range(0, y.shape[1], WIDTH):
            centred = load(y, i, c) - get(table, MEAN, c)
            values = centred * get(table, SCALE, c) + get(table, SHIFT, c)
            if relu:
                values = _rectify(values, centred, table, c)
            if p > 0:
                values = drop(values, row_keys, column_keys, i, c, p)
            if residual.size:
                values += load(residual, i, c)
            store(out, i, c, values)


@kernel
def backward(
    first: int,
    last: int,
    y: ndarray,
    table: ndarray,
    relu: bool,
    p: float,
    row_keys: ndarray,
    column_keys: ndarray,
    grad: ndarray,
    copies: ndarray,
    sums: ndarray,
    out: ndarray,
) -> None:
    """With g the gradient at the norm's output: Σ g and Σ g·(y − MEAN) if there are `sums`, and otherwise

    out = g·SCALE − copies·(OFFSET + SLOPE·(y − MEAN)).
    """
    for i in range(first, last):
        row, weight = 2 * (i // BLOCK), floats(copies[i] if copies.size else 1, y)
        for c in range(0, y.shape[1], WIDTH):
            centred, g = load(y, i, c) - get(table, MEAN, c), load(grad, i, c)
            if relu:
                g = _rectify(g, centred, table, c)
            if p > 0:
                g = drop(g, row_keys, column_keys, i, c, p)
            if sums.size:
                put(sums, row, c, get(sums, row, c) + g)
                put(sums, row + 1, c, get(sums, row + 1, c) + g * centred)
            else:
                through_statistics = get(table, OFFSET, c) + get(table, SLOPE, c) * centred
                store(out, i, c, g * get(table, SCALE, c) - weight * through_statistics)
