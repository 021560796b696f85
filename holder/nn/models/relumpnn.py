"""ReluMPNN (Davidson and Dym). Channel c of the aggregate of a multiset {x_j} is

    Σ_j ReLU(a_c · x_j − b_c)

The layers aggregate each node's neighbours, and the readout all nodes.
"""

from typing import Any

from holder.nn.aggr.relu_sum import ReLUSumAggregation
from holder.nn.models.mpnn import MPNN, aggregating_with


class ReluMPNN(MPNN):
    """Sums ReLUs of the projected neighbours.

    It takes the options of `ReLUSumAggregation` and of `MPNN`. `readout=None` gives the node states.
    """

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **aggregating_with(ReLUSumAggregation, options))
