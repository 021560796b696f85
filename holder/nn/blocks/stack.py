"""The stack of layers that every message-passing model is made of."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from holder.kernels.graph import PreparedGraph
from holder.nn import fast
from holder.nn.blocks.layer import ConvFactory, EncoderFactory, Layer, State, UpdateOptions, Wiring
from holder.nn.blocks.linear import Linear
from holder.nn.blocks.readout import AggregationFactory, Readout, group_nodes, make_aggregation, takes_blank
from holder.nn.blocks.virtual_node import VirtualNode
from holder.nn.checks import check_nodes, widened
from holder.nn.init import reset_children
from holder.support.errors import HolderError, check_choice

JUMPING_KNOWLEDGE = ("sum", "cat", "cat_project")


class LayerStack(nn.Module):
    """`num_layers` times: convolution, norm, activation, dropout, residual. Then the readout.

    Args:
        conv: makes each layer's convolution; see `multiset_conv` and `baseline_conv`.
        readout: "sum", "mean", "max", a factory of aggregations, or None for the node states.
        edge_dim: the width of the edge features that every layer reads.
        edge_encoder: in place of `edge_dim`, makes for each layer its own encoder of the edge features, as wide as
            the layer's input.
        norm: "batch" or "layer".
        residual: add the layer's input, from the second layer on.
        residual_first: with `residual`, in the first layer too, if it keeps the width.
        feed_forward: end each layer with a feed-forward block (see `FeedForward`).
        plain_last: the last layer has no norm, activation or dropout, as in PyG's stock models.
        jumping_knowledge: read out the "sum" of all layers' outputs, their concatenation ("cat"), or a linear map of
            it ("cat_project").
        jumping_input: the input counts as one of those outputs; in a sum, only if it has their width.
        virtual_node: add a state of the whole graph to each layer's input (see `VirtualNode`).
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        conv: ConvFactory,
        readout: AggregationFactory | str | None = "sum",
        edge_dim: int | None = None,
        edge_encoder: EncoderFactory | None = None,
        norm: str | None = None,
        activation: str | None = None,
        dropout: float = 0.0,
        residual: bool = False,
        residual_first: bool = False,
        feed_forward: bool = False,
        plain_last: bool = False,
        jumping_knowledge: str | None = None,
        jumping_input: bool = False,
        virtual_node: bool = False,
    ) -> None:
        super().__init__()
        if min(in_channels, hidden_channels) < 1 or num_layers < 0:
            raise HolderError(
                "A model needs widths of at least 1 and a depth of at least 0, but has "
                f"in_channels={in_channels}, hidden_channels={hidden_channels} and num_layers={num_layers}."
            )
        if edge_dim is not None and edge_encoder is not None:
            raise HolderError("edge_encoder decides the width of the edge features: leave out edge_dim.")
        self.in_channels, self.num_layers = in_channels, num_layers
        self.has_edge_features = edge_dim is not None or edge_encoder is not None

        self.layers = nn.ModuleList()
        widths = [in_channels]
        for depth in range(num_layers):
            last = depth == num_layers - 1
            adds_input = residual and (depth > 0 or residual_first)
            options = UpdateOptions(norm, activation, dropout, adds_input, feed_forward)
            if last and plain_last:
                options = replace(options, norm=None, activation=None, dropout=0.0)
            layer = self.make_layer(
                conv, widths[-1], hidden_channels, options, edge_dim=edge_dim, edge_encoder=edge_encoder, last=last
            )
            self.layers.append(layer)
            widths.append(layer.out_channels)
            edge_dim = layer.edge_dim
        if len(set(widths[1:])) > 1 and (residual or jumping_knowledge == "sum"):
            raise HolderError(
                f"The layers have the widths {widths[1:]}, which a residual or jumping_knowledge='sum' cannot add up. "
                "Use a combine that keeps the width, or turn off the model's `residual` or `jumping_knowledge`."
            )
        self.widths = widths
        self.prepared = any(layer.prepared for layer in self.layers)
        self.reads_edges = any(layer.reads_edges for layer in self.layers)
        self.reads_batch = virtual_node or any(layer.reads_batch for layer in self.layers)

        self.jump = _Jump(jumping_knowledge, widths, jumping_input, hidden_channels)
        self.out_channels = self.jump.out_channels
        self.readout = None
        if readout is not None:
            self.readout = Readout(make_aggregation(readout, self.out_channels, hidden_channels), self.out_channels)
            self.out_channels = self.readout.out_channels
        self.carries_blank = self._check_blanks()
        self.virtual_node = self._make_virtual_node(dropout) if virtual_node else None

    def reset_parameters(self) -> None:
        """Draw all weights again, and forget the norms' statistics."""
        reset_children(self)

    def make_layer(self, *args: Any, **options: Any) -> Any:
        return Layer(*args, **options)

    def _check_blanks(self) -> bool:
        """Whether any aggregation needs the iterative blank."""
        takers = [module for module in self.modules() if takes_blank(module)]
        if takers and self.layers and not self.prepared:
            raise HolderError("A baseline's layers carry no iterative blank: give the readout a learnable or zero one.")
        if any(not taker.project_blank for taker in takers):
            raise HolderError(
                "The iterative blank is a node's state, and is projected like one: set project_blank=True."
            )
        return bool(takers)

    def _make_virtual_node(self, dropout: float) -> VirtualNode:
        if self.num_layers < 2:
            raise HolderError(
                f"A virtual node carries messages from one layer to the next, and the depth is {self.num_layers}. "
                "Use at least two layers, or turn off virtual_node."
            )
        if self.carries_blank:
            raise HolderError(
                "With a virtual node, an isolated node has another state in each graph, so there is no one iterative "
                "blank. Use a learnable or zero blank, or turn off virtual_node."
            )
        return VirtualNode(self.widths[:-1], dropout)

    @property
    def reads_edge_attr(self) -> bool:
        return self.reads_edges and self.has_edge_features

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph | None = None,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        batch_size: int | None = None,
        **extras: Tensor,
    ) -> Tensor:
        """[graphs, out_channels], or [nodes, out_channels] with no readout. With no `batch`, there is one graph."""
        self.check_input(x, edge_index, edge_attr)
        wiring = self._wire(x, edge_index, batch, batch_size, extras)
        x, blank = self.propagate(x, wiring, edge_attr)
        return x if self.readout is None else self.readout(x, wiring.nodes, blank)

    def node_states(
        self,
        x: Tensor,
        edge_index: Tensor | PreparedGraph | None = None,
        batch: Tensor | PreparedGraph | None = None,
        *,
        edge_attr: Tensor | None = None,
        batch_size: int | None = None,
        **extras: Tensor,
    ) -> list[Tensor]:
        """The input and each layer's output: entry k is [nodes, widths[k]], the states after k layers."""
        self.check_input(x, edge_index, edge_attr)
        return [state.x for state in self.states(x, self._wire(x, edge_index, batch, batch_size, extras), edge_attr)]

    def propagate(self, x: Tensor, wiring: Wiring, edge_attr: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The node states that the readout sees, and the iterative blank that goes with them."""
        if (out := fast.run_stack(self, x, wiring, edge_attr)) is not None:
            return out
        kept: list[State] = []
        for state in self.states(x, wiring, edge_attr):
            kept = [*kept, state] if self.jump.mode else [state]
        blank = self.jump([state.blank for state in kept]) if self.carries_blank else None
        return self.jump([state.x for state in kept]), blank

    def states(self, x: Tensor, wiring: Wiring, edge_attr: Tensor | None) -> Iterator[State]:
        """The state before the first layer, and after each layer."""
        state = State(x, edge_attr, x.new_zeros(x.size(1)) if self.carries_blank else None)
        yield state
        if self.virtual_node is not None:
            assert wiring.nodes is not None
            virtual = self.virtual_node.start(wiring.nodes.num_groups)
        for depth, layer in enumerate(self.layers):
            if self.virtual_node is not None:
                x, virtual = self.virtual_node(depth, state.x, virtual, wiring.batch)
                state = State(x, state.edge_attr, state.blank)
            state = layer(state, wiring)
            yield state

    def _wire(
        self,
        x: Tensor,
        edges: Tensor | PreparedGraph | None,
        batch: Tensor | PreparedGraph | None,
        batch_size: int | None,
        extras: dict[str, Tensor],
    ) -> Wiring:
        grouped = self.readout is not None or self.reads_batch
        return Wiring(self.convert(edges, x), group_nodes(x, batch, batch_size) if grouped else None, extras)

    def wire_input(
        self, x: Tensor, edges: Tensor | PreparedGraph, batch: Tensor | PreparedGraph | None, batch_size: int | None
    ) -> tuple[Tensor, PreparedGraph, PreparedGraph, Tensor | None]:
        """x, the prepared edges, the nodes by graph, and each row's place in the given x if the rows were moved."""
        prepared = edges if isinstance(edges, PreparedGraph) else PreparedGraph.from_edge_index(edges, x.size(0))
        return x, prepared, group_nodes(x, batch, batch_size), None

    def convert(self, edges: Tensor | PreparedGraph | None, x: Tensor) -> Tensor | PreparedGraph:
        """The edges in the form that the convolutions take."""
        if edges is None or not self.reads_edges:
            return x.new_empty((2, 0), dtype=torch.long)
        if isinstance(edges, PreparedGraph):
            return edges if self.prepared else edges.edge_index
        return PreparedGraph.from_edge_index(edges, x.size(0)) if self.prepared else widened(edges)

    def check_input(self, x: Tensor, edges: Tensor | PreparedGraph | None, edge_attr: Tensor | None) -> None:
        check_nodes(x, self.in_channels)
        if not self.reads_edges:
            return
        if edges is None:
            raise HolderError("A model with layers needs edge_index. For plain multisets, use num_layers=0.")
        if self.has_edge_features and edge_attr is None:
            raise HolderError("This model was built for edge features: pass edge_attr, or build it without edge_dim.")
        if edge_attr is not None and not self.has_edge_features:
            raise HolderError("This model was built without edge features: set edge_dim, or pass no edge_attr.")


class _Jump(nn.Module):
    """Joins the input and the layers' outputs, whose widths are `widths`. With no mode, the last one is kept."""

    def __init__(self, mode: str | None, widths: list[int], with_input: bool, hidden_channels: int) -> None:
        super().__init__()
        if mode is not None:
            check_choice("jumping_knowledge", mode, JUMPING_KNOWLEDGE)
        self.mode = mode
        with_input = len(widths) == 1 or (with_input and (mode != "sum" or widths[0] == widths[-1]))
        self.first = 0 if with_input else 1
        joined = widths[-1] if mode in (None, "sum") else sum(widths[self.first :])
        self.projection = Linear(joined, hidden_channels) if mode == "cat_project" else nn.Identity()
        self.out_channels = hidden_channels if mode == "cat_project" else joined

    def forward(self, states: list[Tensor]) -> Tensor:
        return states[-1] if self.mode is None else self.projection(self.join(states[self.first :]))

    def join(self, states: list[Tensor]) -> Tensor:
        return sum(states[1:], states[0]) if self.mode == "sum" else torch.cat(states, dim=-1)
