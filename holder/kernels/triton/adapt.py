# mypy: allow-untyped-defs
"""The adaptive ReLU aggregation: forward group by group, backward source by source."""

import torch
import triton.language as tl
from torch import Tensor

from holder.kernels.dispatch import integer_dtype
from holder.kernels.graph import PreparedGraph
from holder.kernels.triton import tiles
from holder.kernels.triton.tiles import (
    follow,
    kernel,
    load_elements,
    load_integers,
    load_rows,
    locate,
    spans,
    store_rows,
)


def adapt_forward(
    graph: PreparedGraph, values: Tensor, edge: Tensor | None, mix: Tensor, base: Tensor, t: Tensor, mean: bool
) -> tuple[Tensor, Tensor]:
    channels, dtype = values.size(1), integer_dtype(8 * graph.max_size + 7)
    out = mix.new_empty(graph.num_groups, channels)
    codes = torch.empty(graph.index.numel(), channels, dtype=dtype, device=values.device)
    tiles.launch(
        _adapt, graph.num_groups, values, edge, graph.source, len(values), graph.ptr, len(codes), mix, base, t,
        int(mean), out, codes,
        enable_fp_fusion=False,  # a fused multiply-add would move elements that lie on the threshold to one side
        **tiles.group_tiling(graph),
    )  # fmt: skip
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
    sources, channels = values.shape
    grad_values, grad_edge = torch.empty_like(values), None if edge is None else torch.empty_like(edge)
    shares = grad.new_empty(tiles.ceil_div(sources, tiles.SOURCES["ROWS"]), 6, channels)
    tiles.launch(
        _adapt_gradients, sources, values, edge, graph.ptr, graph.index, graph.source_ptr, graph.source_elements,
        graph.num_groups, len(codes), mix, t, int(mean), codes, grad, grad_values, grad_edge, shares, **tiles.SOURCES,
    )  # fmt: skip
    totals = shares.sum(0)
    return grad_values, grad_edge, totals[:5], totals[5].clone()  # an operator's outputs may not share memory


