"""Graph convolutions: aggregate the neighbours, then combine with the node's own state."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.typing import OptTensor, PairTensor

from holder.kernels.graph import PreparedGraph
from holder.kernels.recent import prepare
from holder.nn.aggr import AdaptiveReLUAggregation, FSWAggregation, ProjectedAggregation, SortAggregation
from holder.nn.aggr.base import arrange_edge_attr, check_count, check_features, check_width
from holder.nn.combine import Concat, check_combine, make_combine
from holder.nn.edges import EdgeFeatures, checked_weights, multiplied_out, sparse_edges
from holder.nn.lazy import LAZY, Pending
from holder.nn.passing import FusedMessagePassing, Size, along, has_hooks, is_matrix, stated_size
from holder.support.errors import HolderError

Channels = int | tuple[int, int]  # a pair is for the two sides of a bipartite graph; -1 is found on the first call
Features = Tensor | tuple[Tensor | None, Tensor | None]


class MultisetConv(FusedMessagePassing):
    """x_i ← combine(x_i, aggregation({x_j : j → i})).

    Our aggregations project once a node and read the edges in a fused kernel. Any other PyG Aggregation is given one
    row an edge, sorted by target: x_j, plus a linear map of the edge's features if there is an `edge_dim`, times the
    edge's weight if it has one.

    With flow="target_to_source" messages run from the second row of `edge_index` to the first, and from the second
    entry of a pair to the first.
    """

    _unbuilt: tuple[str, str] | None = None  # `combine` and `init`, until the widths are known

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        aggregation: Aggregation,
        *,
        combine: str = "concat_project",
        edge_dim: int | None = None,
        init: str = "paper",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(flow)
        check_combine(combine, init)
        self.in_channels, self.out_channels = in_channels, check_count("out_channels", out_channels)
        self.source_channels, self.target_channels = _sides(in_channels, flow)
        self.aggregation = aggregation
        self.edge_dim = None if edge_dim is None else check_count("edge_dim", edge_dim)
        projects_edges = edge_dim is not None
        if isinstance(aggregation, ProjectedAggregation):
            widths = {aggregation.in_channels, self.source_channels} - {LAZY}
            if len(widths) > 1 or edge_dim not in (None, aggregation.edge_dim):
                raise HolderError(
                    f"{aggregation} does not fit a layer with in_channels={self.source_channels} and "
                    f"edge_dim={edge_dim}. Build both with the same values."
                )
            self.edge_dim, projects_edges = aggregation.edge_dim, False
        self.edge_linear: Any = Pending() if projects_edges else None
        self.combine: Any = Concat(LAZY) if combine == "concat" else Pending()
        self._unbuilt = combine, init
        if LAZY not in (self.source_channels, self.target_channels):
            self._build()

    def _build(self) -> None:
        """Make the parts whose shapes depend on the input's widths."""
        assert self._unbuilt is not None
        (name, init), sources = self._unbuilt, self.source_channels
        if isinstance(self.aggregation, ProjectedAggregation) and self.aggregation.in_channels == LAZY:
            self.aggregation.set_width(sources)
        edge_linear = None
        if self.edge_linear is not None and self.edge_dim is not None:
            edge_linear = self.edge_linear.become(Linear(self.edge_dim, sources, bias=False))
        messages = aggregated_channels(self.aggregation, sources)
        combine = make_combine(name, self.target_channels, messages, self.out_channels, init=init)
        self.combine = self.combine.become(combine) if isinstance(self.combine, Pending) else combine
        self.edge_linear, self.out_channels, self._unbuilt = edge_linear, combine.out_channels, None
        self.combine.train(self.training)

    def reset_parameters(self) -> None:
        for module in (self.aggregation, self.edge_linear, self.combine):
            if module is not None:
                module.reset_parameters()

    @property
    def can_fuse(self) -> bool:
        """Whether a fast path may compute this layer from its parameters, without calling it or its parts."""
        unusual = self.is_observed or self._unbuilt is not None or self.flow != "source_to_target"
        return not (unusual or has_hooks(self) or has_hooks(self.aggregation) or has_hooks(self.combine))

    def forward(
        self,
        x: Features,
        edge_index: Tensor | PreparedGraph,
        edge_attr: EdgeFeatures | None = None,
        size: Size = None,
        *,
        edge_weight: Tensor | None = None,
        blank: Tensor | None = None,
    ) -> Tensor:
        """[nodes, in_channels] -> [nodes, out_channels]; for a pair (sources, targets), a row for each target.

        `edge_index` is [2, edges] in any order, a prepared graph, or a sparse tensor [targets, sources]. Targets that
        are None have the state 0, and `size` = (sources, targets) says how many there are.
        """
        sources, targets = self._states(x, edge_index, size)
        counts, reverse = (sources.size(-2), targets.size(-2)), self.flow == "target_to_source"
        if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
            adjacency = edge_index
            if reverse or edge_attr is not None or edge_weight is not None or adjacency.shape[:2] != counts[::-1]:
                raise HolderError(
                    f"A sparse adjacency must have shape [targets, sources] = {list(counts[::-1])}, hold any edge "
                    "features or weights as its values, and have the default flow. Pass edge_index instead."
                )
            hooked = self._message_and_aggregate_forward_pre_hooks or self._message_and_aggregate_forward_hooks
            if hooked and self.fuse and not self.explain:
                return self.combine(targets, self.propagate(adjacency, x=(sources, targets), blank=blank))
            edge_index, edge_attr, edge_weight = sparse_edges(adjacency, self.edge_dim)
        if isinstance(edge_index, PreparedGraph) and reverse:
            edge_index = edge_index.edge_index
        graph = edge_index if isinstance(edge_index, PreparedGraph) else prepare(edge_index, *counts, reverse)
        if (graph.num_sources, graph.num_groups) != counts:
            raise HolderError(
                f"The graph was prepared for {graph.num_sources} sources and {graph.num_groups} targets, "
                f"but x has {counts[0]} and {counts[1]}."
            )
        if not self.is_observed:
            return self.combine(targets, self._aggregate(sources, graph, edge_attr, edge_weight, blank))
        if self.decomposed_layers != 1:
            raise HolderError("decomposed_layers is not supported: each output channel reads all input channels.")
        edges = graph.edge_index if isinstance(edge_index, PreparedGraph) else edge_index
        x = (targets, sources) if reverse else (sources, targets)
        return self.combine(
            targets, self.propagate(edges, x=x, edge_attr=edge_attr, edge_weight=edge_weight, blank=blank)
        )

    def aggregate(
        self,
        inputs: Tensor,
        index: Tensor,
        dim_size: int,
        edge_attr: Any,  # PyG inspects this signature, and cannot read `A | B`
        edge_weight: OptTensor,
        blank: OptTensor,
    ) -> Tensor:
        """PyG's step from the messages, one for each edge, to the targets."""
        weight = self.masked(checked_weights(edge_weight, index.numel(), inputs.dtype), index.numel())
        return self._aggregate(inputs, PreparedGraph.from_index(index, dim_size), edge_attr, weight, blank)

    def message_and_aggregate(self, adj_t: Tensor, x: PairTensor, blank: OptTensor) -> Tensor:
        """PyG's step from the sources to the targets of a sparse adjacency."""
        edge_index, edge_attr, edge_weight = sparse_edges(adj_t, self.edge_dim)
        graph = PreparedGraph.from_edge_index(edge_index, adj_t.size(1), adj_t.size(0))
        return self._aggregate(x[0], graph, edge_attr, edge_weight, blank)

    def next_blank(self, blank: Tensor) -> Tensor:
        """The state that this layer gives an isolated node whose state, and the layer's blank, is `blank`."""
        state = blank.reshape(1, -1)
        if isinstance(self.aggregation, ProjectedAggregation):
            message = self.aggregation.empty(blank).unsqueeze(0)
        else:
            message = self.aggregation(state[:0], state.new_zeros(0, dtype=torch.long), dim_size=1)
        return self.combine(state, message).view(*blank.shape[:-1], -1)

    def _aggregate(
        self,
        x: Tensor,
        graph: PreparedGraph,
        edge_attr: EdgeFeatures | None,
        edge_weight: Tensor | None,
        blank: Tensor | None,
    ) -> Tensor:
        if isinstance(self.aggregation, ProjectedAggregation):
            weights = {} if edge_weight is None else {"edge_weight": edge_weight}
            return self.aggregation(x, graph, edge_attr=edge_attr, blank=blank, **weights)
        messages = x if graph.source is None else x.index_select(-2, graph.source)
        if (edge_attr := arrange_edge_attr(edge_attr, self.edge_dim, graph, x)) is not None:
            messages = messages + self.edge_linear(multiplied_out(edge_attr))
        if (weight := checked_weights(edge_weight, graph.index.numel(), x.dtype)) is not None:
            messages = messages * graph.arrange(weight).to(messages.dtype)
        return self.aggregation(messages, graph.index, dim_size=graph.num_groups, dim=-2)

    def _states(self, x: Features, edge_index: object, size: Size) -> tuple[Tensor, Tensor]:
        """The checked states of the nodes that send, and of those that receive."""
        pair = tuple(x) if isinstance(x, tuple | list) else (x, x)
        sources, targets = along(self.flow, pair) if len(pair) == 2 else (None, None)
        if not is_matrix(sources) or not (targets is None or is_matrix(targets)):
            raise HolderError("x must be a [nodes, channels] tensor, or a pair of them for sources and targets.")
        if self._unbuilt is not None:
            self._take_widths(sources, sources if targets is None else targets)
        if targets is None:
            size = size or stated_size(edge_index)
            count = None if size is None else along(self.flow, size)[1]
            count = sources.size(-2) if count is None else count
            targets = sources.new_zeros(*sources.shape[:-2], count, self.target_channels)
        if size is not None:
            counts = along(self.flow, (sources.size(-2), targets.size(-2)))
            if any(stated not in (None, count) for stated, count in zip(size, counts, strict=True)):
                raise HolderError(f"size={tuple(size)} does not fit x, which has {counts[0]} and {counts[1]} rows.")
        check_features(sources, self.source_channels)
        check_features(targets, self.target_channels)
        return sources, targets

    def _take_widths(self, sources: Tensor, targets: Tensor) -> None:
        if self.source_channels == LAZY:
            self.source_channels = sources.size(-1)
        if self.target_channels == LAZY:
            self.target_channels = targets.size(-1)
        widths = along(self.flow, (self.source_channels, self.target_channels))
        self.in_channels = widths[0] if widths[0] == widths[1] else widths
        with torch.inference_mode(False):
            self._build()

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
        flow: str = "source_to_target",
        **options: Any,
    ) -> None:
        sources = _sides(in_channels, flow)[0]
        aggregation = SortAggregation(sources, out_channels, max_degree, edge_dim=edge_dim, init=init, **options)
        super().__init__(in_channels, out_channels, aggregation, combine=combine, init=init, flow=flow)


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
        flow: str = "source_to_target",
        **options: Any,
    ) -> None:
        sources = _sides(in_channels, flow)[0]
        aggregation = AdaptiveReLUAggregation(sources, out_channels, edge_dim=edge_dim, init=init, **options)
        super().__init__(in_channels, out_channels, aggregation, combine=combine, init=init, flow=flow)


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
        flow: str = "source_to_target",
    ) -> None:
        aggregation = FSWAggregation(_sides(in_channels, flow)[0], out_channels, edge_dim=edge_dim)
        super().__init__(in_channels, out_channels, aggregation, combine=combine, init=init, flow=flow)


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


def _sides(in_channels: Channels, flow: str) -> tuple[int, int]:
    """The widths of the nodes that send, and of those that receive."""
    first, second = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    return along(flow, (check_width(first), check_width(second)))
