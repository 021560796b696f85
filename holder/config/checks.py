"""Refusing settings that are out of range or have no meaning together, before anything slow is loaded."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from holder.config.outside import is_import_path
from holder.config.overrides import flatten, literal
from holder.config.schema import DEFAULTS, Config
from holder.support.errors import HolderError, check_choice

# What each choice reads, of the keys that not all of them read.
DATASET_KEYS = {
    "eps_trees": ("height", "pairs"),
    "equal_moments": ("size", "outliers", "pairs"),
    "tu": ("name", "attributes"),
    "peptides": ("name",),
    "zinc": (),
    "ogb": ("name",),
    "file": (
        *("path", "name", "targets", "smiles_column", "task", "decimal", "attributes"),
        *("split", "split_column", "test_path", "max_unreadable"),
    ),
    "memory": ("name", "task", "split"),
    "alignment": ("family", "nodes", "density", "noise", "train_pairs", "val_pairs", "test_pairs"),
}
OWN_DATA = ("file", "memory")  # the sources that are read and split as a user's own data
AGGREGATION_KEYS = {
    "sort": ("bias", "collapse", "project_blank"),
    "adaptive_relu": ("bias", "add_sum", "clamp", "reduce", "mix", "mix_bias", "t_init"),
    "relu_sum": ("bias_range",),
    "smooth_sum": ("bias_range", "activation"),
    **dict.fromkeys(("fsw", "sum", "mean", "max"), ()),
}
_MLP_KEYS = ("mlp_norm", "mlp_activation", "mlp_dropout")
LAYER_KEYS = {
    **dict.fromkeys(("mpnn", "gcn", "graphsage", "gatedgcn", "mgnn", "lgnn", "fgnn"), ()),
    **dict.fromkeys(("gin", "gine"), ("train_eps", *_MLP_KEYS)),
    "gat": ("heads",),
    "mlp": _MLP_KEYS,
}
STACK_KEYS = (
    *("norm", "activation", "dropout", "residual", "residual_first", "feed_forward", "plain_last"),
    *("jumping_knowledge", "jumping_input"),
)
SLIDES_LAYERS = ("mgnn", "lgnn", "fgnn")

_INITS = ("paper", "tu", "lrgb", "esan", "scaled")
_ACTIVATIONS = ("relu", "gelu", "elu", "silu", "leaky_relu", "tanh", "sigmoid")
_CHOICES = {
    "dataset.source": tuple(DATASET_KEYS),
    "dataset.task": ("binary", "multiclass", "multilabel", "classification", "regression"),
    "dataset.split": ("random", "stratified", "scaffold", "kfold", "column", "file"),
    "dataset.decimal": ("point", "comma"),
    "dataset.family": ("erdos_renyi", "regular"),
    "encoding.kind": ("rwse", "lappe"),
    "model.layer": tuple(LAYER_KEYS),
    "model.edge_features": ("direct", "shared", "per_layer"),
    "model.init": _INITS,
    "model.readout_init": (*_INITS, "sum"),
    "model.norm": ("batch", "layer", "graph"),
    "model.mlp_norm": ("batch", "layer"),
    "model.jumping_knowledge": ("sum", "cat", "cat_project"),
    **dict.fromkeys(("model.activation", "model.head_activation", "model.mlp_activation"), _ACTIVATIONS),
    **dict.fromkeys(("aggregation.collapse", "aggregation.mix"), ("matrix", "vector")),
    "aggregation.reduce": ("mean", "sum"),
    "aggregation.t_init": ("uniform", "linspace"),
    "aggregation.activation": ("sigmoid", "tanh", "silu"),
    "blank_method": ("learnable", "iterative", "zero"),
    "combine": ("linear_combination", "ltsum", "concat", "concat_project"),
    "esan.policy": ("edge_deleted", "node_deleted", "ego", "ego_plus"),
    "esan.architecture": ("ds", "dss"),
    "optimizer.name": ("adam", "adamw"),
    "schedule.name": ("constant", "cosine", "step", "plateau"),
    "protocol.name": ("holdout", "xu", "nested"),
    "protocol.select": ("best", "last_best", "last"),
    "trainer.accelerator": ("auto", "cpu", "gpu", "cuda", "mps"),
    "trainer.strategy": ("auto", "ddp"),
    "trainer.precision": ("32-true", "32", "bf16-mixed", "16-mixed"),
    "trainer.profiler": ("simple", "advanced", "pytorch"),
    "logger.name": ("csv", "wandb"),
    "share_trees": ("auto", True, False),
}
_POSITIVE = (
    *("batch_size", "jobs", "optimizer.lr", "encoding.size", "encoding.width", "stability.pairs"),
    *("model.width", "model.budget", "model.head_layers", "model.head_ratio", "model.heads"),
    *("model.max_degree", "model.max_nodes", "schedule.every", "schedule.graph_budget"),
    *("protocol.patience", "protocol.trials"),
    *("trainer.max_epochs", "trainer.num_nodes", "trainer.gradient_clip_val", "trainer.accumulate_grad_batches"),
)
_NOT_NEGATIVE = (
    *("model.depth", "optimizer.weight_decay", "stability.every", "esan.hops", "esan.set_layers"),
    *("schedule.warmup", "schedule.patience", "schedule.until", "schedule.stop_below"),
)


class MeaninglessError(HolderError):
    """A setting that the chosen model, data or protocol would not read. A grid leaves such cells out."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


