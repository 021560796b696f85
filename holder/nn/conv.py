"""Graph convolutions: aggregate the neighbours, then combine with the node's own state."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric.nn.aggr import Aggregation

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import AdaptiveReLUAggregation, FSWAggregation, ProjectedAggregation, SortAggregation
from holder.nn.aggr.base import arrange_edge_attr, check_count, check_features
from holder.nn.combine import make_combine
from holder.nn.edges import EdgeFeatures, multiplied_out
from holder.support.errors import HolderError

Channels = int | tuple[int, int]  # a pair is (sources, targets) of a bipartite graph


class MultisetConv(Module):
    """x_i ← combine(x_i, aggregation({x_j : j → i})).

    Our aggregations project once a node and read the edges in a fused kernel. Any other PyG Aggregation is given one
    row an edge, sorted by target: x_j, plus a linear map of the edge's features if there is an `edge_dim`.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        aggregation: Aggregation,
        *,
        combine: str = "concat_project",
        edge_dim: int | None = None,
        init: str = "paper",
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.source_channels, self.target_channels = _sides(in_channels)
        self.aggregation = aggregation
        self.edge_dim, self.edge_linear = edge_dim, None
        if isinstance(aggregation, ProjectedAggregation):
            if aggregation.in_channels != self.source_channels or edge_dim not in (None, aggregation.edge_dim):
                raise HolderError(
                    f"{aggregation} does not fit a layer with in_channels={self.source_channels} and "
                    f"edge_dim={edge_dim}. Build both with the same values."
                )
            self.edge_dim = aggregation.edge_dim
        elif edge_dim is not None:
            self.edge_linear = Linear(check_count("edge_dim", edge_dim), self.source_channels, bias=False)
        message_channels = aggregated_channels(aggregation, self.source_channels)
        out_channels = check_count("out_channels", out_channels)
        self.combine = make_combine(combine, self.target_channels, message_channels, out_channels, init=init)
        self.out_channels = self.combine.out_channels

    @property
    def can_fuse(self) -> bool:
        """Whether a fast path may compute this layer from its parameters, without calling it or its parts."""
        return not has_hooks(self, self.aggregation, self.combine)

    def reset_parameters(self) -> None:
        for module in (self.aggregation, self.edge_linear, self.combine):
            if module is not None:
                module.reset_parameters()

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Tensor | PreparedGraph,
        edge_attr: EdgeFeatures | None = None,
        *,
        blank: Tensor | None = None,
    ) -> Tensor:
        """[nodes, in_channels] -> [nodes, out_channels]; for a pair (sources, targets), a row for each target.

        `edge_index` is [2, edges] in any order, a prepared graph, or a sparse tensor [targets, sources].
        """
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        if sources is None or targets is None or sources.dim() < 2 or targets.dim() < 2:
            raise HolderError("x must be a [nodes, channels] tensor, or a pair of them for sources and targets.")
        check_features(sources, self.source_channels)
        check_features(targets, self.target_channels)
        if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
            edge_index, edge_attr = self._sparse_edges(edge_index, edge_attr, (targets.size(-2), sources.size(-2)))
        graph = edge_index
        if not isinstance(graph, PreparedGraph):
            graph = PreparedGraph.from_edge_index(graph, sources.size(-2), targets.size(-2))
        elif (graph.num_sources, graph.num_groups) != (sources.size(-2), targets.size(-2)):
            raise HolderError(
                f"The graph was prepared for {graph.num_sources} sources and {graph.num_groups} targets, "
                f"but x has {sources.size(-2)} and {targets.size(-2)}."
            )
        return self.combine(targets, self._aggregate(sources, graph, edge_attr, blank))

    def next_blank(self, blank: Tensor) -> Tensor:
        """The state that this layer gives an isolated node whose state, and the layer's blank, is `blank`."""
        state = blank.reshape(1, -1)
        if isinstance(self.aggregation, ProjectedAggregation):
            message = self.aggregation.empty(blank).unsqueeze(0)
        else:
            message = self.aggregation(state[:0], state.new_zeros(0, dtype=torch.long), dim_size=1)
        return self.combine(state, message).view(*blank.shape[:-1], -1)

    def _aggregate(self, x: Tensor, graph: PreparedGraph, edge_attr: Tensor | None, blank: Tensor | None) -> Tensor:
        if isinstance(self.aggregation, ProjectedAggregation):
            return self.aggregation(x, graph, edge_attr=edge_attr, blank=blank)
        messages = x if graph.source is None else x.index_select(-2, graph.source)
        edge_attr = arrange_edge_attr(edge_attr, self.edge_dim, graph, x)
        if self.edge_linear is not None:
            messages = messages + self.edge_linear(multiplied_out(edge_attr))
        return self.aggregation(messages, graph.index, dim_size=graph.num_groups, dim=-2)

    def _sparse_edges(
        self, adjacency: Tensor, edge_attr: Tensor | None, shape: tuple[int, int]
    ) -> tuple[Tensor, Tensor | None]:
        """The edges of a sparse adjacency. Its values are edge features, unless they are ones that the layer lacks."""
        if edge_attr is not None or adjacency.shape[:2] != shape:
            raise HolderError(
                f"A sparse adjacency must have shape [targets, sources] = {list(shape)} and hold any edge features as "
                "its values. Pass edge_index and edge_attr instead."
            )
        entries = adjacency.to_sparse_coo().coalesce()
        plain = self.edge_dim is None and bool((entries.values() == 1).all())
        return entries.indices().flip(0), None if plain else entries.values()

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


