"""The built-in parts, by the names that configs use: one table for each kind.

A part is imported only when it is built, so a config is checked without loading torch.
"""

import pkgutil
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Part:
    target: str  # module:name
    keys: tuple[str, ...] = ()  # the settings that it reads, of those that other parts of its kind do not read

    def load(self) -> Any:
        return pkgutil.resolve_name(self.target)


@dataclass(frozen=True)
class Layer(Part):
    """A convolution of the layer stack or, if not `in_stack`, a network with layers of its own."""

    in_stack: bool = True
    reads_degrees: bool = False  # it is given `deg`, the histogram of the training nodes' degrees


@dataclass(frozen=True)
class Source(Part):
    """A function from its keys to a dataset."""

    example: str | None = None  # a setting without which it names no data
    renamed: dict[str, str] = field(default_factory=dict)  # the function's name for a key, where it differs


_ADAPT_KEYS = ("bias", "add_sum", "clamp", "reduce", "mix", "mix_bias", "t_init")
AGGREGATIONS = {
    "sort": Part("holder.nn.aggr:SortAggregation", ("bias", "collapse", "project_blank")),
    "adaptive_relu": Part("holder.nn.aggr:AdaptiveReLUAggregation", _ADAPT_KEYS),
    "relu_sum": Part("holder.nn.aggr:ReLUSumAggregation", ("bias_range",)),
    "smooth_sum": Part("holder.nn.aggr:SmoothSumAggregation", ("bias_range", "activation")),
    "fsw": Part("holder.nn.aggr:FSWAggregation"),
    "sum": Part("torch_geometric.nn.aggr:SumAggregation"),
    "mean": Part("torch_geometric.nn.aggr:MeanAggregation"),
    "max": Part("torch_geometric.nn.aggr:MaxAggregation"),
}

_MLP_KEYS = ("mlp_norm", "mlp_activation", "mlp_dropout")
LAYERS = {
    "mpnn": Layer("holder.nn:MultisetConv"),
    "gin": Layer("holder.nn.models.baselines:GIN", ("train_eps", *_MLP_KEYS)),
    "gine": Layer("holder.nn.models.baselines:GIN", ("train_eps", *_MLP_KEYS)),
    "gcn": Layer("holder.nn.models.baselines:GCN"),
    "gcn_linear": Layer("holder.nn.models.baselines:GCNLinear"),
    "gcn_plus": Layer("holder.nn.models.gcn_plus:GCNPlus"),
    "gat": Layer("holder.nn.models.baselines:GAT", ("heads",)),
    "graphsage": Layer("holder.nn.models.baselines:GraphSAGE"),
    "gatedgcn": Layer("holder.nn.models.baselines:GatedGCN"),
    "pna": Layer("holder.nn.models.pna:PNA", reads_degrees=True),
    "gps": Layer("holder.nn.models.gps:GPS", ("heads",)),
    "mlp": Layer("holder.nn.models.baselines:NodeMLP", _MLP_KEYS),
    "mgnn": Layer("holder.nn:MGNN", in_stack=False),
    "lgnn": Layer("holder.nn:LGNN", in_stack=False),
    "fgnn": Layer("holder.nn:FGNN", in_stack=False),
}

_OWN_KEYS = ("task", "missing", "split", "repeats", "node_features", "edge_features", "radius", "neighbours")
_FILE_KEYS = (
    *("path", "name", "targets", "smiles_column", "decimal", "attributes", "chirality", "mixed_values"),
    *("split_column", "test_path", "max_unreadable", *_OWN_KEYS),
)
_GRAPH_KEYS = ("family", "nodes", "density", "noise")
_PAIR_COUNTS = {"train_pairs": "train", "val_pairs": "val", "test_pairs": "test"}
SOURCES = {
    "eps_trees": Source("holder.data.sources.synthetic:eps_trees", ("height", "pairs")),
    "equal_moments": Source("holder.data.sources.synthetic:equal_moments", ("size", "outliers", "pairs")),
    "tu": Source("holder.data.sources.tu:load_tu", ("name", "attributes"), "name=ENZYMES"),
    "peptides": Source("holder.data.sources.peptides:load_peptides", ("name",), "name=func", {"name": "which"}),
    "zinc": Source("holder.data.sources.zinc:load_zinc"),
    "ogb": Source("holder.data.sources.ogb:load_ogb", ("name",), "name=ogbg-molhiv"),
    "heterophilous": Source("holder.data.sources.heterophilous:load_heterophilous", ("name",), "name=minesweeper"),
    "file": Source("holder.data.user.dataset:load_file", _FILE_KEYS, "path=molecules.csv"),
    "memory": Source("holder.data.user.dataset:from_graphs", ("name", *_OWN_KEYS)),
    "alignment": Source("holder.data.sources.pairs:alignment_pairs", (*_GRAPH_KEYS, *_PAIR_COUNTS), None, _PAIR_COUNTS),
}
USER_SOURCE = Source("holder.data.user.factory:from_factory", ("options", *_OWN_KEYS))

TASKS = {
    "binary": Part("holder.training.tasks.classification:Binary"),
    "multiclass": Part("holder.training.tasks.classification:Multiclass"),
    "multilabel": Part("holder.training.tasks.classification:Multilabel"),
    "regression": Part("holder.training.tasks.regression:Regression"),
    "alignment": Part("holder.training.tasks.alignment:Alignment"),
}

PROTOCOLS = {
    "holdout": Part("holder.runs.protocols:Holdout", ("fractions", "select", "patience")),
    "masks": Part("holder.runs.protocols:Masks", ("folds", "fractions", "select", "patience")),
    "xu": Part("holder.runs.protocols:Xu", ("folds",)),
    "nested": Part("holder.runs.protocols:Nested", ("folds", "inner_fraction", "select", "patience")),
}
