"""A batch of graphs, ready for the layers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from holder.kernels.graph import PreparedGraph


@dataclass(frozen=True)
class GraphBatch:
    """Graphs side by side as one graph of N nodes and E edges. Any of the counts may be zero."""

    x: Tensor  # [N, width]
    edges: PreparedGraph  # the edges by target; edge_attr is in this order
    nodes: PreparedGraph  # the nodes by graph
    edge_attr: Tensor | None = None  # [E, width]
    y: Tensor | None = None  # [graphs] or [graphs, targets]
    encoding: Tensor | None = None  # RWSE [N, steps], or LapPE [N, k, 2]: (entry, eigenvalue or NaN if there is none)

    @property
    def num_graphs(self) -> int:
        return self.nodes.num_groups

    def feed(self, model: Callable[..., Any]) -> Any:
        """Call a model, or its `embed`, on this batch."""
        keywords = {"edge_attr": self.edge_attr, "encoding": self.encoding, "batch_size": self.num_graphs}
        return model(self.x, self.edges, self.nodes, **keywords)

    def to(self, device: torch.device | str) -> "GraphBatch":
        return replace(self, **{name: value.to(device) for name, value in vars(self).items() if value is not None})
