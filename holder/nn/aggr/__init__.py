"""Aggregations of multisets, each a PyG Aggregation."""

from holder.nn.aggr.adaptive_relu import AdaptiveReLUAggregation
from holder.nn.aggr.base import ProjectedAggregation
from holder.nn.aggr.fsw import FSWAggregation
from holder.nn.aggr.relu_sum import ReLUSumAggregation
from holder.nn.aggr.smooth_sum import SmoothSumAggregation
from holder.nn.aggr.sort import SortAggregation

FUSED = (SortAggregation, AdaptiveReLUAggregation, FSWAggregation)  # those that run on the kernels

__all__ = [
    "FUSED",
    "AdaptiveReLUAggregation",
    "FSWAggregation",
    "ProjectedAggregation",
    "ReLUSumAggregation",
    "SmoothSumAggregation",
    "SortAggregation",
]
