"""torch's and PyG's linear layers on the matrix products that our own layers use."""

from typing import TypeVar

from torch import Tensor, nn
from torch_geometric import nn as pyg

from holder.kernels.products import linear

M = TypeVar("M", bound=nn.Module)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class PyGLinear(pyg.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


_REPLACEMENTS = {nn.Linear: Linear, pyg.Linear: PyGLinear}


def with_our_products(module: M) -> M:
    """Change the class of the module's stock linear layers, in place. Their weights and names stay as they are."""
    for part in module.modules():
        if type(part) in _REPLACEMENTS:
            part.__class__ = _REPLACEMENTS[type(part)]
    return module
