"""Aggregations of multisets, each a PyG Aggregation."""

from holder.nn.aggr.adaptive_relu import AdaptiveReLUAggregation
from holder.nn.aggr.base import ProjectedAggregation
from holder.nn.aggr.fsw import FSWAggregation
from holder.nn.aggr.relu_sum import ReLUSumAggregation
from holder.nn.aggr.smooth_sum import SmoothSumAggregation
from holder.nn.aggr.sort import SortAggregation

__all__ = [
    "AdaptiveReLUAggregation",
    "FSWAggregation",
    "ProjectedAggregation",
    "ReLUSumAggregation",
    "SmoothSumAggregation",
    "SortAggregation",
]
