"""The folklore GNN of order 2 (Maron et al. 2019), which separates what 3-WL separates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from holder.nn.models.dense.base import DenseBlock, DenseGNN, XavierLinear, pointwise, pool
from holder.support.errors import HolderError, check_choice

_EPSILON = 1e-5


class PairNorm(nn.Module):
    """weight·(x − mean)/(2√(n(var + 1e−5))) + bias, with the mean and variance of each graph and channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def reset_parameters(self) -> None:
        nn.init.ones_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, values: Tensor, block: DenseBlock) -> Tensor:
        channels, graphs, n, _ = values.shape
        weight, bias = self.weight.view(-1, 1, 1, 1) / (2 * block.sizes.sqrt()), self.bias.view(-1, 1, 1, 1)
        if block.pair_mask is None and n > 1:
            groups, bias = channels * graphs, bias.expand_as(weight)
            out = functional.group_norm(values.view(1, groups, -1), groups, weight.flatten(), bias.flatten(), _EPSILON)
            return out.view_as(values)
        cells = block.sizes.square()
        centred = block.masked(values - block.masked(values).sum((2, 3), keepdim=True) / cells)
        variance = centred.square().sum((2, 3), keepdim=True) / cells
        return torch.addcmul(bias, centred, weight * (variance + _EPSILON).rsqrt())


class PairMLP(nn.Module):
    """Three linear layers on each pair, each followed by a ReLU. A norm, if there is one, replaces the last ReLU."""

    def __init__(self, in_channels: int, channels: int, *, norm: bool) -> None:
        super().__init__()
        self.first = XavierLinear(in_channels, channels)
        self.second = XavierLinear(channels, channels)
        self.third = XavierLinear(channels, channels, bias=not norm)
        self.norm = PairNorm(channels) if norm else None

    def forward(self, values: Tensor, block: DenseBlock) -> Tensor:
        # The ReLUs work in place on matrices: on a view, autograd would copy the whole gradient.
        hidden = pointwise(self.second, pointwise(self.first, values.flatten(1)).relu_()).relu_()
        out = pointwise(self.third, hidden).view(-1, *values.shape[1:])
        return out.relu() if self.norm is None else self.norm(out, block)


class FolkloreLayer(nn.Module):
    """h_ij ← f0(h_ij, Σ_k f1(h_ik) ⊙ f2(h_kj)). Without norms, one more linear map follows."""

    def __init__(self, in_channels: int, channels: int, *, norm: bool) -> None:
        super().__init__()
        self.f1 = PairMLP(in_channels, channels, norm=norm)
        self.f2 = PairMLP(in_channels, channels, norm=norm)
        self.f0 = PairMLP(in_channels + channels, channels, norm=norm)
        self.linear = None if norm else XavierLinear(channels, channels)

    def forward(self, pairs: Tensor, block: DenseBlock) -> Tensor:
        product = block.masked(self.f1(pairs, block)) @ self.f2(pairs, block)
        out = self.f0(torch.cat([pairs, product]), block)
        return out if self.linear is None else pointwise(self.linear, out)


class FGNN(DenseGNN):
    """`num_layers` folklore layers. A node's embedding is max_j h_ij, and `readout` pools those over a graph.

    `norm="graph"` is the authors' model of 2023 and `norm=None` that of their slides. Time grows as n³ and memory as
    n²: see `check_memory`.

    `norm="centred"` is ours, for alignment: "graph", and then (e_i − mean_k e_k)·√n for the node embeddings e. The
    maximum over j gives all nodes a large common part, which otherwise drowns their differences in the scores E₁E₂ᵀ.
    """

    kept_a_layer = 18

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        edge_dim: int | None = None,
        readout: str | None = "max",
        norm: str | None = "graph",
    ) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, edge_dim, readout)
        check_choice("norm", norm, ("graph", "centred", None))
        self.centred = norm == "centred"
        if self.centred and readout is not None:
            raise HolderError(
                "The norm 'centred' removes each graph's mean embedding, so it is for node embeddings alone, as in "
                "alignment. To embed whole graphs, use the norm 'graph'."
            )
        widths = [self.pair_channels] + [hidden_channels] * (num_layers - 1)
        self.layers = nn.ModuleList(FolkloreLayer(width, hidden_channels, norm=norm is not None) for width in widths)

    def embed(self, block: DenseBlock) -> Tensor:
        pairs = block.pairs
        for layer in self.layers:
            pairs = layer(pairs, block)
        nodes = pool(pairs, block.pair_mask, "max")
        if self.centred:
            return (nodes - pool(nodes, block.node_mask, "mean")[..., None]) * block.sizes.view(-1, 1).sqrt()
        return nodes if self.readout is None else pool(nodes, block.node_mask, self.readout)
