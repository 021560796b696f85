"""Settings that follow from others. `given` holds the keys and groups that the user set, which always win."""

import json
import zipfile
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from functools import reduce
from pathlib import Path
from typing import Any

from holder.config.checks import replaced_by_user_model
from holder.config.identity import model_classes
from holder.config.locations import read_yaml
from holder.config.overrides import flatten, literal
from holder.config.schema import DEFAULTS, Config
from holder.config.trust import needing_consent
from holder.config.user_classes import is_import_path, short_name
from holder.support.errors import HolderError

_ARCHITECTURE = ("model", "aggregation", "blank_method", "combine", "encoding", "esan")


def derive(config: Config, given: Collection[str]) -> None:
    """Change `config` in place."""
    if config.dataset.split == "kfold" and config.dataset.is_own:
        config.dataset.split = None
        config.protocol.name = "xu" if config.protocol.name == "xu" else "nested"
    if config.init_from is not None and "protocol.exclude_seen" not in given:
        config.protocol.exclude_seen = True
    if "trainer.max_epochs" in given and "schedule.graph_budget" not in given:
        config.schedule.graph_budget = None  # an explicit number of epochs is not lowered
    for key in replaced_by_user_model(config):
        if key not in given and key.removesuffix(".name") not in given:  # what the user set, the checks refuse
            *sections, name = key.split(".")
            setattr(reduce(getattr, sections, config), name, DEFAULTS[key])
    if is_import_path(config.model.layer):
        if "model.name" not in given and ("model.layer" in given or config.model.name.endswith("mpnn")):
            config.model.name = short_name(config.model.layer)
        if "model.activation" not in given:  # most convolutions are linear by themselves
            config.model.activation = config.model.activation or "relu"
    if config.trainer.max_time is not None:
        config.trainer.max_time = _seconds(config.trainer.max_time)
    if config.trainer.fast_dev_run and isinstance(config.trainer.fast_dev_run, int):
        config.trainer.max_epochs, config.trainer.limit_train_batches = 1, int(config.trainer.fast_dev_run)
        config.logger.name, config.scale = "csv", "fast_dev_run"
        config.schedule.graph_budget = None
    config.callbacks = {name: callback for name, callback in config.callbacks.items() if callback is not None}


def inherited(config: Config, given: Collection[str]) -> dict[str, Any]:
    """The settings that make the model the one in `config.init_from`. Sort's room follows the new data."""
    path = Path(str(config.init_from))
    stored = DEFAULTS | _stored_settings(path)
    if "model" in given and stored["model.name"] not in (config.model.name, short_name(config.model.layer)):
        raise HolderError(f"init_from holds model={stored['model.name']}, not {config.model.name}. Leave out model=.")
    settings = {
        key: value
        for key, value in stored.items()
        if key.split(".")[0] in _ARCHITECTURE and key not in (*given, "model.max_degree", "model.max_nodes")
    }
    if "aggregation" in given:
        settings = {key: value for key, value in settings.items() if not key.startswith(("aggregation", "blank"))}
    return settings


def check_inherited(config: Config, typed: Config) -> None:
    """Refuse a class that comes from `init_from` alone and needs consent. `typed` is the config before it."""
    path, model = Path(str(config.init_from)), config.model
    keys = {"model": model.network, "model.layer": model.layer, "model.readout": model.readout}
    keys["aggregation"] = config.aggregation.name
    roots = _stored_settings(path).get("python_path", [])
    foreign = set(needing_consent(replace(config, python_path=roots), keys.values())) - set(model_classes(typed))
    for key, name in keys.items():
        if name in foreign:
            raise HolderError(
                f"{path} names the class {name}, and building that can run any code. If you trust it, add {key}={name}."
            )


def _stored_settings(path: Path) -> dict[str, Any]:
    """Those of the first model in a finished run or an export."""
    try:
        if not path.is_dir():
            with zipfile.ZipFile(path) as archive:
                return dict(flatten(json.loads(archive.read("model.json"))["models"][0]["config"]))
        settings = dict(flatten(read_yaml(path / "config.yaml", stored=True)))
        candidate = json.loads((path / "result.json").read_bytes())["fits"][0].partition("-candidate")[2]
        return settings | (settings["protocol.candidates"][int(candidate)] if candidate else {})
    except (OSError, zipfile.BadZipFile, LookupError, TypeError, ValueError):
        raise HolderError(
            f"init_from={path} is neither a finished run nor an export. Give the run_dir of a run that has ended, or a "
            "file that `holder export` wrote."
        ) from None


def _seconds(duration: Any) -> float:
    """From Lightning's forms: DD:HH:MM:SS, or the arguments of a timedelta. A number is in seconds."""
    try:
        if isinstance(duration, str):
            units = dict(zip(("days", "hours", "minutes", "seconds"), map(float, duration.split(":")), strict=True))
        else:
            units = duration if isinstance(duration, dict) else {"seconds": duration}
        if (seconds := timedelta(**units).total_seconds()) > 0:
            return seconds
    except (TypeError, ValueError, OverflowError):
        pass
    raise HolderError(f"trainer.max_time must be DD:HH:MM:SS or seconds, and above 0, not {literal(duration)}.")
