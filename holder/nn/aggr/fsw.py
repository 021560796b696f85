"""The Fourier sliced-Wasserstein aggregation (Amir and Dym, arXiv:2405.16519)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter

from holder.kernels.formulas import elements, weighted_fsw
from holder.kernels.graph import PreparedGraph
from holder.kernels.ops import sorted_sum
from holder.kernels.products import linear
from holder.kernels.tables import size_blocks
from holder.nn.aggr.base import ProjectedAggregation, check_count
from holder.nn.edges import EdgeFeatures, as_mass, project
from holder.nn.lazy import LAZY


class FSWAggregation(ProjectedAggregation):
    """Sort-based, with no maximum size. For the projections s_1 ≤ … ≤ s_r and a frequency ξ ≥ 0, a channel is

        Σ_i s_i · (2(1 + ξ)/r) · sinc(ξ/r) · cos(πξ(2i − 1)/r).

    That cannot tell {a, b} from {a, a, b, b}, so the last output is the size r. The other m = out_channels − 1 have
    learnable directions and frequencies; channel k starts at ξ = u/(1 − u), u = (k + ½)/m. The empty multiset gives 0.

    The weight of an element is its mass (see `weighted_fsw`), and the last output is then the total mass.
    """

    reads_factored_edges = reads_weights = True

    def __init__(self, in_channels: int, out_channels: int, *, edge_dim: int | None = None) -> None:
        rows = check_count("FSW's out_channels (one is the size)", out_channels, least=2) - 1
        super().__init__(in_channels, out_channels, edge_dim, rows)
        self.frequency = Parameter(torch.empty(rows))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        if self.in_channels == LAZY:
            return
        self.reset_rows()
        count = self.frequency.numel()
        k = torch.arange(count, dtype=torch.float64) + 0.5
        self.frequency.copy_(k / (count - k))

    def aggregate(
        self,
        x: Tensor,
        graph: PreparedGraph,
        edge_attr: EdgeFeatures | None,
        blank: Tensor | None,
        weight: Tensor | None = None,
    ) -> Tensor:
        xi = self.frequency.abs().to(torch.promote_types(self.weight.dtype, torch.float32))
        if weight is not None:
            p = elements(graph, linear(x, self.weight), self.project_edges(edge_attr), xi.dtype)
            return weighted_fsw(graph, p, xi, as_mass(weight)).to(self.weight.dtype)

        # The size is one more channel, in which every element and every table entry is 1. That saves a concatenation.
        zeros = self.empty()
        values = linear(x, F.pad(self.weight, (0, 0, 0, 1)), F.pad(zeros[1:], (0, 1), value=1.0))
        edge = None
        if edge_attr is not None and self.edge_weight is not None:
            edge = project(edge_attr, F.pad(self.edge_weight, (0, 0, 0, 1)))

        blocks = size_blocks(graph)
        r = blocks.sizes.clamp(min=1).unsqueeze(1).to(xi.dtype)
        amplitude = F.pad(2 * (1 + xi) / r * torch.sinc(xi / r), (0, 1), value=1.0)
        middle = (2 * blocks.rank.unsqueeze(1) + 1) / r[blocks.block]
        table = amplitude.index_select(0, blocks.block) * torch.cos(middle * F.pad(math.pi * xi, (0, 1)))
        return sorted_sum(graph, values, edge, table, zeros, blocks.offsets).to(zeros.dtype)
