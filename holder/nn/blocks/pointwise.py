"""Norms, activations and dropout: what acts on the rows of a layer's output. On the CPU, one kernel does all three."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from holder.kernels.dispatch import backend_name
from holder.support.errors import HolderError, check_choice

ACTIVATIONS = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "elu": nn.ELU,
    "silu": nn.SiLU,
    "leaky_relu": nn.LeakyReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}
FUSE_FROM = 2**13  # entries; below this, torch's own operations cost less than a call of the kernel


def suits_numba(rows: Tensor, entries: int) -> bool:
    """Whether work on so many entries of a matrix like `rows` goes to the numba kernels."""
    return (
        not torch.compiler.is_compiling()
        and rows.is_cpu
        and rows.dim() == 2
        and entries >= FUSE_FROM
        and rows.dtype in (torch.float32, torch.float64)
        and backend_name(rows.device) == "numba"
    )


class BatchNorm(nn.BatchNorm1d):
    """Batch norm in which row i may stand for `copies[i]` equal rows.

    A batch of fewer than two rows has no variance: it is normalised with the running statistics.
    """

    def forward(self, x: Tensor, copies: Tensor | None = None) -> Tensor:
        if suits_numba(x, x.numel()) and x.dtype == self.weight.dtype:
            return _fused(x, self, copies)
        if not self.measures(x):
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        if copies is None:
            return super().forward(x)
        copies = copies.to(self.weight.dtype)
        count = copies.sum()
        shares = (copies / count).unsqueeze(1)
        mean = (shares * x).sum(dim=0)
        centred = x - mean
        variance = (shares * centred.square()).sum(dim=0)
        self.track(mean, variance * count / (count - 1).clamp(min=1))
        return torch.addcmul(self.bias, centred, self.weight * (variance + self.eps).rsqrt())

    def measures(self, x: Tensor) -> bool:
        """Whether x is normalised with its own statistics."""
        return self.training and x.size(0) > 1

    @torch.no_grad()
    def track(self: Any, mean: Tensor, unbiased_variance: Tensor) -> None:
        """Move the running statistics towards those of a batch."""
        self.num_batches_tracked += 1
        rate = 1 / int(self.num_batches_tracked) if self.momentum is None else self.momentum
        self.running_mean.lerp_(mean, rate)
        self.running_var.lerp_(unbiased_variance, rate)


class Dropout(nn.Dropout):
    """Dropout, whose mask on the CPU is a hash of a few numbers from torch's generator."""

    def forward(self, x: Tensor) -> Tensor:
        return _fused(x, p=self.p) if self.training and suits_numba(x, x.numel()) else super().forward(x)


NORMS = {"batch": BatchNorm, "layer": nn.LayerNorm}


def make_norm(name: str | None, channels: int) -> nn.Module | None:
    if name is None:
        return None
    check_choice("norm", name, NORMS)
    return NORMS[name](channels)


def make_activation(name: str | None) -> nn.Module | None:
    if name is None:
        return None
    check_choice("activation", name, ACTIVATIONS)
    return ACTIVATIONS[name]()


def make_dropout(p: float) -> Dropout | None:
    if not 0 <= p < 1:
        raise HolderError(f"dropout is the share of entries to drop, at least 0 and below 1, but is {p}.")
    return Dropout(p) if p else None


def active_rate(dropout: nn.Dropout | None) -> float:
    """The share of entries that it drops now, which is none outside training."""
    return float(dropout.p) if dropout is not None and dropout.training else 0.0


def finish_rows(
    y: Tensor,
    norm: nn.Module | None = None,
    activation: nn.Module | None = None,
    dropout: nn.Dropout | None = None,
    residual: Tensor | None = None,
    copies: Tensor | None = None,
) -> Tensor:
    """residual + dropout(activation(norm(y))), leaving out what is None."""
    p = active_rate(dropout)
    fuse = suits_numba(y, y.numel()) and (residual is None or residual.dtype == y.dtype)
    simple = activation is None or type(activation) is nn.ReLU
    if isinstance(norm, BatchNorm):
        if fuse and simple and type(norm) is BatchNorm and y.dtype == norm.weight.dtype:
            return _fused(y, norm, copies, activation is not None, p, residual)
        y = norm(y, copies)
    elif norm is not None:
        y = norm(y)
    if activation is not None:
        y = activation(y)
    if p and fuse:
        return _fused(y, p=p, residual=residual)
    y = F.dropout(y, p) if p else y
    return y if residual is None else y + residual


def _fused(
    y: Tensor,
    norm: Any = None,
    copies: Tensor | None = None,
    relu: bool = False,
    p: float = 0.0,
    residual: Tensor | None = None,
) -> Tensor:
    from holder.kernels.numba.row_ops import FinishRows, statistics

    y = y.contiguous()
    if norm is None:
        return FinishRows.apply(y, residual, None, None, None, relu, p)
    if y.size(1) != norm.num_features:
        raise HolderError(f"The norm was built for {norm.num_features} columns, but its input has {y.size(1)}.")
    mean, variance, count = norm.running_mean, norm.running_var, None
    if norm.measures(y):
        mean, variance, count = statistics(y, copies)
        norm.track(mean, variance * (count / max(count - 1, 1)))
    return FinishRows.apply(y, residual, norm.weight, norm.bias, (mean, variance + norm.eps, copies, count), relu, p)
