"""Aggregations, convolutions and models, as plain torch modules."""

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import (
    AdaptiveReLUAggregation,
    FSWAggregation,
    ReLUSumAggregation,
    SmoothSumAggregation,
    SortAggregation,
)
from holder.nn.baselines import Baseline, baseline_conv
from holder.nn.combine import make_combine
from holder.nn.conv import AdaptConv, FSWConv, MultisetConv, SortConv
from holder.nn.encoders import CategoricalEncoder, LapPEEncoder, RWSEEncoder, make_encoder
from holder.nn.esan import ESAN
from holder.nn.folklore import FGNN
from holder.nn.head import Head
from holder.nn.linear_gnn import LGNN
from holder.nn.mgnn import MGNN
from holder.nn.mpnn import MPNN, multiset_conv
from holder.nn.predictor import GraphPredictor
from holder.nn.presets import FSWMPNN, AdaptMPNN, ReluMPNN, SmoothMPNN, SortMPNN, aggregation_factory
from holder.nn.stack import LayerStack

__all__ = [
    "ESAN",
    "FGNN",
    "FSWMPNN",
    "LGNN",
    "MGNN",
    "MPNN",
    "AdaptConv",
    "AdaptMPNN",
    "AdaptiveReLUAggregation",
    "Baseline",
    "CategoricalEncoder",
    "FSWAggregation",
    "FSWConv",
    "GraphPredictor",
    "Head",
    "LapPEEncoder",
    "LayerStack",
    "MultisetConv",
    "PreparedGraph",
    "RWSEEncoder",
    "ReLUSumAggregation",
    "ReluMPNN",
    "SmoothMPNN",
    "SmoothSumAggregation",
    "SortAggregation",
    "SortConv",
    "SortMPNN",
    "aggregation_factory",
    "baseline_conv",
    "make_combine",
    "make_encoder",
    "multiset_conv",
]
