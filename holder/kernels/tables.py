"""Layout of weight tables whose rows depend on the size of the group."""

from typing import NamedTuple

import torch
from torch import Tensor

from holder.kernels.fallback import can_read_values
from holder.kernels.graph import UNKNOWN_SIZE, PreparedGraph


class Blocks(NamedTuple):
    """T rows in B blocks. A group of r elements reads a block of r rows, one for each rank."""

    offsets: Tensor  # [G]: the first row of each group's block
    sizes: Tensor  # [B]: the rows of each block
    block: Tensor  # [T]: the block of each row
    rank: Tensor  # [T]: the place of each row in its block


def size_blocks(graph: PreparedGraph) -> Blocks:
    """Blocks for the sizes of a graph's groups, in no more rows than it has elements. It never waits for a GPU."""
    group_sizes, device = graph.ptr.diff(), graph.ptr.device
    rows = graph.max_size * (graph.max_size + 1) // 2
    if graph.ptr.is_cpu and can_read_values() and rows > 64:  # the sizes that occur
        sizes, chosen = group_sizes.unique(return_inverse=True)
        rows = int(sizes.sum())
    elif graph.max_size != UNKNOWN_SIZE and rows <= graph.index.numel():  # every size up to the largest
        sizes, chosen = torch.arange(graph.max_size + 1, device=device), group_sizes
    else:  # a block for each group
        rank = torch.arange(graph.index.numel(), device=device) - graph.ptr[graph.index]
        return Blocks(graph.ptr[:-1], group_sizes, graph.index, rank)
    starts = sizes.cumsum(0) - sizes
    block = torch.repeat_interleave(sizes, output_size=rows)
    return Blocks(starts[chosen], sizes, block, torch.arange(rows, device=device) - starts[block])
