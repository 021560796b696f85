"""Reading the elements of a graph inside a kernel. An empty array stands for a `source` or `edge` of None."""

from numpy import ndarray

from holder.kernels.numba.lanes import load, put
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
