"""Batches cut from one collated store, and shared among the ranks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from holder.data.batch import GraphBatch
from holder.data.store import GraphStore

STORE_SHARE = 0.25  # the store moves to a GPU if it takes at most this share of the free memory


class RankBatch:
    """A rank's part of one batch. Not a dataclass, so that Lightning does not walk through it at every step."""

    def __init__(self, batches: "Batches", whole: Tensor) -> None:
        self.batches, self.whole = batches, whole
        self.graphs = whole.tensor_split(batches.ranks)[batches.rank]  # with none, `batch` is a stand-in
        self.labels = int(batches.label_counts[whole].sum())  # over all ranks

    @cached_property
    def batch(self) -> GraphBatch:
        """It is cut when it is first read, which a replayed step never does."""
        batch = self.batches.store.cut(self.graphs if len(self.graphs) else self.whole[:1])
        return batch if batch.x.device == self.batches.device else batch.to(self.batches.device)


@dataclass
class Batches:
    """The first `count` batches of `size` graphs, by default all."""

    store: GraphStore
    graphs: Tensor
    label_counts: Tensor  # of each graph of the store
    size: int
    device: torch.device
    rank: int = 0
    ranks: int = 1
    count: int | None = None
    order: list[int] | None = None  # the seed of a shuffle, the same on every rank

    def __len__(self) -> int:
        return batch_count(len(self.graphs), self.size, self.count)

    def __iter__(self) -> Iterator[RankBatch]:
        graphs = self.graphs
        if self.order is not None:
            graphs = graphs[np.random.default_rng(self.order).permutation(len(graphs))]
        for whole in graphs.split(self.size)[: self.count]:
            yield RankBatch(self, whole)


def node_part(store: GraphStore, rows: Tensor, counts: Tensor) -> tuple[GraphStore, Tensor, Tensor]:
    """The store in which only these nodes are scored, their graphs, and each graph's sum of their `counts`."""
    scored, graphs = torch.zeros(len(counts), dtype=torch.bool).index_fill(0, rows, True), store.graphs_of(rows)
    by_graph = counts.new_zeros(len(store)).index_add(0, graphs, counts[rows])
    return store.with_columns("node", scored=scored.to(store.x.device)), graphs.unique(), by_graph


def placed(store: GraphStore, device: torch.device) -> GraphStore:
    """The store on the device, if there is room for it."""
    fits = device.type == "cuda" and store.nbytes <= STORE_SHARE * torch.cuda.mem_get_info(device)[0]
    return store.to(device) if fits else store


def batch_count(graphs: int, batch_size: int, limit: float | None) -> int:
    """How many batches `limit` (a count, or a share) leaves: at least one."""
    whole = math.ceil(graphs / batch_size)
    if limit is None:
        return whole
    return min(whole, limit) if isinstance(limit, int) else max(1, int(limit * whole))


def limited(graphs: Tensor, batch_size: int, limit: float | None) -> Tensor:
    """The graphs of `limit` batches (a count, or a share), spread over the set, since files are often sorted."""
    if limit is None:
        return graphs
    count = batch_count(len(graphs), batch_size, limit) * batch_size
    return graphs[np.sort(np.random.default_rng(0).permutation(len(graphs))[:count])]
