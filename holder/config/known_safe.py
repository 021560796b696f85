"""The classes that a stored model may name without the user's consent, and the options that it may give them.

The list is fixed, because being part of PyG is no guarantee: its `Sequential` evaluates a string. A class belongs here
only if no number, and none of the words below, makes it run, import or read anything.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from holder.config.locations import CONFIGS

_CONVOLUTIONS = (
    *("AGNNConv", "APPNP", "ARMAConv", "AntiSymmetricConv", "CGConv", "ChebConv", "ClusterGCNConv", "EGConv"),
    *("EdgeConv", "FeaStConv", "FiLMConv", "GATConv", "GATv2Conv", "GCNConv", "GENConv", "GINConv", "GINEConv"),
    *("GMMConv", "GPSConv", "GatedGraphConv", "GeneralConv", "GraphConv", "LEConv", "LGConv", "MFConv", "MixHopConv"),
    *("NNConv", "PDNConv", "PNAConv", "ResGatedGraphConv", "SAGEConv", "SGConv", "SSGConv", "SimpleConv"),
    *("SuperGATConv", "TAGConv", "TransformerConv", "WLConvContinuous"),
    *("AdaptConv", "FSWConv", "MultisetConv", "SortConv"),
)
_AGGREGATIONS = (
    *("DegreeScalerAggregation", "EquilibriumAggregation", "GRUAggregation", "GraphMultisetTransformer"),
    *("LCMAggregation", "LSTMAggregation", "MLPAggregation", "MaxAggregation", "MeanAggregation", "MedianAggregation"),
    *("MinAggregation", "MulAggregation", "MultiAggregation", "PowerMeanAggregation", "QuantileAggregation", "Set2Set"),
    *("SetTransformerAggregation", "SoftmaxAggregation", "SortAggregation", "StdAggregation", "SumAggregation"),
    *("VarAggregation", "VariancePreservingAggregation"),
    *("AdaptiveReLUAggregation", "FSWAggregation", "ReLUSumAggregation", "SmoothSumAggregation"),
)
_NETWORKS = (
    "AttentiveFP",
    "AdaptMPNN",
    "FGNN",
    "FSWMPNN",
    "LGNN",
    "MGNN",
    "MPNN",
    "ReluMPNN",
    "SmoothMPNN",
    "SortMPNN",
)
_NAMES = "|".join((*_CONVOLUTIONS, *_AGGREGATIONS, *_NETWORKS))
_PATH = re.compile(rf"(holder|torch_geometric)\.nn(\.\w+)*[.:]({_NAMES})")

# PyG looks up a class for such options as `aggr`, `act` and `norm`, so text is never passed on unchecked.
_WORDS = (
    *("add", "sum", "mean", "max", "min", "mul", "median", "std", "var", "softmax", "powermean", "cat", "proj"),
    *("relu", "gelu", "elu", "silu", "leaky_relu", "prelu", "tanh", "sigmoid"),
    *("batch", "layer", "instance", "graph", "batch_norm", "layer_norm", "graph_norm", "sym", "rw"),
    *("identity", "amplification", "attenuation", "linear", "inverse_linear", "symnorm"),
    *("multihead", "performer", "additive", "dot_product", "source_to_target", "target_to_source"),
    *("learnable", "iterative", "zero", "matrix", "vector", "uniform", "linspace", "paper", "scaled"),
    *("linear_combination", "ltsum", "concat", "concat_project"),
)


def is_known_safe(path: str, options: Mapping[str, Any]) -> bool:
    return (_PATH.fullmatch(path) is not None or path in _built_in()) and _is_plain(options)


@cache
def _built_in() -> set[str]:
    """The classes of holder.nn that its own model files name."""
    files = (CONFIGS / "model").glob("*.yaml")
    return {path for file in files for path in re.findall(r"holder\.nn\.[\w.]+\w", file.read_text(encoding="utf-8"))}


def _is_plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | None) or value in _WORDS
