"""The distinct trees of a graph, depth by depth.

A node's tree of depth 0 is its label. Its tree of depth k is its own tree of depth k − 1, and the multiset of its
edges' labels, each with the tree of depth k − 1 of the edge's source. Nodes with one tree of depth k have one state
after k layers, so layer k needs one row for each tree of depth k, and reads those of depth k − 1.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from holder.kernels.graph import PreparedGraph
from holder.kernels.numba.bounds import check_graph
from holder.kernels.trees import numbering
from holder.support.errors import HolderError


class Trees(NamedTuple):
    """T trees of one depth, in terms of those of the depth before."""

    own: ndarray  # [T]: the root's own tree
    ptr: ndarray  # [T + 1]: tree t has the edges ptr[t]:ptr[t + 1]
    words: ndarray  # [edges]: the source's tree above LABEL_BITS, and the edge's label below

    def distinct(self) -> tuple[ndarray, "Trees"]:
        """Each tree's number, and one tree for each number. Each tree's words must be in order."""
        numbers, first = number_lists(*self)
        ptr = np.zeros(len(first) + 1, np.int64)
        np.cumsum(self.ptr.take(first + 1) - self.ptr.take(first), out=ptr[1:])
        words = np.empty(ptr[-1], np.int64)
        numbering.copy_lists(first, self.ptr, self.words, words)
        return numbers, Trees(self.own.take(first), ptr, words)

    @property
    def sources(self) -> ndarray:
        return self.words >> numbering.LABEL_BITS

    @property
    def labels(self) -> ndarray:
        return self.words & (2**numbering.LABEL_BITS - 1)


@dataclass(frozen=True)
class Level:
    """The T trees of one depth, ready for a layer."""

    edges: PreparedGraph  # from the neighbours' trees to these
    edge_labels: Tensor  # [edges]
    own: PreparedGraph  # T groups of one element: the root's own tree
    copies: Tensor  # [T]: how many nodes have this tree

    def to(self, device: torch.device) -> "Level":
        return replace(self, **{name: value.to(device) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Forest:
    """All that a stack of layers and its readout need."""

    labels: Tensor  # the trees of depth 0
    copies: Tensor  # how many nodes have each
    levels: list[Level]  # of the depths from 1 on
    nodes: PreparedGraph  # the groups of the readout, whose elements read the deepest trees

    @classmethod
    def of(cls, labels: ndarray, depths: list[Trees], read: ndarray, ptr: ndarray, max_degree: int) -> "Forest":
        """Element e of the readout has the deepest tree read[e], and its groups begin at `ptr`."""
        counts = [len(labels), *(len(trees.own) for trees in depths)]
        levels, copies = [], np.bincount(read, minlength=counts[-1])
        for trees, before in zip(depths[::-1], counts[-2::-1], strict=True):
            edges = _groups(trees.ptr, trees.sources, before, max_degree)
            own = _groups(np.arange(len(trees.own) + 1), trees.own, before, 1)
            levels.append(Level(edges, torch.from_numpy(trees.labels), own, torch.from_numpy(copies)))
            copies = np.bincount(trees.own, copies, before)
        nodes = _groups(ptr, read, counts[-1], int(np.diff(ptr).max(initial=0)))
        return cls(torch.from_numpy(labels), torch.from_numpy(copies), levels[::-1], nodes)

    def to(self, device: torch.device) -> "Forest":
        levels = [level.to(device) for level in self.levels]
        return Forest(self.labels.to(device), self.copies.to(device), levels, self.nodes.to(device))


def grow_forest(edges: PreparedGraph, nodes: PreparedGraph, labels: Tensor, edge_labels: Tensor, depth: int) -> Forest:
    """The forest of a batch, on the CPU. A node counts as often as the elements of `nodes` read it.

    `edge_labels` are numbers below 2³², in the order of the elements of `edges`.
    """
    edges, nodes = edges.to("cpu"), nodes.to("cpu")
    check_graph(edges)
    check_graph(nodes)
    sizes = edges.num_groups, edges.num_sources, nodes.num_sources
    if edges.source is None or set(sizes) != {len(labels)} or len(edge_labels) != len(edges.source):
        raise HolderError(f"The graph or the batch was not prepared for these {len(labels)} nodes and their edges.")
    ptr, source, of_edges = (tensor.contiguous().numpy() for tensor in (edges.ptr, edges.source, edge_labels))
    values = labels.contiguous().numpy()
    colours, first = number_lists(values, np.zeros(len(values) + 1, np.int64), values[:0])
    depths = []
    for _ in range(depth):
        words = np.empty_like(source)
        numbering.sorted_messages(ptr, source, colours, of_edges, words)
        colours, trees = Trees(colours, ptr, words).distinct()
        depths.append(trees)
    read = colours if nodes.source is None else colours.take(nodes.source.numpy())
    return Forest.of(values.take(first), depths, read, nodes.ptr.numpy(), edges.max_size)


def number_rows(*matrices: Tensor) -> tuple[Tensor, Tensor]:
    """A number for each row of these matrices side by side, equal where all bits are; and each number's first row."""
    columns = [m.double().view(torch.int64) if m.is_floating_point() else m.long() for m in matrices]
    words = torch.cat([column.unsqueeze(-1).flatten(1) for column in columns], dim=1).cpu().numpy()
    count, width = words.shape
    numbers, first = number_lists(np.zeros(count, np.int64), np.arange(count + 1) * width, words.ravel())
    return torch.from_numpy(numbers), torch.from_numpy(first)


def number_lists(heads: ndarray, ptr: ndarray, words: ndarray) -> tuple[ndarray, ndarray]:
    """A number for each list (heads[i], words[ptr[i]:ptr[i + 1]]), and each number's first list."""
    numbers, first = np.empty_like(heads), np.empty_like(heads)
    table = np.full(2 << len(heads).bit_length(), -1, np.int32)
    return numbers, first[: numbering.number_lists(heads, ptr, words, table, numbers, first)]


def _groups(ptr: ndarray, source: ndarray, num_sources: int, max_size: int) -> PreparedGraph:
    index, source_ptr, elements = np.empty_like(source), np.zeros(num_sources + 2, np.int64), np.empty_like(source)
    numbering.prepare(ptr, source, index, source_ptr, elements)
    tensors: Any = [torch.from_numpy(array) for array in (ptr, index, source, source_ptr[:-1], elements)]
    return PreparedGraph(tensors[0], tensors[1], num_sources, max_size, *tensors[2:])
