"""Checks of the input that whole models share."""

import torch
from torch import Tensor
from torch.fx import Proxy

from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError


def check_nodes(x: Tensor, in_channels: int) -> None:
    if isinstance(x, Proxy | tuple):
        raise HolderError(
            "A whole model takes one set of nodes, so to_hetero and torch.fx cannot transform it. Write a module that "
            "calls SortConv, AdaptConv or FSWConv layers, and transform that."
        )
    if not isinstance(x, Tensor) or x.dim() != 2 or x.size(1) != in_channels or not x.is_floating_point():
        found = f"{x.dtype} {list(x.shape)}" if isinstance(x, Tensor) else "None" if x is None else type(x).__name__
        raise HolderError(
            f"x must be floating point of shape [nodes, {in_channels}], but is {found}. "
            "Set in_channels to its width, embed categories first, and give featureless nodes a constant 1."
        )


def check_batch(batch: Tensor | PreparedGraph, x: Tensor) -> None:
    rows = batch.num_sources if isinstance(batch, PreparedGraph) else batch.numel()
    if rows != x.size(0):
        raise HolderError(f"`batch` must name the graph of each of the {x.size(0)} nodes, but has {rows} entries.")


def check_within_graphs(batch: Tensor, source: Tensor, target: Tensor) -> None:
    if (batch[source] != batch[target]).any():
        raise HolderError("An edge joins two graphs of the batch. Check that `batch` belongs to this edge_index.")


def widened(index: Tensor) -> Tensor:
    """An int32 index as int64, for PyG's layers. With int32, the gradient of torch 2.13's scatter_add is wrong."""
    return index.long() if isinstance(index, Tensor) and index.dtype == torch.int32 else index
