"""Reading elements and writing their gradients, in a kernel. An empty array stands for a `source` or `edge` of None."""

from typing import Any

from numpy import ndarray

from holder.kernels.numba.lanes import WIDTH, floats, get, load, put, store
from holder.kernels.numba.runtime import inlined


@inlined
def read_group(keys: ndarray, values: ndarray, edge: ndarray, source: ndarray, start: int, size: int, c: int) -> None:
    """keys[i] = the value of element start + i in the vector of channels from c."""
    for i in range(size):
        p = load(values, source[start + i] if source.size else start + i, c)
        if edge.size:
            p += load(edge, start + i, c)
        put(keys, i, 0, p)


@inlined
def readers(source_ptr: ndarray, s: int) -> tuple[int, int]:
    """The range of source_elements that read row s."""
    return (source_ptr[s], source_ptr[s + 1]) if source_ptr.size else (s, s + 1)


@inlined
def write_gradient(
    grad: Any,
    grad_values: ndarray,
    grad_edge: ndarray,
    running: ndarray,
    s: int,
    e: int,
    c: int,
    later: bool,
    more: bool,
) -> None:
    """Write element e's gradient and add it to its source's, which stays in running[0] while `more` readers follow."""
    if grad_edge.size:
        store(grad_edge, e, c, grad)
    total = grad + get(running, 0, c) if later else grad
    if more:
        put(running, 0, c, total)
    else:
        store(grad_values, s, c, total)


@inlined
def clear_row(array: ndarray, row: int) -> None:
    for c in range(0, array.shape[1], WIDTH):
        store(array, row, c, floats(0, array))
