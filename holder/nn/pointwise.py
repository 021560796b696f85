"""Norms, activations and dropout: what acts on the rows of a layer's output."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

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


class BatchNorm(nn.BatchNorm1d):
    """Batch norm in which row i may stand for `copies[i]` equal rows.

    A batch of fewer than two rows has no variance: it is normalised with the running statistics.
    """

    def forward(self, x: Tensor, copies: Tensor | None = None) -> Tensor:
        if not self.training or x.size(0) < 2:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        if copies is None:
            return super().forward(x)
        count = copies.sum()
        shares = (copies / count).unsqueeze(1)
        mean = (shares * x).sum(dim=0)
        centred = x - mean
        variance = (shares * centred.square()).sum(dim=0)
        self.track(mean, variance, count)
        return torch.addcmul(self.bias, centred, self.weight * (variance + self.eps).rsqrt())

    @torch.no_grad()
    def track(self, mean: Tensor, variance: Tensor, count: Tensor) -> None:
        """Move the running statistics towards those of a batch of `count` rows."""
        running: Any = self
        running.running_mean.lerp_(mean, self.momentum)
        running.running_var.lerp_(variance * count / (count - 1).clamp(min=1), self.momentum)
        running.num_batches_tracked += 1


class LayerNorm(nn.LayerNorm):
    """Layer norm of each row by itself, called like `BatchNorm`."""

    def forward(self, x: Tensor, copies: Tensor | None = None) -> Tensor:
        return super().forward(x)


NORMS = {"batch": BatchNorm, "layer": LayerNorm}


def make_norm(name: str | None, channels: int) -> nn.Module | None:
    if name is None:
        return None
    check_choice("norm", name, NORMS)
    return NORMS[name](channels)


def make_activation(name: str | None) -> nn.Module:
    if name is None:
        return nn.Identity()
    check_choice("activation", name, ACTIVATIONS)
    return ACTIVATIONS[name]()


def make_dropout(p: float) -> nn.Module:
    if not 0 <= p < 1:
        raise HolderError(f"dropout is the share of entries to drop, at least 0 and below 1, but is {p}.")
    return nn.Dropout(p) if p else nn.Identity()
