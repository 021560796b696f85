"""The adaptive ReLU aggregation of AdaptMPNN."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter

from holder.kernels.fallback import use_reference
from holder.kernels.graph import PreparedGraph
from holder.kernels.ops import adaptive_relu
from holder.kernels.products import linear
from holder.nn.aggr.base import ProjectedAggregation
from holder.nn.edges import EdgeFeatures, as_mass
from holder.nn.init import INITS, fan_in_, sphere_
from holder.nn.lazy import LAZY
from holder.support.errors import check_choice


class AdaptiveReLUAggregation(ProjectedAggregation):
    """Channel c is B_c·[r, m, M, (1/r)·Σ_j ReLU(p_j − (1 − t_c)·m − t_c·M)], with m = min p and M = max p.

    Lower-Hölder in expectation with exponent 3/2 (Davidson and Dym). All four are 0 for the empty multiset.

    An element of weight w counts w times; `holder.kernels.formulas.adaptive_relu` says what that means below 1.

    Args:
        add_sum: add Σ_j p_j as a fifth entry.
        clamp: overwrite t with its value clipped to [0, 1] before each forward pass.
        bias: add a bias to the projection and, unless `mix_bias` is False, to the mixing.
        reduce: take the "mean" or the "sum" of the ReLUs.
        mix: "matrix" has weights B_c and a bias for each channel, "vector" the same ones for all.
        t_init: "uniform" or "linspace"; by default "linspace" under init="lrgb" and "esan", else "uniform".
        init: a scheme of `holder.nn.init`.
    """

    reads_factored_edges = reads_weights = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        add_sum: bool = False,
        clamp: bool = True,
        bias: bool = False,
        mix_bias: bool = True,
        reduce: str = "mean",
        mix: str = "matrix",
        t_init: str | None = None,
        edge_dim: int | None = None,
        init: str = "paper",
    ) -> None:
        super().__init__(in_channels, out_channels, edge_dim)
        if t_init is None:
            t_init = "linspace" if init in ("lrgb", "esan") else "uniform"
        check_choice("reduce", reduce, ("mean", "sum"))
        check_choice("mix", mix, ("matrix", "vector"))
        check_choice("t_init", t_init, ("uniform", "linspace"))
        check_choice("init", init, INITS)
        self.add_sum, self.clamp, self.reduction, self.mix = add_sum, clamp, reduce, mix
        self.t_init, self.init = t_init, init
        columns = out_channels if mix == "matrix" else 1
        self.bias = Parameter(torch.empty(out_channels)) if bias else None
        self.t = Parameter(torch.empty(out_channels))
        self.mix_weight = Parameter(torch.empty(5 if add_sum else 4, columns))
        self.mix_bias = Parameter(torch.empty(columns)) if bias and mix_bias else None
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        if self.in_channels == LAZY:
            return
        entries = self.mix_weight.size(0)
        self.reset_rows(xavier=self.init == "esan")
        if self.t_init == "uniform":
            self.t.uniform_()
        else:
            self.t.copy_(torch.linspace(0, 1, self.out_channels))
        if self.init == "paper":
            sphere_(self.mix_weight, dim=0)
        else:
            self.mix_weight.normal_(std=math.sqrt(1 / entries if self.init == "scaled" else 2 / (entries + 1)))
        if self.bias is not None:
            fan_in_(self.bias, self.fan_in)
        if self.mix_bias is not None:
            fan_in_(self.mix_bias, entries)

    def thresholds(self) -> Tensor:
        """t as a forward pass uses it."""
        if self.clamp and use_reference(compiles=True):  # which may not overwrite a parameter: same value and gradient
            return self.t.detach().clamp(0, 1) + (self.t - self.t.detach())
        if self.clamp:
            self.t.detach().clamp_(0, 1)
        return self.t

    def aggregate(
        self,
        x: Tensor,
        graph: PreparedGraph,
        edge_attr: EdgeFeatures | None,
        blank: Tensor | None,
        weight: Tensor | None = None,
    ) -> Tensor:
        t = self.thresholds().clone()  # a second call before the backward pass overwrites self.t again
        mix = self.mix_weight if self.add_sum else F.pad(self.mix_weight, (0, 0, 0, 1))
        values, edge = linear(x, self.weight, self.bias), self.project_edges(edge_attr)
        mass = None if weight is None else as_mass(weight)
        return adaptive_relu(graph, values, edge, mix, self.empty(), t, self.reduction == "mean", mass)

    def empty(self, blank: Tensor | None = None) -> Tensor:
        return super().empty() if self.mix_bias is None else self.mix_bias.expand(self.out_channels)

    def options(self) -> dict[str, object]:
        bias = self.bias is not None
        return {"add_sum": self.add_sum, "clamp": self.clamp, "bias": bias, "reduce": self.reduction, "mix": self.mix}
