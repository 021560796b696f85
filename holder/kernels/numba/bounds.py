"""The check that keeps the kernels inside their arrays, whatever a prepared graph holds.

The kernels follow a graph's numbers unchecked, and anyone can build or edit a PreparedGraph. So each launch first
reads those numbers once, which costs far less than one channel of its work.
"""

import numpy as np
from numpy import ndarray
from torch import Tensor

from holder.kernels.graph import PreparedGraph, damaged_graph
from holder.kernels.numba.runtime import inlined, kernel

_NO_INDEX = np.empty(0, np.int64)


def check_graph(graph: PreparedGraph) -> None:
    """Refuse a graph whose tensors point outside each other, or disagree on an element's group."""
    graph.check_lengths()
    tensors = graph.ptr, graph.index, graph.source, graph.source_ptr, graph.source_elements
    if not _is_sound(*map(index_array, tensors), graph.num_sources):
        raise damaged_graph()


def index_array(tensor: Tensor | None) -> ndarray:
    """The tensor as kernels take it: an empty array stands for None."""
    return _NO_INDEX if tensor is None else tensor.numpy()


@kernel
def _is_sound(
    ptr: ndarray, index: ndarray, source: ndarray, source_ptr: ndarray, source_elements: ndarray, sources: int
) -> bool:
    elements = index.size
    if not (_rises_to(ptr, elements) and _within(index, ptr.size - 1)):
        return False
    misplaced = False
    for e in range(elements):
        g = np.uint64(index[e])
        misplaced |= (e < ptr[g]) | (e >= ptr[g + np.uint64(1)])
    if misplaced or (source_ptr.size and not _rises_to(source_ptr, elements)):
        return False
    return _within(source, sources) and _within(source_elements, elements)


@inlined
def _rises_to(ptr: ndarray, end: int) -> bool:
    falls = False
    for i in range(ptr.size - 1):
        falls |= ptr[i + 1] < ptr[i]
    return ptr[0] == 0 and ptr[ptr.size - 1] == end and not falls


@inlined
def _within(index: ndarray, count: int) -> bool:
    outside = False
    for i in range(index.size):
        outside |= (index[i] < 0) | (index[i] >= count)
    return not outside
