"""What a model needs to know of its data."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from holder.data.schema import Extra, Features, Task
from holder.data.user.inputs import InputSpec
from holder.runs.scores import sign
from holder.training.build.columns import ColumnStatistics


@dataclass(frozen=True)
class DataSpec:
    """With the config, this is all that is needed to build the model again."""

    task: Task
    node_features: Features
    edge_features: Features | None
    max_degree: int
    max_nodes: int
    width: int  # model.width, or what model.budget allows
    shift: tuple[float, ...] = ()  # with dataset.standardise, a target is shift + scale·output
    scale: tuple[float, ...] = ()
    inputs: InputSpec | None = None  # how to read new graphs; a trained model has it
    degrees: tuple[int, ...] = ()  # entry d counts the training nodes of in-degree d
    node_columns: ColumnStatistics = field(default_factory=ColumnStatistics)
    edge_columns: ColumnStatistics = field(default_factory=ColumnStatistics)
    extras: tuple[Extra, ...] = ()
    seen: Tensor | None = field(default=None, compare=False)  # the `repeat_hashes` of its training graphs, if known
    limits_stretching: bool = True  # the models of earlier releases predict a graph of any size

    @property
    def mixes_units(self) -> bool:
        """Whether the score averages errors of unlike targets. Choices then follow the loss, which is standardised."""
        return len(self.scale) > 1 and sign(self.task.metric) < 0

    def degree_histogram(self) -> Tensor:
        """PyG's argument `deg`."""
        return torch.tensor(self.degrees or (0, 1))

    def input_modules(self) -> dict[str, Any]:
        """The arguments of a model that say what it first does to features."""
        nodes, edges = self.node_columns.module(self.node_features), self.edge_columns.module(self.edge_features)
        return {"node_input": nodes, "edge_input": edges}

    def unmasked(self) -> "DataSpec":
        return replace(self, node_columns=self.node_columns.unmasked(), edge_columns=self.edge_columns.unmasked())

    def standardised(self, y: Tensor) -> Tensor:
        """The labels as the model is trained on them."""
        if not self.scale:
            return y.float() if y.is_floating_point() else y
        shift, scale = torch.tensor([self.shift, self.scale], dtype=torch.float64)
        return ((y.double() - shift) / scale).float()

    def in_units(self, outputs: Tensor) -> Tensor:
        """A model's outputs as logits, or in the units of the targets."""
        if not self.scale:
            return outputs
        shift, scale = torch.tensor([self.shift, self.scale], dtype=torch.float64)
        return outputs.double() * scale + shift

    def state(self) -> dict[str, Any]:
        return {**asdict(self), "inputs": self.inputs and self.inputs.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "DataSpec":
        edges = state["edge_features"] and Features(**state["edge_features"])
        parts = {"task": Task(**state["task"]), "node_features": Features(**state["node_features"])}
        inputs = InputSpec.from_state(state["inputs"]) if state.get("inputs") else None
        columns = {key: ColumnStatistics(**state.get(key, {})) for key in ("node_columns", "edge_columns")}
        state = {"limits_stretching": False} | state
        extras = tuple(Extra(**one) for one in state.get("extras", ()))
        return cls(**{**state, **parts, **columns, "edge_features": edges, "inputs": inputs, "extras": extras})
