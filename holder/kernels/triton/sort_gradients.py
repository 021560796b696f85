# mypy: allow-untyped-defs, disable-error-code="assignment"
"""The backward pass of the sort aggregation. Each sum has one writer and a fixed order, so there are no atomics."""

import torch
import triton.language as tl
from torch import Tensor

from holder.kernels.graph import PreparedGraph
from holder.kernels.triton import tiles
from holder.kernels.triton.sort import load_weights
from holder.kernels.triton.tiles import (
    below,
    follow,
    kernel,
    load_elements,
    load_integers,
    load_rows,
    locate,
    pointer,
    spans,
    store_rows,
)

_CHUNKS = {"ROWS": 1, "STEP": 64, "COLUMNS": 16, "num_warps": 4}
_MAX_CHUNKS = 1024


def sort_backward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    offsets: Tensor | None,
    ranks: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor | None, Tensor]:
    sources, (length, channels) = values.size(0), weights.shape
    grad_values, grad_edge = torch.empty_like(values), None if edge is None else torch.empty_like(edge)
    shared = values, edge, offsets, ranks, grad, graph.num_groups, len(ranks)
    if length <= tiles.SMALL:
        tables = grad.new_empty(tiles.ceil_div(sources, tiles.SOURCES["ROWS"]), length, channels)
    else:  # the copies of the table take no more room than the elements, or than one table
        chunks = max(1, min(graph.index.numel() // length, graph.num_groups, _MAX_CHUNKS))
        tables = grad.new_zeros(chunks, length, channels)
        tiles.launch(_table_gradient, chunks, *shared, graph.source, sources, graph.ptr, tables, length, **_CHUNKS)
    tiles.launch(
        _source_gradients, sources, *shared, graph.index, graph.source_ptr, graph.source_elements, weights,
        grad_values, grad_edge, tables, length,
        LENGTH=tiles.size_class(length) if length <= tiles.SMALL else 0, **tiles.SOURCES,
    )  # fmt: skip
    return grad_values, grad_edge, tables.sum(0)


@kernel
def _source_gradients(
    sources, channels, values, edge, offsets, ranks, grad, groups, elements, index, source_ptr, source_elements,
    weights, grad_values, grad_edge, tables, length,
    LENGTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Walk each source's elements through the transposed CSR, and sum their gradients.

    Unless LENGTH is 0, these elements' share of the weights' gradient is summed on the way, into tables[block].
    """
    block, channel = locate(channels, COLUMNS)
    row, channel = block * ROWS + tl.arange(0, ROWS)[None, :], channel[:, None]
    start, size = spans(source_ptr, row, sources, elements)
    own = load_rows(values, row, row < sources, channel, channels)
    total = tl.zeros((COLUMNS, ROWS), tl.float32)
    shares = ()
    for _slot in tl.static_range(LENGTH):
        shares += (total,)
    done, longest = 0, tl.max(size)
    while done < longest:
        real = done < size
        element = follow(source_elements, start + done, real, elements)
        group = follow(index, element, real, groups)
        rank = load_integers(ranks, element, real, channel, channels)
        upstream = load_rows(grad, group, real, channel, channels)
        gradient = upstream * load_weights(weights, length, offsets, group, rank, real, channel, channels)
        total += gradient
        p = own
        if edge is not None:
            store_rows(grad_edge, element, real, channel, channels, gradient)
            p += load_rows(edge, element, real, channel, channels)
        if offsets is not None:
            rank += tl.load(offsets + group, real, 0).to(tl.int32)
        term = tl.where(real, upstream * p, 0.0)
        updated = ()
        for slot in tl.static_range(LENGTH):
            updated += (tl.where(rank == slot, shares[slot] + term, shares[slot]),)
        shares = updated
        done += 1
    store_rows(grad_values, row, row < sources, channel, channels, total)
    for slot in tl.static_range(LENGTH):
        share = tl.sum(shares[slot], 1, keep_dims=True)
        store_rows(tables, block * length + slot, slot < length, channel, channels, share)


@kernel
def _table_gradient(
    chunks, channels, values, edge, offsets, ranks, grad, groups, elements, source, sources, ptr, tables, length,
    ROWS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Add the groups of a chunk, one after another, to the chunk's own copy of the weights' gradient.

    Within a group the ranks of a channel differ, so no two threads write to one place.
    """
    chunk, channel = locate(channels, COLUMNS)
    channel = channel[:, None]
    group = chunk
    while group < groups:
        offset = 0 if offsets is None else tl.load(offsets + group)
        upstream = load_rows(grad, group, group < groups, channel, channels)
        start, stop = pointer(ptr, group, group < groups, elements), pointer(ptr, group + 1, group < groups, elements)
        while start < stop:
            element = start + tl.arange(0, STEP)[None, :]
            real = element < stop
            row = chunk * length + below(offset + load_integers(ranks, element, real, channel, channels), length)
            term = upstream * load_elements(values, edge, source, sources, element, real, channel, channels)
            store_rows(tables, row, real, channel, channels, load_rows(tables, row, real, channel, channels) + term)
            start += STEP
        tl.debug_barrier()  # the next group reads what other threads wrote for this one
        group += chunks
