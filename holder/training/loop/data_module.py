"""Batches cut from one collated store, and shared among the ranks."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from holder.config.schema import Config
from holder.data.batch import GraphBatch
from holder.data.store import GraphStore

STORE_SHARE = 0.25  # the store moves to a GPU if it takes at most this share of the free memory


def derived_seed(*parts: int) -> int:
    return int(np.random.SeedSequence([len(parts), *parts]).generate_state(1)[0])


class RankBatch:
    """A rank's part of one batch. Not a dataclass, so that Lightning does not walk through it at every step."""

    def __init__(self, store: GraphStore, graphs: Tensor, whole: Tensor, labels: int) -> None:
        self.store, self.whole = store, whole
        self.graphs = graphs  # their numbers; empty on a rank that is left over, whose batch is then a stand-in
        self.labels = labels  # in the whole batch, over all ranks
        self.device: torch.device | None = None  # None is wherever the store puts it

    @cached_property
    def batch(self) -> GraphBatch:
        """It is cut when it is first read, which a replayed step never does."""
        batch = self.store.cut(self.graphs if len(self.graphs) else self.whole[:1])
        return batch if self.device is None or batch.x.device == self.device else batch.to(self.device)


class Batches:
    """`graphs` in batches of `size`. With a `seed`, each `epoch` has its own order, the same on every rank."""

    def __init__(
        self,
        store: GraphStore,
        graphs: Tensor,
        label_counts: Tensor,
        size: int,
        *,
        seed: int | None = None,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        self.store, self.graphs, self.label_counts, self.size = store, graphs, label_counts, size
        self.seed, self.rank, self.ranks = seed, rank, ranks
        self.epoch = 0

    def __len__(self) -> int:
        return math.ceil(len(self.graphs) / self.size)

    def __iter__(self) -> Iterator[RankBatch]:
        graphs = self.graphs
        if self.seed is not None:
            graphs = graphs[np.random.default_rng([self.seed, self.epoch]).permutation(len(graphs))]
        for whole in graphs.split(self.size):
            own = whole.tensor_split(self.ranks)[self.rank]
            yield RankBatch(self.store, own, whole, int(self.label_counts[whole].sum()))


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


class FoldData(pl.LightningDataModule):
    """The training and validation batches of one fit."""

    def __init__(self, config: Config, store: GraphStore, parts: dict[str, Tensor], counts: Tensor, seed: int) -> None:
        super().__init__()
        self.config, self.store, self.parts, self.counts, self.seed = config, store, parts, counts, seed

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        device = self.trainer.strategy.root_device
        if device.type == "cuda" and self.store.nbytes <= STORE_SHARE * torch.cuda.mem_get_info(device)[0]:
            self.store = self.store.to(device)
        config, place = self.config, {"rank": self.trainer.global_rank, "ranks": self.trainer.world_size}
        seed = self.seed if config.shuffle else None
        self.train = Batches(self.store, self.parts["train"], self.counts, config.batch_size, seed=seed, **place)
        self.val = Batches(self.store, self.parts["val"], self.counts, config.batch_size, **place)

    def train_dataloader(self) -> Batches:
        return self.train

    def val_dataloader(self) -> Batches:
        return self.val

    def transfer_batch_to_device(self, batch: RankBatch, device: torch.device, dataloader_idx: int) -> RankBatch:
        batch.device = device
        return batch
