"""From tensors to kernels: allocate the outputs, cut the work into chunks, and run them.

The chunks depend on the shapes alone, and their partial sums are added in order, so threads never change a result.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from holder.kernels.dispatch import integer_dtype
from holder.kernels.graph import PreparedGraph
from holder.kernels.numba import adapt, sort
from holder.kernels.numba.bounds import check_graph, index_array
from holder.kernels.numba.lanes import WIDTH
from holder.kernels.numba.runtime import aligned_zeros, run_chunks
from holder.support.errors import HolderError

CHUNK_WORK = 2**18  # elements × channels: enough that waking a thread is worth it
MAX_CHUNKS = 64

_NUMPY = {torch.float32: np.float32, torch.float64: np.float64}


def sort_forward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    base: Tensor,
    offsets: Tensor | None,
    room: int,
) -> tuple[Tensor, Tensor]:
    if offsets is not None and offsets.numpy().max() > len(weights):  # the kernel's own check could overflow
        raise oversize_error(graph)
    out, ranks = _outputs(graph, values, max(room, graph.max_size))
    args = (*_by_group(graph, values, edge), _padded(weights), _padded(base), index_array(offsets), room)
    outputs = out.numpy(), ranks.numpy()

    def task(first: int, last: int) -> bool:
        keys = _scratch(graph, 1, outputs[0].dtype)
        return sort.forward(first, last, *args, *outputs, keys, _scratch(graph, 2, np.int32))

    _over_groups(graph, values, task)
    return out, ranks


def sort_backward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    offsets: Tensor | None,
    ranks: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor]:
    grad_values, grad_edge = _gradients(values, edge)
    args = (*_by_source(graph, values, edge), _padded(weights), index_array(offsets), _array(ranks), _array(grad))
    outputs = _rows(grad_values, grad_edge)

    def task(first: int, last: int, sums: np.ndarray) -> None:
        sort.backward(first, last, *args, *outputs, sums, aligned_zeros((2, sums.shape[1]), sums.dtype))

    return grad_values, grad_edge, _over_sources(graph, values, weights.size(0), task)


def adapt_forward(
    graph: PreparedGraph, values: Tensor, edge: Tensor | None, mix: Tensor, base: Tensor, t: Tensor, mean: bool
) -> tuple[Tensor, Tensor]:
    out, codes = _outputs(graph, values, 8 * graph.max_size + 7)
    args = (*_by_group(graph, values, edge), _padded(mix), _padded(base), _padded(t), mean)
    outputs = out.numpy(), codes.numpy()

    def task(first: int, last: int) -> bool:
        return adapt.forward(first, last, *args, *outputs, _scratch(graph, 1, outputs[0].dtype))

    _over_groups(graph, values, task)
    return out, codes


def adapt_backward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    mix: Tensor,
    t: Tensor,
    mean: bool,
    codes: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    grad_values, grad_edge = _gradients(values, edge)
    args = (index_array(graph.ptr), *_by_source(graph, values, edge), _padded(mix), _padded(t), mean)
    rest = _array(codes), _array(grad), *_rows(grad_values, grad_edge)

    def task(first: int, last: int, sums: np.ndarray) -> None:
        adapt.backward(first, last, *args, *rest, sums, aligned_zeros((1, sums.shape[1]), sums.dtype))

    sums = _over_sources(graph, values, 6, task)
    return grad_values, grad_edge, sums[:5].clone(), sums[5].clone()


def oversize_error(graph: PreparedGraph) -> HolderError:
    return HolderError(
        f"A group is larger than its prepared graph's max_size of {graph.max_size}, or than its weights allow. "
        "Prepare the graph with PreparedGraph.from_edge_index."
    )


def _over_groups(graph: PreparedGraph, values: Tensor, task: Callable[[int, int], bool]) -> None:
    """Run task(first, last) over ranges of groups that hold about the same number of elements."""
    count = _chunks(graph, values)
    bounds = [0, graph.num_groups]
    if count > 1:
        bounds[1:1] = np.searchsorted(
            index_array(graph.ptr), np.arange(1, count) * graph.index.numel() // count
        ).tolist()

    def chunk(i: int) -> None:
        if not task(bounds[i], bounds[i + 1]):
            raise oversize_error(graph)

    run_chunks(chunk, count)


def _over_sources(
    graph: PreparedGraph, values: Tensor, rows: int, task: Callable[[int, int, np.ndarray], None]
) -> Tensor:
    """Run task(first, last, sums) over ranges of sources, each with its own [rows, C] sums; return their total."""
    sources, channels = values.shape
    count = max(1, min(_chunks(graph, values), graph.index.numel() // (4 * rows)))
    parts = aligned_zeros((count, rows, -(-channels // WIDTH) * WIDTH), _NUMPY[values.dtype])
    run_chunks(lambda i: task(i * sources // count, (i + 1) * sources // count, parts[i]), count)
    total = values.new_empty(rows, channels)
    np.add.reduce(parts[:, :, :channels], out=total.numpy())
    return total


def _chunks(graph: PreparedGraph, values: Tensor) -> int:
    return max(1, min(graph.index.numel() * values.size(1) // CHUNK_WORK, MAX_CHUNKS))


def _outputs(graph: PreparedGraph, values: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    saved = values.new_empty(graph.index.numel(), values.size(1), dtype=integer_dtype(largest))
    return values.new_empty(graph.num_groups, values.size(1)), saved


def _gradients(values: Tensor, edge: Tensor | None) -> tuple[Tensor, Tensor | None]:
    return torch.empty_like(values), None if edge is None else torch.empty_like(edge)


def _scratch(graph: PreparedGraph, vectors: int, dtype: np.dtype | type) -> np.ndarray:
    """Room for some vectors for each element of the largest group."""
    return aligned_zeros((vectors * min(graph.max_size, graph.index.numel()), WIDTH), dtype)


def _by_group(graph: PreparedGraph, values: Tensor, edge: Tensor | None) -> tuple[np.ndarray, ...]:
    check_graph(graph)
    return index_array(graph.ptr), index_array(graph.source), *_rows(values, edge)


def _by_source(graph: PreparedGraph, values: Tensor, edge: Tensor | None) -> tuple[np.ndarray, ...]:
    check_graph(graph)
    return (
        index_array(graph.index),
        index_array(graph.source_ptr),
        index_array(graph.source_elements),
        *_rows(values, edge),
    )


def _rows(values: Tensor, edge: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
    array = _array(values)
    return array, array[:0] if edge is None else _array(edge)


def _padded(parameter: Tensor) -> np.ndarray:
    """A parameter as a matrix whose rows are a whole number of vectors."""
    array = _array(parameter).reshape(-1, parameter.size(-1))
    rows, channels = array.shape
    if channels % WIDTH == 0:
        return array
    padded = aligned_zeros((rows, channels + -channels % WIDTH), array.dtype)
    padded[:, :channels] = array
    return padded


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=torch.is_grad_enabled())
