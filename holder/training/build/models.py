"""From a config to a plain torch module."""

from bisect import bisect_right
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.checks import STACK_KEYS, has_stack
from holder.config.registry import LAYERS
from holder.config.schema import Config
from holder.data.dataset import GraphDataset
from holder.data.store import GraphStore
from holder.nn import (
    ESAN,
    GraphPredictor,
    Head,
    LapPEEncoder,
    LayerStack,
    RWSEEncoder,
    baseline_conv,
    make_encoder,
    multiset_conv,
)
from holder.nn.blocks.layer import ConvFactory
from holder.nn.blocks.one_hot import OneHotEncoder
from holder.nn.models.siamese import Siamese
from holder.support.errors import HolderError
from holder.support.resources import require_memory
from holder.training.build.aggregations import configured_aggregation
from holder.training.build.columns import ColumnStatistics
from holder.training.build.data_spec import DataSpec
from holder.training.build.extras import width_step
from holder.training.build.user_models import user_conv, user_model
from holder.training.tasks.base import objective_of

MAX_WIDTH = 8192  # the widest model that a budget is searched up to


def make_data_spec(config: Config, dataset: GraphDataset, train: Tensor | None = None) -> DataSpec:
    """Sizes come from all graphs. Statistics of the targets, features and degrees come from `train` alone.

    Training passes through every node of a graph that has a training node, so all their features count.
    """
    model, store = config.model, dataset.store
    sizes = {"max_degree": max(store.max_degree, 1), "max_nodes": max(store.max_nodes, 1)}
    for key, found in sizes.items():
        sizes[key] = getattr(model, key) or found
        if sizes[key] < found:
            raise HolderError(
                f"model.{key} is {sizes[key]}, and {dataset.name} reaches {found}. Raise it, or leave it out to take "
                "the data's own, or use model=fswmpnn, which has no maximum."
            )
    if model.budget is None:  # count one square matrix a layer, and its gradient
        require_memory(8 * max(model.depth, 1) * model.width**2, "This model", "Lower model.width or model.depth.")
    features = dataset.node_features, dataset.edge_features
    data_spec = DataSpec(dataset.task, *features, sizes["max_degree"], sizes["max_nodes"], model.width)
    if isinstance(store, GraphStore):  # pairs for alignment are generated as they are needed
        graphs = store if train is None else store.subset(store.graphs_of(train).unique())
        scales = config.dataset.scale_features
        # Standardised, the thin tail of a Gaussian of the length would be huge on a slightly shorter edge.
        scales_edges = scales and not (config.dataset.radius or config.dataset.neighbours)
        data_spec = replace(
            data_spec,
            degrees=tuple(graphs.edges.ptr.diff().bincount().tolist()),
            node_columns=ColumnStatistics.of(graphs.x, standardise=scales),
            edge_columns=ColumnStatistics.of(
                graphs.edge_attr if model.edge_features else None, standardise=scales_edges
            ),
            extras=dataset.extras,
        )
    if config.dataset.standardise and objective_of(dataset.task).standardises and train is not None:
        assert store.y is not None
        y = store.y[train].double()
        shift = y.nanmean(0).nan_to_num()
        scale = (y - shift).square().nanmean(0).sqrt()
        data_spec = replace(data_spec, shift=tuple(shift.tolist()), scale=tuple(scale.where(scale > 0, 1).tolist()))
    if model.budget is not None:
        data_spec = replace(data_spec, width=_width_within(config, data_spec, model.budget))
    return data_spec


