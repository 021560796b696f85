"""Norms, activations and dropout: what acts on the rows of a layer's output."""

from torch import Tensor, nn

from holder.nn import fast
from holder.nn.norm import BatchNorm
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


class Dropout(nn.Dropout):
    """Dropout, whose mask on the CPU is a hash of a few numbers from torch's generator."""

    def forward(self, x: Tensor) -> Tensor:
        out = fast.finish_rows(x, dropout=self)
        return super().forward(x) if out is None else out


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


def finish_rows(
    y: Tensor,
    norm: nn.Module | None = None,
    activation: nn.Module | None = None,
    dropout: nn.Dropout | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """residual + dropout(activation(norm(y))), leaving out what is None."""
    if (out := fast.finish_rows(y, norm, activation, dropout, residual)) is not None:
        return out
    for step in (norm, activation, dropout):
        if step is not None:
            y = step(y)
    return y if residual is None else y + residual