def check(config: Config) -> None:
    values = dict(flatten(asdict(config)))
    _check_ranges(values)
    _check_dataset(config, values)
    _check_model(config, values)
    _check_protocol(config, values)


def _check_ranges(values: dict[str, Any]) -> None:
    def require(keys: Iterable[str], holds: Any, wanted: str) -> None:
        for key in keys:
            if values[key] is not None and not holds(values[key]):
                raise HolderError(f"{key} must be {wanted}, not {literal(values[key])}.")

    for key, choices in _CHOICES.items():
        if values[key] is not None:
            check_choice(key, values[key], choices)
    require(_POSITIVE, lambda value: 0 < value < float("inf"), "above 0")
    require(_NOT_NEGATIVE, lambda value: value >= 0, "0 or more")
    require(["seed", "protocol.split_seed"], lambda value: 0 <= value < 2**32, "from 0 to 2^32 - 1")
    require(["trainer.devices"], _names_devices, "a count above 0, or a list of different GPU numbers such as [2,3]")
    require(["protocol.folds"], lambda value: value >= 2, "at least 2")
    require(["model.dropout"], lambda value: 0 <= value < 1, "at least 0 and below 1")
    require(["protocol.inner_fraction", "schedule.factor"], lambda value: 0 < value < 1, "between 0 and 1")
    require(
        ["protocol.fractions"],
        lambda value: len(value) == 3 and min(value) > 0 and abs(sum(value) - 1) < 1e-6,
        "three shares above 0 that add up to 1",
    )
    require(
        [f"trainer.limit_{part}_batches" for part in ("train", "val", "test")],
        lambda value: (type(value) is int and value > 0) or (type(value) is float and 0 < value <= 1),
        "a count of batches, or a share above 0 and up to 1.0",
    )


def _names_devices(value: Any) -> bool:
    if not isinstance(value, list):
        return type(value) is int and value > 0
    return bool(value) and all(type(gpu) is int and gpu >= 0 for gpu in value) and len(set(value)) == len(value)


def _refuse(values: dict[str, Any], keys: Iterable[str], reason: str) -> None:
    for key in keys:
        if values[key] != DEFAULTS.get(key):
            way_out = f"Leave it out, or set {key}={literal(DEFAULTS.get(key))}."
            raise MeaninglessError(f"{key}={literal(values[key])} has no meaning {reason}. {way_out}", key)


def _others(section: str, table: dict[str, tuple[str, ...]], choice: str | None) -> list[str]:
    """The keys that other choices read, and this one does not."""
    return [f"{section}.{key}" for keys in table.values() for key in keys if key not in table.get(choice or "", ())]


