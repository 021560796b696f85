# mypy: allow-untyped-defs, disable-error-code="assignment"
"""The forward pass of the sort aggregation. Nothing is moved: an element's rank is the count of those before it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from holder.kernels.dispatch import integer_dtype
from holder.kernels.graph import PreparedGraph
from holder.kernels.triton import tiles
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

_IN_REGISTERS = 8  # the largest group that is ranked and summed in one kernel
_SMALL_GROUPS = {"ROWS": 8, "COLUMNS": 32, "num_warps": 4}
_ELEMENTS = {"ROWS": 16, "COLUMNS": 32, "STEP": 4, "num_warps": 1}


def sort_forward(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    base: Tensor,
    offsets: Tensor | None,
    room: int,
) -> tuple[Tensor, Tensor]:
    groups, elements, channels = graph.num_groups, graph.index.numel(), values.size(1)
    out = weights.new_empty(groups, channels)
    ranks = torch.empty(elements, channels, dtype=integer_dtype(max(room, graph.max_size)), device=values.device)
    shared = values, edge, graph.source, len(values), graph.ptr, ranks
    summed = elements, weights, len(weights), base, offsets, out
    size = tiles.size_class(graph.max_size)
    if size <= _IN_REGISTERS:
        tiles.launch(_sort_small, groups, *shared, *summed, room, SIZE=size, **_SMALL_GROUPS)
    else:
        tiles.launch(_rank, elements, *shared, graph.index, groups, room, **_ELEMENTS)
        tiles.launch(_collapse, groups, *shared, *summed, **tiles.group_tiling(graph))
    return out, ranks


@triton.jit
def _key(p, real):
    """Values in a total order, so that ranks are distinct and in range whatever the input: NaN counts as infinity."""
    return tl.where(real & (p == p), p, float("inf"))


@triton.jit
def load_weights(weights, length, offsets, group, rank, real, channel, channels):
    """weights[offsets[group] + rank, channel]."""
    row = rank.to(tl.int64)
    if offsets is not None:
        row += tl.load(offsets + group, real, 0)
    return load_rows(weights, below(row, length), real, channel, channels)


@kernel
def _sort_small(
    groups, channels, values, edge, source, sources, ptr, ranks, elements, weights, length, base, offsets, out, room,
    SIZE: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """A thread holds one channel of a whole group in registers, and compares all pairs."""
    block, channel = locate(channels, COLUMNS)
    group, channel = block * ROWS + tl.arange(0, ROWS)[None, :], channel[:, None]
    start, size = spans(ptr, group, groups, elements)
    members = ()
    for i in tl.static_range(SIZE):
        members += (load_elements(values, edge, source, sources, start + i, i < size, channel, channels),)
    total = tl.zeros((COLUMNS, ROWS), tl.float32)
    for i in tl.static_range(SIZE):
        key = _key(members[i], i < size)
        rank = tl.where(members[i] > 0, tl.maximum(room - size, 0), 0)
        for j in tl.static_range(i):
            rank += (_key(members[j], j < size) <= key).to(tl.int32)
        for j in tl.static_range(i + 1, SIZE):
            rank += (_key(members[j], j < size) < key).to(tl.int32)
        store_rows(ranks, start + i, i < size, channel, channels, rank)
        total += members[i] * load_weights(weights, length, offsets, group, rank, i < size, channel, channels)
    store_rows(out, group, group < groups, channel, channels, total + tl.load(base + channel, channel < channels))


@triton.jit
def _count_outside(
    key, values, edge, source, sources, start, stop, channel, channels, TIES: tl.constexpr, STEP: tl.constexpr
):
    """How many of the elements start:stop lie below each key. Counted in floats, which takes fewer instructions."""
    count = tl.zeros(key.shape, tl.float32)
    while start < stop:
        for i in tl.static_range(STEP):
            p = load_elements(values, edge, source, sources, start + i, start + i < stop, channel, channels)
            other = tl.where(start + i < stop, _key(p, True), float("nan"))  # which is below nothing
            count += (other <= key if TIES else other < key).to(tl.float32)
        start += STEP
    return count.to(tl.int32)


@kernel
def _rank(
    elements, channels, values, edge, source, sources, ptr, ranks, index, groups, room,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Rank ROWS consecutive elements, whatever their groups, so that a large group is spread over many programs.

    Only the tile's first group has elements before it, and only its last group has elements after it.
    """
    block, channel = locate(channels, COLUMNS)
    first = block * ROWS
    stop = tl.minimum(first + ROWS, elements)
    element, channel = first + tl.arange(0, ROWS)[None, :], channel[:, None]
    real = element < stop
    group = follow(index, element, real, groups)
    p = load_elements(values, edge, source, sources, element, real, channel, channels)
    key = _key(p, real)
    _, size = spans(ptr, group, groups, elements)
    rank = tl.where(p > 0, tl.maximum(room - size, 0), 0)

    head, tail = below(tl.load(index + first), groups), below(tl.load(index + stop - 1), groups)
    begin, end = pointer(ptr, head, head < groups, elements), pointer(ptr, tail + 1, tail < groups, elements)
    before = _count_outside(key, values, edge, source, sources, begin, first, channel, channels, True, STEP)
    rank += tl.where(group == head, before, 0)
    after = _count_outside(key, values, edge, source, sources, stop, end, channel, channels, False, STEP)
    rank += tl.where(group == tail, after, 0)

    place = first
    while place < stop:
        other = _key(load_elements(values, edge, source, sources, place, place < stop, channel, channels), True)
        earlier = (other < key) | ((other == key) & ((place - first).to(tl.int32) < tl.arange(0, ROWS)[None, :]))
        rank += (earlier & (group == tl.load(index + place))).to(tl.int32)
        place += 1
    store_rows(ranks, element, real, channel, channels, rank)


@kernel
def _collapse(
    groups, channels, values, edge, source, sources, ptr, ranks, elements, weights, length, base, offsets, out,
    ROWS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Sum each group's values, weighted by rank."""
    block, channel = locate(channels, COLUMNS)
    group, channel = block * ROWS + tl.arange(0, ROWS)[None, None, :], channel[:, None, None]
    start, size = spans(ptr, group, groups, elements)
    total = tl.zeros((COLUMNS, STEP, ROWS), tl.float32)
    done, longest = 0, tl.max(size)
    while done < longest:
        place = done + tl.arange(0, STEP)[None, :, None]
        element, real = start + place, place < size
        rank = load_integers(ranks, element, real, channel, channels)
        weight = load_weights(weights, length, offsets, group + 0 * place, rank, real, channel, channels)
        total += weight * load_elements(values, edge, source, sources, element, real, channel, channels)
        done += STEP
    result = tl.sum(total, 1, keep_dims=True) + tl.load(base + channel, channel < channels)
    store_rows(out, group, group < groups, channel, channels, result)
