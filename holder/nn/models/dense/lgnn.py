"""The linear GNN of order 2 (Maron et al. 2019), which separates what 1-WL separates."""

import torch
from torch import Tensor, nn

from holder.nn.models.dense.base import DenseBlock, DenseGNN, XavierLinear, pointwise, pool


def node_maps(pairs: Tensor, block: DenseBlock) -> Tensor:
    """The five equivariant maps from pairs to nodes: [C, B, n, n], zero on the padding, to [5C, B, n].

    They are the diagonal, the row sums, the column sums, the trace and the total. Each sum over an index is divided by
    the number of nodes, which keeps activations of one scale at every depth.
    """
    sizes = block.sizes[:, 0]
    diagonal, rows, columns = pairs.diagonal(dim1=2, dim2=3), pairs.sum(3) / sizes, pairs.sum(2) / sizes
    trace, total = ((part.sum(2, keepdim=True) / sizes).expand_as(part) for part in (diagonal, rows))
    return torch.cat([diagonal, rows, columns, trace, total])


class EquivariantLinear(nn.Module):
    """Every permutation-equivariant affine map on pairs: 15 linear maps and the two biases I and 11ᵀ.

    The maps are X and Xᵀ; the five `node_maps` written to the diagonal; the same five written along rows, where the
    trace and the total land everywhere; and the first three written along columns.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.same = XavierLinear(in_channels, out_channels, bias=False)
        self.transposed = XavierLinear(in_channels, out_channels, bias=False)
        self.to_diagonal = XavierLinear(5 * in_channels, out_channels)
        self.along_rows = XavierLinear(5 * in_channels, out_channels)
        self.along_columns = XavierLinear(3 * in_channels, out_channels, bias=False)

    def forward(self, pairs: Tensor, block: DenseBlock) -> Tensor:
        nodes = node_maps(pairs, block)
        return (
            pointwise(self.same, pairs)
            + pointwise(self.transposed, pairs).transpose(2, 3)
            + pointwise(self.to_diagonal, nodes).diag_embed()
            + pointwise(self.along_rows, nodes)[..., :, None]
            + pointwise(self.along_columns, nodes[: 3 * len(pairs)])[..., None, :]
        )


class LGNN(DenseGNN):
    """`num_layers` equivariant linear layers with ReLUs, then a linear head.

    With no readout the head reads the five maps to nodes. Otherwise it reads the two maps to a number: `readout` over
    the diagonal, and over all pairs. Memory grows as n²: see `check_memory`.
    """

    kept_a_layer = 3

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        edge_dim: int | None = None,
        readout: str | None = "max",
    ) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, edge_dim, readout)
        widths = [self.pair_channels] + [hidden_channels] * (num_layers - 1)
        self.layers = nn.ModuleList(EquivariantLinear(width, hidden_channels) for width in widths)
        self.head = XavierLinear((5 if readout is None else 2) * hidden_channels, hidden_channels)

    def embed(self, block: DenseBlock) -> Tensor:
        pairs = block.pairs
        for layer in self.layers:
            pairs = block.masked(layer(pairs, block).relu())
        if self.readout is None:
            return pointwise(self.head, node_maps(pairs, block))
        diagonal = pool(pairs.diagonal(dim1=2, dim2=3), block.node_mask, self.readout)
        everything = pool(pool(pairs, block.pair_mask, self.readout), block.node_mask, self.readout)
        return pointwise(self.head, torch.cat([diagonal, everything]))
