"""From a graph's vector to its prediction."""

from itertools import pairwise

from torch import nn

from holder.nn.blocks.pointwise import make_activation, make_dropout
from holder.nn.norm import BatchNorm, Rows
from holder.support.errors import HolderError


class Head(nn.Sequential):
    """`num_layers` times (dropout, linear), with the activation between. Inside it is as wide as its input by default.

    The paper's heads are: ReLU and no dropout (TU datasets); three layers with GELU and dropout (peptides); two layers
    with ReLU, twice as wide inside as their input (ESAN).

    With `norm_over`, which is "graphs" or "nodes", a batch norm of those rows comes first.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_layers: int = 1,
        *,
        hidden_channels: int | None = None,
        activation: str = "relu",
        dropout: float = 0.0,
        norm_over: Rows | None = None,
    ) -> None:
        if num_layers < 1:
            raise HolderError(f"The head needs at least one layer, but has {num_layers}.")
        widths = [in_channels, *[hidden_channels or in_channels] * (num_layers - 1), out_channels]
        modules: list[nn.Module | None] = []
        if norm_over is not None:
            modules.append(norm := BatchNorm(in_channels))
            norm.rows = norm_over
        for width, next_width in pairwise(widths):
            modules += [make_dropout(dropout), nn.Linear(width, next_width), make_activation(activation)]
        super().__init__(*(module for module in modules[:-1] if module is not None))
        self.out_channels = out_channels
