"""A user's layer, with which a stored run was trained. An edit of its code makes that run refuse to load."""

from torch import nn
from torch_geometric.utils import scatter


class MeanConv(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.linear(x + scatter(x[edge_index[0]], edge_index[1], dim_size=len(x), reduce="mean"))
