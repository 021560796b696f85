"""The networks of a config, as the subject of an audit."""

import inspect
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Batch
from torch_geometric.nn import MessagePassing

from holder.config.checks import has_stack
from holder.config.schema import Config
from holder.config.user_classes import import_object
from holder.nn.adapters.model import UserModel
from holder.stability import Subject

_BATCH_SIZE = 128


class _Embedding(nn.Module):
    """What a model's head reads, as a module of a PyG Batch."""

    def __init__(self, predictor: Any) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, batch: Batch) -> Tensor:
        extras = {"edge_attr": batch.edge_attr, "encoding": getattr(batch, "encoding", None)}
        return self.predictor.embed(batch.x, batch.edge_index, batch.batch, **extras, batch_size=batch.num_graphs)


def configured_subject(name: str, config: Config, models: Sequence[nn.Module]) -> Subject:
    stronger = config.esan.policy is not None or config.model.layer in ("lgnn", "fgnn")
    embeddings = [_Embedding(model) for model in models]
    return Subject(name, embeddings, _depth(config, models[0]), beyond_wl=stronger, batch_size=batch_size_of(config))


def _depth(config: Config, model: nn.Module) -> int:
    """model.depth, unless the model is a class of the user's that is not given it."""
    if not isinstance(model, UserModel):
        return config.model.depth
    if isinstance(stated := getattr(model.module, "num_layers", None), int):  # as PyG's models state it
        return stated
    if "num_layers" in inspect.signature(import_object(model.name, config.python_path)).parameters:
        return config.model.options.get("num_layers", config.model.depth)
    return sum(isinstance(module, MessagePassing) for module in model.modules()) or config.model.depth


def batch_size_of(config: Config) -> int:
    """Models that hold several values for each pair of nodes keep the batches that they are trained with."""
    return min(_BATCH_SIZE, config.batch_size) if config.esan.policy or not has_stack(config) else _BATCH_SIZE
