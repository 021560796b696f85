"""The usual convolutions, on PyG's stock layers, for the same `LayerStack` as ours."""

import inspect
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, GINConv, GINEConv, Linear, SAGEConv
from torch_geometric.utils import scatter

from holder.config.registry import LAYERS
from holder.kernels.recent import prepare
from holder.kernels.sums import group_sums
from holder.nn.blocks.layer import BaselineConv, ConvFactory
from holder.nn.blocks.pointwise import finish_rows, make_activation, make_dropout, make_norm
from holder.nn.blocks.stack import LayerStack
from holder.support.errors import HolderError, check_choice

Output = tuple[Tensor, Tensor | None]


class NodeMLP(BaselineConv):
    """Linear, norm, activation, dropout, linear, on each node by itself: the baseline that sees no edges."""

    reads_edges = False
    is_local = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        *,
        mlp_norm: str | None = None,
        mlp_activation: str = "relu",
        mlp_dropout: float = 0.0,
    ) -> None:
        super().__init__(out_channels)
        self.first = nn.Linear(in_channels, out_channels)
        self.norm = make_norm(mlp_norm, out_channels)
        self.activation = make_activation(mlp_activation)
        self.dropout = make_dropout(mlp_dropout)
        self.second = nn.Linear(out_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Output:
        return self.second(finish_rows(self.first(x), self.norm, self.activation, self.dropout)), None


class GIN(BaselineConv):
    """MLP((1 + ε)x_i + Σ_j x_j). With edge features it is GINE, which sums ReLU(x_j + e_ij).

    Edge features of another width than x pass a linear map first.
    """

    is_local = True
    takes_pairs = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        *,
        train_eps: bool = False,
        mlp_norm: str | None = None,
        mlp_activation: str = "relu",
        mlp_dropout: float = 0.0,
    ) -> None:
        super().__init__(out_channels)
        self.conv = (GINConv if edge_dim is None else GINEConv)(nn.Identity(), train_eps=train_eps)
        self.edge = nn.Identity() if edge_dim is None or edge_dim == in_channels else nn.Linear(edge_dim, in_channels)
        self.mlp = NodeMLP(
            in_channels, out_channels, mlp_norm=mlp_norm, mlp_activation=mlp_activation, mlp_dropout=mlp_dropout
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Output:
        x = self.conv(x, edge_index) if edge_attr is None else self.conv(x, edge_index, self.edge(edge_attr))
        return self.mlp(x, edge_index)


class _WithEdgeTerm(BaselineConv):
    """conv(x)_i + W·reduce_j e_ij, for a convolution that has no edge features of its own."""

    is_local = True

    def __init__(self, conv: nn.Module, out_channels: int, edge_dim: int | None, reduce: str) -> None:
        super().__init__(out_channels)
        self.conv = conv
        self.edge = None if edge_dim is None else nn.Linear(edge_dim, out_channels, bias=False)
        self.reduce = reduce

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Output:
        y = self.conv(x, edge_index)
        if self.edge is not None:
            y = y + self.edge(scatter(edge_attr, edge_index[1], dim_size=x.size(0), reduce=self.reduce))
        return y, None


class GCN(_WithEdgeTerm):
    """PyG's `GCNConv`. Edge features add W·Σ_j e_ij."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None) -> None:
        super().__init__(GCNConv(in_channels, out_channels), out_channels, edge_dim, "sum")


class _GCNAndLinear(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.neighbours = Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")
        self.own = nn.Linear(in_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        graph = prepare(edge_index, x.size(0), x.size(0))
        scale = (graph.ptr.diff() + 1).to(x.dtype).rsqrt().unsqueeze(1)
        messages = self.neighbours(x) * scale
        return torch.addcmul(self.own(x), group_sums(graph, messages) + messages, scale)


class GCNLinear(_WithEdgeTerm):
    """D^−½(A + I)D^−½·x·W + x·V + b: `GCNConv` plus a linear map (Luo et al. 2024), with no tensor of a row an edge."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None) -> None:
        super().__init__(_GCNAndLinear(in_channels, out_channels), out_channels, edge_dim, "sum")


class GraphSAGE(_WithEdgeTerm):
    """PyG's `SAGEConv`. Edge features add W·mean_j e_ij."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None) -> None:
        super().__init__(SAGEConv(in_channels, out_channels), out_channels, edge_dim, "mean")


class GAT(BaselineConv):
    """PyG's `GATConv`, its heads concatenated. The width is rounded up to a multiple of their number."""

    is_local = True

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None, *, heads: int = 4) -> None:
        if heads < 1:
            raise HolderError(f"GAT needs at least one head, but has heads={heads}.")
        per_head = -(-out_channels // heads)
        super().__init__(per_head * heads)
        self.conv = GATConv(in_channels, per_head, heads=heads, edge_dim=edge_dim)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Output:
        return self.conv(x, edge_index, edge_attr), None


class GatedGCN(BaselineConv):
    """e'_ij = Dx_i + Ex_j + Ce_ij and x'_i = Ax_i + Σ_j σ(e'_ij)⊙Bx_j / (Σ_j σ(e'_ij) + 1e−6).

    PyG's `ResGatedGraphConv` neither normalises the gates nor keeps edge states, so this one is written out.
    """

    updates_edges = True
    is_local = True

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None) -> None:
        super().__init__(out_channels)
        self.own, self.value, self.target, self.source = (nn.Linear(in_channels, out_channels) for _ in "ABDE")
        self.edge = None if edge_dim is None else nn.Linear(edge_dim, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Output:
        j, i = edge_index
        edges = self.target(x).index_select(0, i) + self.source(x).index_select(0, j)
        if self.edge is not None:
            edges = edges + self.edge(edge_attr)
        gates = torch.sigmoid(edges)
        total = scatter(gates * self.value(x).index_select(0, j), i, dim_size=x.size(0))
        return self.own(x) + total / (scatter(gates, i, dim_size=x.size(0)) + 1e-6), edges


BASELINES: dict[str, type[BaselineConv]] = {
    name: layer.load() for name, layer in LAYERS.items() if layer.in_stack and name != "mpnn"
}


def baseline_options(name: str) -> list[str]:
    """The names of the options that a baseline's convolution takes."""
    check_choice("baseline", name, BASELINES)
    parameters = inspect.signature(BASELINES[name]).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def baseline_conv(name: str, **options: Any) -> ConvFactory:
    """Makes a baseline's convolutions, for a `LayerStack` or an `ESAN`."""
    known = baseline_options(name)
    if extra := [option for option in options if option not in known]:
        raise HolderError(f"{name} has no option {extra[0]!r}. Its own options are: {', '.join(known) or 'none'}.")
    return partial(BASELINES[name], **options)


class Baseline(LayerStack):
    """A `LayerStack` of the baseline `name`, with ReLU. It takes the options of that convolution and of the stack."""

    def __init__(self, name: str, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        own = {option: options.pop(option) for option in baseline_options(name) if option in options}
        options.setdefault("activation", "relu")
        super().__init__(in_channels, hidden_channels, num_layers, conv=baseline_conv(name, **own), **options)
