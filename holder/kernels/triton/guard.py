"""The check of each kernel on a tiny input before its first use, and the fallback if it fails."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from holder.kernels import dispatch, pytorch
from holder.kernels.graph import PreparedGraph
from holder.kernels.triton.tiles import size_class
from holder.support.errors import HolderError

_CHANNELS = 3
_LARGEST = 37  # more than one tile of elements


class Guard:
    """Remembers which variants of the kernels have matched the PyTorch back end, and whether one has failed to."""

    def __init__(self) -> None:
        self.failed = False
        self._passed: set[tuple] = set()

    def checked(self, function: Callable) -> Callable:
        """Wrap one of the contract's functions. After a failure, this call and all later ones go to PyTorch."""
        name = function.__name__

        @functools.wraps(function)
        def call(*arguments: Any) -> tuple:
            variant = _variant(name, *arguments)
            if variant not in self._passed:
                try:
                    _compare(function, _miniature(name, *arguments))
                except torch.OutOfMemoryError:
                    raise
                except Exception as error:  # Triton, ptxas, the C compiler and the driver each fail in their own way
                    self._give_up(name, error)
                    return dispatch.run(name, *arguments)
                self._passed.add(variant)
            return function(*arguments)

        return call

    def _give_up(self, name: str, error: Exception) -> None:
        reason = f"Triton's {name} does not work here ({type(error).__name__}: {' '.join(str(error).split())[-300:]})."
        if dispatch.forced_backend():
            raise HolderError(f"{reason} Unset HOLDER_BACKEND to fall back on PyTorch.") from error
        self.failed = True
        warnings.warn(
            f"{reason} Using the slower PyTorch back end; HOLDER_BACKEND=torch selects it without this warning.",
            RuntimeWarning,
            stacklevel=2,
        )


def _variant(name: str, graph: PreparedGraph, values: Tensor, edge: Tensor | None, table: Tensor, *rest: Any) -> tuple:
    """What decides which compiled kernels serve a call."""
    sizes = size_class(graph.max_size), size_class(table.size(0))
    integers = dispatch.integer_dtype(8 * graph.max_size + 7), dispatch.integer_dtype(table.size(0))
    dtypes = (getattr(argument, "dtype", None) for argument in (values, edge, graph.source, *rest))
    return name, values.device, sizes, integers, *dtypes


def _miniature(
    name: str, graph: PreparedGraph, values: Tensor, edge: Tensor | None, table: Tensor, *rest: Any
) -> tuple:
    """Arguments of the same variant: a few groups of small integers, which tie often and are exact in any dtype."""
    generator, device = torch.Generator().manual_seed(0), values.device

    def draw(*shape: int, low: int = -3, high: int = 4) -> Tensor:
        return torch.randint(low, high, shape, generator=generator, device="cpu").to(device)

    sorts = name.startswith("sort")
    largest = min(graph.max_size, _LARGEST, table.size(0) if sorts else _LARGEST)
    sizes = torch.tensor([2, 0, largest, 1, 3, 0], device=device).clamp(max=largest)
    index = torch.repeat_interleave(sizes)
    if graph.source is None:
        tiny = PreparedGraph.from_index(index, len(sizes))
    else:
        tiny = PreparedGraph.from_edge_index(torch.stack([draw(len(index), low=0), index]), 5, len(sizes))
    tiny = replace(tiny, max_size=graph.max_size)
    p = draw(tiny.num_sources, _CHANNELS).float(), None if edge is None else draw(len(index), _CHANNELS).float()
    table, base, grad = (draw(*rows, _CHANNELS).float() for rows in ([table.size(0)], [], [len(sizes)]))
    forward = name.endswith("forward")
    options: tuple
    if sorts:
        offsets = None if rest[1 if forward else 0] is None else draw(len(sizes), low=0, high=len(table) - largest + 1)
        options = offsets, (len(table) if offsets is None else largest)
    else:
        options = draw(_CHANNELS, low=0, high=5) / 4, True
    start = tiny, *(None if x is None else x.to(values.dtype) for x in p), table
    if forward:
        return *start, base, *options
    _, saved = getattr(pytorch, name.replace("backward", "forward"))(tiny, *p, table, base, *options)
    return *start, *(options[:1] if sorts else options), saved.to(rest[-2].dtype), grad


def _compare(function: Callable, arguments: tuple) -> None:
    upcast = (x.float() if isinstance(x, Tensor) and x.is_floating_point() else x for x in arguments)
    for found, expected in zip(function(*arguments), getattr(pytorch, function.__name__)(*upcast), strict=True):
        if expected is not None:
            tolerance = 1e-2 if found.dtype in (torch.bfloat16, torch.float16) else 1e-4
            torch.testing.assert_close(found, expected, rtol=tolerance, atol=1e-3, check_dtype=False)
