"""From overrides to a checked Config, through Hydra."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from holder.config import search
from holder.config.checks import OWN_DATA, check
from holder.config.locations import CONFIGS, options, user_folders
from holder.config.outside import is_import_path
from holder.config.overrides import is_sweep, literal, normalise, parse
from holder.config.schema import DEFAULTS, Config
from holder.support.errors import HolderError, check_choice, unknown
from holder.support.resources import visible_gpus

GROUPS = ("dataset", "model", "recipe", "aggregation", "blank_method", "combine", "protocol", "trainer", "logger")
# What a search inside one run may vary: everything but the data and the way it is scored.
SEARCHABLE = ("model.", "aggregation.", "optimizer.", "schedule.", "blank_method", "combine", "batch_size")

ConfigStore.instance().store(name="schema", node=Config)


def _by_device(accelerator: str, gpu: Any, cpu: Any) -> Any:
    """A GPU that is asked for counts even on a machine with none, such as a login node that plans Slurm's jobs."""
    return gpu if accelerator in ("gpu", "cuda") or (accelerator == "auto" and visible_gpus()) else cpu


OmegaConf.register_new_resolver("by_device", _by_device, replace=True)


def compose(overrides: Sequence[str] = (), folders: Sequence[Path] = (), *, reuse: bool = False) -> Config:
    """The config that `holder train` would run. `folders` hold the user's own config groups.

    `reuse` is for composing many: the process reads and merges the files once for each choice of groups.
    """
    folders = user_folders(folders)
    arguments = hydra_arguments(overrides, folders)
    try:
        if not reuse:
            return finish(_merged(arguments), folders)
        values = [argument for argument in arguments if _sets_one_value(argument)]
        composed = copy.deepcopy(_merged_once(tuple(argument for argument in arguments if argument not in values)))
        for key, value in map(parse, values):
            OmegaConf.update(composed, key, value)
        return finish(composed, folders)
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error) from None


def _sets_one_value(override: str) -> bool:
    key, _, value = override.partition("=")
    if key in ("blank_method", "combine"):  # each of our files there holds only its own name
        return value in options(key)
    return key in DEFAULTS and key not in GROUPS and not is_sweep(override)


def _merged(arguments: Sequence[str]) -> DictConfig:
    instance = GlobalHydra.instance()
    outer, instance.hydra = instance.hydra, None  # we may be inside a multirun, or the user's own Hydra program
    try:
        with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
            return hydra.compose("train", list(arguments))
    finally:
        GlobalHydra.instance().hydra = outer


_merged_once = cache(_merged)


def hydra_arguments(overrides: Sequence[str], folders: Sequence[Path], *, multirun: bool = False) -> list[str]:
    """The overrides as Hydra takes them, after refusing unknown keys and choices. A repeated key keeps its last."""
    latest: dict[str, str] = {}
    for override in overrides:
        override = normalise(override, multirun=multirun)
        key = override.partition("=")[0].lstrip("+~")
        if key in GROUPS:
            value = parse(override)[1]
            for choice in value if isinstance(value, list) else [value]:
                _check_choice(key, choice, folders)
            override = "recipe=none" if override == "recipe=null" else override
        elif not key.startswith(("hydra.", "hydra/")) and not is_setting(key):
            raise unknown_key(key)
        latest.pop(key, None)
        latest[key] = override
    # Who tells Hydra where to write means the run's folder.
    if (place := latest.get("hydra.sweep.dir" if multirun else "hydra.run.dir")) and not (multirun and "${" in place):
        latest.setdefault("run_dir", f"run_dir={place.partition('=')[2]}")
    if "trainer.max_epochs" in latest:  # who asks for a number of epochs gets it
        latest.setdefault("schedule.graph_budget", "schedule.graph_budget=null")
    paths = [f"hydra.searchpath={literal([f'file://{folder}' for folder in folders])}"] if folders else []
    return [*paths, *latest.values()]


def is_setting(key: str) -> bool:
    return key in GROUPS or key in DEFAULTS or key.startswith(("aggregation.options", "presets."))


