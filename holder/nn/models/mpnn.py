"""The message-passing network over any aggregation.

x_i ← combine(x_i, aggregation({x_j : j → i}))   in each layer
f(G) = readout({x_i : i in G})
"""

import inspect
from typing import Any

from holder.nn.blocks.layer import ConvFactory
from holder.nn.blocks.readout import AggregationFactory, make_aggregation
from holder.nn.blocks.stack import LayerStack
from holder.nn.conv import MultisetConv
from holder.support.errors import HolderError


def aggregation_factory(kind: type, *args: Any, **options: Any) -> AggregationFactory:
    """Makes `kind(in_channels, out_channels, *args, edge_dim=edge_dim, **options)`, for an aggregation of ours."""
    return lambda in_channels, out_channels, edge_dim: kind(
        in_channels, out_channels, *args, edge_dim=edge_dim, **options
    )


def aggregating_with(
    kind: type, options: dict[str, Any], layer_args: tuple = (), readout_args: tuple = ()
) -> dict[str, Any]:
    """The arguments of an `MPNN` whose layers and readout use aggregations of one kind.

    An option goes to the aggregation if that takes it, and else to the `MPNN`; `init` goes to both. A `readout` among
    the options replaces the default.
    """
    if "out_channels" in options:
        raise HolderError(
            "This model has no out_channels: it gives an embedding, of the width hidden_channels. For predictions, add "
            "a head: GraphPredictor(model, torch.nn.Linear(model.out_channels, outputs))."
        )
    own = {name: options[name] for name in inspect.signature(kind).parameters if name in options and name != "edge_dim"}
    return {
        "aggregation": aggregation_factory(kind, *layer_args, **own),
        "readout": aggregation_factory(kind, *readout_args, **own),
        **{name: value for name, value in options.items() if name not in own or name == "init"},
    }


def multiset_conv(
    aggregation: AggregationFactory | str, *, combine: str = "concat_project", init: str = "paper"
) -> ConvFactory:
    """Makes the convolutions x_i ← combine(x_i, aggregation({x_j : j → i})), for a `LayerStack` or an `ESAN`."""

    def conv(in_channels: int, out_channels: int, edge_dim: int | None) -> MultisetConv:
        made = make_aggregation(aggregation, in_channels, out_channels, edge_dim)
        return MultisetConv(in_channels, out_channels, made, combine=combine, edge_dim=edge_dim, init=init)

    return conv


class MPNN(LayerStack):
    """A `LayerStack` of `MultisetConv`s, with all of the stack's options.

    `aggregation` and `readout` are "sum", "mean", "max", or a function (in_channels, out_channels, edge_dim) that
    returns a new PyG `Aggregation`. `init` is how the combines start.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        aggregation: AggregationFactory | str,
        combine: str = "concat_project",
        init: str = "paper",
        **options: Any,
    ) -> None:
        conv = multiset_conv(aggregation, combine=combine, init=init)
        super().__init__(in_channels, hidden_channels, num_layers, conv=conv, **options)
