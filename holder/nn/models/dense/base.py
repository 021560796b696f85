"""Networks on pairs of nodes: masked dense batches, and what such networks share."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from holder.kernels.allocator import free_on
from holder.kernels.graph import PreparedGraph, checked_edges
from holder.nn.blocks.readout import group_nodes
from holder.nn.checks import check_nodes, check_within_graphs
from holder.nn.edges import checked_features
from holder.nn.init import reset_children
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

READOUTS = ("max", "sum", "mean", None)
_CPU_BLOCK_VALUES = 2**18  # blocks this small stay in the cache, and waste little on padding
_WORKING_COPIES = 8  # activations that are alive at once, beside those kept for the backward pass
_UNCHECKED_BYTES = 2**28


def edge_ends(edge_index: Tensor | PreparedGraph, x: Tensor) -> tuple[Tensor, Tensor]:
    """The source and the target of each edge."""
    if isinstance(edge_index, PreparedGraph):
        source, target = edge_index.edge_index
        return source, target
    return checked_edges(edge_index, len(x), len(x))


@dataclass(frozen=True)
class DenseBlock:
    """B graphs padded to n nodes.

    Activations are [channels, B, n, n]. With channels first, a pointwise layer is one matrix product and so is a
    product over node pairs, and neither moves any data.
    """

    pairs: Tensor  # [channels, B, n, n]
    sizes: Tensor  # [B, 1, 1]: the true node counts, at least 1, as floats
    node_mask: Tensor | None  # [B, n]; None if nothing is padded
    pair_mask: Tensor | None  # [B, n, n]

    def masked(self, values: Tensor) -> Tensor:
        """Set the padding of [channels, B, n, n] to zero."""
        return values if self.pair_mask is None else values * self.pair_mask


def pool(values: Tensor, mask: Tensor | None, readout: str) -> Tensor:
    """Reduce the last dimension over the places where `mask` is true. Where there are none the result is 0."""
    if mask is None:
        return values.max(-1).values if readout == "max" else getattr(values, readout)(-1)
    if readout == "max":
        return values.masked_fill(~mask, -torch.inf).max(-1).values.where(mask.any(-1), 0)
    total = values.where(mask, 0).sum(-1)
    return total if readout == "sum" else total / mask.sum(-1).clamp(min=1)


def pointwise(linear: nn.Linear, values: Tensor) -> Tensor:
    """Apply a linear layer along the first dimension."""
    flat = values.flatten(1)
    out = linear.weight @ flat if linear.bias is None else torch.addmm(linear.bias[:, None], linear.weight, flat)
    return out if values.dim() == 2 else out.view(-1, *values.shape[1:])


class XavierLinear(nn.Linear):
    """A linear layer with Xavier-uniform weights and, if it has one, torch's usual bias."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.weight)


