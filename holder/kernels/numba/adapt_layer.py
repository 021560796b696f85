"""A whole adaptive ReLU layer; see `layer`. From WEIGHTS on, `table` has the five rows of the mixing."""

from typing import Any

from numpy import intp, ndarray, uint64

from holder.kernels.numba.lanes import WIDTH, floats, get, ints, where
from holder.kernels.numba.layer import BIAS, THRESHOLD, WEIGHTS, add, finish, upstream
from holder.kernels.numba.runtime import inlined, kernel

SIZE, LOW, HIGH, RELU, SUM = range(WEIGHTS, WEIGHTS + 5)


@kernel
def forward(
    ptr: ndarray,
    source: ndarray,
    values: ndarray,
    own: ndarray,
    table: ndarray,
    dropout: tuple,
    mean: bool,
    out: ndarray,
) -> None:
    """Fill `out`."""
    arrays = source, values, own, table, dropout, out
    for node in range(out.shape[0]):
        start, size = ptr[node], ptr[node + 1] - ptr[node]
        if size == 0:
            for c in range(0, values.shape[1], WIDTH):
                finish(floats(0, values), own, table, dropout, out, node, c)
        elif size == 1:  # with a constant size the loops unroll
            _forward(intp(1), node, start, mean, arrays)
        elif size == 2:
            _forward(intp(2), node, start, mean, arrays)
        elif size == 3:
            _forward(intp(3), node, start, mean, arrays)
        else:
            _forward(size, node, start, mean, arrays)


@inlined
def _forward(size: int | intp, node: int, start: int, mean: bool, arrays: tuple) -> None:
    source, values, own, table, dropout, out = arrays
    scale = floats(1 / size if mean else 1.0, values)
    for c in range(0, values.shape[1], WIDTH):
        low, high, total, relu = _statistics(values, source, table, start, size, c)[:4]
        result = get(table, SIZE, c) * size + get(table, LOW, c) * low + get(table, HIGH, c) * high
        result += get(table, RELU, c) * scale * relu + get(table, SUM, c) * total
        finish(result, own, table, dropout, out, node, c)


@kernel
def backward(
    ptr: ndarray,
    source: ndarray,
    values: ndarray,
    own: ndarray,
    table: ndarray,
    dropout: tuple,
    mean: bool,
    grad: ndarray,
    grad_values: ndarray,
    grad_own: ndarray,
    sums: ndarray,
) -> None:
    """Fill `grad_own`, and add to `grad_values` and `sums`."""
    arrays = source, values, own, table, dropout, grad, grad_values, grad_own, sums
    for node in range(grad.shape[0]):
        start, size = ptr[node], ptr[node + 1] - ptr[node]
        if size == 0:
            for c in range(0, values.shape[1], WIDTH):
                upstream(grad, own, table, dropout, grad_own, sums, node, c)
        elif size == 1:
            _backward(intp(1), node, start, mean, arrays)
        elif size == 2:
            _backward(intp(2), node, start, mean, arrays)
        elif size == 3:
            _backward(intp(3), node, start, mean, arrays)
        else:
            _backward(size, node, start, mean, arrays)


@inlined
def _backward(size: int | intp, node: int, start: int, mean: bool, arrays: tuple) -> None:
    source, values, own, table, dropout, grad, grad_values, grad_own, sums = arrays
    scale = floats(1 / size if mean else 1.0, values)
    for c in range(0, values.shape[1], WIDTH):
        g = upstream(grad, own, table, dropout, grad_own, sums, node, c)
        low, high, total, relu, count, at_low, at_high = _statistics(values, source, table, start, size, c)
        t, to_active, to_all = get(table, THRESHOLD, c), g * scale * get(table, RELU, c), g * get(table, SUM, c)
        through_cut = to_active * count  # each active ReLU falls with the cut (1 − t)·low + t·high
        to_low = g * get(table, LOW, c) - through_cut + through_cut * t
        to_high = g * get(table, HIGH, c) - through_cut * t
        add(sums, SIZE, c, g * size)
        add(sums, LOW, c, g * low)
        add(sums, HIGH, c, g * high)
        add(sums, RELU, c, g * scale * relu)
        add(sums, SUM, c, g * total)
        add(sums, THRESHOLD, c, through_cut * (low - high))
        add(sums, BIAS, c, to_low + to_high + through_cut + to_all * size)
        for i in range(size):
            active = (_value(values, source, table, start + i, c) - low) - t * (high - low) > 0
            slope = where(at_low == i, to_low, 0) + where(at_high == i, to_high, 0) + where(active, to_active, 0)
            add(grad_values, source[uint64(start + i)], c, slope + to_all)


@inlined
def _statistics(values: ndarray, source: ndarray, table: ndarray, start: int, size: int | intp, c: int) -> tuple:
    """Minimum, maximum, sum, sum and count of active ReLUs, and where the first minimum and last maximum are."""
    low = high = total = _value(values, source, table, start, c)
    at_low = at_high = ints(0)
    for i in range(1, size):
        p = _value(values, source, table, start + i, c)
        at_low, at_high = where(p < low, ints(i), at_low), where(p < high, at_high, ints(i))
        low, high = where(p < low, p, low), where(p < high, high, p)
        total += p
    relu = count = floats(0, values)
    for i in range(size):
        h = (_value(values, source, table, start + i, c) - low) - get(table, THRESHOLD, c) * (high - low)
        relu += where(h > 0, h, 0)
        count += where(h > 0, floats(1, values), 0)
    return low, high, total, relu, count, at_low, at_high


@inlined
def _value(values: ndarray, source: ndarray, table: ndarray, element: int, c: int) -> Any:
    return get(values, source[uint64(element)], c) + get(table, BIAS, c)
