"""Pooling the nodes of each graph with any aggregation."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.nn import aggr

from holder.kernels.graph import PreparedGraph
from holder.nn import fast
from holder.nn.aggr import ProjectedAggregation, SortAggregation
from holder.nn.checks import check_batch
from holder.nn.conv import aggregated_channels
from holder.support.errors import HolderError, check_choice

AggregationFactory = Callable[[int, int, int | None], aggr.Aggregation]
"""(in_channels, out_channels, edge_dim) -> a new aggregation. It may ignore the widths, as PyG's sum does."""

PLAIN_AGGREGATIONS = {"sum": aggr.SumAggregation, "mean": aggr.MeanAggregation, "max": aggr.MaxAggregation}


def make_aggregation(
    factory: AggregationFactory | str, in_channels: int, out_channels: int, edge_dim: int | None = None
) -> aggr.Aggregation:
    if isinstance(factory, str):
        check_choice("aggregation", factory, PLAIN_AGGREGATIONS)
        return PLAIN_AGGREGATIONS[factory]()
    stock_class = isinstance(factory, type) and factory.__module__.startswith(("torch_geometric.", "holder."))
    if stock_class or isinstance(factory, aggr.Aggregation):
        name = (factory if isinstance(factory, type) else type(factory)).__name__
        raise HolderError(
            "Each layer needs an aggregation of its own, so give a function that makes one: "
            f"lambda in_channels, out_channels, edge_dim: {name}(...)."
        )
    return factory(in_channels, out_channels, edge_dim)


def takes_blank(aggregation: object) -> bool:
    """Whether this aggregation is to be handed the iterative blank."""
    return isinstance(aggregation, SortAggregation) and aggregation.blank_method == "iterative"


def group_nodes(x: Tensor, batch: Tensor | PreparedGraph | None, batch_size: int | None) -> PreparedGraph:
    """The rows of x, grouped by graph. With no `batch`, all belong to the first."""
    if batch is None:
        batch, batch_size = x.new_zeros(x.size(0), dtype=torch.long), batch_size or 1
    check_batch(batch, x)
    if isinstance(batch, PreparedGraph):
        return batch
    if batch_size is None:
        batch_size = int(batch.max()) + 1 if x.size(0) else 0
    return PreparedGraph.from_index(batch, batch_size)


class Readout(nn.Module):
    """One row a graph: an aggregation of its nodes' states."""

    def __init__(self, aggregation: aggr.Aggregation, in_channels: int) -> None:
        super().__init__()
        self.aggregation = aggregation
        self.out_channels = aggregated_channels(aggregation, in_channels)

    def forward(self, x: Tensor, nodes: PreparedGraph, blank: Tensor | None = None) -> Tensor:
        if isinstance(self.aggregation, ProjectedAggregation):
            return self.aggregation(x, nodes, blank=blank if takes_blank(self.aggregation) else None)
        if (out := fast.sum_groups(self.aggregation, x, nodes)) is not None:
            return out
        return self.aggregation(nodes.gather(x), nodes.index, dim_size=nodes.num_groups, dim=-2)