class SortConv(MultisetConv):
    """A layer of SortMPNN, for nodes of at most `max_degree` incoming edges. `options` go to SortAggregation."""

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        max_degree: int,
        *,
        combine: str = "concat_project",
        edge_dim: int | None = None,
        init: str = "paper",
        **options: Any,
    ) -> None:
        sources = _sides(in_channels)[0]
        aggregation = SortAggregation(sources, out_channels, max_degree, edge_dim=edge_dim, init=init, **options)
        super().__init__(in_channels, out_channels, aggregation, combine=combine, init=init)


class AdaptConv(MultisetConv):
    """A layer of AdaptMPNN. `options` go to AdaptiveReLUAggregation."""

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        *,
        combine: str = "concat_project",
        edge_dim: int | None = None,
        init: str = "paper",
        **options: Any,
    ) -> None:
        sources = _sides(in_channels)[0]
        aggregation = AdaptiveReLUAggregation(sources, out_channels, edge_dim=edge_dim, init=init, **options)
        super().__init__(in_channels, out_channels, aggregation, combine=combine, init=init)


class FSWConv(MultisetConv):
    """A layer on the Fourier sliced-Wasserstein aggregation: sort-based, with no maximum degree."""

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        *,
        combine: str = "concat_project",
        edge_dim: int | None = None,
        init: str = "paper",
    ) -> None:
        aggregation = FSWAggregation(_sides(in_channels)[0], out_channels, edge_dim=edge_dim)
        super().__init__(in_channels, out_channels, aggregation, combine=combine, init=init)


def aggregated_channels(aggregation: Aggregation, in_channels: int) -> int:
    """The width of an aggregation's output. One that does not state it is tried on two rows."""
    if isinstance(stated := getattr(aggregation, "out_channels", None), int):
        return stated
    training = aggregation.training
    rows = next(aggregation.parameters(), torch.empty(0)).new_ones(2, in_channels)
    with torch.no_grad():
        out = aggregation.eval()(rows, torch.arange(2, device=rows.device), dim_size=2)
    aggregation.train(training)
    return out.size(-1)


def has_hooks(*modules: Module) -> bool:
    """Whether a call of any of these modules would run one of torch's hooks, global ones included."""
    for name in ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"):
        if getattr(torch.nn.modules.module, "_global" + name) or any(getattr(module, name) for module in modules):
            return True
    return False


def _sides(in_channels: Channels) -> tuple[int, int]:
    sources, targets = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    return check_count("in_channels", sources), check_count("in_channels", targets)
