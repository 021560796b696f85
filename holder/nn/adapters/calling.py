"""Calling a module from outside with the arguments that its `forward` names."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from holder.support.errors import HolderError

INPUTS = ("x", "edge_index", "edge_attr", "batch", "batch_size")
SAMPLE_NODES, SAMPLE_EDGES, SAMPLE_GRAPHS = 7, 6, 3


def forward_parameters(module: nn.Module | type[nn.Module]) -> dict[str, bool]:
    """The names that `forward` takes, each with whether it is required."""
    parameters = list(inspect.signature(module.forward).parameters.values())[isinstance(module, type) :]  # less self
    return {p.name: p.default is p.empty for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def takes_batch(parameters: Mapping[str, bool]) -> bool:
    """Whether a whole model with these `forward_parameters` is to get one PyG `Batch`."""
    return "x" not in parameters and sum(parameters.values()) <= 1 and next(iter(parameters), "") not in ("z", "pos")


def named_inputs(module: nn.Module, name: str, extras: Collection[str] = ()) -> list[str]:
    """Those of `INPUTS` and of the data's `extras` that `forward` names. Any other argument must have a default."""
    parameters, offered = forward_parameters(module), (*INPUTS, *extras)
    unknown = [argument for argument, required in parameters.items() if required and argument not in offered]
    if unknown or not parameters.keys() & {"x", *extras}:
        raise HolderError(
            f"{name}.forward needs {(unknown or ['x'])[0]!r}{', which holder does not pass' if unknown else ''}. "
            "Name its arguments from x, edge_index, edge_attr, batch and the numeric attributes of your PyG graphs, or "
            "wrap it in a class that does. Labels, masks and indices are never passed, and under ESAN no attribute is."
            " A class that only a search names gets no attribute either: give it a run or a row of its own."
        )
    return [argument for argument in offered if argument in parameters]


def named_extras(given: Mapping[str, Any], names: Collection[str]) -> dict[str, Tensor]:
    """Of the attributes that a model is called with, those that it reads."""
    if missing := [name for name in names if given.get(name) is None]:
        raise HolderError(
            f"This model is given the graphs' {missing[0]}, and was called without it. Pass it by name. An audit"
            " cannot, since its distances know only features and edges."
        )
    return {name: given[name] for name in names}


def sample_inputs(channels: int, edge_dim: int | None) -> dict[str, Any]:
    """Three small graphs, with no node of degree above 1."""
    edge_index = torch.tensor([[1, 0, 3, 2, 6, 5], [0, 1, 2, 3, 5, 6]])
    return {
        "x": torch.linspace(0, 1, SAMPLE_NODES * channels).view(SAMPLE_NODES, channels),
        "edge_index": edge_index,
        "edge_attr": None if edge_dim is None else torch.ones(SAMPLE_EDGES, edge_dim),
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
