"""One layer of a stack: a convolution, then norm, activation, dropout and residual."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import ProjectedAggregation
from holder.nn.blocks.encoders import CategoricalEncoder
from holder.nn.blocks.pointwise import finish_rows, make_activation, make_dropout, make_norm
from holder.nn.blocks.readout import takes_blank
from holder.nn.conv import MultisetConv

ConvFactory = Callable[[int, int, int | None], "MultisetConv | BaselineConv"]
"""(in_channels, out_channels, edge_dim) -> a new convolution."""

EncoderFactory = Callable[[int], nn.Module]
"""out_channels -> a new encoder."""


class BaselineConv(nn.Module):
    """A convolution on a plain edge list, as a stack calls it."""

    reads_edges = True
    updates_edges = False

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, copies: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The new node states, and the new edge states if `updates_edges`. `copies` is for a `BatchNorm` inside."""
        raise NotImplementedError


class State(NamedTuple):
    """What one layer hands to the next."""

    x: Tensor  # [nodes, channels]
    edge_attr: Tensor | None = None  # [edges, ...]
    blank: Tensor | None = None  # [channels]: the iterative blank, the state of an isolated node with feature 0


@dataclass(frozen=True)
class Wiring:
    """What all layers of a stack share: the edges, in the form that their convolution takes."""

    edges: Tensor | PreparedGraph
    copies: Tensor | None = None  # [nodes]: how many equal nodes each row stands for; None if one


@dataclass(frozen=True)
class UpdateOptions:
    """What follows the convolution."""

    norm: str | None = None
    activation: str | None = None
    dropout: float = 0.0
    residual: bool = False
    feed_forward: bool = False


class FeedForward(nn.Module):
    """norm(x + dropout(W₂·dropout(σ(W₁·x)))), twice as wide inside. σ is the layer's activation, or else ReLU."""

    def __init__(self, channels: int, options: UpdateOptions) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(channels, 2 * channels), nn.Linear(2 * channels, channels)
        self.norm = make_norm(options.norm, channels)
        self.activation = make_activation(options.activation or "relu")
        self.dropout = make_dropout(options.dropout)

    def forward(self, x: Tensor, copies: Tensor | None, normalize: bool) -> Tensor:
        hidden = finish_rows(self.first(x), None, self.activation, self.dropout)
        x = finish_rows(self.second(hidden), dropout=self.dropout, residual=x)
        return finish_rows(x, self.norm, copies=copies) if normalize else x


class Update(nn.Module):
    """x' = x + dropout(activation(norm(y))), from a layer's input x and its convolution's output y.

    The residual is left out where the width changes. A `FeedForward` block may follow.
    """

    def __init__(self, in_channels: int | None, channels: int, options: UpdateOptions) -> None:
        super().__init__()
        self.norm = make_norm(options.norm, channels)
        self.activation = make_activation(options.activation)
        self.dropout = make_dropout(options.dropout)
        self.residual = options.residual and in_channels == channels
        self.feed_forward = FeedForward(channels, options) if options.feed_forward else None

    def forward(self, x: Tensor | None, y: Tensor, copies: Tensor | None = None, *, normalize: bool = True) -> Tensor:
        norm, residual = self.norm if normalize else None, x if self.residual else None
        y = finish_rows(y, norm, self.activation, self.dropout, residual, copies)
        return y if self.feed_forward is None else self.feed_forward(y, copies, normalize)


class Layer(nn.Module):
    """A convolution and its `Update`. `edge_dim` is the width of the edge features that the next layer gets."""

    def __init__(
        self,
        conv: ConvFactory,
        in_channels: int,
        out_channels: int,
        options: UpdateOptions,
        *,
        edge_dim: int | None = None,
        edge_encoder: EncoderFactory | None = None,
        last: bool = True,
    ) -> None:
        super().__init__()
        self.conv: Any = conv(in_channels, out_channels, edge_dim if edge_encoder is None else in_channels)
        self.out_channels: int = self.conv.out_channels
        self.prepared = isinstance(self.conv, MultisetConv)
        self.reads_edges = self.prepared or bool(self.conv.reads_edges)
        self.edge_encoder = edge_encoder(in_channels) if edge_encoder is not None and self.reads_edges else None
        self.update = Update(in_channels, self.out_channels, options)
        self.edge_dim = edge_dim
        self.edge_update = None
        if not (self.prepared or last or edge_encoder) and self.conv.updates_edges:
            self.edge_update = Update(edge_dim, self.out_channels, replace(options, feed_forward=False))
            self.edge_dim = self.out_channels

    def forward(self, state: State, wiring: Wiring) -> State:
        x, edge_attr, blank = state
        if self.prepared:
            y = self._convolve(x, wiring.edges, edge_attr, blank if takes_blank(self.conv.aggregation) else None)
            if blank is not None:
                blank = self.update(blank, self._next_blank(blank), normalize=False)
        else:
            y, edge_states = self.conv(x, wiring.edges, self._encode(edge_attr), wiring.copies)
            if self.edge_update is not None:
                edge_attr = self.edge_update(edge_attr, edge_states)
        return State(self.update(x, y, wiring.copies), edge_attr, blank)

    def _encode(self, edge_attr: Tensor | None) -> Tensor | None:
        return edge_attr if self.edge_encoder is None else self.edge_encoder(edge_attr)

    def _convolve(self, x: Tensor, edges: Tensor | PreparedGraph, edge_attr: Any, blank: Tensor | None) -> Tensor:
        aggregation, encoder = self.conv.aggregation, self.edge_encoder
        if (
            not isinstance(aggregation, ProjectedAggregation)
            or not isinstance(encoder, CategoricalEncoder)
            or len(encoder.weight) >= encoder.out_channels
            or torch.compiler.is_compiling()
        ):
            return self.conv(x, edges, self._encode(edge_attr), blank=blank)
        # Project the few embeddings instead of every edge: a stand-in of the aggregation reads the categories.
        folded, table = copy.copy(aggregation), encoder.weight @ self.conv.aggregation.edge_weight.T
        folded.__dict__.update(edge_weight=table.T, edge_dim=len(table))
        return self.conv.combine(x, folded(x, edges, edge_attr=encoder.multi_hot(edge_attr), blank=blank))

    def _next_blank(self, blank: Tensor) -> Tensor:
        aggregation = self.conv.aggregation
        if takes_blank(aggregation) or not isinstance(aggregation, ProjectedAggregation):
            return self.conv.next_blank(blank)
        return self.conv.combine(blank, aggregation.empty())  # only the readout pads with `blank`