class DenseGNN(nn.Module):
    """A network whose state has a vector for every ordered pair of nodes. Subclasses define `embed`.

    The input channels are the adjacency matrix, `edge_attr` on the edges, and the degree and `x` on the diagonal.
    """

    def __init__(
        self, in_channels: int, hidden_channels: int, num_layers: int, edge_dim: int | None, readout: str | None
    ) -> None:
        super().__init__()
        check_choice("readout", readout, READOUTS)
        if min(hidden_channels, num_layers) < 1:
            raise HolderError(f"The width and the depth must be at least 1, not {hidden_channels} and {num_layers}.")
        self.in_channels, self.out_channels, self.num_layers = in_channels, hidden_channels, num_layers
        self.edge_dim, self.readout = edge_dim, readout
        self.pair_channels = 2 + in_channels + (edge_dim or 0)

    kept_a_layer: int  # activations that a layer keeps for the backward pass

    def reset_parameters(self) -> None:
        reset_children(self)

    def embed(self, block: DenseBlock) -> Tensor:
        """[channels, B], or [channels, B, n] if there is no readout."""
        raise NotImplementedError

    def memory_needed(self, batch_size: int, max_nodes: int, *, training: bool = True) -> int:
        """An upper estimate, in bytes, for one pass over `batch_size` graphs of `max_nodes` nodes."""
        return self._bytes(batch_size * max_nodes**2, training)

    def check_memory(self, batch_size: int, max_nodes: int, *, device: torch.device | str | None = None) -> None:
        """Refuse training batches that cannot fit on `device` (default: where the model is)."""
        self._require(self.memory_needed(batch_size, max_nodes), batch_size, max_nodes, device)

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
        source, target = edge_ends(edge_index, x)
        nodes = group_nodes(x, batch, batch_size)
        graph, count = nodes.batch, nodes.num_groups
        check_within_graphs(graph, source, target)
        if count == 0:
            return x.new_zeros(0, self.out_channels)
        sizes = nodes.ptr.diff()
        ordered, order = sizes.sort(descending=True, stable=True)
        shapes = self._block_shapes(ordered.tolist(), x.device)

        # The blocks share a buffer, in which the row of node i starts at row[i]. Among padded nodes it is slot[i].
        rank = order.argsort()
        padded = torch.tensor([n for graphs, n in shapes for _ in range(graphs)], device=x.device)
        local = graph.argsort(stable=True).argsort() - (sizes.cumsum(0) - sizes)[graph]
        slot = (padded.cumsum(0) - padded)[rank][graph] + local
        row = (padded.square().cumsum(0) - padded.square())[rank][graph] + local * padded[rank][graph]
        on_edges = x.new_ones(len(source), 1)
        if isinstance(features := checked_features(edge_attr, self.edge_dim, len(source), x.dtype), Tensor):
            on_edges = torch.cat([on_edges, features], dim=1)
        on_nodes = torch.cat([torch.bincount(target, minlength=len(x))[:, None].to(x.dtype), x], dim=1)
        cells = [graphs * n * n for graphs, n in shapes]
        buffer = x.new_zeros(self.pair_channels, sum(cells))
        buffer[: on_edges.shape[1]].index_add_(1, row[target] + local[source], on_edges.T)
        buffer[on_edges.shape[1] :].index_add_(1, row + local, on_nodes.T)

        parts = zip(buffer.split(cells, dim=1), ordered.split([graphs for graphs, _ in shapes]), shapes, strict=True)
        out = torch.cat([self.embed(_block(pairs, true, n)).flatten(1) for pairs, true, (_, n) in parts], dim=1)
        return out.T[slot if self.readout is None else rank]

    def _block_shapes(self, descending: list[int], device: torch.device) -> list[tuple[int, int]]:
        """(graphs, padded size) for each block, after checking that they fit in memory."""
        limit = _CPU_BLOCK_VALUES // self.out_channels if device.type == "cpu" else torch.inf
        shapes: list[tuple[int, int]] = []
        for size in descending:
            graphs, n = shapes[-1] if shapes else (0, 0)
            if graphs and (graphs + 1) * n * n <= limit and (2 * size > n or n <= 16):
                shapes[-1] = (graphs + 1, n)
            else:
                shapes.append((1, max(size, 1)))
        cells = [graphs * n * n for graphs, n in shapes]
        if torch.is_grad_enabled():
            needed = self._bytes(sum(cells), True)
        else:
            needed = self._bytes(max(cells), False) + 4 * self.pair_channels * sum(cells)
        if needed > _UNCHECKED_BYTES:
            self._require(needed, len(descending), descending[0], device)
        return shapes

    def _bytes(self, cells: int, training: bool) -> int:
        copies = _WORKING_COPIES + training * self.kept_a_layer * self.num_layers
        return cells * (copies * self.out_channels + 3 * self.pair_channels) * next(self.parameters()).element_size()

    def _require(self, needed: int, graphs: int, nodes: int, device: torch.device | str | None) -> None:
        device = next(self.parameters()).device if device is None else torch.device(device)
        require_memory(
            needed,
            f"{type(self).__name__} keeps a vector for every pair of nodes, so a batch of {graphs:,} graphs "
            f"of up to {nodes:,} nodes",
            "Use a smaller batch, width or depth, or a message-passing model.",
            available=free_on(device),
        )


def _block(pairs: Tensor, sizes: Tensor, n: int) -> DenseBlock:
    pairs = pairs.reshape(len(pairs), len(sizes), n, n)
    counts = sizes.clamp(min=1).to(pairs.dtype).view(-1, 1, 1)
    if sizes[-1] == n:
        return DenseBlock(pairs, counts, None, None)
    mask = torch.arange(n, device=sizes.device) < sizes[:, None]
    return DenseBlock(pairs, counts, mask, mask[:, :, None] & mask[:, None, :])
