"""Aggregations, convolutions and models, as plain torch modules."""

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import (
    AdaptiveReLUAggregation,
    FSWAggregation,
    ReLUSumAggregation,
    SmoothSumAggregation,
    SortAggregation,
)
from holder.nn.blocks.encoders import CategoricalEncoder, LapPEEncoder, RWSEEncoder, make_encoder
from holder.nn.blocks.head import Head
from holder.nn.blocks.layer import BaselineConv
from holder.nn.blocks.stack import LayerStack
from holder.nn.combine import make_combine
from holder.nn.conv import AdaptConv, FSWConv, MultisetConv, SortConv
from holder.nn.models.adaptmpnn import AdaptMPNN
from holder.nn.models.baselines import Baseline, baseline_conv
from holder.nn.models.dense.fgnn import FGNN
from holder.nn.models.dense.lgnn import LGNN
from holder.nn.models.dense.mgnn import MGNN
from holder.nn.models.esan import ESAN
from holder.nn.models.fswmpnn import FSWMPNN
from holder.nn.models.mpnn import MPNN, aggregation_factory, multiset_conv
from holder.nn.models.predictor import GraphPredictor
from holder.nn.models.relumpnn import ReluMPNN
from holder.nn.models.smoothmpnn import SmoothMPNN
from holder.nn.models.sortmpnn import SortMPNN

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
    "BaselineConv",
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
