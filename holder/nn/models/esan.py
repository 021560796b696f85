"""Equivariant subgraph aggregation networks (Bevilacqua et al. 2022), over any convolution of the stack.

ESAN(G) = after_mean(mean over the subgraphs S of G of before_mean(readout(layers(S))))
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from holder.kernels.bags import POLICIES, BaggedNodes, Bags, make_bags
from holder.kernels.graph import PreparedGraph
from holder.nn import fast
from holder.nn.blocks.layer import ConvFactory, Layer, State, Update, UpdateOptions, Wiring
from holder.nn.blocks.readout import AggregationFactory, group_nodes
from holder.nn.blocks.stack import LayerStack
from holder.nn.checks import check_within_graphs
from holder.nn.norm import label_rows
from holder.support.errors import HolderError, check_choice

ARCHITECTURES = ("ds", "dss")
ROW_TENSORS, EDGE_TENSORS = 7, 3  # about how many [rows, width] and [edges, width] tensors a layer keeps


@dataclass(frozen=True, kw_only=True)
class BagWiring(Wiring):
    """The subgraphs' edges, and what DSS needs of the graphs that they come from."""

    bags: Bags
    graph: Wiring
    edge_attr: Tensor | None  # of the graphs' edges


class SharingLayer(nn.Module):
    """DSS's layer: norm(conv₁(x; subgraph)) + norm(conv₂(x̄; graph)), where x̄ is each node's mean over the bag."""

    def __init__(
        self,
        conv: ConvFactory,
        in_channels: int,
        out_channels: int,
        options: UpdateOptions,
        *,
        last: bool,
        **edges: Any,
    ) -> None:
        super().__init__()
        self.own, self.shared = (
            Layer(conv, in_channels, out_channels, UpdateOptions(options.norm), **edges) for _ in range(2)
        )
        self.out_channels, self.edge_dim = self.own.out_channels, self.own.edge_dim
        self.prepared, self.reads_edges = self.own.prepared, self.own.reads_edges
        self.reads_batch = self.own.reads_batch
        self.update = Update(in_channels, self.out_channels, options)
        self.update.norm = None  # each summand has its own

    def forward(self, state: State, wiring: BagWiring) -> State:
        x, edge_attr, blank = state
        own = self.own(state, wiring)
        shared = self.shared(State(wiring.bags.node_mean(x), wiring.edge_attr, blank), wiring.graph)
        x, blank = self.join(x, blank, (own.x, own.blank), (shared.x, shared.blank), wiring.bags.node_origin)
        return State(x, edge_attr, blank)

    def join(self, x: Tensor, blank: Tensor | None, own: tuple, shared: tuple, node: Tensor) -> tuple[Tensor, Any]:
        """The next states and blank, from those of the two convolutions. Row r of x belongs to node[r]."""
        if blank is not None:
            blank = self.update(blank, own[1] + shared[1], normalize=False)
        return self.update(x, own[0] + shared[0].index_select(0, node)), blank


