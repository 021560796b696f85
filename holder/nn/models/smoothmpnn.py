"""SmoothMPNN (Davidson and Dym). With a smooth function σ, channel c of the aggregate of a multiset {x_j} is

    Σ_j σ(a_c · x_j − b_c)

The layers aggregate each node's neighbours, and the readout all nodes.
"""

from typing import Any

from holder.nn.aggr.smooth_sum import SmoothSumAggregation
from holder.nn.models.mpnn import MPNN, aggregating_with


class SmoothMPNN(MPNN):
    """Sums a smooth function of the projected neighbours. `activation` is that function.

    It takes the options of `SmoothSumAggregation` and of `MPNN`. `readout=None` gives the node states.
    The activation between the layers is `layer_activation`.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        *,
        layer_activation: str | None = None,
        **options: Any,
    ) -> None:
        arguments = aggregating_with(SmoothSumAggregation, options)
        super().__init__(in_channels, hidden_channels, num_layers, activation=layer_activation, **arguments)
