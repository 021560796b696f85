"""Attention within graphs, where small graphs are not padded to the size of the batch's largest."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from holder.kernels.fallback import use_reference

SAVED_PAIRS = 2**15  # pairs of rows that a further call must spare, to pay for itself


def attend_by_size(attend: Callable[[Tensor, Tensor], Tensor], x: Tensor, padding: Tensor) -> Tensor | None:
    """attend(x, padding) in groups of graphs of like size. A GPU would have to wait for the host to read the sizes.

    x is [graphs, rows, channels], with each graph's padding last. Those rows are meaningless in the result.
    """
    if not x.is_cpu or use_reference() or not len(x):
        return None
    sizes, order = (~padding).sum(1).sort(descending=True, stable=True)
    groups = list(_groups(sizes.tolist()))
    if len(groups) == 1:
        return None
    places = order[:, None] * x.size(1) + torch.arange(x.size(1))
    blocks = [places[first:last, :size] for first, last, size in groups]
    index = torch.cat([block.flatten() for block in blocks])
    parts = x.flatten(0, 1).index_select(0, index).split([block.numel() for block in blocks])
    results = [
        attend(part.view(last - first, size, -1), padding[order[first:last], :size]).flatten(0, 1)
        for part, (first, last, size) in zip(parts, groups, strict=True)
    ]
    return results[0].new_zeros(padding.numel(), x.size(2)).index_copy_(0, index, torch.cat(results)).view_as(x)


def _groups(sizes: list[int]) -> Iterator[tuple[int, int, int]]:
    """The first graph, the end and the padded size of each group. `sizes` descend."""
    first = 0
    for graph, size in enumerate(sizes):
        if 3 * size <= 2 * sizes[first] and (len(sizes) - graph) * (sizes[first] ** 2 - size**2) >= SAVED_PAIRS:
            yield first, graph, sizes[first]
            first = graph
    yield first, len(sizes), sizes[first]
