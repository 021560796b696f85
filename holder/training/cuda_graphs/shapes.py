"""The few shapes to which batches are padded."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from holder.training.cuda_graphs.tables import Tables

SAMPLES = 2000  # random batches of each length, so that about one batch in a thousand fits no shape
# Each shape has room for this share of the sample, from the smallest batch up.
FULL_BATCH_SHARES = (0.2, 0.45, 0.68, 0.85, 0.96, 1.0)
LAST_BATCH_SHARES = (0.7, 1.0)


@dataclass(frozen=True)
class Shape:
    graphs: int  # the real ones, which come first
    rows: tuple[int, ...]  # of each of the tables' kinds, with the padding
    example: np.ndarray = field(compare=False)  # the graphs of a batch that fits


class Shapes:
    """At most 8 shapes for `graphs` in batches of `size`. They do not depend on the seed or the number of epochs."""

    def __init__(self, tables: Tables, graphs: Tensor, size: int, *, shuffle: bool) -> None:
        self.counts, self.limits = tables.host_counts, tables.limits()
        random, lengths = np.random.default_rng(0), (size, len(graphs) % size)
        self.all: list[Shape] = []
        for length, shares in zip(lengths, (FULL_BATCH_SHARES, LAST_BATCH_SHARES), strict=True):
            if not 0 < length <= len(graphs):
                continue
            if shuffle:
                batches = [random.choice(graphs.numpy(), length, replace=False) for _ in range(SAMPLES)]
            else:
                batches = [batch.numpy() for batch in graphs.split(size) if len(batch) == length]
            real = np.array([self.real_rows(batch) for batch in batches])
            order = real.sum(1).argsort(kind="stable")
            groups = [order[: max(1, round(share * len(order)))] for share in shares]
            self.all += dict.fromkeys(Shape(length, self._cover(real[part]), batches[part[-1]]) for part in groups)

    def real_rows(self, graphs: np.ndarray) -> np.ndarray:
        """How many rows of each kind these graphs have."""
        return self.counts.take(graphs, 1).sum(1)

    def fitting(self, graphs: np.ndarray) -> Shape | None:
        """The smallest shape that holds this batch, and has enough padding rows for its padding to link to."""
        real = self.real_rows(graphs).tolist()
        for shape in self.all:
            spare = [rows - used for rows, used in zip(shape.rows, real, strict=True)]
            holds = shape.graphs == len(graphs) and min(spare) >= 0
            if holds and all(spare[kind] <= most * spare[target] for kind, target, most in self.limits):
                return shape
        return None

    def _cover(self, real: np.ndarray) -> tuple[int, ...]:
        """The fewest rows that all of these batches [batches, kinds] fit."""
        rows = real.max(0)
        for kind, target, most in self.limits:
            needed = -((real[:, kind] - rows[kind]) // most)
            rows[target] = max(rows[target], (real[:, target] + needed).max())
        return tuple(rows.tolist())
