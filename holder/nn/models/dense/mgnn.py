"""The message-passing GNN of Azizian and Lelarge, which separates what 1-WL separates."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from holder.kernels.graph import PreparedGraph
from holder.nn.blocks.readout import group_nodes
from holder.nn.checks import check_nodes
from holder.nn.edges import checked_features
from holder.nn.init import reset_children
from holder.nn.models.dense.base import READOUTS, XavierLinear, edge_ends
from holder.support.errors import check_choice


class MessageLayer(nn.Module):
    """h_i ← f0(h_i, Σ_{j∼i} f1(h_i, h_j, e_ji)), where f0 and f1 are MLPs with one hidden layer.

    f1's first layer is applied to nodes and not to edges. Its second layer commutes with the sum, so f0's first layer
    stands for it.
    """

    def __init__(self, in_channels: int, channels: int, edge_dim: int | None) -> None:
        super().__init__()
        self.own = nn.Linear(in_channels, channels)
        self.neighbour = nn.Linear(in_channels, channels, bias=False)
        self.edge = nn.Linear(edge_dim, channels, bias=False) if edge_dim else None
        self.f0 = nn.Sequential(
            XavierLinear(in_channels + channels, channels), nn.ReLU(), nn.Linear(channels, channels)
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        source, target = edge_index
        messages = self.own(x).index_select(0, target) + self.neighbour(x).index_select(0, source)
        if self.edge is not None:
            messages = messages + self.edge(edge_attr)
        return self.f0(torch.cat([x, scatter(messages.relu_(), target, dim_size=len(x))], dim=1))


class MGNN(nn.Module):
    """`num_layers` message layers, then `readout` over each graph's nodes. Memory follows the edges."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        edge_dim: int | None = None,
        readout: str | None = "sum",
    ) -> None:
        super().__init__()
        check_choice("readout", readout, READOUTS)
        widths = [in_channels] + [hidden_channels] * num_layers
        self.in_channels, self.out_channels, self.edge_dim, self.readout = in_channels, widths[-1], edge_dim, readout
        self.num_layers = num_layers
        self.layers = nn.ModuleList(MessageLayer(width, hidden_channels, edge_dim) for width in widths[:-1])

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """[graphs, out_channels], or [nodes, out_channels] if there is no readout."""
        check_nodes(x, self.in_channels)
        edges = torch.stack(edge_ends(edge_index, x))
        features = checked_features(edge_attr, self.edge_dim, edges.size(1), x.dtype)
        for layer in self.layers:
            x = layer(x, edges, features)
        if self.readout is None:
            return x
        nodes = group_nodes(x, batch, batch_size)
        return scatter(x, nodes.batch, dim_size=nodes.num_groups, reduce=self.readout)