def finish(composed: DictConfig, folders: Sequence[Path] = ()) -> Config:
    """Resolve and check what Hydra composed, and make it independent of the current folder."""
    config = cast(Config, OmegaConf.to_object(composed))
    config.presets = {}
    if config.dataset.split == "kfold" and config.dataset.source in OWN_DATA:
        config.dataset.split = None
        config.protocol.name = "xu" if config.protocol.name == "xu" else "nested"
    config.run_dir, config.dataset.path, config.dataset.test_path = (
        None if path is None else str(Path(path).expanduser().absolute())
        for path in (config.run_dir, config.dataset.path, config.dataset.test_path)
    )
    if is_import_path(config.aggregation.name) or is_import_path(config.model.readout):
        roots = [*map(Path, config.python_path), Path(), *folders, *(folder.parent for folder in folders)]
        config.python_path = list(dict.fromkeys(str(root.resolve()) for root in roots))
    if config.protocol.search is not None:
        config.protocol.candidates = candidates(search.read_sweep(config.protocol.search)[1], config.protocol.trials)
    check(config)
    for changes in config.protocol.candidates:
        check(updated(config, changes))
    return config


def candidates(sweep: Mapping[str, Any], count: int | None) -> list[dict[str, Any]]:
    """The points of a sweep, less the keys that it holds fixed and that only name the experiment."""
    points = search.expand(sweep, count)
    for key in points[0]:
        if not key.startswith(SEARCHABLE) and any(point[key] != points[0][key] for point in points):
            raise HolderError(f"A search inside a run cannot vary {key!r}. It can vary: {', '.join(SEARCHABLE)}.")
    return [{key: value for key, value in point.items() if key.startswith(SEARCHABLE)} for point in points]


def updated(config: Config, changes: Mapping[str, Any]) -> Config:
    """A copy of `config` with new values under dotted keys."""
    if not changes:
        return copy.deepcopy(config)
    node = OmegaConf.structured(config)
    try:
        for key, value in changes.items():
            if key not in DEFAULTS and not key.startswith("aggregation.options."):
                raise unknown_key(key)
            OmegaConf.update(node, key, value, merge=False)
        return cast(Config, OmegaConf.to_object(node))
    except OmegaConfBaseException as error:
        raise explain(error) from None


def from_dict(stored: Mapping[str, Any]) -> Config:
    """A saved config. Keys that it lacks get the schema's defaults, which keep the old behaviour."""
    try:
        return cast(Config, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Config), stored)))
    except OmegaConfBaseException as error:
        raise HolderError(f"{explain(error)} If a later holder saved this config, upgrade holder.") from None


def explain(error: BaseException) -> HolderError:
    """One line from one of Hydra's or OmegaConf's errors."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OmegaConfBaseException):
        cause = cause.__cause__ or cause.__context__
    if cause is not None:
        reason = str(cause).splitlines()[0].rstrip(".")
        key = str(getattr(cause, "full_key", ""))
        group, _, inner = key.partition(".")
        if group in GROUPS and inner in Config.__dataclass_fields__ and key not in DEFAULTS:
            return HolderError(f"A {group} file sets `{inner}`. Begin it with the line `# @package _global_`.")
        return HolderError(f"Bad setting {key}: {reason}. See `holder train --cfg job`.")
    if "Ambiguous value" in str(error):
        return HolderError("A value holds a comma. Add -m to run each choice, or write a list as [a,b].")
    return HolderError(" ".join(str(error).partition("Config search path")[0].split()))


def unknown_key(key: str) -> HolderError:
    section = key.partition(".")[0]
    siblings = [name for name in DEFAULTS if name.startswith(f"{section}.")]
    moved = [name for name in DEFAULTS if name.rpartition(".")[2] == key.rpartition(".")[2]]
    if siblings and section != key and not moved:
        return unknown("setting", key, siblings)
    if same_ending := moved or [name for name in DEFAULTS if name.endswith(key.rpartition(".")[2])]:
        return HolderError(f"Unknown setting {key!r}. Did you mean {' or '.join(same_ending)}?")
    return unknown("setting", key, sorted({name.partition(".")[0] for name in DEFAULTS}))


def _check_choice(group: str, choice: Any, folders: Sequence[Path]) -> None:
    if group == "aggregation" and is_import_path(str(choice)):
        node = {"defaults": ["_reset", "_self_"], "aggregation": {"name": choice}}
        ConfigStore.instance().store(group=group, name=choice, node=node, package="_global_")
    elif choice is not None or group in ("dataset", "model"):
        try:
            check_choice(group, choice, options(group, folders))
        except HolderError as error:
            hints = {
                "dataset": " A file is dataset=file dataset.path=FILE, and any TU set dataset=tu dataset.name=NAME.",
                "aggregation": " An import path, such as torch_geometric.nn.aggr.SoftmaxAggregation, works too.",
            }
            raise HolderError(f"{error}{hints.get(group, '')}") from None
