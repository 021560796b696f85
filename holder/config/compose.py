"""From overrides to a checked Config, through Hydra."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import fields, make_dataclass, replace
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
from holder.config.checks import check
from holder.config.derived import check_inherited, derive, inherited
from holder.config.groups import check_group_choice, experiment_keys, with_experiments
from holder.config.identity import all_classes
from holder.config.locations import CONFIGS, options, user_folders
from holder.config.overrides import OPEN_KEYS, is_sweep, literal, normalise, parse
from holder.config.schema import DEFAULTS, Config
from holder.config.verbatim import shield, shield_override, unshield
from holder.support.errors import HolderError, unknown
from holder.support.gpus import expected_gpus

GROUPS = ("dataset", "model", "recipe", "aggregation", "blank_method", "combine", "protocol", "trainer", "logger")
_SHORT_FOR = {"optimizer": "optimizer.name", "loss": "loss.name"}
# What a search inside one run may vary: everything but the data and the way it is scored.
SEARCHABLE = ("model.", "aggregation.", "optimizer.", "schedule.", "blank_method", "combine", "batch_size")

ConfigStore.instance().store(name="schema", node=Config)


def _by_device(accelerator: str, gpu: Any, cpu: Any) -> Any:
    """A GPU that is asked for counts even on a machine with none, such as a login node that plans Slurm's jobs."""
    return gpu if accelerator in ("gpu", "cuda") or (accelerator == "auto" and expected_gpus()) else cpu


OmegaConf.register_new_resolver("by_device", _by_device, replace=True)


def compose(overrides: Sequence[str] = (), folders: Sequence[Path] = (), *, reuse: bool = False) -> Config:
    """The config that `holder train` would run. `folders` hold the user's own config groups.

    `reuse` is for composing many: the process reads and merges the files once for each choice of groups.
    """
    folders = with_experiments(overrides, user_folders(folders))
    arguments = hydra_arguments(overrides, folders)
    try:
        if not reuse:
            return finish(_merged(arguments), folders, arguments)
        values = [argument for argument in arguments if _sets_one_value(argument)]
        composed = copy.deepcopy(_merged_once(tuple(argument for argument in arguments if argument not in values)))
        for key, value in map(parse, values):
            OmegaConf.update(composed, key, value)
        return finish(composed, folders, arguments)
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
        override = shield_override(normalise(override, multirun=multirun))
        key, override = _in_hydras_form(override)
        if key in (*GROUPS, "experiment"):
            value = parse(override)[1]
            for choice in value if isinstance(value, list) else [value]:
                check_group_choice(key, choice, folders)
        elif not key.startswith(("hydra.", "hydra/")) and not is_setting(key):
            raise unknown_key(key)
        latest.pop(key, None)
        latest[key] = override
    # The default model's recipes were tuned for its own layer, and would put their name on another's results.
    if "." in latest.get("model.layer", "").partition("=")[2] and not {"model", "experiment", "init_from"} & {*latest}:
        latest["model"] = "model=mpnn"
    # Treat hydra.run.dir and hydra.sweep.dir as run_dir.
    if (place := latest.get("hydra.sweep.dir" if multirun else "hydra.run.dir")) and not (multirun and "${" in place):
        latest.setdefault("run_dir", f"run_dir={place.partition('=')[2]}")
    paths = [f"hydra.searchpath={literal([f'file://{folder}' for folder in folders])}"] if folders else []
    return [*paths, *latest.values()]


def is_setting(key: str) -> bool:
    return key in GROUPS or key in DEFAULTS or key in _SHORT_FOR or f"{key}.".startswith((*OPEN_KEYS, "presets."))


