"""The virtual node of the Open Graph Benchmark's models (Hu et al. 2020)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from holder.nn.blocks.pointwise import make_dropout
from holder.nn.init import reset_children
from holder.nn.norm import BatchNorm, label_rows


class VirtualNode(nn.Module):
    """A state v for each graph. Layer k reads h_i = x_i + v, and the next layer's state is dropout(MLP_k(v + Σ_i h_i)).

    The first state is learned, and starts at 0. An MLP is linear, batch norm and ReLU, twice, and twice as wide inside.
    `widths` are those of the layers' inputs.
    """

    def __init__(self, widths: list[int], dropout: float) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.zeros(widths[0]))
        self.updates = nn.ModuleList(
            nn.Sequential(*_block(width, 2 * next_width), *_block(2 * next_width, next_width))
            for width, next_width in pairwise(widths)
        )
        self.dropout = make_dropout(dropout) or nn.Identity()
        label_rows(self, nodes="graphs")

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.first)
        reset_children(self)

    def start(self, num_graphs: int) -> Tensor:
        return self.first.expand(num_graphs, -1)

    def forward(self, depth: int, x: Tensor, state: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The input of layer `depth`, and the state for the next layer."""
        x = x + state.index_select(0, batch)
        if depth < len(self.updates):
            state = self.dropout(self.updates[depth](state + scatter(x, batch, dim_size=state.size(0))))
        return x, state


def _block(in_channels: int, out_channels: int) -> list[nn.Module]:
    return [nn.Linear(in_channels, out_channels), BatchNorm(out_channels), nn.ReLU()]
