"""From a config to a plain torch module."""

from bisect import bisect_right
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from holder.config.checks import LAYER_KEYS, SLIDES_LAYERS, STACK_KEYS
from holder.config.schema import Config
from holder.data.batch import GraphBatch
from holder.data.dataset import GraphDataset
from holder.data.user.inputs import InputSpec
from holder.data.schema import Features, Task
from holder.nn.models.baselines import baseline_conv
from holder.nn.blocks.encoders import LapPEEncoder, RWSEEncoder, make_encoder
from holder.nn.models.esan import ESAN
from holder.nn.models.dense.fgnn import FGNN
from holder.nn.blocks.head import Head
from holder.nn.models.dense.lgnn import LGNN
from holder.nn.models.dense.mgnn import MGNN
from holder.nn.models.mpnn import multiset_conv
from holder.nn.blocks.one_hot import OneHotEncoder
from holder.nn.models.predictor import GraphPredictor
from holder.nn.models.siamese import Siamese
from holder.nn.blocks.stack import LayerStack
from holder.support.errors import HolderError
from holder.support.resources import require_memory
from holder.training.build.aggregations import aggregation_factory

MAX_WIDTH = 8192  # the widest model that a budget is searched up to


@dataclass(frozen=True)
class Blueprint:
    """What a model needs to know of its data. With the config, it is all that is needed to build the model again."""

    task: Task
    node_features: Features
    edge_features: Features | None
    max_degree: int
    max_nodes: int
    width: int  # model.width, or what model.budget allows
    shift: tuple[float, ...] = ()  # with dataset.standardise, a target is shift + scale·output
    scale: tuple[float, ...] = ()
    inputs: InputSpec | None = None  # how to read new graphs; a trained model has it

    @property
    def mixes_units(self) -> bool:
        """Whether the score averages errors of unlike targets. Choices then follow the loss, which is standardised."""
        return len(self.scale) > 1

    def state(self) -> dict[str, Any]:
        return {**asdict(self), "inputs": self.inputs and self.inputs.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Blueprint":
        edges = state["edge_features"] and Features(**state["edge_features"])
        parts = {"task": Task(**state["task"]), "node_features": Features(**state["node_features"])}
        inputs = InputSpec.from_state(state["inputs"]) if state.get("inputs") else None
        return cls(**{**state, **parts, "edge_features": edges, "inputs": inputs})


def make_blueprint(config: Config, dataset: GraphDataset, train: Tensor | None = None) -> Blueprint:
    """Sizes come from all graphs, and the targets' scaling from those in `train` alone."""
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
    blueprint = Blueprint(dataset.task, *features, sizes["max_degree"], sizes["max_nodes"], model.width)
    if config.dataset.standardise and dataset.task.kind == "regression" and train is not None:
        assert store.y is not None
        y = store.y[train].double()
        shift = y.nanmean(0).nan_to_num()
        scale = (y - shift).square().nanmean(0).sqrt()
        blueprint = replace(blueprint, shift=tuple(shift.tolist()), scale=tuple(scale.where(scale > 0, 1).tolist()))
    return (
        blueprint if model.budget is None else replace(blueprint, width=_width_within(config, blueprint, model.budget))
    )


def build_model(config: Config, blueprint: Blueprint) -> nn.Module:
    model, width, nodes = config.model, blueprint.width, blueprint.node_features
    if blueprint.task.kind == "alignment":
        return Siamese(_backbone(config, blueprint, nodes.width, {}, pooled=False))
    encoder, positional, in_channels = None, None, nodes.width
    if kind := config.encoding.kind:
        size, channels = config.encoding.size, config.encoding.width
        positional = RWSEEncoder(size, channels) if kind == "rwse" else LapPEEncoder(channels)
    if positional or model.embed or nodes.cardinalities:
        encoder = make_encoder(nodes.width, nodes.cardinalities, width - (positional.out_channels if positional else 0))
        in_channels = width
    edge_encoder, edge_options = _edges(config, blueprint)
    backbone: Any = _backbone(config, blueprint, in_channels, edge_options)
    head = Head(
        backbone.out_channels,
        blueprint.task.out_channels,
        model.head_layers,
        hidden_channels=model.head_ratio * backbone.out_channels,
        activation=model.head_activation,
        dropout=model.dropout * model.head_dropout,
    )
    return GraphPredictor(backbone, head, encoder=encoder, positional_encoder=positional, edge_encoder=edge_encoder)


def apply_model(function: Any, batch: GraphBatch) -> Tensor:
    """Call a model, or its `embed`, on a batch."""
    keywords = {"edge_attr": batch.edge_attr, "encoding": batch.encoding, "batch_size": batch.num_graphs}
    return function(batch.x, batch.edges, batch.nodes, **keywords)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def _edges(config: Config, blueprint: Blueprint) -> tuple[nn.Module | None, dict[str, Any]]:
    """The encoder that all layers share, and the backbone's arguments."""
    features, mode = blueprint.edge_features, config.model.edge_features
    if features is None or mode is None or config.model.layer == "mlp":
        return None, {}
    make = partial(make_encoder, features.width, features.cardinalities)
    if mode == "per_layer" and config.model.layer not in SLIDES_LAYERS:
        return None, {"edge_encoder": make}
    if mode != "direct":
        return make(blueprint.width), {"edge_dim": blueprint.width}
    if features.cardinalities:
        return OneHotEncoder(features.cardinalities), {"edge_dim": sum(features.cardinalities)}
    return nn.Identity(), {"edge_dim": features.width}


def _backbone(
    config: Config, blueprint: Blueprint, in_channels: int, options: dict[str, Any], pooled: bool = True
) -> nn.Module:
    model, aggregation = config.model, config.aggregation.name
    sizes = (in_channels, blueprint.width, model.depth)
    if model.layer in SLIDES_LAYERS:
        options = options | ({"readout": model.readout} if model.readout or not pooled else {})
        if model.layer == "fgnn":
            return FGNN(*sizes, norm=model.norm, **options)
        return LGNN(*sizes, **options) if model.layer == "lgnn" else MGNN(*sizes, **options)
    if aggregation is not None and config.combine is not None:
        factory = aggregation_factory(config, aggregation, blueprint.max_degree, model.init)
        conv = multiset_conv(factory, combine=config.combine, init=model.init)
    else:
        own = {key: getattr(model, key) for key in LAYER_KEYS[model.layer] if getattr(model, key) is not None}
        conv = baseline_conv(model.layer, **own | ({"mlp_dropout": model.dropout} if model.mlp_dropout else {}))
    name, init = model.readout or aggregation or "sum", model.readout_init or model.init
    readout = aggregation_factory(config, name, blueprint.max_nodes, init) if pooled else None
    options = {**options, "conv": conv, "readout": readout, **{key: getattr(model, key) for key in STACK_KEYS}}
    if config.esan.policy is None:
        return LayerStack(*sizes, **options)
    return ESAN(*sizes, **options | asdict(config.esan))


def _width_within(config: Config, blueprint: Blueprint, budget: int) -> int:
    def parameters(width: int) -> int:
        with torch.random.fork_rng(devices=[]):
            return count_parameters(build_model(config, replace(blueprint, width=width)))

    low = high = config.encoding.width + 1 if config.encoding.kind else 2  # FSW needs two channels
    if parameters(low) > budget:
        raise HolderError(f"The narrowest such model has {parameters(low):,} parameters. Raise model.budget={budget}.")
    while parameters(high) <= budget:
        if high > MAX_WIDTH:
            raise HolderError(f"model.budget={budget} allows a width over {MAX_WIDTH}. Lower it, or set model.width.")
        low, high = high, 2 * high
    return low + bisect_right(range(low, high), budget, key=parameters) - 1
