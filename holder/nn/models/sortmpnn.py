"""SortMPNN (Davidson and Dym). Channel c of the aggregate of a multiset X is

    b_c · sort(a_c · [X, z, …, z])

where the blank z pads X to a fixed size n. The layers aggregate each node's neighbours, and the readout all nodes.
"""

from typing import Any

from holder.nn.aggr.sort import SortAggregation
from holder.nn.models.mpnn import MPNN, aggregating_with
from holder.support.errors import HolderError


class SortMPNN(MPNN):
    """Sorts the projected neighbours, padded with blanks to `max_degree`; the readout pads to `max_nodes`.

    It takes the options of `SortAggregation` and of `MPNN`. `readout=None` gives the node states.
    """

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
        arguments = aggregating_with(SortAggregation, options, (max_degree,), (max_nodes,))
        super().__init__(in_channels, hidden_channels, num_layers, **arguments)
