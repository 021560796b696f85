"""Building a convolution or a whole model that a config names by its import path."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn

from holder.config.schema import Config
from holder.config.user_classes import construct, import_object, is_import_path
from holder.data.schema import Task
from holder.nn.adapters.conv import UserConv
from holder.nn.adapters.model import UserModel, float_width
from holder.nn.adapters.pyg import NEED_EDGE_FEATURES, OTHERWISE_BUILT_FOR_EDGES, more_arguments
from holder.nn.blocks.layer import ConvFactory
from holder.support.errors import HolderError
from holder.training.build.data_spec import DataSpec
from holder.training.build.extras import sample_extras


def user_conv(config: Config, data_spec: DataSpec) -> ConvFactory:
    """Makes the convolutions of `model.layer`."""
    path = config.model.layer
    target = import_object(path, config.python_path)
    named = inspect.signature(target).parameters if callable(target) else ()

    def make(in_channels: int, out_channels: int, edge_dim: int | None) -> UserConv:
        module_channels = in_channels if "in_channels" in named else out_channels
        offered: dict[str, Any] = {"in_channels": in_channels, "out_channels": out_channels, "channels": out_channels}
        offered |= {"edge_dim": edge_dim, **more_arguments(target, module_channels, out_channels, edge_dim)}
        for_edges = "edge_dim" in named or (target in OTHERWISE_BUILT_FOR_EDGES and edge_dim is not None)
        with _explained(target, path, data_spec, edge_dim):
            module = _built(target, path, config, data_spec, offered)
            extras = sample_extras(data_spec.extras)
            return UserConv(
                module, path, in_channels, module_channels, edge_dim, built_for_edges=for_edges, extras=extras
            )

    return make


def user_model(config: Config, data_spec: DataSpec) -> UserModel:
    """The model of `model.network`."""
    model, nodes, path = config.model, data_spec.node_features, str(config.model.network)
    edges = data_spec.edge_features if model.edge_features else None
    encoding = {None: 0, "rwse": 1, "lappe": 2}[config.encoding.kind] * config.encoding.size
    sizes: dict[str, Any] = {
        "in_channels": float_width(nodes.width, nodes.cardinalities) + encoding,
        "out_channels": data_spec.task.out_channels,
        "edge_dim": None if edges is None else float_width(edges.width, edges.cardinalities),
    }
    shape = {"hidden_channels": data_spec.width, "num_layers": model.depth, "max_nodes": data_spec.max_nodes}
    target = import_object(path, config.python_path)
    with _explained(target, path, data_spec, sizes["edge_dim"]):
        built = UserModel(
            _built(target, path, config, data_spec, sizes | shape | {"dropout": model.dropout}),
            path,
            **sizes,
            node_categories=nodes.cardinalities,
            edge_categories=edges.cardinalities if edges else (),
            reads_encoding=encoding > 0,
            extras=sample_extras(data_spec.extras),
            on_nodes=data_spec.task.on_nodes,
            **data_spec.input_modules(),
        )
    _check_gives_logits(built, data_spec.task)
    return built


def reads_edge_features(model: nn.Module, data_spec: DataSpec) -> bool | None:
    """None if the data have none."""
    if data_spec.edge_features is None:
        return None
    return bool(model.reads_edge_attr) and not any(
        getattr(part, "ignores_edge_attr", False) for part in model.modules()
    )


def notes_on_unread(config: Config, model: nn.Module, has_edge_features: bool) -> list[str]:
    """What the config or the data offer, and the model does not read."""
    settings, notes = config.model, []
    if settings.network is not None:
        named = inspect.signature(import_object(settings.network, config.python_path)).parameters
        keys = {"hidden_channels": "model.width", "num_layers": "model.depth"}
        keys |= {"dropout": "model.dropout"} if settings.dropout else {}
        if unread := {argument: key for argument, key in keys.items() if argument not in named}:
            ignored = " and ".join(unread.values())
            notes.append(f"{settings.name} names no {' or '.join(unread)}, so it ignores {ignored}.")
    ignores = settings.network is not None and not model.reads_edge_attr
    ignores = ignores or any(getattr(part, "ignores_edge_attr", False) for part in model.modules())
    if settings.edge_features and not has_edge_features:
        notes.append("The data have no edge features, so the model reads none.")
    elif settings.edge_features and ignores:
        notes.append(f"{settings.name} takes no edge_attr, so it does not read the data's edge features.")
    elif has_edge_features and not settings.edge_features and is_import_path(settings.network or settings.layer):
        notes.append(f"{settings.name} gets the data's edge features only with model.edge_features=direct.")
    return notes


def _check_gives_logits(model: UserModel, task: Task) -> None:
    """A squashed output would train without an error, and badly: the softmax of one column is a constant."""
    squashing = ["Softmax", "LogSoftmax"] if task.out_channels == 1 else []
    if task.kind == "multiclass":  # log-probabilities are logits too
        squashing = ["Softmax", "Sigmoid"]
    elif task.kind != "regression":
        squashing = ["Softmax", "LogSoftmax", "Sigmoid"]
    if model.last_operation in squashing:
        raise HolderError(
            f"{model.name} ends in a {model.last_operation}, and this {task.kind} task needs raw outputs, "
            f"{task.out_channels} a {task.level}: holder's loss does the rest. Return the last linear layer's output."
        )


@contextmanager
def _explained(target: Any, path: str, data_spec: DataSpec, edge_dim: int | None) -> Iterator[None]:
    """Around building a class and first calling it. An error in the user's own code keeps its traceback."""
    no_edges = (
        "These data have no edge features."
        if data_spec.edge_features is None
        else "Set model.edge_features=direct to pass the data's edge features."
    )
    if edge_dim is None and target in NEED_EDGE_FEATURES:
        raise HolderError(f"{path} needs edge features. {no_edges}")
    try:
        yield
    except HolderError:
        raise
    except Exception as error:
        if path.startswith("torch_geometric."):
            raise HolderError(
                f"{path} does not work with these settings: {str(error).strip().rstrip('.') or type(error).__name__}. "
                "Check model.options, or build it in a class of your own."
            ) from None
        error.add_note(
            f"holder was building {path} and trying it on three small graphs. Those hold x, edge_index, edge_attr and "
            f"batch, and of other attributes: {', '.join(extra.name for extra in data_spec.extras) or 'none'}."
            + (f" edge_dim and edge_attr were None. {no_edges}" if edge_dim is None else "")
        )
        raise


def _built(target: Any, path: str, config: Config, data_spec: DataSpec, offered: dict[str, Any]) -> nn.Module:
    offered = offered | {"max_degree": data_spec.max_degree, "deg": data_spec.degree_histogram()}
    if path.startswith("torch_geometric.") and not (isinstance(target, type) and issubclass(target, nn.Module)):
        raise HolderError(f"{path} is not one of PyG's layers or models. Name a subclass of torch.nn.Module.")
    module = construct(target, offered, config.model.options, path, "model.options")
    if not isinstance(module, nn.Module):
        raise HolderError(f"{path} gave a {type(module).__name__}. It must be, or return, a torch.nn.Module.")
    return module
