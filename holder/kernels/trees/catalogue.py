"""The distinct trees of all bags of a dataset, numbered once. A batch then needs no bags: it looks its trees up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from holder.kernels.bags import Bags
from holder.kernels.graph import PreparedGraph
from holder.kernels.trees.forest import Forest, Trees, number_values, refine
from holder.kernels.trees.numbering import LABEL_BITS


@dataclass(frozen=True)
class BatchTrees:
    """The forest of a batch or of its bags, and where the features of its labels are found."""

    forest: Forest  # its labels are those of `bag_labels`, if there are bags
    node_of_label: Tensor  # a node of the batch that has it
    edge_of_label: Tensor  # likewise, in the caller's order of edges
    sizes: Tensor | None = None  # [graphs]: the number of subgraphs of each graph


@dataclass(frozen=True, kw_only=True)
class NodesWithTrees(PreparedGraph):
    """A batch's nodes by graph, with the trees of its bags."""

    trees: BatchTrees
    settings: tuple  # the architecture, policy, hops and depth that they are for
    inputs: tuple[Tensor | None, ...]  # copies of the x, encoding, edge_attr and edge_index that they were found from

    def trees_for(self, settings: tuple, *inputs: Tensor | None) -> BatchTrees | None:
        """The trees, unless the model is another or the batch has been changed, as an augmentation would."""
        pairs = zip(self.inputs, inputs, strict=True)
        same = (a is b if a is None or b is None else a.device == b.device and torch.equal(a, b) for a, b in pairs)
        return self.trees if settings == self.settings and all(same) else None


def bag_labels(bags: Bags, labels: Tensor, edge_labels: Tensor, marks_centre: bool) -> tuple[Tensor, Tensor]:
    """The labels of a bag's rows, which are twice their nodes', plus 1 for a marked centre; and those of its edges."""
    rows = 2 * labels.index_select(0, bags.node_origin.cpu())
    return rows + bags.is_root.cpu() if marks_centre else rows, edge_labels.index_select(0, bags.edge_origin.cpu())


@dataclass(frozen=True)
class Catalogue:
    depths: list[Trees]  # from depth 1 on. The trees of depth 0 are the labels themselves
    deepest: ndarray  # [slots]: the tree of each node of each subgraph of each graph
    sizes: ndarray  # [graphs]: the number of subgraphs
    node_counts: ndarray  # [graphs]

    @classmethod
    def of(cls, parts: Iterable[tuple[Bags, Tensor, Tensor]], depth: int, node_counts: ndarray) -> "Catalogue":
        """From the bags of the dataset, some graphs at a time, each with their `bag_labels`."""
        names, own_trees, reads, sizes = [], [], [], []
        for bags, labels, edge_labels in parts:
            distinct, trees, read = refine(bags.edges, bags.nodes, labels, edge_labels, depth)
            names.append(distinct)
            own_trees.append(trees)
            reads.append(read)
            sizes.append(bags.sizes.numpy())
        depths = []
        for _ in range(depth):  # names[i] turns the numbers of part i into the dataset's
            renamed = [trees.pop(0).renamed(name) for trees, name in zip(own_trees, names, strict=True)]
            numbers, distinct_trees = _joined(renamed).distinct()
            names = np.split(numbers, np.cumsum([len(trees.own) for trees in renamed[:-1]], dtype=np.int64))
            depths.append(distinct_trees)
        deepest = np.concatenate([name.take(read) for name, read in zip(names, reads, strict=True)])
        return cls(depths, deepest, np.concatenate(sizes), node_counts)

    def cut(self, graphs: ndarray, max_degree: int) -> Forest:
        """The forest of these graphs' bags. It is found from the deepest trees down."""
        slots = self.sizes * self.node_counts
        ends = slots.cumsum()
        read, chosen = number_values(np.concatenate([self.deepest[ends[g] - slots[g] : ends[g]] for g in graphs]))
        depths = []
        for all_trees in self.depths[::-1]:
            trees = all_trees.select(chosen)
            numbers, chosen = number_values(np.concatenate([trees.own, trees.sources]))
            own, sources = np.split(numbers, [len(trees.own)])
            depths.append(Trees(own, trees.ptr, sources << LABEL_BITS | trees.labels))
        ptr = np.append(0, self.node_counts[graphs].repeat(self.sizes[graphs]).cumsum())
        return Forest.of(chosen, depths[::-1], read, ptr, max_degree)

    def state(self) -> dict[str, Any]:
        """Plain tensors, which `from_state` takes."""
        arrays = {name: torch.from_numpy(array) for name, array in vars(self).items() if name != "depths"}
        depths = (dict(zip(Trees._fields, map(torch.from_numpy, trees), strict=True)) for trees in self.depths)
        return arrays | {"depths": dict(enumerate(depths))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Catalogue":
        depths = [Trees(*(trees[name].numpy() for name in Trees._fields)) for trees in state["depths"].values()]
        return cls(depths, *(state[name].numpy() for name in ("deepest", "sizes", "node_counts")))


def _joined(parts: list[Trees]) -> Trees:
    ptr = np.append(0, np.concatenate([np.diff(part.ptr) for part in parts]).cumsum())
    return Trees(np.concatenate([part.own for part in parts]), ptr, np.concatenate([part.words for part in parts]))
