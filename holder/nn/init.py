"""Initial weights.

`init` names a scheme. "paper" draws from the spheres of the paper's definitions, which carry its theorems. "tu", "lrgb"
and "esan" are what produced the published numbers on those benchmarks. "scaled" keeps activations near unit size.
"""

import math

import torch
from torch import Tensor

INITS = ("paper", "tu", "lrgb", "esan", "scaled")


@torch.no_grad()
def sphere_(tensor: Tensor, dim: int = -1, radius: float = 1.0) -> Tensor:
    """Draw the vectors along `dim` uniformly from a sphere."""
    tensor.normal_()
    tensor.masked_fill_(tensor == 0, 1.0)  # a vector of one entry can be drawn as exactly zero
    return tensor.mul_(radius / tensor.norm(dim=dim, keepdim=True))


def fan_in_(tensor: Tensor, fan_in: int) -> Tensor:
    """U(±1/√fan_in), as torch.nn.Linear draws its weights and biases."""
    return torch.nn.init.uniform_(tensor, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


def reset_children(module: torch.nn.Module) -> None:
    """Call `reset_parameters` on the outermost modules inside this one that have it."""
    for child in module.children():
        if (reset := getattr(child, "reset_parameters", None)) is None:
            reset_children(child)
        else:
            reset()
