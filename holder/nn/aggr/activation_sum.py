"""Sums of one activation: what the ReLU sum and the smooth sum share."""

import math

import torch
from torch import Tensor
from torch.nn import Parameter

from holder.kernels.formulas import group_sum
from holder.kernels.graph import PreparedGraph
from holder.kernels.products import linear
from holder.nn.aggr.base import ProjectedAggregation
from holder.nn.edges import EdgeFeatures
from holder.nn.lazy import LAZY
from holder.support.errors import HolderError


class ActivationSum(ProjectedAggregation):
    """Channel c is Σ_j w_j·σ(a_c·x_j − b_c), with a_c drawn from the unit sphere and b_c from U(±bias_range)."""

    reads_factored_edges = reads_weights = True

    def __init__(
        self, in_channels: int, out_channels: int, *, bias_range: float = 2.0, edge_dim: int | None = None
    ) -> None:
        super().__init__(in_channels, out_channels, edge_dim)
        if not 0 <= bias_range < math.inf:
            raise HolderError(f"bias_range must be finite and at least 0; got {bias_range}.")
        self.bias_range = bias_range
        self.threshold = Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.in_channels == LAZY:
            return
        self.reset_rows()
        torch.nn.init.uniform_(self.threshold, -self.bias_range, self.bias_range)

    def activate(self, p: Tensor) -> Tensor:
        raise NotImplementedError

    def aggregate(
        self,
        x: Tensor,
        graph: PreparedGraph,
        edge_attr: EdgeFeatures | None,
        blank: Tensor | None,
        weight: Tensor | None = None,
    ) -> Tensor:
        p, edge = linear(x, self.weight, -self.threshold), self.project_edges(edge_attr)
        terms = graph.gather(self.activate(p)) if edge is None else self.activate(graph.gather(p) + edge)
        return group_sum(graph, (terms if weight is None else weight * terms).to(self.weight.dtype))

    def options(self) -> dict[str, object]:
        return {"bias_range": self.bias_range}
