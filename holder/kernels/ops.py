"""The differentiable aggregations that layers call: input checks, autograd, and one operator for each pass.

A call that the kernels cannot serve, and a backward pass that is itself differentiated, go to `formulas`.
"""

from typing import Any

import torch
from torch import Tensor

from holder.kernels import formulas
from holder.kernels.dispatch import integer_dtype, run
from holder.kernels.fallback import backward_uses_reference, reference_gradients, use_reference
from holder.kernels.graph import UNKNOWN_SIZE, PreparedGraph, largest_group
from holder.kernels.library import register
from holder.support.errors import HolderError


def sorted_sum(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    base: Tensor,
    offsets: Tensor | None = None,
    room: int = 0,
) -> Tensor:
    """out[g] = base + Σ_k weights[offsets[g] + k]·y_k, where y is the group padded with zeros to `room`, and sorted.

    An element's value is its source's row of `values` [N, C] plus its row of `edge` [E, C]. weights is [T, C], or
    [T, 1] for all channels; base is [C]. The result is [G, C], in the dtype of `weights`.
    """
    if offsets is None and weights.size(0) < max(room, graph.max_size):
        raise HolderError(f"{weights.size(0)} weights are too few for groups of {max(room, graph.max_size)}.")
    if offsets is not None and offsets.shape != (graph.num_groups,):
        raise HolderError(f"There must be an offset for each of {graph.num_groups} groups; got {list(offsets.shape)}.")
    values, edge, (table, base) = _operands(graph, values, edge, weights, base)
    if use_reference(compiles=True):
        p = formulas.elements(graph, values, edge, table.dtype)
        out = formulas.sorted_sum(graph, p, table, base, offsets, room)
    else:
        out = _SortedSum.apply(values, edge, table, base, offsets, room, graph.max_size, *_tensors(graph))
    return _cast(out, weights.dtype)


def adaptive_relu(
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    mix: Tensor,
    base: Tensor,
    t: Tensor,
    mean: bool = True,
    weight: Tensor | None = None,
) -> Tensor:
    """out[g] = base + mix·[r, m, M, mean or sum of ReLU(p − (1 − t)·m − t·M), Σ p], with m = min p and M = max p.

    The r values p of a group are as in `sorted_sum`. mix is [5, C], or [5, 1] for all channels; base and t are [C].
    `weight` [E, 1] weights the elements, as `formulas.adaptive_relu` says.
    """
    if mix.size(0) != 5:
        raise HolderError(f"The mixing weights must have 5 rows; got shape {list(mix.shape)}.")
    values, edge, (table, base, t) = _operands(graph, values, edge, mix, base, t)
    if weight is not None or use_reference(compiles=True):
        p = formulas.elements(graph, values, edge, table.dtype)
        out = formulas.adaptive_relu(graph, p, table, base, t, mean, None if weight is None else weight.to(p.dtype))
    else:
        out = _AdaptiveReLU.apply(values, edge, table, base, t, mean, graph.max_size, *_tensors(graph))
    return _cast(out, mix.dtype)


def _operands(
    graph: PreparedGraph, values: Tensor, edge: Tensor | None, *parameters: Tensor
) -> tuple[Tensor, Tensor | None, list[Tensor]]:
    """Check the shapes that the kernels trust, and give every parameter C columns of at least float32."""
    if values.dim() != 2 or values.size(0) != graph.num_sources:
        raise HolderError(f"The graph was prepared for {graph.num_sources} rows; got shape {list(values.shape)}.")
    channels = values.size(1)
    if edge is not None and edge.shape != (graph.index.numel(), channels):
        raise HolderError(f"The edge term must have shape {[graph.index.numel(), channels]}; got {list(edge.shape)}.")
    if parameters[0].dim() != 2 or any(vector.dim() != 1 for vector in parameters[1:]):
        raise HolderError(f"Expected a matrix and then vectors; got the shapes {[list(p.shape) for p in parameters]}.")
    if graph.ptr.device != values.device:
        raise HolderError(
            f"The graph is on {graph.ptr.device} and its features on {values.device}. Move one with .to()."
        )
    dtype = torch.float32
    if torch.float64 in (parameters[0].dtype, values.dtype):
        dtype, values = torch.float64, _cast(values, torch.float64)
    wide = (p if p.size(-1) == channels else p.expand(*p.shape[:-1], channels) for p in parameters)
    edge = None if edge is None else _cast(edge, values.dtype).contiguous()
    return values.contiguous(), edge, [_cast(p, dtype).contiguous() for p in wide]


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)  # even an idle `to` shows on small batches


