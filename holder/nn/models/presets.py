"""The paper's models: an `MPNN` whose layers and readout use the same kind of aggregation.

Each takes the options of its aggregation and those of `MPNN`. `readout=None` gives the node states.
"""

import inspect
from typing import Any

from holder.nn.aggr.adaptive_relu import AdaptiveReLUAggregation
from holder.nn.aggr.fsw import FSWAggregation
from holder.nn.aggr.relu_sum import ReLUSumAggregation
from holder.nn.aggr.smooth_sum import SmoothSumAggregation
from holder.nn.aggr.sort import SortAggregation
from holder.nn.blocks.readout import AggregationFactory
from holder.nn.models.mpnn import MPNN
from holder.support.errors import HolderError


def aggregation_factory(kind: type, *args: Any, **options: Any) -> AggregationFactory:
    """Makes `kind(in_channels, out_channels, *args, edge_dim=edge_dim, **options)`, for an aggregation of ours."""
    return lambda in_channels, out_channels, edge_dim: kind(
        in_channels, out_channels, *args, edge_dim=edge_dim, **options
    )


def _preset(kind: type, options: dict[str, Any], layer_args: tuple = (), readout_args: tuple = ()) -> dict[str, Any]:
    """The arguments of `MPNN`. An option goes to the aggregation if that takes it; `init` goes to both."""
    own = {name: options[name] for name in inspect.signature(kind).parameters if name in options and name != "edge_dim"}
    return {
        "aggregation": aggregation_factory(kind, *layer_args, **own),
        "readout": aggregation_factory(kind, *readout_args, **own),
        **{name: value for name, value in options.items() if name not in own or name == "init"},
    }


class SortMPNN(MPNN):
    """Sorts the projected neighbours, padded with blanks to `max_degree`; the readout pads to `max_nodes`."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        max_degree: int | None = None,
        max_nodes: int | None = None,
        **options: Any,
    ) -> None:
        if max_degree is None and num_layers > 0:
            raise HolderError("SortMPNN needs max_degree, the most neighbours of any node. FSWMPNN needs no maximum.")
        if max_nodes is None and "readout" not in options:
            raise HolderError("SortMPNN needs max_nodes, the most nodes of any graph, or else another readout.")
        arguments = _preset(SortAggregation, options, (max_degree,), (max_nodes,))
        super().__init__(in_channels, hidden_channels, num_layers, **arguments)


class AdaptMPNN(MPNN):
    """Sums ReLUs whose bias adapts to the range of each multiset."""

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **_preset(AdaptiveReLUAggregation, options))


class ReluMPNN(MPNN):
    """Sums ReLUs of the projected neighbours."""

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **_preset(ReLUSumAggregation, options))


class SmoothMPNN(MPNN):
    """Sums a smooth function of the projected neighbours. `activation` is that function: none acts between layers."""

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **_preset(SmoothSumAggregation, options))


class FSWMPNN(MPNN):
    """Embeds the neighbours by the Fourier sliced-Wasserstein embedding, which needs no maximum size."""

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **_preset(FSWAggregation, options))
