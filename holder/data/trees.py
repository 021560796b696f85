"""A store whose batches come with the distinct trees of their ESAN bags. They are numbered once, and cached."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from holder.data.batch import GraphBatch
from holder.data.io.cache import cached
from holder.data.store import GraphStore, Indices
from holder.kernels.bags import Bags, make_bags
from holder.kernels.trees.catalogue import BatchTrees, Catalogue, NodesWithTrees, bag_labels
from holder.kernels.trees.forest import number_rows
from holder.support.errors import HolderError

FORMAT = 1  # raise this when the catalogue's layout or its numbering changes
PART_SLOTS = 2**17  # nodes of the bags that are built at a time


@dataclass(frozen=True)
class BagSettings:
    policy: str
    hops: int
    depth: int
    reads_edge_attr: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeStore(GraphStore):
    """A store on the CPU, for a DS model with these `bags` and no positional encoding."""

    bags: BagSettings
    keep: bool = True  # the catalogue goes into the cache

    def cut(self, indices: Indices) -> GraphBatch:
        batch, graphs = super().cut(indices), np.asarray(indices, dtype=np.int64)
        if len(batch.x) == 0:
            return batch
        labels, edge_labels = self._labels
        trees = BatchTrees(
            self.catalogue.cut(graphs, batch.edges.max_size),
            _one_of_each(labels, self.node_ptr, graphs),
            _one_of_each(edge_labels, self.edge_ptr, graphs),
            torch.from_numpy(self.catalogue.sizes[graphs]),
        )
        settings = "ds", self.bags.policy, self.bags.hops, self.bags.depth
        edge_attr = batch.edge_attr.clone() if self.bags.reads_edge_attr and batch.edge_attr is not None else None
        inputs = batch.x.clone(), None, edge_attr, batch.edges.edge_index
        return replace(batch, nodes=NodesWithTrees(**vars(batch.nodes), trees=trees, settings=settings, inputs=inputs))

    @cached_property
    def catalogue(self) -> Catalogue:
        build = cache(lambda: Catalogue.of(self._parts(), self.bags.depth, self.node_ptr.diff().numpy()))
        if not self.keep:
            return build()
        key = {"kind": "trees", "format": FORMAT, **vars(self.bags), "graphs": replace(self, y=None).digest()}
        try:
            return Catalogue.from_state(cached(key, lambda: build().state()))
        except HolderError:  # a cache that cannot be written
            return build()

    @cached_property
    def _labels(self) -> tuple[Tensor, Tensor]:
        if self.edge_attr is None or not self.bags.reads_edge_attr:
            return number_rows(self.x)[0], torch.zeros_like(self.edges.index)
        return number_rows(self.x)[0], number_rows(self.edge_attr)[0]

    def _parts(self) -> Iterator[tuple[Bags, Tensor, Tensor]]:
        (labels, edge_labels), policy = self._labels, self.bags.policy
        part_of_graph = self.node_ptr.diff().square().cumsum(0) // PART_SLOTS
        for graphs in torch.arange(len(self)).split(part_of_graph.unique(return_counts=True)[1].tolist()):
            batch = super().cut(graphs)
            bags = make_bags(batch.edges, batch.nodes, policy, hops=self.bags.hops, share_isolated=True)
            own = labels[self.node_ptr[graphs[0]] :], edge_labels[self.edge_ptr[graphs[0]] :]
            yield bags, *bag_labels(bags, *own, policy == "ego_plus")


def _one_of_each(labels: Tensor, ptr: Tensor, graphs: np.ndarray) -> Tensor:
    """For each label up to the largest in these graphs, a row of their batch that has it, or else row 0."""
    array, starts = labels.numpy(), ptr.numpy()
    own = np.concatenate([array[starts[g] : starts[g + 1]] for g in graphs])
    rows = np.zeros(own.max(initial=-1) + 1, np.int64)
    present, first = np.unique(own, return_index=True)
    rows[present] = first
    return torch.from_numpy(rows)
