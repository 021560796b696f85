"""From an aggregation's name or import path to a factory of its modules."""

import inspect
from typing import Any

from torch_geometric.nn.aggr import Aggregation

from holder.config.checks import AGGREGATION_KEYS
from holder.config.outside import import_object
from holder.config.schema import Config
from holder.nn import aggr
from holder.nn.blocks.readout import PLAIN_AGGREGATIONS, AggregationFactory
from holder.support.errors import HolderError

_CLASSES: dict[str, type] = {
    "sort": aggr.SortAggregation,
    "adaptive_relu": aggr.AdaptiveReLUAggregation,
    "relu_sum": aggr.ReLUSumAggregation,
    "smooth_sum": aggr.SmoothSumAggregation,
    "fsw": aggr.FSWAggregation,
    **PLAIN_AGGREGATIONS,
}


def aggregation_class(name: str, roots: list[str]) -> type:
    found = _CLASSES.get(name) or import_object(name, roots)
    if not (isinstance(found, type) and issubclass(found, Aggregation)):
        raise HolderError(f"{name} is not an aggregation. Name a subclass of torch_geometric.nn.aggr.Aggregation.")
    return found


def aggregation_factory(config: Config, name: str, max_size: int, init: str) -> AggregationFactory:
    """The config's options go to the class if it is the config's aggregation; a readout of another class has none."""
    kind, options = aggregation_class(name, config.python_path), dict[str, Any]()
    if name == config.aggregation.name:
        options = {key: getattr(config.aggregation, key) for key in AGGREGATION_KEYS.get(name, ())}
    if name == "sort":
        options["blank"] = config.blank_method
    options = {key: value for key, value in options.items() if value is not None}
    options |= config.aggregation.options if name == config.aggregation.name else {}
    signature = inspect.signature(kind)

    def make(in_channels: int, out_channels: int, edge_dim: int | None) -> Aggregation:
        offered: dict[str, Any] = {"in_channels": in_channels, "out_channels": out_channels, "max_size": max_size}
        if issubclass(kind, aggr.ProjectedAggregation):
            offered |= {"edge_dim": edge_dim, "init": init if name == "sort" or init != "sum" else "scaled"}
        elif kind.__module__.startswith("torch_geometric."):  # PyG's own names for the same things
            offered |= {"max_num_elements": max_size}
            if (
                "channels" in signature.parameters
                and signature.parameters["channels"].default is inspect.Parameter.empty
            ):
                offered["channels"] = in_channels
        arguments = {key: value for key, value in offered.items() if key in signature.parameters} | options
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise HolderError(
                f"Cannot build {name}: {error}. Set its arguments as aggregation.options.NAME=…."
            ) from None
        return kind(**arguments)

    return make
