"""From a config's aggregation, by name or import path, to its modules."""

import inspect
from typing import Any

from torch_geometric.nn.aggr import Aggregation

from holder.config.registry import AGGREGATIONS
from holder.config.schema import Config
from holder.config.user_classes import construct, import_object
from holder.nn.aggr import ProjectedAggregation
from holder.nn.blocks.readout import AggregationFactory
from holder.support.errors import HolderError


def aggregation_class(name: str, roots: list[str]) -> type:
    found = AGGREGATIONS[name].load() if name in AGGREGATIONS else import_object(name, roots)
    if not (isinstance(found, type) and issubclass(found, Aggregation)):
        raise HolderError(f"{name} is not an aggregation. Name a subclass of torch_geometric.nn.aggr.Aggregation.")
    return found


def aggregation_options(config: Config, name: str) -> dict[str, Any]:
    """The config's arguments for the aggregation `name`. A readout of another class than the layers' gets none."""
    options = {"blank": config.blank_method} if name == "sort" else {}
    if name != config.aggregation.name:
        return _without_nulls(options)
    keys = [key for key in AGGREGATIONS[name].keys if key != "options"] if name in AGGREGATIONS else []
    options |= {key: getattr(config.aggregation, key) for key in keys}
    return _without_nulls(options) | config.aggregation.options


def configured_aggregation(config: Config, name: str, max_size: int, init: str) -> AggregationFactory:
    """Makes the aggregation `name` with the config's options, and with those of our arguments that it names."""
    kind, options = aggregation_class(name, config.python_path), aggregation_options(config, name)
    channels = inspect.signature(kind).parameters.get("channels")

    def make(in_channels: int, out_channels: int, edge_dim: int | None) -> Aggregation:
        offered: dict[str, Any] = {"in_channels": in_channels, "out_channels": out_channels, "max_size": max_size}
        if issubclass(kind, ProjectedAggregation):
            offered |= {"edge_dim": edge_dim, "init": init if name == "sort" or init != "sum" else "scaled"}
        elif kind.__module__.startswith("torch_geometric."):  # PyG's own names for the same things
            offered["max_num_elements"] = max_size
            if channels is not None and channels.default is channels.empty:
                offered["channels"] = in_channels
        return construct(kind, offered, options, name, "aggregation.options")

    return make


def _without_nulls(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}
