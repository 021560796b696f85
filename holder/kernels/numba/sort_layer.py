"""A whole sort layer; see `layer`. The last row of every matrix is the iterative blank, a node with no neighbours."""

from typing import Any

from numpy import int32, intp, ndarray, uint64

from holder.kernels.numba.lanes import WIDTH, floats, get, ints, local, put, where
from holder.kernels.numba.layer import BASE, BIAS, WEIGHTS, add, finish, upstream
from holder.kernels.numba.runtime import inlined, kernel

MAX_DEGREE = 8
_SWAPS = MAX_DEGREE * (MAX_DEGREE - 1) // 2


@kernel
def forward(
    ptr: ndarray, source: ndarray, values: ndarray, own: ndarray, table: ndarray, dropout: tuple, out: ndarray
) -> bool:
    """Fill `out`, and add the aggregate of blanks alone to BASE. False if a node has too many neighbours."""
    blank, room = values.shape[0] - 1, table.shape[0] - WEIGHTS
    for c in range(0, values.shape[1], WIDTH):
        add(table, BASE, c, (get(values, blank, c) + get(table, BIAS, c)) * _weight_sum(table, c))
    arrays = source, values, own, table, dropout, out
    for node in range(blank + 1):
        start = ptr[node]
        size = ptr[node + 1] - start if node < blank else 0
        if size > min(room, MAX_DEGREE):
            return False
        if size == 1:  # with a constant size the loops unroll, and the keys stay in registers
            _forward(intp(1), node, start, room, arrays)
        elif size == 2:
            _forward(intp(2), node, start, room, arrays)
        elif size == 3:
            _forward(intp(3), node, start, room, arrays)
        else:
            _forward(size, node, start, room, arrays)
    return True


@inlined
def _forward(size: int | intp, node: int, start: int, room: int, arrays: tuple) -> None:
    source, values, own, table, dropout, out = arrays
    keys, swaps = local(MAX_DEGREE, values.dtype), local(_SWAPS, int32)
    for c in range(0, values.shape[1], WIDTH):
        _read_sorted(keys, swaps, values, source, start, size, c)
        total = floats(0, values)
        for k in range(size):
            p = get(keys, k, 0)
            total += where(p > 0, get(table, WEIGHTS + room - size + k, c), get(table, WEIGHTS + k, c)) * p
        finish(total, own, table, dropout, out, node, c)


@kernel
def backward(
    ptr: ndarray,
    source: ndarray,
    values: ndarray,
    own: ndarray,
    table: ndarray,
    dropout: tuple,
    grad: ndarray,
    grad_values: ndarray,
    grad_own: ndarray,
    sums: ndarray,
) -> None:
    """Fill `grad_own`, and add to `grad_values` and `sums`."""
    blank, room = values.shape[0] - 1, table.shape[0] - WEIGHTS
    arrays = source, values, own, table, dropout, grad, grad_values, grad_own, sums
    for node in range(blank + 1):
        start = ptr[node]
        size = ptr[node + 1] - start if node < blank else 0
        if size == 1:
            _backward(intp(1), node, start, room, arrays)
        elif size == 2:
            _backward(intp(2), node, start, room, arrays)
        elif size == 3:
            _backward(intp(3), node, start, room, arrays)
        else:
            _backward(size, node, start, room, arrays)
    for c in range(0, values.shape[1], WIDTH):
        g = get(sums, BASE, c)
        put(sums, BIAS, c, g * _weight_sum(table, c))
        add(grad_values, blank, c, get(sums, BIAS, c))
        for k in range(room):
            add(sums, WEIGHTS + k, c, g * (get(values, blank, c) + get(table, BIAS, c)))


@inlined
def _backward(size: int | intp, node: int, start: int, room: int, arrays: tuple) -> None:
    source, values, own, table, dropout, grad, grad_values, grad_own, sums = arrays
    keys, swaps = local(MAX_DEGREE, values.dtype), local(_SWAPS, int32)
    for c in range(0, values.shape[1], WIDTH):
        g, to_blank = upstream(grad, own, table, dropout, grad_own, sums, node, c), floats(0, values)
        _read_sorted(keys, swaps, values, source, start, size, c)
        for k in range(size):
            p, before, after = get(keys, k, 0), WEIGHTS + k, WEIGHTS + room - size + k
            past_blanks = where(p > 0, g * p, 0)
            add(sums, after, c, past_blanks)
            add(sums, before, c, g * p - past_blanks)
            put(keys, k, 0, g * where(p > 0, get(table, after, c), get(table, before, c)))
            to_blank = to_blank - get(keys, k, 0)
        for i in range(size - 1, -1, -1):  # undo the swaps, which takes each rank's gradient to its neighbour
            moving = get(keys, 0, 0)
            for j in range(i):
                swapped, other = get(swaps, i * (i - 1) // 2 + j, 0) < 0, get(keys, j + 1, 0)
                put(keys, j, 0, where(swapped, other, moving))
                moving = where(swapped, moving, other)
            add(grad_values, source[uint64(start + i)], c, moving)
        add(grad_values, values.shape[0] - 1, c, to_blank)


@inlined
def _read_sorted(
    keys: ndarray, swaps: ndarray, values: ndarray, source: ndarray, start: int, size: int | intp, c: int
) -> None:
    """The neighbours' values less the blank's, by insertion sort, which keeps ties in order. It notes its swaps."""
    for i in range(size):
        moving = get(values, source[uint64(start + i)], c) - get(values, values.shape[0] - 1, c)
        for j in range(i - 1, -1, -1):
            other = get(keys, j, 0)
            put(swaps, i * (i - 1) // 2 + j, 0, where(moving < other, ints(-1), 0))
            put(keys, j + 1, 0, where(moving < other, other, moving))
            moving = where(moving < other, moving, other)
        put(keys, 0, 0, moving)


@inlined
def _weight_sum(table: ndarray, c: int) -> Any:
    total = floats(0, table)
    for row in range(WEIGHTS, table.shape[0]):
        total += get(table, row, c)
    return total
