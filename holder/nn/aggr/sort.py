"""The sort aggregation of SortMPNN."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import Parameter

from holder.kernels.fallback import is_exported
from holder.kernels.formulas import elements
from holder.kernels.graph import PreparedGraph
from holder.kernels.library import register_check
from holder.kernels.ops import sorted_sum
from holder.kernels.products import linear
from holder.kernels.tables import size_blocks
from holder.nn.aggr.base import ProjectedAggregation, check_count
from holder.nn.edges import EdgeFeatures
from holder.nn.init import INITS, fan_in_, sphere_
from holder.nn.lazy import LAZY, materialize, new_parameter
from holder.support.errors import HolderError, check_choice

OVERSIZE_RULES = ("error", "stretch")


class SortAggregation(ProjectedAggregation):
    """Pad a multiset to n = `max_size` elements with a blank z, and give channel c the value b_c·sort(a_c·X).

    Bi-Lipschitz in expectation (Davidson and Dym). PyG's class of this name is another operator, DGCNN's pooling.

    An element x of weight w counts as z + w·(x − z), so a weight of 0 turns it into a blank.

    Args:
        blank: "learnable" (starts at 0), "zero", or "iterative" (each call is handed its `blank`; 0 without one).
        project_blank: the blank has `in_channels` entries and is projected like an element, bias included and with no
            edge term. If False it has `out_channels` entries and is used as it is.
        collapse: "matrix" has weights b_c for each channel, "vector" one b for all.
        bias: add a bias to the projection, and a scalar one to the vector collapse.
        init: a scheme of `holder.nn.init`, or "sum": b = 1, so that the layer starts as a sum.
        oversize: what a group of r > n elements gets: an "error", or "stretch", which spreads the n weights evenly
            over its r ranks (see `stretch`). The attribute may be changed on a trained module.
    """

    reads_factored_edges = reads_weights = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        max_size: int,
        *,
        blank: str = "learnable",
        project_blank: bool = True,
        collapse: str = "matrix",
        bias: bool = False,
        edge_dim: int | None = None,
        init: str = "paper",
        oversize: str = "error",
    ) -> None:
        super().__init__(in_channels, out_channels, edge_dim)
        check_choice("blank method", blank, ("learnable", "iterative", "zero"))
        check_choice("collapse", collapse, ("matrix", "vector"))
        check_choice("init", init, (*INITS, "sum"))
        check_choice("oversize rule", oversize, OVERSIZE_RULES)
        self.max_size = check_count("The maximum size", max_size)
        self.blank_method, self.project_blank, self.collapse = blank, project_blank, collapse
        self.init, self.oversize = init, oversize
        self.bias = Parameter(torch.empty(out_channels)) if bias else None
        self.blank = new_parameter(self.blank_channels) if blank == "learnable" else None
        self.collapse_weight = Parameter(torch.empty(self.max_size, out_channels if collapse == "matrix" else 1))
        self.collapse_bias = Parameter(torch.empty(1)) if bias and collapse == "vector" else None
        self.reset_parameters()

    @property
    def blank_channels(self) -> int:
        return self.in_channels if self.project_blank else self.out_channels

    def set_width(self, in_channels: int) -> None:
        materialize(self.blank, in_channels)
        super().set_width(in_channels)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        if self.in_channels == LAZY:
            return
        n, b = self.max_size, self.collapse_weight
        self.reset_rows(radius=1 / self.out_channels if self.init == "lrgb" else 1.0)
        if self.init == "paper":
            sphere_(b, dim=0)
        elif self.init == "sum":
            b.fill_(1.0)
        elif self.init == "scaled":
            b.normal_(std=1 / math.sqrt(n))
        elif self.collapse == "matrix":
            b.normal_()
        elif self.init == "lrgb":
            sphere_(b, dim=0, radius=1 / n)
        else:
            b.normal_(std=math.sqrt(2 / (n + 1)))
        if self.blank is not None:
            self.blank.zero_()
        if self.bias is not None:
            fan_in_(self.bias, self.fan_in)
        if self.collapse_bias is not None:
            fan_in_(self.collapse_bias, n)

    def aggregate(
        self,
        x: Tensor,
        graph: PreparedGraph,
        edge_attr: EdgeFeatures | None,
        blank: Tensor | None,
        weight: Tensor | None = None,
    ) -> Tensor:
        # b·sort(p, z, …, z) = z·Σb + b·sort(p − z, 0, …, 0), and blanks of value 0 need no memory.
        shift, base = self._blank_terms(blank)
        table: Tensor = self.collapse_weight
        offsets = None
        if graph.max_size > self.max_size:
            check_choice("oversize rule", self.oversize, OVERSIZE_RULES)
            if self.oversize == "error":
                graph = replace(graph, ptr=_checked_sizes(graph.ptr, self.max_size), max_size=self.max_size)
            else:
                blocks = size_blocks(graph)
                table = torch.cat([table, stretch(table, blocks.sizes[blocks.block], blocks.rank)])
                offsets = torch.where(graph.ptr.diff() > self.max_size, self.max_size + blocks.offsets, 0)
        values, edge = linear(x, self.weight, shift), self.project_edges(edge_attr)
        if weight is not None:
            graph, values, edge = graph.of_elements(), weight * elements(graph, values, edge, weight.dtype), None
        return sorted_sum(graph, values, edge, table, base, offsets, self.max_size)

    def empty(self, blank: Tensor | None = None) -> Tensor:
        return self._blank_terms(blank)[1]

    def _blank_terms(self, blank: Tensor | None) -> tuple[Tensor | None, Tensor]:
        """With z the blank after projection: the bias of p − z, and the aggregate of blanks alone."""
        blank = self.blank if blank is None else blank
        if blank is not None and blank.numel() != self.blank_channels:
            raise HolderError(f"The blank must have {self.blank_channels} entries; got shape {list(blank.shape)}.")
        shift: Tensor | None
        z: Tensor | None
        if blank is None:
            shift, z = (None, self.bias) if self.project_blank else (self.bias, None)
        elif self.project_blank:
            z = (self.weight * blank.flatten()).sum(1)  # not a matrix product, which autocast would round
            shift, z = -z, z if self.bias is None else z + self.bias
        else:
            z = blank.flatten()
            shift = -z if self.bias is None else self.bias - z
        base = self.weight.new_zeros(self.out_channels) if z is None else z * self.collapse_weight.sum(0)
        return shift, base if self.collapse_bias is None else base + self.collapse_bias

    def options(self) -> dict[str, object]:
        bias = self.bias is not None
        return {"max_size": self.max_size, "blank": self.blank_method, "collapse": self.collapse, "bias": bias}


def stretch(weights: Tensor, size: Tensor, rank: Tensor) -> Tensor:
    """The weights [T, C] of the given ranks in groups of the given sizes r ≥ n, from `weights` [n, C].

    Read the n weights as a step function on [0, 1]; rank i gets its mean over [i/r, (i + 1)/r]. So every element
    counts, r = n changes nothing, and a sum stays a sum.
    """
    n = weights.size(0)
    size = size.clamp(min=n)
    step = rank * n // size  # a rank's interval is no longer than a step, so it meets this one and perhaps the next
    beyond = ((rank + 1) * n - (step + 1) * size).clamp(min=0).to(weights.dtype) / n
    return torch.lerp(weights[step], weights[(step + 1).clamp(max=n - 1)], beyond.unsqueeze(1))


def _checked_sizes(ptr: Tensor, max_size: int) -> Tensor:
    if is_exported():
        torch._assert_async((ptr.diff() <= max_size).all(), f"A group has more than max_size={max_size} elements.")
        return ptr
    return torch.ops.holder.check_size(ptr, max_size)


def _check_size(ptr: Tensor, max_size: int) -> Tensor:
    if ptr.numel() > 1 and (largest := int(ptr.diff().max())) > max_size:
        raise HolderError(
            f"A group (a neighbourhood, or a graph in a readout) has {largest} elements, but this sort aggregation was "
            f"built for at most {max_size}. Build it with max_size (max_degree, max_nodes) of at least {largest}, set "
            "oversize='stretch', or use the FSW aggregation, which has no maximum."
        )
    return ptr.clone()


register_check("check_size", _check_size, lambda ptr, _: torch.empty_like(ptr))