@kernel
def _adapt(
    groups, channels, values, edge, source, sources, ptr, elements, mix, base, t, mean, out, codes,
    ROWS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Three walks over each group: for its ends, for its sums, and to write the codes."""
    block, channel = locate(channels, COLUMNS)
    group, channel = block * ROWS + tl.arange(0, ROWS)[None, None, :], channel[:, None, None]
    start, size = spans(ptr, group, groups, elements)
    lanes, longest = tl.arange(0, STEP)[None, :, None], tl.max(size)
    zeros = tl.zeros((COLUMNS, STEP, ROWS), tl.float32)

    lows, highs, sums = zeros + float("inf"), zeros - float("inf"), zeros
    done = 0
    while done < longest:
        real = done + lanes < size
        p = load_elements(values, edge, source, sources, start + done + lanes, real, channel, channels)
        lows = tl.where(real & (p < lows), p, lows)
        highs = tl.where(real & (p > highs), p, highs)
        sums += p  # which carries a NaN to the output
        done += STEP
    low = tl.where(size > 0, tl.min(lows, 1, keep_dims=True), 0.0)
    high = tl.where(size > 0, tl.max(highs, 1, keep_dims=True), 0.0)
    cut = tl.load(t + channel, channel < channels, 0.0) * (high - low)

    relus, counts = zeros, zeros.to(tl.int32)
    firsts, lasts = counts + longest, counts - 1
    done = 0
    while done < longest:
        real = done + lanes < size
        p = load_elements(values, edge, source, sources, start + done + lanes, real, channel, channels)
        h = tl.where(real, (p - low) - cut, 0.0)
        relus += tl.where(h <= 0, 0.0, h)
        counts += (h > 0).to(tl.int32)
        firsts = tl.where(real & (p == low), tl.minimum(firsts, done + lanes), firsts)
        lasts = tl.where(real & (p == high), done + lanes, lasts)
        done += STEP
    first, last = tl.min(firsts, 1, keep_dims=True), tl.max(lasts, 1, keep_dims=True)
    count = tl.sum(counts, 1, keep_dims=True)

    done = 0
    while done < longest:
        place = done + lanes
        p = load_elements(values, edge, source, sources, start + place, place < size, channel, channels)
        code = tl.where((p - low) - cut > 0, 1, 0) + tl.where(place == first, 2, 0) + tl.where(place == last, 4, 0)
        store_rows(codes, start + place, place < size, channel, channels, code + 8 * count)
        done += STEP

    relu = tl.sum(relus, 1, keep_dims=True) / tl.where(mean != 0, tl.maximum(size, 1), 1).to(tl.float32)
    statistics = (size.to(tl.float32), low, high, relu, tl.sum(sums, 1, keep_dims=True))
    result = tl.load(base + channel, channel < channels, 0.0)
    for i in tl.static_range(5):
        result = result + load_rows(mix, i, True, channel, channels) * statistics[i]
    store_rows(out, group, group < groups, channel, channels, result)


@kernel
def _adapt_gradients(
    sources, channels, values, edge, ptr, index, source_ptr, source_elements, groups, elements, mix, t, mean, codes,
    grad, grad_values, grad_edge, shares,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Sum each source's gradient over the transposed CSR. shares[block] gets this block's part of grad_mix and grad_t.

    Each statistic but the size is linear in p once the codes are known, so it equals Σ_e p[e]·(its slope by p[e]).
    """
    block, channel = locate(channels, COLUMNS)
    row, channel = block * ROWS + tl.arange(0, ROWS)[None, :], channel[:, None]
    start, size = spans(source_ptr, row, sources, elements)
    own = load_rows(values, row, row < sources, channel, channels)
    fraction = tl.load(t + channel, channel < channels, 0.0)
    mix_low, mix_high = load_rows(mix, 1, True, channel, channels), load_rows(mix, 2, True, channel, channels)
    mix_relu, mix_sum = load_rows(mix, 3, True, channel, channels), load_rows(mix, 4, True, channel, channels)
    total = tl.zeros((COLUMNS, ROWS), tl.float32)
    by_size, by_low, by_high, by_relu, by_sum, by_t = total, total, total, total, total, total
    done, longest = 0, tl.max(size)
    while done < longest:
        real = done < size
        element = follow(source_elements, start + done, real, elements)
        group = follow(index, element, real, groups)
        members = (tl.load(ptr + group + 1, real, 1) - tl.load(ptr + group, real, 0)).to(tl.int32)
        scale = tl.where(mean != 0, 1 / members.to(tl.float32), 1.0)
        code = load_integers(codes, element, real, channel, channels)
        active, count = (code & 1).to(tl.float32), (code >> 3).to(tl.float32)
        first, last = tl.where((code & 2) != 0, 1.0, 0.0), tl.where((code & 4) != 0, 1.0, 0.0)
        slope = scale * (active - count * (first + fraction * (last - first)))
        upstream = load_rows(grad, group, real, channel, channels)
        gradient = upstream * (mix_low * first + mix_high * last + mix_relu * slope + mix_sum)
        total += gradient
        p = own
        if edge is not None:
            store_rows(grad_edge, element, real, channel, channels, gradient)
            p += load_rows(edge, element, real, channel, channels)
        weighted = tl.where(real, upstream * p, 0.0)
        by_size += upstream
        by_low += weighted * first
        by_high += weighted * last
        by_relu += weighted * slope
        by_sum += weighted
        by_t += weighted * scale * count * (first - last)
        done += 1
    store_rows(grad_values, row, row < sources, channel, channels, total)
    parts = (by_size, by_low, by_high, by_relu, by_sum, mix_relu * by_t)
    for i in tl.static_range(6):
        store_rows(shares, block * 6 + i, True, channel, channels, tl.sum(parts[i], 1, keep_dims=True))
