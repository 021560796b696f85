"""The distinct trees of a graph, depth by depth.

A node's tree of depth 0 is its label. Its tree of depth k is its own tree of depth k − 1, and the multiset of its
edges' labels, each with the tree of depth k − 1 of the edge's source. Nodes with one tree of depth k have one state
after k layers, so layer k needs one row for each tree of depth k, and reads those of depth k − 1.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from holder.kernels.graph import PreparedGraph
from holder.kernels.numba.bounds import check_graph
from holder.kernels.trees import numbering
from holder.support.errors import HolderError


@dataclass(frozen=True)
class Level:
    """The T trees of one depth, in terms of those of the depth before."""

    edges: PreparedGraph  # from the neighbours' trees to these
    edge_labels: Tensor  # [edges]
    own: PreparedGraph  # T groups of one element: the root's own tree
    copies: Tensor  # [T]: how many nodes have this tree
    first: Tensor  # [T]: the first of them

    def to(self, device: torch.device) -> "Level":
        return replace(self, **{name: value.to(device) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Forest:
    first: Tensor  # the first node of each tree of depth 0
    copies: Tensor  # how many nodes have it
    levels: list[Level]  # of the depths from 1 on
    nodes: PreparedGraph  # the groups of a readout, whose elements read the deepest trees

    def to(self, device: torch.device) -> "Forest":
        levels = [level.to(device) for level in self.levels]
        return Forest(self.first.to(device), self.copies.to(device), levels, self.nodes.to(device))


def number_rows(*matrices: Tensor) -> tuple[Tensor, Tensor]:
    """A number for each row of these matrices side by side, equal where all bits are; and each number's first row."""
    columns = [m.double().view(torch.int64) if m.is_floating_point() else m.long() for m in matrices]
    words = torch.cat([column.unsqueeze(-1).flatten(1) for column in columns], dim=1).cpu().numpy()
    count, width = words.shape
    numbers, first = _number(np.zeros(count, np.int64), np.arange(count + 1) * width, words.ravel())
    return torch.from_numpy(numbers), torch.from_numpy(first)


def grow_forest(edges: PreparedGraph, nodes: PreparedGraph, labels: Tensor, edge_labels: Tensor, depth: int) -> Forest:
    """The trees up to `depth`, on the CPU. `edge_labels` are numbers below 2³², in the order of the elements.

    A node counts as often as the elements of `nodes` read it.
    """
    edges, nodes = edges.to("cpu"), nodes.to("cpu")
    check_graph(edges)
    check_graph(nodes)
    sizes = edges.num_groups, edges.num_sources, nodes.num_sources
    if edges.source is None or set(sizes) != {len(labels)} or len(edge_labels) != len(edges.source):
        raise HolderError(f"The graph or the batch was not prepared for these {len(labels)} nodes and their edges.")
    ptr, source, edge_words = (tensor.contiguous().numpy() for tensor in (edges.ptr, edges.source, edge_labels))
    readers = None if nodes.source_ptr is None else nodes.source_ptr.diff().numpy()

    def copies(colours: np.ndarray) -> Tensor:
        return torch.from_numpy(np.bincount(colours, readers))

    colours, first = (tensor.numpy() for tensor in number_rows(labels))
    roots, root_copies = torch.from_numpy(first), copies(colours)
    levels, words = [], np.empty_like(source)
    for _ in range(depth):
        before, known = colours, len(first)
        numbering.sorted_messages(ptr, source, before, edge_words, words)
        colours, first = _number(before, ptr, words)
        new_ptr, (index, sources, chosen) = np.empty(len(first) + 1, np.int64), np.empty((3, len(words)), np.int64)
        numbering.select_lists(first, ptr, words, new_ptr, index, sources, chosen)
        count, each = new_ptr[-1], np.arange(len(first) + 1)
        level = Level(
            _reading(new_ptr, index[:count], sources[:count], known, edges.max_size),
            torch.from_numpy(chosen[:count]),
            _reading(each, each[:-1], before.take(first), known, 1),
            copies(colours),
            torch.from_numpy(first),
        )
        levels.append(level)
    read = colours if nodes.source is None else colours.take(nodes.source.numpy())
    groups = _reading(nodes.ptr.numpy(), nodes.index.numpy(), read, len(first), nodes.max_size)
    return Forest(roots, root_copies, levels, groups)


def _number(heads: np.ndarray, ptr: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    numbers, first = np.empty_like(heads), np.empty_like(heads)
    table = np.full(2 << len(heads).bit_length(), -1, np.int32)
    return numbers, first[: numbering.number_lists(heads, ptr, words, table, numbers, first)]


def _reading(ptr: np.ndarray, index: np.ndarray, source: np.ndarray, num_sources: int, max_size: int) -> PreparedGraph:
    source_ptr, source_elements = np.zeros(num_sources + 2, np.int64), np.empty_like(source)
    numbering.transpose(source, source_ptr, source_elements)
    by_source = map(torch.from_numpy, (source, source_ptr[:-1], source_elements))
    return PreparedGraph(torch.from_numpy(ptr), torch.from_numpy(index), num_sources, max_size, *by_source)
