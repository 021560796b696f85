"""What our aggregations share: the projection of the elements, and PyG's calling contract."""

import math
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn.aggr import Aggregation

from holder.kernels.graph import PreparedGraph
from holder.nn.edges import EdgeFeatures, checked_features, checked_weights, map_rows, multiplied_out, project
from holder.nn.init import sphere_
from holder.nn.lazy import LAZY, SavesLazyParameters, materialize, new_parameter
from holder.support.errors import HolderError


class ProjectedAggregation(Aggregation, SavesLazyParameters):
    """An aggregation whose channel c sees the numbers p_j = a_c·[x_j, e_j] of a multiset's elements.

    The rows a_c are `weight` [channels, in_channels] beside `edge_weight` [channels, edge_dim]. A subclass writes
    `aggregate`, which gets plain matrices and a prepared graph. With in_channels=-1 the first call gives the width.
    """

    reads_factored_edges = False  # whether `aggregate` reads its edge features only through `project_edges`
    reads_weights = False  # whether `aggregate` takes the weights of the elements

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None, rows: int | None = None) -> None:
        super().__init__()
        self.in_channels = check_width(in_channels)
        self.out_channels = check_count("out_channels", out_channels)
        self.edge_dim = None if edge_dim is None else check_count("edge_dim", edge_dim)
        rows = out_channels if rows is None else rows
        self.rows = rows
        self.weight = new_parameter(rows, self.in_channels)
        self.edge_weight = None if edge_dim is None else new_parameter(rows, edge_dim)

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        # PyG's own __call__ takes no prepared graph; `forward` makes its checks.
        return torch.nn.Module.__call__(self, *args, **kwargs)

    def forward(
        self,
        x: Tensor,
        index: Tensor | PreparedGraph | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        edge_attr: EdgeFeatures | None = None,
        edge_weight: Tensor | None = None,
        blank: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """Aggregate along `dim`: [..., elements, ..., in_channels] -> [..., groups, ..., out_channels].

        Groups are given by `index` (in any order, or a prepared graph) or by `ptr`; with neither, all elements form
        one group. `edge_attr` and `edge_weight` have a row for each element. Only Sort, which pads, uses `blank`.
        Padded sets [batch, n, in_channels] come with a `mask` [batch, n] of their elements, and give [batch, out].
        """
        if mask is not None:
            _check_mask(mask, x, grouped=index is not None or ptr is not None or dim not in (1, -2))
            index, dim_size, dim = mask.nonzero()[:, 0], len(x), -2
            x, edge_weight = x[mask], None if edge_weight is None else edge_weight[mask]
            edge_attr = map_rows(edge_attr, lambda rows: rows[mask])
        if x.dim() < 2 or not -x.dim() <= dim < x.dim() or dim % x.dim() == x.dim() - 1:
            raise HolderError(
                f"Cannot aggregate shape {list(x.shape)} along dim={dim}: the last dimension holds the features, "
                "and dim must be another one. Give scalars the shape [elements, 1]."
            )
        if self.in_channels == LAZY:
            self.set_width(x.size(-1))
        check_features(x, self.in_channels, self.weight)
        graph = _prepare(x, index, ptr, dim_size, dim)
        edge_attr = arrange_edge_attr(edge_attr, self.edge_dim, graph, self.weight)
        if not self.reads_factored_edges:
            edge_attr = multiplied_out(edge_attr)
        weight = checked_weights(edge_weight, graph.index.numel(), self.weight.dtype)
        if weight is not None and not self.reads_weights:
            raise HolderError(
                f"{type(self).__name__} takes no edge_weight and no edge mask. Give its `aggregate` a `weight` "
                "argument and set reads_weights = True."
            )
        weights = [] if weight is None else [graph.arrange(weight)]
        if x.dim() == 2:
            return self.aggregate(x, graph, edge_attr, blank, *weights)
        x = x.movedim(dim, -2)
        copies = math.prod(x.shape[:-2])  # heads and batches are aggregated as disjoint copies of the graph
        edge_attr = map_rows(edge_attr, lambda rows: rows.repeat(copies, 1))
        weights = [column.repeat(copies, 1) for column in weights]
        out = self.aggregate(x.flatten(0, -2), graph.repeat(copies), edge_attr, blank, *weights)
        return out.view(*x.shape[:-2], graph.num_groups, self.out_channels).movedim(-2, dim).contiguous()

    def aggregate(
        self,
        x: Tensor,
        graph: PreparedGraph,
        edge_attr: EdgeFeatures | None,
        blank: Tensor | None,
        weight: Tensor | None = None,
    ) -> Tensor:
        """[sources, in_channels] -> [groups, out_channels].

        `edge_attr` and `weight` [elements, 1] are in the order of the graph's elements. `weight` is passed only if
        the caller gave one.
        """
        raise NotImplementedError

    def empty(self, blank: Tensor | None = None) -> Tensor:
        """[out_channels]: the aggregate of the empty multiset."""
        return self.weight.new_zeros(self.out_channels)

    def project_edges(self, edge_attr: EdgeFeatures | None) -> Tensor | None:
        return None if edge_attr is None or self.edge_weight is None else project(edge_attr, self.edge_weight)

    def reset_parameters(self) -> None:
        """Draw the weights. A subclass does so only once `in_channels` is known."""

    def set_width(self, in_channels: int) -> None:
        """Finish an aggregation that was built with in_channels=-1, and draw its weights."""
        self.in_channels = check_count("in_channels", in_channels)
        materialize(self.weight, self.rows, in_channels)
        self.reset_parameters()

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        weight = state_dict.get(prefix + "weight")
        if self.in_channels == LAZY and weight is not None and not torch.nn.parameter.is_lazy(weight):
            self.set_width(weight.size(-1))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    @property
    def fan_in(self) -> int:
        return self.in_channels + (self.edge_dim or 0)

    @torch.no_grad()
    def reset_rows(self, radius: float = 1.0, xavier: bool = False) -> None:
        """Draw the rows a_c from a sphere, or from Xavier's normal distribution."""
        rows = self.weight.new_empty(self.weight.size(0), self.fan_in)
        rows = torch.nn.init.xavier_normal_(rows) if xavier else sphere_(rows, radius=radius)
        self.weight.copy_(rows[:, : self.in_channels])
        if self.edge_weight is not None:
            self.edge_weight.copy_(rows[:, self.in_channels :])

    def options(self) -> dict[str, object]:
        """The settings that `repr` shows."""
        return {}

    def __repr__(self) -> str:
        options = self.options() | ({} if self.edge_dim is None else {"edge_dim": self.edge_dim})
        shown = "".join(f", {name}={value!r}" for name, value in options.items())
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}{shown})"