def _check_dataset(config: Config, values: dict[str, Any]) -> None:
    dataset = config.dataset
    _refuse(values, _others("dataset", DATASET_KEYS, dataset.source), f"for {dataset.source} data")
    examples = {"tu": "name=ENZYMES", "ogb": "name=ogbg-molhiv", "peptides": "name=func", "file": "path=molecules.csv"}
    if dataset.source in examples and not (dataset.name or dataset.path):
        raise HolderError(f"Say which data to read, as in dataset={dataset.source} dataset.{examples[dataset.source]}.")
    if dataset.path is not None:
        _refuse(values, ["dataset.name"], "beside dataset.path")
    if config.encoding.kind is None:
        _refuse(values, ["encoding.size", "encoding.width"], "without encoding.kind")
    elif config.model.budget is None and config.encoding.width >= config.model.width:
        raise HolderError(
            f"encoding.width={config.encoding.width} leaves none of model.width={config.model.width} for the node "
            "features. Lower the first or raise the second."
        )
    if dataset.source == "alignment":
        keys = ["esan.policy", "encoding.kind", "protocol.name", "stability.every", "model.readout"]
        _refuse(values, keys, "for alignment")


def _check_model(config: Config, values: dict[str, Any]) -> None:
    model, aggregation = config.model, config.aggregation.name
    for key, name in (("aggregation", aggregation), ("model.readout", model.readout)):
        if name is not None and not is_import_path(name):
            check_choice(key, name, AGGREGATION_KEYS)
    reason = f"for model={model.name}"
    _refuse(values, _others("model", LAYER_KEYS, model.layer), reason)
    if model.layer != "mpnn":
        _refuse(
            values, ["aggregation.name", "blank_method", "combine"], f"{reason}, only for model=mpnn and its presets"
        )
    elif aggregation is None or config.combine is None:
        raise HolderError(f"model={model.name} needs an aggregation and a combine, such as aggregation=sort.")
    else:
        reason = f"for aggregation={aggregation}"
    _refuse(values, _others("aggregation", AGGREGATION_KEYS, aggregation), reason)
    if not is_import_path(aggregation):
        _refuse(values, [key for key in values if key.startswith("aggregation.options.")], reason)
    if "sort" not in (aggregation, model.readout):
        _refuse(values, ["blank_method", "model.max_degree", "model.max_nodes"], f"{reason}, only for sort")
    if model.norm == "graph" and model.layer != "fgnn":
        raise MeaninglessError("model.norm=graph is for model=fgnn. Choose batch, layer or null.")
    if model.layer in SLIDES_LAYERS:
        keys = [f"model.{key}" for key in STACK_KEYS if values[f"model.{key}"] != "graph"]
        _refuse(values, [*keys, "esan.policy"], reason)
        check_choice(f"readout of {model.layer}", model.readout or "max", ["max", "sum", "mean"])
    if config.esan.policy is None:
        _refuse(values, ["esan.architecture", "esan.hops", "esan.set_layers"], "without esan.policy")
    elif not config.esan.policy.startswith("ego"):
        _refuse(values, ["esan.hops"], f"for esan.policy={config.esan.policy}")


def _check_protocol(config: Config, values: dict[str, Any]) -> None:
    unread = {
        "holdout": ["protocol.folds", "protocol.inner_fraction"],
        "xu": ["protocol.fractions", "protocol.inner_fraction", "protocol.select", "protocol.patience"],
        "nested": ["protocol.fractions"],
    }[config.protocol.name]
    if config.protocol.name != "holdout":
        unread += ["dataset.split_column", "dataset.test_path"]
        unread += ["dataset.split"] * (config.dataset.split in ("column", "file"))
    _refuse(values, unread, f"under protocol={config.protocol.name}")
    if not all(isinstance(changes, dict) for changes in config.protocol.candidates):
        raise HolderError("protocol.candidates is filled in from a sweep file. Name one with protocol.search.")
    if config.protocol.search is None:
        _refuse(values, ["protocol.trials"], "without protocol.search")
    if config.protocol.name == "xu" and config.schedule.stop_below:
        raise MeaninglessError("protocol=xu averages curves of equal length, so set schedule.stop_below=0.")
