"""Refusing settings that are out of range or have no meaning together, before anything slow is loaded."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from holder.config.overrides import flatten, literal
from holder.config.registry import AGGREGATIONS, LAYERS, PROTOCOLS, SOURCES, TASKS, USER_SOURCE, Part
from holder.config.schema import DEFAULTS, Config
from holder.config.user_classes import is_import_path
from holder.support.errors import HolderError, check_choice

# Options of the layer stack, which networks with layers of their own do not read.
STACK_KEYS = (
    *("norm", "activation", "dropout", "residual", "residual_first", "feed_forward", "plain_last"),
    *("jumping_knowledge", "jumping_input", "virtual_node"),
)
# What a whole model from outside reads of the `model` section.
_WHOLE_MODEL_KEYS = (
    "name",
    "network",
    "width",
    "depth",
    "budget",
    "dropout",
    "edge_features",
    "max_degree",
    "max_nodes",
)
# Settings that take an import path as well as a built-in name.
_PLUGGABLE: dict[str, Iterable[str]] = {
    "dataset.source": SOURCES,
    "dataset.task": (*(name for name in TASKS if name != "alignment"), "classification"),
    "model.layer": LAYERS,
    "aggregation.name": AGGREGATIONS,
    "model.readout": AGGREGATIONS,
}

_INITS = ("paper", "tu", "lrgb", "esan", "scaled")
_ACTIVATIONS = ("relu", "gelu", "elu", "silu", "leaky_relu", "tanh", "sigmoid")
_CHOICES = {
    "dataset.chirality": ("cip", "ogb"),
    "dataset.mixed_values": ("drop", "keep"),
    "dataset.split": ("random", "stratified", "scaffold", "kfold", "column", "file"),
    "dataset.repeats": ("group", "keep"),
    "dataset.decimal": ("point", "comma"),
    "dataset.family": ("erdos_renyi", "regular"),
    "encoding.kind": ("rwse", "lappe"),
    "model.edge_features": ("direct", "shared", "per_layer"),
    "model.init": _INITS,
    "model.embedding_init": ("xavier", "normal"),
    "model.readout_init": (*_INITS, "sum"),
    "model.norm": ("batch", "layer", "graph", "centred"),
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
    "schedule.name": ("constant", "cosine", "step", "plateau"),
    "metric": ("mae", "rmse", "r2", "spearman", "accuracy", "balanced_accuracy", "f1", "mcc", "auroc", "ap"),
    "protocol.name": tuple(PROTOCOLS),
    "protocol.select": ("best", "last_best", "last"),
    "trainer.accelerator": ("auto", "cpu", "gpu", "cuda", "mps"),
    "trainer.strategy": ("auto", "ddp"),
    "trainer.precision": ("32-true", "32", "bf16-mixed", "16-mixed"),
    "trainer.profiler": ("simple", "advanced", "pytorch"),
    "logger.name": ("csv", "wandb", "tensorboard"),
    "share_trees": ("auto", True, False),
    "replay": ("auto", True, False),
    "trainer.matmul_precision": ("highest", "high"),
}
_POSITIVE = (
    *("batch_size", "jobs", "optimizer.lr", "encoding.size", "encoding.width", "stability.pairs"),
    *("model.width", "model.budget", "model.head_layers", "model.head_ratio", "model.heads"),
    *("model.max_degree", "model.max_nodes", "schedule.every", "schedule.graph_budget"),
    *("protocol.patience", "protocol.trials", "dataset.radius", "dataset.neighbours"),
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
    _check_training(config, values)


def check_stored(config: Config) -> None:
    """What building a stored model relies on: its file may have been written by anyone."""
    _check_ranges(dict(flatten(asdict(config))))
    layer, aggregation = config.model.network or config.model.layer, config.aggregation.name
    for section, name in (("model", layer), ("aggregation", aggregation)):
        if getattr(config, section).options and not is_import_path(name):
            raise HolderError(f"This model gives {section}.options to {name}, which takes none. Train it again.")


def _check_ranges(values: dict[str, Any]) -> None:
    def require(keys: Iterable[str], holds: Any, wanted: str) -> None:
        for key in keys:
            if values[key] is not None and not holds(values[key]):
                raise HolderError(f"{key} must be {wanted}, not {literal(values[key])}.")

    for key, choices in _CHOICES.items():
        if values[key] is not None:
            check_choice(key, values[key], choices)
    for key, names in _PLUGGABLE.items():
        if values[key] is not None and not is_import_path(values[key]):
            check_choice(key.removesuffix(".name"), values[key], names)
    require(["trainer.fast_dev_run"], lambda value: isinstance(value, int) and value >= 0, "true, false or a count")
    require(_POSITIVE, lambda value: 0 < value < float("inf"), "above 0")
    require(_NOT_NEGATIVE, lambda value: value >= 0, "0 or more")
    require(["seed", "protocol.split_seed"], lambda value: 0 <= value < 2**32, "from 0 to 2^32 - 1")
    require(["trainer.devices"], _names_devices, "a count above 0, or a list of different GPU numbers such as [2,3]")
    fewest = 1 if values["protocol.name"] == "masks" else 2
    require(["protocol.folds"], lambda value: value >= fewest, f"at least {fewest}")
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
            way_out = f"Leave it out, or set {key}={literal(DEFAULTS[key])}." if key in DEFAULTS else "Leave it out."
            raise MeaninglessError(f"{key}={literal(values[key])} has no meaning {reason}. {way_out}", key)


def _unread(values: dict[str, Any], section: str, parts: Mapping[str, Part], read: Iterable[str]) -> list[str]:
    """The settings of a section that some of its parts read, and that are not among `read`."""
    unread = {"options", *(key for part in parts.values() for key in part.keys)} - {*read}
    return [key for key in values if key.startswith(f"{section}.") and key.split(".")[1] in unread]


def _read_by(name: str | None, parts: Mapping[str, Part]) -> tuple[str, ...]:
    if is_import_path(name):
        return ("options",)
    return parts[name].keys if name else ()


def replaced_by_user_model(config: Config) -> list[str]:
    """The settings that a user's layer or model does not read. Datasets and recipes set them for our own."""
    if config.model.network is None and not is_import_path(config.model.layer):
        return []
    keys = [key for key in DEFAULTS if key.startswith(("aggregation.", "blank_method", "combine"))]
    if config.model.network is None:
        return keys + _unread(DEFAULTS, "model", LAYERS, ())
    return keys + [key for key in DEFAULTS if key.startswith("model.") and key[6:] not in _WHOLE_MODEL_KEYS]


