"""The last few edge lists that were prepared, so that the layers of a model prepare theirs once."""

import weakref
from typing import NamedTuple

import torch
from torch import Tensor

from holder.kernels.fallback import use_reference
from holder.kernels.graph import PreparedGraph

KEPT = 32  # a heterogeneous model goes through one edge list for each relation before it returns to the first


class _Entry(NamedTuple):
    owner: weakref.ref  # its callback drops this entry when the caller's tensor is freed
    settings: tuple
    edges: Tensor  # a copy of what was prepared
    graph: PreparedGraph


_entries: dict[int, _Entry] = {}


def prepare(edge_index: Tensor, num_sources: int, num_targets: int, reverse: bool = False) -> PreparedGraph:
    """`PreparedGraph.from_edge_index`, or its last result for this tensor if the tensor still holds the same values.

    The values are compared, because torch's version counter misses writes through NumPy and through `.data`.
    With `reverse`, the second row holds the sources.
    """
    if use_reference() or not isinstance(edge_index, Tensor):
        return PreparedGraph.from_edge_index(edge_index, num_sources, num_targets, reverse=reverse)
    key = id(edge_index)
    edges = edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index  # PyG's EdgeIndex
    # Tensors made in inference mode cannot be saved for a backward pass.
    settings = num_sources, num_targets, reverse, edges.device, edges.dtype, torch.is_inference_mode_enabled()
    entry = _entries.pop(key, None)
    if entry is None or entry.settings != settings or not torch.equal(entry.edges, edges):
        graph = PreparedGraph.from_edge_index(edges, num_sources, num_targets, reverse=reverse)
        forget = _entries.pop
        entry = _Entry(weakref.ref(edge_index, lambda _: forget(key, None)), settings, edges.clone(), graph)
    _entries[key] = entry
    for oldest in list(_entries)[:-KEPT]:
        _entries.pop(oldest, None)
    return entry.graph
