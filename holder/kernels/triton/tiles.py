# mypy: allow-untyped-defs
"""How work is cut into programs, and the loads that all kernels share.

A program handles some rows (groups, elements or sources) of some channels. Channels are the first axis of every tile:
that is the one Triton spreads over a warp when it cannot tell which is contiguous, as in a look-up by rank.
Loops are written with `while`, because the interpreter has no `for` over loaded bounds.

Anyone can build or edit a PreparedGraph, and checking its values would wait for the device. So a kernel clamps each
number that it loads and then uses as an address. That changes nothing in a sound graph.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from holder.kernels.graph import PreparedGraph

SMALL = 16  # the largest group that one thread walks alone, and the longest weight table that fits its registers

# Constants of each launch.
MANY_GROUPS = {"ROWS": 8, "STEP": 1, "COLUMNS": 32, "num_warps": 4}
ONE_GROUP = {"ROWS": 1, "STEP": 32, "COLUMNS": 32, "num_warps": 4}
SOURCES = {"ROWS": 16, "COLUMNS": 32, "num_warps": 4}


def size_class(size: int) -> int:
    """4, 8, SMALL, or twice that for anything larger. Of all sizes, only these classes reach the compiler."""
    return 4 if size <= 4 else 8 if size <= 8 else SMALL if size <= SMALL else 2 * SMALL


def group_tiling(graph: PreparedGraph) -> dict[str, int]:
    """Small groups share a program. A large one has its own, whose threads take STEP elements at a time."""
    return MANY_GROUPS if graph.max_size <= SMALL else ONE_GROUP


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


def kernel(function: Callable) -> Any:
    """`triton.jit` without specialising on any size or address, so that a new batch never starts the compiler."""
    parameters = inspect.signature(function).parameters.values()
    return triton.jit(function, do_not_specialize=[p.name for p in parameters if p.annotation is not tl.constexpr])


def launch(function: Any, count: int, values: Tensor, /, *arguments: object, **constants: int) -> None:
    """Run function(count, channels, values, *arguments) on every tile of `count` rows and the channels of `values`."""
    channels = values.size(1)
    programs = ceil_div(count, constants["ROWS"]) * ceil_div(channels, constants["COLUMNS"])
    with torch.cuda.device(values.get_device()):  # Triton launches on the current device
        function[(programs,)](count, channels, values, *arguments, **constants)


@triton.jit
def locate(channels, COLUMNS: tl.constexpr):
    """The number of this program's block of rows, and its channels."""
    tiles = (channels + COLUMNS - 1) // COLUMNS
    program = tl.program_id(0)
    return (program // tiles).to(tl.int64), program % tiles * COLUMNS + tl.arange(0, COLUMNS)


@triton.jit
def below(number, limit):
    """The nearest of 0, …, limit − 1."""
    return tl.minimum(tl.maximum(number, 0), limit - 1)


@triton.jit
def pointer(ptr, row, real, elements):
    """ptr[row], which is at most the number of elements."""
    return tl.minimum(tl.maximum(tl.load(ptr + row, real, 0), 0), elements)


@triton.jit
def spans(ptr, row, count, elements):
    """The first entry and the length of each row of a CSR. Without `ptr`, row i has the one entry i."""
    if ptr is None:
        start, size = row, (row < count).to(tl.int32)
    else:
        start = pointer(ptr, row, row < count, elements)
        size = tl.maximum(pointer(ptr, row + 1, row < count, elements) - start, 0).to(tl.int32)
    return start, size


@triton.jit
def follow(links, place, real, limit):
    """links[place], which is below `limit`. No links stand for the identity."""
    return place if links is None else below(tl.load(links + place, real, 0), limit)


@triton.jit
def load_rows(matrix, row, real, channel, channels):
    """matrix[row, channel] in float32, with zeros where the row is not real."""
    return tl.load(matrix + row * channels + channel, real & (channel < channels), 0.0).to(tl.float32)


@triton.jit
def store_rows(matrix, row, real, channel, channels, tile):
    tl.store(matrix + row * channels + channel, tile.to(matrix.dtype.element_ty), real & (channel < channels))


@triton.jit
def load_integers(matrix, row, real, channel, channels):
    return tl.load(matrix + row * channels + channel, real & (channel < channels), 0).to(tl.int32)


@triton.jit
def load_elements(values, edge, source, sources, element, real, channel, channels):
    """p[element] = values[source[element]] + edge[element]."""
    p = load_rows(values, follow(source, element, real, sources), real, channel, channels)
    if edge is not None:
        p += load_rows(edge, element, real, channel, channels)
    return p
