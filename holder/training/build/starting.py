"""Starting from the trained weights of a run or an export: `init_from`."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from holder.config.schema import Config
from holder.data.user.inputs import InputSpec
from holder.nn.adapters.model import UserModel
from holder.nn.aggr.sort import SortAggregation, stretch
from holder.runs.stored import StoredModel, read_models
from holder.support.errors import HolderError
from holder.training.build.data_spec import DataSpec


@dataclass(frozen=True)
class Start:
    """The first model in `config.init_from`."""

    config: Config  # of the new run
    stored: StoredModel
    trained: DataSpec  # of the stored model
    count: int  # how many models there are

    @classmethod
    def of(cls, config: Config) -> "Start":
        models = read_models(Path(str(config.init_from)))
        return cls(config, models[0], DataSpec.from_state(models[0].data_spec), len(models))

    def check_reads(self, inputs: InputSpec) -> None:
        """Refuse data whose columns mean other things than those that the weights were trained on."""
        old = self.trained.inputs or InputSpec.of_features(self.trained.node_features, self.trained.edge_features)
        parts: dict[str, list[object]] = {}
        parts["node"] = [(spec.node_features, spec.nodes.vocabularies) for spec in (old, inputs)]
        if self.config.model.edge_features:
            parts["edge"] = [
                (spec.edge_features, spec.edges.vocabularies, spec.selection.neighbourhoods) for spec in (old, inputs)
            ]
        for part, (before, now) in parts.items():
            if before != now:
                raise HolderError(
                    f"{self.config.init_from} was trained on other {part} features than these data have: their "
                    "columns or their labels differ. Start from a model of the same kind of data, or leave out "
                    "init_from."
                )

    def adjust(self, data_spec: DataSpec) -> DataSpec:
        """The new data's spec, with the sizes and the scaling that the stored weights need."""
        old = self.trained
        if self.config.model.budget is not None and self.config.model.budget == self.stored.config.model.budget:
            data_spec = replace(data_spec, width=old.width)
        if self._keeps_head(data_spec):
            data_spec = replace(data_spec, shift=old.shift, scale=old.scale)
        return replace(
            data_spec,
            max_degree=max(old.max_degree, data_spec.max_degree),
            max_nodes=max(old.max_nodes, data_spec.max_nodes),
            degrees=old.degrees,
            node_columns=data_spec.node_columns.after(old.node_columns),
            edge_columns=data_spec.edge_columns.after(old.edge_columns),
        )

    def load_into(self, model: nn.Module, data_spec: DataSpec) -> None:
        """Copy the weights. A sort aggregation with more room gets its weights stretched."""
        fresh, weights = model.state_dict(), dict(self.stored.state_dict)
        if not self._keeps_head(data_spec):
            head = _head_prefix(model)
            weights = {key: value for key, value in weights.items() if not key.startswith(head)}
            weights |= {key: value for key, value in fresh.items() if key.startswith(head)}
        for name, module in model.named_modules():
            if isinstance(module, SortAggregation) and (key := f"{name}.collapse_weight") in weights:
                weights[key] = _stretched(weights[key], module.max_size)
        for key in sorted({*fresh, *weights}):
            there, here = (list(state[key].shape) if key in state else "missing" for state in (weights, fresh))
            if there != here:
                raise HolderError(
                    f"The weights in {self.config.init_from} do not fit this model: {key} is {there} there and {here} "
                    "here. Leave out the settings that change the model's shape, or leave out init_from."
                )
        model.load_state_dict(weights)

    def describe(self, data_spec: DataSpec) -> str:
        which = f"the first of the {self.count} models in " if self.count > 1 else ""
        head = "" if self._keeps_head(data_spec) else ", with a new head for the new task"
        return f"Starting from {which}{self.config.init_from}{head}."

    def _keeps_head(self, data_spec: DataSpec) -> bool:
        return replace(self.trained.task, metric="") == replace(data_spec.task, metric="")


def _head_prefix(model: nn.Module) -> str:
    """The head of a model from outside is its last linear layer."""
    if not isinstance(model, UserModel):
        return "head."
    if model.head_path is None:
        raise HolderError(f"The new task needs a new head, and {model.name} has no linear layer. Leave out init_from.")
    return f"module.{model.head_path}." if model.head_path else "module."


def _stretched(weights: Tensor, size: int) -> Tensor:
    return stretch(weights, torch.full((size,), size), torch.arange(size)) if size > len(weights) else weights
