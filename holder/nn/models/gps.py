"""The GPS graph transformer (Rampášek et al. 2022), on PyG's layer."""

from torch import Tensor, nn
from torch_geometric.nn import GINConv, GINEConv, GPSConv

from holder.nn.blocks.layer import BaselineConv
from holder.nn.init import reset_children
from holder.nn.norm import BatchNorm
from holder.support.errors import HolderError


class GPS(BaselineConv):
    """GIN (GINE with edge features) beside attention among all nodes of a graph, then a feed-forward block.

    The layer has its own norms and residuals. The width is rounded up to a multiple of the number of heads.
    """

    reads_batch = True

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None, *, heads: int = 4) -> None:
        if heads < 1:
            raise HolderError(f"GPS needs at least one head, but has heads={heads}.")
        width = -(-out_channels // heads) * heads
        super().__init__(width)
        self.projection = nn.Identity() if in_channels == width else nn.Linear(in_channels, width)
        mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.conv = GPSConv(width, GINConv(mlp) if edge_dim is None else GINEConv(mlp, edge_dim=edge_dim), heads=heads)
        for norm in (self.conv.norm1, self.conv.norm2, self.conv.norm3):
            norm.module = BatchNorm(width)  # ours takes a batch of one node, and sees the rows of all ranks

    def reset_parameters(self) -> None:
        self.conv.attn.out_proj.reset_parameters()  # PyG's own reset leaves this weight as it is
        reset_children(self)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        if batch is not None and bool((batch[1:] < batch[:-1]).any()):  # PyG needs the nodes listed graph by graph
            order = batch.argsort(stable=True)
            place = order.argsort()
            return self.forward(x[order], place[edge_index], edge_attr, batch[order])[0][place], None
        if batch is not None:  # attention over an empty graph is NaN, so the others are numbered without gaps
            batch = batch.unique_consecutive(return_inverse=True)[1]
        edges = {} if edge_attr is None else {"edge_attr": edge_attr}
        return self.conv(self.projection(x), edge_index, batch, **edges), None
