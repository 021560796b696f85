"""The convolution of GCN+ (Luo et al. 2025)."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from holder.nn.blocks.layer import BaselineConv


class GCNPlus(BaselineConv):
    """b + Σ_j ReLU(W·x_j + e_ij), with no normalisation by degree and no term for the node itself.

    Edge features of another width than the output pass a linear map first.
    """

    is_local = True

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None) -> None:
        super().__init__(out_channels)
        self.linear = nn.Linear(in_channels, out_channels, bias=False)
        self.edge = nn.Identity() if edge_dim in (None, out_channels) else nn.Linear(edge_dim or 0, out_channels)
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.zeros_(self.bias)
        if isinstance(self.edge, nn.Linear):
            self.edge.reset_parameters()

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> tuple[Tensor, None]:
        messages = self.linear(x).index_select(0, edge_index[0])
        if edge_attr is not None:
            messages = messages + self.edge(edge_attr)
        return self.bias + scatter(messages.relu(), edge_index[1], dim_size=x.size(0)), None
