"""Batch norm, and the one place that says how much each row counts in it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from holder.kernels.fallback import use_reference
from holder.nn.weighted_norm import Shares, weighted_norm

Rows = Literal["nodes", "edges", "graphs", "bag_nodes", "bag_edges"]
"""What the rows of a norm's input are. The last two are the nodes and edges of ESAN's subgraphs."""


class _Current(threading.local):  # torch.compile can read a thread's attributes, but not a ContextVar
    def __init__(self) -> None:
        self.weights: dict[str, Tensor | None] = {}
        self.shares: dict[tuple[str, torch.dtype], Shares] = {}  # of those weights, found by the first norm


_current = _Current()


@contextmanager
def weighted_rows(**weights: Tensor | None) -> Iterator[None]:
    """Inside `with weighted_rows(nodes=w)`, every `BatchNorm` over nodes counts row i w[i] times.

    The keywords are kinds of `Rows`. A row that stands for several equal ones has their number as its weight, and a
    row of padding has weight 0.
    """
    before = _current.weights, _current.shares
    _current.weights, _current.shares = {**before[0], **weights}, {}
    try:
        yield
    finally:
        _current.weights, _current.shares = before


def rows_are_weighted() -> bool:
    """Whether this call runs inside `weighted_rows`."""
    return any(weights is not None for weights in _current.weights.values())


class BatchNorm(nn.BatchNorm1d):
    """Batch norm whose rows may have weights: those of `weighted_rows`, or else `copies`, if it is given.

    A batch of fewer than two rows has no variance: it is normalised with the running statistics.
    """

    rows: Rows = "nodes"

    def row_weights(self) -> Tensor | None:
        return _current.weights.get(self.rows)

    def forward(self, x: Tensor, copies: Tensor | None = None) -> Tensor:
        weights = self.row_weights() if copies is None else copies
        if self.training and weights is not None:
            return self._weighted(x, weights)
        if self.training and x.size(0) > 1:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)

    def _weighted(self: Any, x: Tensor, weights: Tensor) -> Tensor:
        dtype = self.weight.dtype
        rows: Shares | None
        if use_reference() or weights is not self.row_weights():
            rows = Shares.of(weights.to(dtype))
        elif (rows := _current.shares.get((self.rows, dtype))) is None:
            rows = _current.shares[self.rows, dtype] = Shares.of(weights.to(dtype))
        running = self.running_mean, self.running_var
        out, mean, variance = weighted_norm(x.to(dtype), self.weight, self.bias, rows, *running, self.eps)
        self.track(mean, variance * rows.unbiasing, rows.enough)
        return out

    @torch.no_grad()
    def track(self: Any, mean: Tensor, unbiased_variance: Tensor, batches: Tensor | int = 1) -> None:
        """Move the running statistics towards those of a batch."""
        self.num_batches_tracked += batches
        rate = 1 / max(int(self.num_batches_tracked), 1) if self.momentum is None else self.momentum
        self.running_mean.lerp_(mean, rate)
        self.running_var.lerp_(unbiased_variance, rate)


def label_rows(module: nn.Module, **labels: Rows) -> None:
    """Say what the batch norms inside `module` see. With `nodes="edges"`, those that were over nodes are over edges."""
    for norm in module.modules():
        if isinstance(norm, BatchNorm):
            norm.rows = labels.get(norm.rows, norm.rows)
