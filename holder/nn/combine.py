"""The ways to combine a node's own state x with the aggregate y of its neighbours. None has a bias."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, Parameter

from holder.kernels.products import linear_sum
from holder.nn.init import INITS, fan_in_, sphere_
from holder.support.errors import check_choice

COMBINES = ("linear_combination", "ltsum", "concat", "concat_project")


class Combine(Module):
    """(x [..., in_channels], y [..., message_channels]) -> [..., out_channels]."""

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels

    def reset_parameters(self) -> None:
        pass


class LinearCombination(Combine):
    """αx + y, with one scalar α drawn from U[−1, 1]."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.alpha = Parameter(torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.uniform_(self.alpha, -1, 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.addcmul(y, self.alpha, x)


class LTSum(Combine):
    """Ax + y."""

    def __init__(self, in_channels: int, out_channels: int, init: str) -> None:
        super().__init__(out_channels)
        self.init = init
        self.weight = Parameter(torch.empty(out_channels, in_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _draw(self.weight, self.init, published_std=0.05)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.addmm(y, x, self.weight.T) if x.dim() == 2 else y + F.linear(x, self.weight)


class Concat(Combine):
    """[x, y]."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.cat([x, y], dim=-1)


class ConcatProject(Combine):
    """W[x, y], computed without joining x and y."""

    def __init__(self, in_channels: int, message_channels: int, out_channels: int, init: str) -> None:
        super().__init__(out_channels)
        self.init, self.widths = init, [in_channels, message_channels]
        self.weight = Parameter(torch.empty(out_channels, in_channels + message_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _draw(self.weight, self.init, published_std=1.0)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        own, message = self.weight.split(self.widths, dim=1)
        return linear_sum(x, own, y, message)


def make_combine(
    name: str, in_channels: int, message_channels: int, out_channels: int, *, init: str = "paper"
) -> Combine:
    """The combine of that name, or the simplest one above it that fits the widths.

    "linear_combination" becomes "ltsum" if x does not have `out_channels`, and both become "concat_project" if y does
    not. "concat" gives in_channels + message_channels.
    """
    check_combine(name, init)
    if name == "concat":
        return Concat(in_channels + message_channels)
    if name == "concat_project" or message_channels != out_channels:
        return ConcatProject(in_channels, message_channels, out_channels, init)
    if name == "ltsum" or in_channels != out_channels:
        return LTSum(in_channels, out_channels, init)
    return LinearCombination(out_channels)


def check_combine(name: str, init: str) -> None:
    check_choice("combine", name, COMBINES)
    check_choice("init", init, (*INITS, "sum"))


def _draw(weight: Tensor, init: str, published_std: float) -> None:
    if init == "paper":
        sphere_(weight)
    elif init in ("scaled", "sum"):
        fan_in_(weight, weight.size(1))
    else:
        torch.nn.init.normal_(weight, std=published_std)
