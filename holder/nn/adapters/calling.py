"""Calling a module from outside with the arguments that its `forward` names."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from holder.support.errors import HolderError

INPUTS = ("x", "edge_index", "edge_attr", "batch", "batch_size")
SAMPLE_NODES, SAMPLE_GRAPHS = 7, 3


def forward_parameters(module: nn.Module) -> dict[str, bool]:
    """The names that `forward` takes, each with whether it is required."""
    parameters = inspect.signature(module.forward).parameters.values()
    return {p.name: p.default is p.empty for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def named_inputs(module: nn.Module, name: str) -> list[str]:
    """Those of `INPUTS` that `forward` names. Any other argument must have a default."""
    parameters = forward_parameters(module)
    unknown = [argument for argument, required in parameters.items() if required and argument not in INPUTS]
    if unknown or "x" not in parameters:
        raise HolderError(
            f"{name}.forward needs {(unknown or ['x'])[0]!r}{', which holder does not pass' if unknown else ''}. "
            "Name its arguments from x, edge_index, edge_attr and batch, or wrap it in a class that does."
        )
    return [argument for argument in INPUTS if argument in parameters]


def sample_inputs(channels: int, edge_dim: int | None) -> dict[str, Any]:
    """Three small graphs, with no node of degree above 1."""
    edge_index = torch.tensor([[1, 0, 3, 2, 6, 5], [0, 1, 2, 3, 5, 6]])
    return {
        "x": torch.linspace(0, 1, SAMPLE_NODES * channels).view(SAMPLE_NODES, channels),
        "edge_index": edge_index,
        "edge_attr": None if edge_dim is None else torch.ones(edge_index.size(1), edge_dim),
        "batch": torch.tensor([0, 0, 1, 1, 1, 2, 2]),
        "batch_size": SAMPLE_GRAPHS,
    }


@contextmanager
def trial_run(module: nn.Module) -> Iterator[None]:
    """For a first call, which gives lazy parameters their shapes and leaves the norms' statistics alone."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    with torch.no_grad():
        yield
    for part, training in modes.items():
        part.training = training


def describe_output(output: Any) -> str:
    return f"the shape {list(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
