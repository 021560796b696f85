"""Principal neighbourhood aggregation (Corso et al. 2020), on PyG's layer."""

from torch import Tensor
from torch_geometric.nn import PNAConv

from holder.nn.blocks.layer import BaselineConv

AGGREGATORS = ["mean", "min", "max", "std"]
SCALERS = ["identity", "amplification", "attenuation"]


class PNA(BaselineConv):
    """Four aggregators, each under three scalings by the degree. deg[d] counts the training nodes of in-degree d."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None, *, deg: Tensor) -> None:
        super().__init__(out_channels)
        if not deg[1:].any():  # the scalers divide by the mean of log(degree + 1)
            deg = deg.new_tensor([0, 1])
        self.conv = PNAConv(in_channels, out_channels, AGGREGATORS, SCALERS, deg, edge_dim=edge_dim)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        return self.conv(x, edge_index, edge_attr), None
