"""What the kernels of whole layers share: the layout of their parameters, and the step after the aggregation.

They are for batches that fit in the cache, where a step is mostly passes over memory and calls. So they run on one
thread, save nothing for the backward pass, and add each gradient straight into its source's row. Every matrix is a
whole number of vectors wide. `table` holds the parameters in the rows below, and `sums` their gradients.

`dropout` is (p, row keys, column keys, the factors of a row that has no key: the blank's).
"""

from typing import Any

from numpy import ndarray

from holder.kernels.numba.lanes import get, put
from holder.kernels.numba.rows import drop
from holder.kernels.numba.runtime import inlined

SCALE, BIAS, BASE, THRESHOLD, WEIGHTS = range(5)


@inlined
def finish(message: Any, own: ndarray, table: ndarray, dropout: tuple, out: ndarray, node: int, c: int) -> None:
    """out = dropout(SCALE·own + BASE + message)."""
    total = get(table, SCALE, c) * get(own, node, c) + (get(table, BASE, c) + message)
    put(out, node, c, _dropped(total, dropout, node, c))


@inlined
def upstream(
    grad: ndarray, own: ndarray, table: ndarray, dropout: tuple, grad_own: ndarray, sums: ndarray, node: int, c: int
) -> Any:
    """The backward pass of `finish`; it returns the message's gradient. With an empty `own`, SCALE is a constant."""
    g = _dropped(get(grad, node, c), dropout, node, c)
    put(grad_own, node, c, g * get(table, SCALE, c))
    add(sums, BASE, c, g)
    if own.size:
        add(sums, SCALE, c, g * get(own, node, c))
    return g


@inlined
def add(array: ndarray, row: int, c: int, lanes: Any) -> None:
    put(array, row, c, get(array, row, c) + lanes)


@inlined
def _dropped(lanes: Any, dropout: tuple, node: int, c: int) -> Any:
    p, row_keys, column_keys, factors = dropout
    if p == 0:
        return lanes
    return drop(lanes, row_keys, column_keys, node, c, p) if node < row_keys.size else lanes * get(factors, 0, c)
