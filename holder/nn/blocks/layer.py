"""One layer of a stack: a convolution, then norm, activation, dropout and residual."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import ProjectedAggregation
from holder.nn.blocks.encoders import CategoricalEncoder
from holder.nn.blocks.linear import Linear, with_our_products
from holder.nn.blocks.pointwise import finish_rows, make_activation, make_dropout, make_norm
from holder.nn.blocks.readout import takes_blank
from holder.nn.conv import MultisetConv
from holder.nn.edges import EdgeFeatures, FactoredEdges
from holder.nn.norm import label_rows

ConvFactory = Callable[[int, int, int | None], "MultisetConv | BaselineConv"]
"""(in_channels, out_channels, edge_dim) -> a new convolution."""

EncoderFactory = Callable[[int], nn.Module]
"""out_channels -> a new encoder."""


class BaselineConv(nn.Module):
    """A convolution on a plain edge list, as a stack calls it. A subclass declares what it reads and gives."""

    reads_edges = True
    reads_batch = False  # `forward` also gets `batch=`, the number of each node's graph
    updates_edges = False
    takes_pairs = False  # x may be a pair (sources, targets) of a bipartite graph
    is_local = False  # a node's result follows from its neighbourhood alone, and any dropout is a module

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """The new node states, and the new edge states if `updates_edges`."""
        raise NotImplementedError


class State(NamedTuple):
    """What one layer hands to the next."""

    x: Tensor  # [nodes, channels]
    edge_attr: Tensor | None = None  # [edges, ...]
    blank: Tensor | None = None  # [channels]: the iterative blank, the state of an isolated node with feature 0


@dataclass(frozen=True)
class Wiring:
    """What all layers of a stack share."""

    edges: Tensor | PreparedGraph  # in the form that their convolution takes
    nodes: PreparedGraph | None = None  # the nodes by graph; None if nothing reads them
    extras: dict[str, Tensor] = field(default_factory=dict)  # other attributes of the graphs, for a user's convolution

    @property
    def batch(self) -> Tensor:
        """[nodes]: the number of each node's graph."""
        assert self.nodes is not None
        return self.nodes.batch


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
        self.first, self.second = Linear(channels, 2 * channels), Linear(2 * channels, channels)
        self.norm = make_norm(options.norm, channels)
        self.activation = make_activation(options.activation or "relu")
        self.dropout = make_dropout(options.dropout)

    def forward(self, x: Tensor, normalize: bool) -> Tensor:
        hidden = finish_rows(self.first(x), None, self.activation, self.dropout)
        x = finish_rows(self.second(hidden), dropout=self.dropout, residual=x)
        return finish_rows(x, self.norm) if normalize else x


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

    def forward(self, x: Tensor | None, y: Tensor, *, normalize: bool = True) -> Tensor:
        norm, residual = self.norm if normalize else None, x if self.residual else None
        y = finish_rows(y, norm, self.activation, self.dropout, residual)
        return y if self.feed_forward is None else self.feed_forward(y, normalize)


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
        with_our_products(self.conv)
        self.out_channels: int = self.conv.out_channels
        self.prepared = isinstance(self.conv, MultisetConv)
        self.reads_edges = self.prepared or bool(self.conv.reads_edges)
        self.reads_batch = bool(getattr(self.conv, "reads_batch", False))
        self.edge_encoder = edge_encoder(in_channels) if edge_encoder is not None and self.reads_edges else None
        self.update = Update(in_channels, self.out_channels, options)
        self.edge_dim = edge_dim
        self.edge_update = None
        if not (self.prepared or last or edge_encoder) and self.conv.updates_edges:
            self.edge_update = Update(edge_dim, self.out_channels, replace(options, feed_forward=False))
            label_rows(self.edge_update, nodes="edges")
            self.edge_dim = self.out_channels

    def forward(self, state: State, wiring: Wiring) -> State:
        x, edge_attr, blank = state
        y, edge_states = self.convolve(x, wiring, edge_attr, blank)
        if self.edge_update is not None:
            edge_attr = self.edge_update(edge_attr, edge_states)
        blank = self.next_blank(blank)
        return State(self.update(x, y), edge_attr, blank)

    def on_pairs(
        self,
        sources: Tensor,
        targets: Tensor,
        edges: Tensor | PreparedGraph,
        edge_attr: Tensor | None,
        blank: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        """The targets' next states and the next blank, on a bipartite graph."""
        y, _ = self.convolve((sources, targets), Wiring(edges), edge_attr, blank)
        return self.update(targets, y), self.next_blank(blank)

    def convolve(
        self, x: Tensor | tuple[Tensor, Tensor], wiring: Wiring, edge_attr: Tensor | None, blank: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """The convolution's node states, and its edge states if it has any."""
        if self.prepared and not takes_blank(self.conv.aggregation):
            blank = None
        if self.prepared:
            return self.conv(x, wiring.edges, self._encode(edge_attr), blank=blank), None
        batch = {"batch": wiring.batch} if self.reads_batch else {}
        return self.conv(x, wiring.edges, self._encode(edge_attr), **batch, **wiring.extras)

    def _encode(self, edge_attr: Any) -> EdgeFeatures | None:
        encoder = self.edge_encoder
        if self.prepared and type(encoder) is CategoricalEncoder and len(encoder.weight) < encoder.out_channels:
            return FactoredEdges(encoder.multi_hot(edge_attr), encoder.weight)  # the convolution projects the table
        return edge_attr if encoder is None else encoder(edge_attr)

    def next_blank(self, blank: Tensor | None) -> Tensor | None:
        """The iterative blank after this layer. It passes everything but the norms."""
        if blank is None:
            return None
        aggregation = self.conv.aggregation
        if takes_blank(aggregation) or not isinstance(aggregation, ProjectedAggregation):
            y = self.conv.next_blank(blank)
        else:
            y = self.conv.combine(blank, aggregation.empty())  # only the readout pads with `blank`
        return self.update(blank, y, normalize=False)
