"""AX − XB for sparse 0/1 matrices A and B. It takes (edges of A + edges of B)·n additions."""

import numpy as np

from holder.alignment.kernels.neighbours import Neighbours
from holder.kernels.numba.lanes import WIDTH, floats, get, put
from holder.kernels.numba.runtime import aligned_zeros, kernel


def commutator(a: Neighbours, b: Neighbours, x: np.ndarray) -> np.ndarray:
    """AX − XB, in the dtype of X."""
    n = len(x)
    if x.shape != (len(a.ptr) - 1, len(b.ptr) - 1) or x.shape != (n, n):
        raise ValueError(f"A matrix of shape {x.shape} does not fit the graphs.")
    out, (columns, sums) = np.empty((n, n), x.dtype), aligned_zeros((2, n, WIDTH), x.dtype)
    _commutator(a, b, np.ascontiguousarray(x), out, columns, sums)
    return out


@kernel
def _commutator(
    a: Neighbours, b: Neighbours, x: np.ndarray, out: np.ndarray, columns: np.ndarray, sums: np.ndarray
) -> None:
    """XB adds up columns of X. So WIDTH rows at a time are transposed into `columns`, where a column is one vector."""
    n = len(x)
    for first in range(0, n, WIDTH):
        rows = min(WIDTH, n - first)
        for lane in range(rows):
            for column in range(n):
                columns[column, lane] = x[first + lane, column]
        for column in range(n):
            total = floats(0, x)
            for edge in range(b.ptr[column], b.ptr[column + 1]):
                total = total - get(columns, b.end[edge], 0)
            put(sums, column, 0, total)
        for lane in range(rows):
            row = first + lane
            for column in range(n):
                out[row, column] = sums[column, lane]
            for edge in range(a.ptr[row], a.ptr[row + 1]):
                other = a.end[edge]
                for column in range(n):
                    out[row, column] += x[other, column]