def _check_dataset(config: Config, values: dict[str, Any]) -> None:
    dataset = config.dataset
    source = SOURCES.get(dataset.source, USER_SOURCE)
    _refuse(values, _unread(values, "dataset", SOURCES, source.keys), f"for {dataset.source} data")
    if source.example and not (dataset.name or dataset.path):
        raise HolderError(f"Say which data to read, as in dataset={dataset.source} dataset.{source.example}.")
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
    reason = f"for model={model.name}"
    _refuse(values, replaced_by_user_model(config), reason)
    if model.network is not None:
        _refuse(values, ["esan.policy"], f"{reason}, which has no layer stack")
        if config.dataset.source == "alignment":
            raise MeaninglessError("Alignment needs node states. Give your convolution as model=mpnn model.layer=….")
    _refuse(values, _unread(values, "model", LAYERS, _read_by(model.network or model.layer, LAYERS)), reason)
    if model.layer != "mpnn" or model.network is not None:
        keys = ["aggregation.name", "blank_method", "combine"]
        _refuse(values, keys, f"{reason}, only for model=mpnn and its presets")
    elif aggregation is None or config.combine is None:
        raise HolderError(f"model={model.name} needs an aggregation and a combine, such as aggregation=sort.")
    else:
        reason = f"for aggregation={aggregation}"
    _refuse(values, _unread(values, "aggregation", AGGREGATIONS, _read_by(aggregation, AGGREGATIONS)), reason)
    if "sort" not in (aggregation, model.readout):
        sizes = [] if is_import_path(model.network or model.layer) else ["model.max_degree", "model.max_nodes"]
        _refuse(values, ["blank_method", *sizes], f"{reason}, only for sort")
    if model.norm in ("graph", "centred") and model.layer != "fgnn":
        raise MeaninglessError(f"model.norm={model.norm} is for model=fgnn. Choose batch, layer or null.")
    if not has_stack(config):
        keys = [f"model.{key}" for key in STACK_KEYS if values[f"model.{key}"] not in ("graph", "centred")]
        _refuse(values, [*keys, "esan.policy"], reason)
        check_choice(f"readout of {model.layer}", model.readout or "max", ["max", "sum", "mean"])
    if config.esan.policy is None:
        _refuse(values, ["esan.architecture", "esan.hops", "esan.set_layers"], "without esan.policy")
    elif not config.esan.policy.startswith("ego"):
        _refuse(values, ["esan.hops"], f"for esan.policy={config.esan.policy}")


def _check_protocol(config: Config, values: dict[str, Any]) -> None:
    protocol = PROTOCOLS[config.protocol.name]
    unread = _unread(values, "protocol", PROTOCOLS, protocol.keys)
    if "folds" in protocol.keys:
        unread += ["dataset.split_column", "dataset.test_path"]
        unread += ["dataset.split"] if config.dataset.split in ("column", "file") else []
    _refuse(values, unread, f"under protocol={config.protocol.name}")
    if not all(isinstance(changes, dict) for changes in config.protocol.candidates):
        raise HolderError("protocol.candidates is filled in from a sweep file. Name one with protocol.search.")
    if config.init_from is None:
        _refuse(values, ["protocol.exclude_seen"], "without init_from")
    if config.protocol.search is None:
        _refuse(values, ["protocol.trials"], "without protocol.search")
    if config.protocol.name == "xu" and config.schedule.stop_below:
        raise MeaninglessError("protocol=xu averages curves of equal length, so set schedule.stop_below=0.")


def _check_training(config: Config, values: dict[str, Any]) -> None:
    if config.loss.name is None:
        _refuse(values, [key for key in values if key.startswith("loss.options.")], "without loss.name")
    for name, callback in config.callbacks.items():
        if not (isinstance(callback, dict) and is_import_path(str(callback.get("_target_")))):
            raise HolderError(
                f"The callback {name} names no class. Add one, as in "
                f"+callbacks.{name}._target_=pytorch_lightning.callbacks.EarlyStopping."
            )


def has_stack(config: Config) -> bool:
    """False for the dense networks (FGNN, LGNN, MGNN), which have layers of their own."""
    return config.model.layer not in LAYERS or LAYERS[config.model.layer].in_stack
