"""A graph as the kernels read it."""

from typing import NamedTuple

import numpy as np


class Neighbours(NamedTuple):
    """The directed edges of a symmetric matrix, numbered row by row. Node i has the edges ptr[i] to ptr[i + 1] − 1."""

    ptr: np.ndarray  # [nodes + 1]
    end: np.ndarray  # [edges]: the node that each edge leads to
    reverse: np.ndarray  # [edges]: the number of the same edge in the other direction

    @classmethod
    def of(cls, adjacency: np.ndarray) -> "Neighbours":
        start, end = adjacency.nonzero()
        ptr = np.searchsorted(start, np.arange(len(adjacency) + 1))
        return cls(ptr, np.ascontiguousarray(end), np.argsort(end, kind="stable"))

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.ptr)