def _tensors(graph: PreparedGraph) -> tuple[Tensor | None, ...]:
    return graph.ptr, graph.index, graph.source, graph.source_ptr, graph.source_elements


def _graph(values: Tensor, max_size: int, tensors: list) -> PreparedGraph:
    ptr, index, *sources = (None if tensor is None else tensor.contiguous() for tensor in tensors)
    assert ptr is not None and index is not None
    size = largest_group(ptr) if max_size == UNKNOWN_SIZE else max_size
    return PreparedGraph(ptr, index, values.size(0), size, *sources)


class _SortedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values, edge, weights, base, offsets, room, max_size, *graph):  # type: ignore[no-untyped-def]
        out, ranks = torch.ops.holder.sort_forward.default(
            values, edge, weights, base, offsets, room, max_size, list(graph)
        )
        ctx.save_for_backward(values, edge, weights, base, offsets, ranks, *graph)
        ctx.max_size = max_size
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        values, edge, weights, base, offsets, ranks, *graph = ctx.saved_tensors
        if backward_uses_reference(grad):
            prepared = _graph(values, ctx.max_size, graph)

            def plain(values: Tensor, edge: Tensor | None, weights: Tensor, base: Tensor) -> Tensor:
                p = formulas.elements(prepared, values, edge, weights.dtype)
                return formulas.ranked_sum(prepared, p, weights, base, offsets, ranks)

            return reference_gradients(plain, (values, edge, weights, base), ctx.needs_input_grad, grad)
        grad = grad.contiguous()
        grad_values, grad_edge, grad_weights = torch.ops.holder.sort_backward.default(
            values, edge, weights, offsets, ranks, grad, ctx.max_size, graph
        )
        grad_base = grad.sum(0) if ctx.needs_input_grad[3] else None
        return grad_values, None if edge is None else grad_edge, grad_weights, grad_base, *[None] * 8


class _AdaptiveReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values, edge, mix, base, t, mean, max_size, *graph):  # type: ignore[no-untyped-def]
        out, codes = torch.ops.holder.adapt_forward.default(values, edge, mix, base, t, mean, max_size, list(graph))
        ctx.save_for_backward(values, edge, mix, base, t, codes, *graph)
        ctx.mean, ctx.max_size = mean, max_size
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        values, edge, mix, base, t, codes, *graph = ctx.saved_tensors
        if backward_uses_reference(grad):
            prepared = _graph(values, ctx.max_size, graph)

            def plain(values: Tensor, edge: Tensor | None, mix: Tensor, base: Tensor, t: Tensor) -> Tensor:
                p = formulas.elements(prepared, values, edge, mix.dtype)
                return formulas.adaptive_relu(prepared, p, mix, base, t, ctx.mean)

            return reference_gradients(plain, (values, edge, mix, base, t), ctx.needs_input_grad, grad)
        grad = grad.contiguous()
        grad_values, grad_edge, grad_mix, grad_t = torch.ops.holder.adapt_backward.default(
            values, edge, mix, t, ctx.mean, codes, grad, ctx.max_size, graph
        )
        grad_base = grad.sum(0) if ctx.needs_input_grad[3] else None
        return grad_values, None if edge is None else grad_edge, grad_mix, grad_base, grad_t, *[None] * 7