def _in_hydras_form(override: str) -> tuple[str, str]:
    """The key, and the override. Every key of ours exists, so +key sets it and ~key gives it the schema's default."""
    written, _, value = override.partition("=")
    key = written.lstrip("+~")
    key = key if value.startswith("{") else _SHORT_FOR.get(key, key)
    if key not in (*DEFAULTS, *GROUPS, "experiment"):
        return key, override
    if key == "model" and value.startswith("holder.nn.") and (name := value.rpartition(".")[2].lower()) in options(key):
        value = name  # the class alone has no encoders and no head
    if written.startswith("~"):
        value = "null" if key in (*GROUPS, "experiment") else literal(DEFAULTS[key])
    return key, "recipe=none" if (key, value) == ("recipe", "null") else f"{key}={value}"


def finish(composed: DictConfig, folders: Sequence[Path] = (), arguments: Sequence[str] = ()) -> Config:
    """Resolve and check what Hydra composed from `arguments`, and make it independent of the current folder."""
    config = unshield(cast(Config, OmegaConf.to_object(composed)))
    config.presets = {}
    config.run_dir, config.dataset.path, config.dataset.test_path, config.init_from = (
        None if path is None else str(Path(path).expanduser().absolute())
        for path in (config.run_dir, config.dataset.path, config.dataset.test_path, config.init_from)
    )
    given = {argument.partition("=")[0].lstrip("+") for argument in arguments} | experiment_keys(arguments, folders)
    if config.init_from is not None:
        typed, config = config, updated(config, inherited(config, given))
        check_inherited(config, typed)
    derive(config, given)
    if config.protocol.search is not None:
        config.protocol.candidates = candidates(search.read_sweep(config.protocol.search)[1], config.protocol.trials)
    check(config)
    for changes in config.protocol.candidates:
        check(updated(config, changes))
    return with_python_path(config, folders)


def with_python_path(config: Config, folders: Sequence[Path]) -> Config:
    """The config with the places in which its classes are looked for, if it names any."""
    if not all_classes(config):
        return config
    roots = [*map(Path, config.python_path), Path(), *folders, *(folder.parent for folder in folders)]
    return replace(config, python_path=list(dict.fromkeys(str(root.resolve()) for root in roots)))


def candidates(sweep: Mapping[str, Any], count: int | None) -> list[dict[str, Any]]:
    """The points of a sweep, less the keys that it holds fixed and that only name the experiment."""
    points = search.expand(sweep, count)
    for key in points[0]:
        if not key.startswith(SEARCHABLE) and any(point[key] != points[0][key] for point in points):
            raise HolderError(f"A search inside a run cannot vary {key!r}. It can vary: {', '.join(SEARCHABLE)}.")
    return [{key: value for key, value in point.items() if key.startswith(SEARCHABLE)} for point in points]


def updated(config: Config, changes: Mapping[str, Any]) -> Config:
    """A copy of `config` with new values under dotted keys."""
    part = _part_of_config(frozenset(key.partition(".")[0] for key in changes))
    node = OmegaConf.structured(shield(part(**{field.name: getattr(config, field.name) for field in fields(part)})))
    try:
        for key, value in changes.items():
            if key not in DEFAULTS and not key.startswith(OPEN_KEYS):
                raise unknown_key(key)
            OmegaConf.update(node, key, shield(value), merge=False)
        return replace(copy.deepcopy(config), **vars(unshield(OmegaConf.to_object(node))))
    except OmegaConfBaseException as error:
        raise explain(error) from None


@cache
def _part_of_config(names: frozenset[str]) -> type:
    """A dataclass of these fields alone. OmegaConf is slow to take in a whole Config, and a search updates many."""
    return make_dataclass("Config", [(field.name, field.type) for field in fields(Config) if field.name in names])


def from_dict(stored: Mapping[str, Any]) -> Config:
    """A saved config. Keys that it lacks get the schema's defaults, which keep the old behaviour."""
    try:
        merged = OmegaConf.merge(OmegaConf.structured(Config), shield(dict(stored)))
        return unshield(cast(Config, OmegaConf.to_object(merged)))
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
        if group == "experiment":
            return HolderError("An experiment's file must begin with the line `# @package _global_`.")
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
