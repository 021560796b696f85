"""The MPNN on the Fourier sliced-Wasserstein embedding. With Q the quantile function of the numbers a_c · x_j,

    channel c of the aggregate = 2(1 + ξ_c) ∫₀¹ Q(t) cos(2π ξ_c t) dt

One more channel holds the multiset's size. The layers aggregate each node's neighbours, and the readout all nodes.
"""

from typing import Any

from holder.nn.aggr.fsw import FSWAggregation
from holder.nn.models.mpnn import MPNN, aggregating_with


class FSWMPNN(MPNN):
    """Embeds the neighbours by the Fourier sliced-Wasserstein embedding, which needs no maximum size.

    It takes the options of `FSWAggregation` and of `MPNN`. `readout=None` gives the node states.
    """

    def __init__(self, in_channels: int, hidden_channels: int, num_layers: int, **options: Any) -> None:
        super().__init__(in_channels, hidden_channels, num_layers, **aggregating_with(FSWAggregation, options))
