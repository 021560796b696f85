"""A layer and a whole model of your own. Neither imports holder. `holder reproduce study.yaml` compares them."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GraphConv, MessagePassing, global_max_pool


class DifferenceConv(MessagePassing):
    """W·x_i + max_j MLP(x_j − x_i). holder fills in the two widths; `expansion` is model.options.expansion."""

    def __init__(self, in_channels: int, out_channels: int, expansion: int = 1) -> None:
        super().__init__(aggr="max")
        inner = expansion * out_channels
        self.own = nn.Linear(in_channels, out_channels)
        self.mlp = nn.Sequential(nn.Linear(in_channels, inner), nn.ReLU(), nn.Linear(inner, out_channels))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.own(x) + self.propagate(edge_index, x=x)

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return self.mlp(x_j - x_i)


class MaxNet(nn.Module):
    """Graph convolutions, the maximum over each graph, and a linear head. A budget sets `hidden_channels`."""

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, num_layers: int) -> None:
        super().__init__()
        widths = [in_channels, *[hidden_channels] * (num_layers - 1)]
        self.convs = nn.ModuleList(GraphConv(width, hidden_channels) for width in widths)
        self.head = nn.Linear(hidden_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        for conv in self.convs:
            x = torch.relu(conv(x, edge_index))
        return self.head(global_max_pool(x, batch))