def build_model(config: Config, data_spec: DataSpec) -> nn.Module:
    model, width, nodes = config.model, data_spec.width, data_spec.node_features
    if config.share_trees is True and (model.network is not None or data_spec.task.level == "pair"):
        raise HolderError("share_trees=true needs a built-in stack that predicts for one graph. Use share_trees=auto.")
    if model.network is not None:
        return user_model(config, data_spec)
    if data_spec.task.level == "pair":
        return Siamese(_backbone(config, data_spec, nodes.width, {"readout": None}))
    encoder, positional, in_channels = None, None, nodes.width
    if kind := config.encoding.kind:
        size, channels = config.encoding.size, config.encoding.width
        positional = RWSEEncoder(size, channels) if kind == "rwse" else LapPEEncoder(channels)
    if positional or model.embed or nodes.cardinalities:
        embedded = width - (positional.out_channels if positional else 0)
        encoder = make_encoder(nodes.width, nodes.cardinalities, embedded, model.embedding_init)
        in_channels = width
    edge_encoder, edge_options = _edges(config, data_spec)
    backbone: Any = _backbone(config, data_spec, in_channels, edge_options | _readout(config, data_spec))
    ends_in_sum = has_stack(config) and not data_spec.task.on_nodes and _readout_name(config) == "sum"
    has_norm = model.head_norm or (model.sum_norm and ends_in_sum)
    head = Head(
        backbone.out_channels,
        data_spec.task.out_channels,
        model.head_layers,
        hidden_channels=model.head_ratio * backbone.out_channels,
        activation=model.head_activation,
        dropout=model.dropout if model.head_dropout else 0.0,
        norm_over=("nodes" if data_spec.task.on_nodes else "graphs") if has_norm else None,
    )
    encoders: dict[str, Any] = {"encoder": encoder, "positional_encoder": positional, "edge_encoder": edge_encoder}
    return GraphPredictor(backbone, head, **encoders, **data_spec.input_modules(), share_trees=config.share_trees)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def _backbone(config: Config, data_spec: DataSpec, in_channels: int, options: dict[str, Any]) -> nn.Module:
    """The layers and the readout. `options` are the arguments for edge features and for the readout."""
    model = config.model
    sizes: tuple[int, int, int] = in_channels, data_spec.width, model.depth
    if not has_stack(config):
        norm = {} if model.norm is None else {"norm": model.norm}
        return LAYERS[model.layer].load()(*sizes, **norm, **options)
    options = options | {key: getattr(model, key) for key in STACK_KEYS}
    if config.esan.policy is not None:
        return ESAN(*sizes, conv=_conv(config, data_spec), **options | asdict(config.esan))
    return LayerStack(*sizes, conv=_conv(config, data_spec), **options)


def _conv(config: Config, data_spec: DataSpec) -> ConvFactory:
    model = config.model
    if model.layer == "mpnn":
        aggregation = configured_aggregation(config, str(config.aggregation.name), data_spec.max_degree, model.init)
        return multiset_conv(aggregation, combine=str(config.combine), init=model.init)
    if model.layer in LAYERS:
        return baseline_conv(model.layer, **_baseline_options(config, data_spec))
    return user_conv(config, data_spec)


def _baseline_options(config: Config, data_spec: DataSpec) -> dict[str, Any]:
    model, layer = config.model, LAYERS[config.model.layer]
    options = {key: getattr(model, key) for key in layer.keys if getattr(model, key) is not None}
    if model.mlp_dropout:
        options["mlp_dropout"] = model.dropout
    if layer.reads_degrees:
        options["deg"] = data_spec.degree_histogram()
    return options


def _readout(config: Config, data_spec: DataSpec) -> dict[str, Any]:
    """The backbone's argument for its readout."""
    model = config.model
    if data_spec.task.on_nodes:
        return {"readout": None}
    if not has_stack(config):
        return {"readout": model.readout} if model.readout else {}
    name, init = _readout_name(config), model.readout_init or model.init
    return {"readout": configured_aggregation(config, name, data_spec.max_nodes, init)}


def _readout_name(config: Config) -> str:
    return config.model.readout or config.aggregation.name or "sum"


def _edges(config: Config, data_spec: DataSpec) -> tuple[nn.Module | None, dict[str, Any]]:
    """The encoder that all layers share, and the backbone's arguments."""
    features, mode = data_spec.edge_features, config.model.edge_features
    if features is None or mode is None or config.model.layer == "mlp":
        return None, {}
    make = partial(make_encoder, features.width, features.cardinalities, init=config.model.embedding_init)
    if mode == "per_layer" and has_stack(config):
        return None, {"edge_encoder": make}
    if mode != "direct":
        return make(data_spec.width), {"edge_dim": data_spec.width}
    if features.cardinalities:
        return OneHotEncoder(features.cardinalities), {"edge_dim": sum(features.cardinalities)}
    return nn.Identity(), {"edge_dim": features.width}


def _width_within(config: Config, data_spec: DataSpec, budget: int) -> int:
    """The largest width within the budget. With model.options.heads, it is a multiple of their number."""
    step = width_step(config)

    def parameters(steps: int) -> int:
        with torch.random.fork_rng(devices=[]):
            return count_parameters(build_model(config, replace(data_spec, width=steps * step)))

    narrowest = config.encoding.width + 1 if config.encoding.kind else 2  # FSW needs two channels
    low = high = -(-narrowest // step)
    if parameters(low) > budget:
        raise HolderError(f"The narrowest such model has {parameters(low):,} parameters. Raise model.budget={budget}.")
    while parameters(high) <= budget:
        if high * step > MAX_WIDTH or (high > 8 * low and parameters(high) == parameters(low)):
            raise HolderError(
                f"model.budget={budget} allows a width over {MAX_WIDTH}. Lower it, or set model.width. A model of your "
                "own gets the width if its constructor names hidden_channels."
            )
        high *= 2
    return step * (high // 2 + bisect_right(range(high // 2, high), budget, key=parameters) - 1)
