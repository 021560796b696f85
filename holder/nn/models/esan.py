"""Equivariant subgraph aggregation networks (Bevilacqua et al. 2022), over any convolution of the stack."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.utils import scatter

from holder.kernels.bags import POLICIES, Bags, make_bags
from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import ProjectedAggregation
from holder.nn.blocks.layer import ConvFactory, Layer, State, Update, UpdateOptions, Wiring
from holder.nn.blocks.readout import PLAIN_AGGREGATIONS, AggregationFactory, group_nodes
from holder.nn.blocks.stack import LayerStack
from holder.nn.checks import check_within_graphs
from holder.support.errors import HolderError, check_choice

ARCHITECTURES = ("ds", "dss")
ROW_TENSORS, EDGE_TENSORS = 7, 3  # about how many [rows, width] and [edges, width] tensors a layer keeps
SHARE_ON_GPU_FROM = 2**18  # nodes × largest graph; a weighted norm takes more launches, which small bags do not repay


@dataclass(frozen=True, kw_only=True)
class BagWiring(Wiring):
    """The subgraphs' edges, and what DSS needs of the graphs that they come from."""

    graph: Wiring
    edge_attr: Tensor | None  # of the graphs' edges
    node_origin: Tensor  # [rows]
    weights: Tensor  # [rows, 1]: each row's weight in its node's mean over the bag
    num_nodes: int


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
        self.update = Update(in_channels, self.out_channels, options)
        self.update.norm = None  # each summand has its own

    def forward(self, state: State, wiring: BagWiring) -> State:
        x, edge_attr, blank = state
        mean = scatter(x * wiring.weights, wiring.node_origin, dim_size=wiring.num_nodes).to(x.dtype)
        own = self.own(state, wiring)
        shared = self.shared(State(mean, wiring.edge_attr, blank), wiring.graph)
        if blank is not None:
            blank = self.update(blank, own.blank + shared.blank, normalize=False)
        y = own.x + shared.x.index_select(0, wiring.node_origin)
        return State(self.update(x, y, wiring.copies), edge_attr, blank)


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

    share_isolated = True  # compute a node's state once for all ego nets that it lies outside of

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
        set_layers = int(architecture == "ds") if set_layers is None else set_layers
        if hops < 0 or set_layers < 0:
            raise HolderError(f"hops and set_layers cannot be negative, but are {hops} and {set_layers}.")
        self.architecture, self.policy, self.hops = architecture, policy, hops
        marked = in_channels + 2 * (policy == "ego_plus")
        super().__init__(marked, hidden_channels, num_layers, conv=conv, readout=readout, **options)
        self.in_channels = in_channels
        self.before_mean = self._set_layers(set_layers, set_channels)
        self.after_mean = self._set_layers(set_layers, set_channels)

    def make_layer(self, *args: Any, **options: Any) -> Any:
        return (SharingLayer if self.architecture == "dss" else Layer)(*args, **options)

    def _set_layers(self, count: int, channels: int) -> nn.Sequential:
        layers = nn.Sequential()
        for _ in range(count):
            layers.extend([nn.Linear(self.out_channels, channels), nn.ELU()])
            self.out_channels = channels
        return layers

    def forward(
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
        if edge_index is None:
            edge_index = x.new_empty((2, 0), dtype=torch.long)
        x, edges, nodes = _graph_by_graph(x, edge_index, group_nodes(x, batch, batch_size))
        bags = self._bags(x, edges, nodes)

        rows = x.index_select(0, bags.node_origin)
        if self.policy == "ego_plus":
            rows = torch.cat([torch.stack([bags.is_root, ~bags.is_root], dim=1).to(x.dtype), rows], dim=1)
        copies = None if bags.copies is None else bags.copies.to(torch.promote_types(x.dtype, torch.float32))
        wiring = Wiring(self.convert(bags.edges, x), copies)
        if self.architecture == "dss":
            weights = (1 if copies is None else copies) / bags.sizes[nodes.index][bags.node_origin].to(x.dtype)
            wiring = BagWiring(
                wiring.edges,
                copies,
                graph=Wiring(self.convert(edges, x)),
                edge_attr=edge_attr,
                node_origin=bags.node_origin,
                weights=weights.unsqueeze(1),
                num_nodes=x.size(0),
            )
        rows, blank = self.propagate(
            rows, wiring, None if edge_attr is None else edge_attr.index_select(0, bags.edge_origin)
        )

        assert self.readout is not None
        subgraphs = self.before_mean(self.readout(rows, bags.nodes, blank))
        total = subgraphs.new_zeros(nodes.num_groups, subgraphs.size(1)).index_add_(0, bags.graph, subgraphs)
        return self.after_mean(total / bags.sizes.clamp(min=1).unsqueeze(1))

    def _bags(self, x: Tensor, edges: PreparedGraph, nodes: PreparedGraph) -> Bags:
        tensor_bytes = x.element_size() * (sum(self.widths) if torch.is_grad_enabled() else 2 * max(self.widths))
        pays = x.is_cpu or x.size(0) * nodes.max_size >= SHARE_ON_GPU_FROM
        return make_bags(
            edges,
            nodes,
            self.policy,
            hops=self.hops,
            share_isolated=self.share_isolated and pays and all(map(_treats_rows_alike, self.layers.modules())),
            row_bytes=ROW_TENSORS * tensor_bytes,
            edge_bytes=EDGE_TENSORS * tensor_bytes,
        )


def _treats_rows_alike(module: nn.Module) -> bool:
    """In training, dropout gives each copy of a row its own mask, and outside modules do not know of copies."""
    if not module.training:
        return True
    if isinstance(module, Aggregation):
        return isinstance(module, ProjectedAggregation) or type(module) in PLAIN_AGGREGATIONS.values()
    return not isinstance(module, nn.Dropout | nn.SyncBatchNorm)


def _graph_by_graph(
    x: Tensor, edges: Tensor | PreparedGraph, nodes: PreparedGraph
) -> tuple[Tensor, PreparedGraph, PreparedGraph]:
    """The batch with its nodes listed graph by graph. The edges keep their order."""
    if nodes.source is None and isinstance(edges, PreparedGraph):
        return x, edges, nodes
    edge_index = edges.edge_index if isinstance(edges, PreparedGraph) else edges
    if nodes.source is not None:
        x, edge_index = x[nodes.source], nodes.source.argsort()[edge_index]
        nodes = PreparedGraph(nodes.ptr, nodes.index, nodes.num_sources, nodes.max_size)
    check_within_graphs(nodes.index, *edge_index)
    return x, PreparedGraph.from_edge_index(edge_index, x.size(0)), nodes
