"""What a model needs to know of its data."""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from holder.data.schema import Features, Task
from holder.data.user.inputs import InputSpec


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
    seen: Tensor | None = field(default=None, compare=False)  # the `repeat_hashes` of its training graphs, if known

    @property
    def mixes_units(self) -> bool:
        """Whether the score averages errors of unlike targets. Choices then follow the loss, which is standardised."""
        return len(self.scale) > 1

    def degree_histogram(self) -> Tensor:
        """PyG's argument `deg`."""
        return torch.tensor(self.degrees or (0, 1))

    def standardised(self, y: Tensor) -> Tensor:
        """The labels as the model is trained on them."""
        if not self.scale:
            return y
        return ((y.double() - torch.tensor(self.shift).double()) / torch.tensor(self.scale).double()).float()

    def in_units(self, outputs: Tensor) -> Tensor:
        """A model's outputs as logits, or in the units of the targets."""
        if not self.scale:
            return outputs
        shift, scale = (torch.tensor(values, dtype=torch.float64) for values in (self.shift, self.scale))
        return outputs.double() * scale + shift

    def state(self) -> dict[str, Any]:
        return {**asdict(self), "inputs": self.inputs and self.inputs.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "DataSpec":
        edges = state["edge_features"] and Features(**state["edge_features"])
        parts = {"task": Task(**state["task"]), "node_features": Features(**state["node_features"])}
        inputs = InputSpec.from_state(state["inputs"]) if state.get("inputs") else None
        return cls(**{**state, **parts, "edge_features": edges, "inputs": inputs})
