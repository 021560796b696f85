"""AdaptMPNN (Davidson and Dym). With p_j = a_c · x_j, channel c of the aggregate of r elements is

    B_c · [r, m, M, (1/r) Σ_j ReLU(p_j − (1 − t_c)·m − t_c·M)],   m = min p,   M = max p

The layers aggregate each node's neighbours, and the readout all nodes.
"""

from typing import Any

from holder.nn.aggr.adaptive_relu import AdaptiveReLUAggregation
from holder.nn.models.mpnn import MPNN, aggregating_with


class AdaptMPNN(MPNN):
    """Sums ReLUs whose bias adapts to the range of each multiset.

    It takes the options of `AdaptiveReLUAggregation` and of `MPNN`. `readout=None` gives the node states.
    """

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **aggregating_with(AdaptiveReLUAggregation, options))