def check_count(name: str, value: int, least: int = 1) -> int:
    """Refuse a size that is not a whole number of at least `least`."""
    if isinstance(value, Tensor) and value.numel() == 1 and float(value).is_integer():  # PyG's `degree` gives floats
        value = int(value)
    if not isinstance(value, Integral) or value < least:
        raise HolderError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_width(in_channels: int) -> int:
    """Refuse an input width that is neither a count nor -1."""
    return LAZY if in_channels == LAZY else check_count("in_channels", in_channels)


def check_features(x: Tensor, channels: int, parameter: Tensor | None = None) -> None:
    """Refuse features of the wrong width, or that the layer's `parameter` cannot be multiplied with."""
    if x.size(-1) != channels:
        raise HolderError(f"The layer was built for {channels} input channels; got features of shape {list(x.shape)}.")
    if not x.is_floating_point():
        raise HolderError(f"Features must be floating point; got {x.dtype}. Embed them, or call x.float().")
    if parameter is not None and (x.dtype == torch.float64) != (parameter.dtype == torch.float64):
        raise HolderError(f"The features are {x.dtype} and the layer is {parameter.dtype}. Convert one with .to().")


def arrange_edge_attr(
    edge_attr: EdgeFeatures | None, edge_dim: int | None, graph: PreparedGraph, like: Tensor
) -> EdgeFeatures | None:
    """Check edge features against `edge_dim`; return them in the order of the elements and the dtype of `like`."""
    return map_rows(checked_features(edge_attr, edge_dim, graph.index.numel(), like.dtype), graph.arrange)


def _check_mask(mask: Tensor, x: Tensor, grouped: bool) -> None:
    if grouped or x.dim() != 3 or mask.shape != x.shape[:2] or mask.dtype != torch.bool:
        raise HolderError(
            "Padded sets need x [batch, n, channels], a boolean mask [batch, n], and no index, ptr or dim. Got x "
            f"{list(x.shape)} and a mask of {mask.dtype} {list(mask.shape)}."
        )


def _prepare(
    x: Tensor, index: Tensor | PreparedGraph | None, ptr: Tensor | None, dim_size: int | None, dim: int
) -> PreparedGraph:
    count = x.size(dim)
    if isinstance(index, PreparedGraph):
        graph = index
    elif ptr is not None:
        graph = PreparedGraph.from_ptr(ptr, count)
    elif index is None:
        graph = PreparedGraph.from_index(x.new_zeros(count, dtype=torch.long), 1 if dim_size is None else dim_size)
    elif dim_size is None:
        graph = PreparedGraph.from_index(index, int(index.max()) + 1 if index.numel() else 0)
    else:
        graph = PreparedGraph.from_index(index, dim_size)
    if graph.num_sources != count:
        raise HolderError(f"The index is for {graph.num_sources} rows, but x has {count} along dim={dim}.")
    if dim_size is not None and dim_size != graph.num_groups:
        raise HolderError(f"Invalid 'dim_size': got {dim_size}, but there are {graph.num_groups} groups.")
    return graph