class ESAN(LayerStack):
    """Runs a `LayerStack` on a bag of subgraphs of each graph, reads out each subgraph, and averages over the bag.

    It is called like any other model, and builds the bags itself. It takes all options of the stack.

    Args:
        architecture: in "ds" the subgraphs meet only in that mean; in "dss" in every layer (see `SharingLayer`).
        policy: "edge_deleted", "node_deleted", "ego" or "ego_plus", which also puts [1, 0] before the features of the
            centre and [0, 1] before the others'. See `make_bags`.
        hops: the radius of the ego nets.
        set_layers: how many layers (linear to `set_channels`, ELU) stand before the mean, and again after it.
            By default 1 for "ds" and 0 for "dss".
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        conv: ConvFactory,
        architecture: str = "ds",
        policy: str = "ego",
        readout: AggregationFactory | str = "sum",
        hops: int = 3,
        set_layers: int | None = None,
        set_channels: int = 96,
        **options: Any,
    ) -> None:
        check_choice("ESAN architecture", architecture, ARCHITECTURES)
        check_choice("subgraph policy", policy, POLICIES)
        if readout is None:
            raise HolderError("ESAN gives one vector a graph, so it needs a readout.")
        if options.get("virtual_node"):
            raise HolderError(
                "ESAN takes no virtual node, which would link the nodes that a subgraph keeps apart. Turn off one of "
                "the two; architecture='dss' also passes messages on the whole graph."
            )
        if set_layers is None:
            set_layers = 1 if architecture == "ds" else 0
        if hops < 0 or set_layers < 0:
            raise HolderError(f"hops and set_layers cannot be negative, but are {hops} and {set_layers}.")
        self.architecture, self.policy, self.hops = architecture, policy, hops
        marked = in_channels + 2 if policy == "ego_plus" else in_channels
        super().__init__(marked, hidden_channels, num_layers, conv=conv, readout=readout, **options)
        self.in_channels = in_channels
        self.before_mean = self._set_layers(set_layers, set_channels)
        self.after_mean = self._set_layers(set_layers, set_channels)

    def make_layer(self, *args: Any, **options: Any) -> Any:
        layer: Any = (SharingLayer if self.architecture == "dss" else Layer)(*args, **options)
        for part in (layer.own, layer.update) if self.architecture == "dss" else (layer,):
            label_rows(part, nodes="bag_nodes", edges="bag_edges")
        return layer

    def _set_layers(self, count: int, channels: int) -> nn.Sequential:
        layers = nn.Sequential()
        for _ in range(count):
            layers.extend([nn.Linear(self.out_channels, channels), nn.ELU()])
            self.out_channels = channels
        return layers

    def forward(  # type: ignore[override]  # it takes no extras
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph | None = None,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """[graphs, out_channels]. With no `batch`, there is one graph."""
        self.check_input(x, edge_index, edge_attr)
        x, edges, nodes, _ = self.wire_input(x, edge_index, batch, batch_size)
        if isinstance(nodes, BaggedNodes):
            return self.on_bags(nodes.bags, x, edges, nodes, edge_attr)
        if (out := fast.run_esan(self, x, edges, nodes, edge_attr)) is not None:
            return out
        return self.on_bags(self.make_bags(x, edges, nodes), x, edges, nodes, edge_attr)

    def node_states(  # type: ignore[override]
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph | None = None,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        batch_size: int | None = None,
    ) -> list[Tensor]:
        """Entry k is [nodes, widths[k]]: each node's state after k layers, averaged over the subgraphs."""
        self.check_input(x, edge_index, edge_attr)
        x, edges, nodes, order = self.wire_input(x, edge_index, batch, batch_size)
        bags = self.make_bags(x, edges, nodes)
        means = [bags.node_mean(state.x) for state in self.states(*self._subgraphs(bags, x, edges, nodes, edge_attr))]
        return means if order is None else [mean[order.argsort()] for mean in means]

    def wire_input(
        self,
        x: Tensor,
        edges: Tensor | PreparedGraph | None,
        batch: Tensor | PreparedGraph | None,
        batch_size: int | None,
    ) -> tuple[Tensor, PreparedGraph, PreparedGraph, Tensor | None]:
        given = group_nodes(x, batch, batch_size)
        return *_graph_by_graph(x, edges, given), given.source

    def on_bags(
        self, bags: Bags, x: Tensor, edges: PreparedGraph, nodes: PreparedGraph, edge_attr: Tensor | None
    ) -> Tensor:
        """The graphs' vectors, from their bags."""
        rows, blank = self.propagate(*self._subgraphs(bags, x, edges, nodes, edge_attr))
        assert self.readout is not None
        return self.mean_of_subgraphs(self.readout(rows, bags.nodes, blank), bags.graph, bags.sizes)

    def mean_of_subgraphs(self, subgraphs: Tensor, graph: Tensor, sizes: Tensor) -> Tensor:
        """The graphs' vectors. Subgraph s belongs to graph[s], and graph g has sizes[g] of them."""
        subgraphs = self.before_mean(subgraphs)
        total = subgraphs.new_zeros(sizes.size(0), subgraphs.size(1)).index_add(0, graph, subgraphs)
        return self.after_mean(total / sizes.clamp(min=1).unsqueeze(1))

    def marked(self, rows: Tensor, is_root: Tensor) -> Tensor:
        """The subgraphs' node features, in which "ego_plus" marks the centre."""
        if self.policy != "ego_plus":
            return rows
        return torch.cat([torch.stack([is_root, ~is_root], dim=1).to(rows.dtype), rows], dim=1)

    def _subgraphs(
        self, bags: Bags, x: Tensor, edges: PreparedGraph, nodes: PreparedGraph, edge_attr: Tensor | None
    ) -> tuple[Tensor, Wiring, Tensor | None]:
        """The node features, wiring and edge features of all subgraphs side by side."""
        wiring = Wiring(self.convert(bags.edges, x), bags.nodes)
        if self.architecture == "dss":
            graph = Wiring(self.convert(edges, x), nodes)
            wiring = BagWiring(wiring.edges, bags.nodes, bags=bags, graph=graph, edge_attr=edge_attr)
        rows = self.marked(x.index_select(0, bags.node_origin), bags.is_root)
        return rows, wiring, None if edge_attr is None else edge_attr.index_select(0, bags.edge_origin)

    def make_bags(self, x: Tensor, edges: PreparedGraph, nodes: PreparedGraph, **options: Any) -> Bags:
        """The batch's bags, unless this model would run out of memory on them."""
        tensor_bytes = x.element_size() * (sum(self.widths) if torch.is_grad_enabled() else 2 * max(self.widths))
        return make_bags(
            edges,
            nodes,
            self.policy,
            hops=self.hops,
            row_bytes=ROW_TENSORS * tensor_bytes,
            edge_bytes=EDGE_TENSORS * tensor_bytes,
            **options,
        )


def _graph_by_graph(
    x: Tensor, edges: Tensor | PreparedGraph | None, nodes: PreparedGraph
) -> tuple[Tensor, PreparedGraph, PreparedGraph]:
    """The batch with its nodes listed graph by graph. The edges keep their order."""
    if edges is None:
        edges = x.new_empty((2, 0), dtype=torch.long)
    if nodes.source is None and isinstance(edges, PreparedGraph):
        return x, edges, nodes
    edge_index = edges.edge_index if isinstance(edges, PreparedGraph) else edges
    if nodes.source is not None:
        x, edge_index = x[nodes.source], nodes.source.argsort()[edge_index]
        nodes = PreparedGraph(nodes.ptr, nodes.index, nodes.num_sources, nodes.max_size)
    check_within_graphs(nodes.index, *edge_index)
    return x, PreparedGraph.from_edge_index(edge_index, x.size(0)), nodes
