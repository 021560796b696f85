"""A batch of graphs, ready for the layers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from holder.data.columns import LABEL_COLUMNS, Columns
from holder.kernels.graph import PreparedGraph


@dataclass(frozen=True, eq=False)
class GraphBatch(Columns):
    """Graphs side by side as one graph. It may have no edges, nodes or graphs."""

    edges: PreparedGraph  # the edges by target
    nodes: PreparedGraph  # the nodes by graph

    @property
    def num_graphs(self) -> int:
        return self.nodes.num_groups

    def feed(self, model: Callable[..., Any]) -> Any:
        """Call a model, or its `embed`, with the graphs and every column but the labels."""
        others = {name: values for name, values in self.columns.items() if name not in ("x", *LABEL_COLUMNS)}
        return model(self.x, self.edges, self.nodes, batch_size=self.num_graphs, **others)

    def scored(self, rows: Tensor) -> Tensor:
        """Of outputs or labels, the rows that count: all, unless the column `scored` picks some nodes."""
        return rows[self.columns["scored"]] if "scored" in self.columns else rows

    def to(self, device: torch.device | str) -> "GraphBatch":
        columns = {name: values.to(device) for name, values in self.columns.items()}
        return replace(self, edges=self.edges.to(device), nodes=self.nodes.to(device), columns=columns)
