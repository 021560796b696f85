"""Building a convolution or a whole model that a config names by its import path."""

import inspect
from typing import Any

from torch import nn

from holder.config.outside import construct, import_object
from holder.config.schema import Config
from holder.nn.blocks.layer import ConvFactory
from holder.nn.outside.conv import OutsideConv
from holder.nn.outside.model import OutsideModel, float_width
from holder.support.errors import HolderError
from holder.training.build.blueprint import Blueprint


def outside_conv(config: Config, blueprint: Blueprint) -> ConvFactory:
    """Makes the convolutions of `model.layer`."""
    path = config.model.layer
    target = import_object(path, config.python_path)
    named = inspect.signature(target).parameters if callable(target) else ()

    def make(in_channels: int, out_channels: int, edge_dim: int | None) -> OutsideConv:
        offered = {"in_channels": in_channels, "out_channels": out_channels, "channels": out_channels}
        module = _built(target, path, config, blueprint, offered | {"edge_dim": edge_dim})
        module_channels = in_channels if "in_channels" in named else out_channels
        return OutsideConv(module, path, in_channels, module_channels, edge_dim, built_for_edges="edge_dim" in named)

    return make


def outside_model(config: Config, blueprint: Blueprint) -> OutsideModel:
    """The model of `model.network`."""
    model, nodes, path = config.model, blueprint.node_features, str(config.model.network)
    edges = blueprint.edge_features if model.edge_features else None
    encoding = {None: 0, "rwse": 1, "lappe": 2}[config.encoding.kind] * config.encoding.size
    sizes: dict[str, Any] = {
        "in_channels": float_width(nodes.width, nodes.cardinalities) + encoding,
        "out_channels": blueprint.task.out_channels,
        "edge_dim": None if edges is None else float_width(edges.width, edges.cardinalities),
    }
    shape = {"hidden_channels": blueprint.width, "num_layers": model.depth, "max_nodes": blueprint.max_nodes}
    target = import_object(path, config.python_path)
    return OutsideModel(
        _built(target, path, config, blueprint, sizes | shape | {"dropout": model.dropout}),
        path,
        **sizes,
        node_categories=nodes.cardinalities,
        edge_categories=edges.cardinalities if edges else (),
        reads_encoding=encoding > 0,
    )


def _built(target: Any, path: str, config: Config, blueprint: Blueprint, offered: dict[str, Any]) -> nn.Module:
    offered = offered | {"max_degree": blueprint.max_degree, "deg": blueprint.degree_histogram()}
    module = construct(target, offered, config.model.options, path, "model.options")
    if not isinstance(module, nn.Module):
        raise HolderError(f"{path} gave a {type(module).__name__}. It must be, or return, a torch.nn.Module.")
    return module