def _forward(
    function: str,
    largest: int,
    graph: PreparedGraph,
    values: Tensor,
    edge: Tensor | None,
    table: Tensor,
    base: Tensor,
    *rest: object,
) -> tuple[Tensor, Tensor]:
    if graph.index.numel() == 0 or base.numel() == 0:
        saved = values.new_empty(graph.index.numel(), base.numel(), dtype=integer_dtype(largest))
        return base.repeat(graph.num_groups, 1), saved
    out, saved = run(function, graph, values, edge, table, base, *rest)
    return out, _cast(saved, integer_dtype(largest))


def _backward(function: str, graph: PreparedGraph, inputs: tuple, *rest: object) -> tuple:
    """Gradients of `inputs` = (values, edge, *parameters). An empty tensor stands for None, as operators need."""
    values, edge = inputs[:2]
    if graph.index.numel() == 0 or values.size(1) == 0:
        return tuple(gradient.zero_() for gradient in _empty_gradients(*inputs))
    grad_values, grad_edge, *others = run(function, graph, *inputs, *rest)
    grad_edge = values.new_empty(0) if edge is None else _cast(grad_edge, edge.dtype)
    return _cast(grad_values, values.dtype), grad_edge, *others


def _sort_forward(
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    base: Tensor,
    offsets: Tensor | None,
    room: int,
    max_size: int,
    graph: list[Tensor | None],
) -> tuple[Tensor, Tensor]:
    prepared = _graph(values, max_size, graph)
    return _forward("sort_forward", max(room, max_size), prepared, values, edge, weights, base, offsets, room)


def _sort_backward(
    values: Tensor,
    edge: Tensor | None,
    weights: Tensor,
    offsets: Tensor | None,
    ranks: Tensor,
    grad: Tensor,
    max_size: int,
    graph: list[Tensor | None],
) -> tuple[Tensor, Tensor, Tensor]:
    return _backward("sort_backward", _graph(values, max_size, graph), (values, edge, weights), offsets, ranks, grad)


def _adapt_forward(
    values: Tensor,
    edge: Tensor | None,
    mix: Tensor,
    base: Tensor,
    t: Tensor,
    mean: bool,
    max_size: int,
    graph: list[Tensor | None],
) -> tuple[Tensor, Tensor]:
    return _forward(
        "adapt_forward", 8 * max_size + 7, _graph(values, max_size, graph), values, edge, mix, base, t, mean
    )


def _adapt_backward(
    values: Tensor,
    edge: Tensor | None,
    mix: Tensor,
    t: Tensor,
    mean: bool,
    codes: Tensor,
    grad: Tensor,
    max_size: int,
    graph: list[Tensor | None],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return _backward("adapt_backward", _graph(values, max_size, graph), (values, edge, mix, t), mean, codes, grad)


def _empty_outputs(table: Tensor, largest: int, graph: list) -> tuple[Tensor, Tensor]:
    ptr, index = graph[:2]
    saved = table.new_empty(index.size(0), table.size(1), dtype=integer_dtype(largest))
    return table.new_empty(ptr.size(0) - 1, table.size(1)), saved


def _empty_gradients(values: Tensor, *others: Tensor | None) -> tuple[Tensor, ...]:
    return tuple(values.new_empty(0) if tensor is None else torch.empty_like(tensor) for tensor in (values, *others))


register("sort_forward", _sort_forward, lambda *args: _empty_outputs(args[2], max(args[5], args[6]), args[7]))
register("sort_backward", _sort_backward, lambda *args: _empty_gradients(*args[:3]))
register("adapt_forward", _adapt_forward, lambda *args: _empty_outputs(args[2], 8 * args[6] + 7, args[7]))
register("adapt_backward", _adapt_backward, lambda *args: _empty_gradients(*args[:4]))
