"""Which further attributes of the graphs a user's layer or model asks for, and their stand-ins for its first call."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.config.user_classes import construct, import_object
from holder.data.schema import Extra
from holder.data.user.readers.extras import EVERY
from holder.nn.adapters.calling import (
    INPUTS,
    SAMPLE_EDGES,
    SAMPLE_GRAPHS,
    SAMPLE_NODES,
    forward_parameters,
    takes_batch,
)


def wanted_extras(config: Config) -> list[str]:
    """The names in the `forward` of the config's class. No data are read yet, so a factory gets made-up sizes."""
    model, path = config.model, config.model.network or config.model.layer
    if config.esan.policy is not None:
        return []
    module = import_object(path, config.python_path)
    if callable(module) and not inspect.isclass(module):
        width = model.width if model.budget is None else 8 * width_step(config)
        sizes: dict[str, Any] = dict.fromkeys(("in_channels", "hidden_channels", "out_channels", "channels"), width)
        sizes |= {"edge_dim": width if model.edge_features else None, "num_layers": model.depth, "dropout": 0.0}
        sizes |= {"max_degree": width, "max_nodes": width, "deg": torch.tensor([0, 1])}
        with torch.random.fork_rng(devices=[]):
            module = construct(module, sizes, model.options, path, "model.options")
    if not issubclass(module if inspect.isclass(module) else type(module), nn.Module):
        return []  # building the model says what is wrong
    parameters = forward_parameters(module)
    return [EVERY] if model.network and takes_batch(parameters) else [key for key in parameters if key not in INPUTS]


def sample_extras(extras: tuple[Extra, ...]) -> dict[str, Tensor]:
    """Rows for the graphs of `sample_inputs`: distinct real numbers, and integers that the data hold."""
    rows, samples = {"node": SAMPLE_NODES, "edge": SAMPLE_EDGES, "graph": SAMPLE_GRAPHS}, {}
    for extra in extras:
        sample = torch.full((rows[extra.level], *extra.shape), extra.lowest, dtype=getattr(torch, extra.dtype))
        samples[extra.name] = sample.uniform_(generator=torch.Generator()) if sample.is_floating_point() else sample
    return samples


def width_step(config: Config) -> int:
    """With model.options.heads or its like, a width is a multiple of their number."""
    options = config.model.options
    return next((options[key] for key in ("heads", "num_heads", "towers") if type(options.get(key)) is int), 1)
