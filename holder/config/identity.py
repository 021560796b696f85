"""What makes two trials the same trial.

A trial is known by the settings that decide its result, the contents of the files that it names, and the source of any
outside class. Paths, jobs, loggers and devices do not count. A setting that equals the schema's default is left out
of the identity. Since a key added later has the old behaviour as its default, older records need no other migration.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from holder.config.overrides import flatten, literal
from holder.config.schema import DEFAULTS, Config
from holder.config.user_classes import is_import_path, source_hash
from holder.support.errors import HolderError

_INCIDENTAL = (
    *("run_dir", "jobs", "logger", "python_path", "recipe", "scale", "presets", "stability", "compile"),
    *("model.name", "dataset.path", "dataset.test_path", "protocol.search", "protocol.trials"),
    *("trainer.accelerator", "trainer.devices", "trainer.strategy", "trainer.enable_progress_bar"),
    *("trainer.detect_anomaly", "trainer.profiler", "trainer.num_nodes", "share_trees", "replay", "init_from"),
    "dataset.first_reader",
)
FILES = ("dataset.path", "dataset.test_path", "init_from")  # the sources that are no class


def settings_of(config: Config) -> dict[str, Any]:
    """The settings that decide the result and differ from the schema's defaults, under dotted keys."""
    return migrate(dict(flatten(asdict(config))))


def migrate(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings in the form in which today's are compared."""
    return {
        key: value
        for key, value in sorted(settings.items())
        if key not in _INCIDENTAL and key.partition(".")[0] not in _INCIDENTAL and value != DEFAULTS.get(key, ...)
    }


def sources_of(config: Config) -> dict[str, str]:
    """Hashes of the user's data files, starting weights and user's classes."""
    paths = {"dataset.path": config.dataset.path, "dataset.test_path": config.dataset.test_path}
    sources: dict[str, str | None] = {key: _content_hash(key, Path(path)) for key, path in paths.items() if path}
    if config.init_from is not None:
        sources["init_from"] = _content_hash("init_from", Path(config.init_from), "fits/*/model.ckpt")
    sources |= {name: source_hash(name, config.python_path) for name in user_classes(config)}
    return {key: value for key, value in sources.items() if value}


def as_released(sources: Mapping[str, str], roots: Sequence[str]) -> dict[str, str]:
    """The same sources as earlier releases knew them, by the whole text of each class's module."""
    return {
        name: digest if name in FILES else source_hash(name, roots, verbatim=True) or ""
        for name, digest in sources.items()
    }


def model_classes(config: Config) -> list[str]:
    """The import paths that building the model and reading its outputs need."""
    model = config.model
    names = (config.aggregation.name, model.readout, model.layer, model.network, config.dataset.task)
    return [name for name in dict.fromkeys(names) if name and is_import_path(name)]


def user_classes(config: Config) -> list[str]:
    """Every import path in the config."""
    callbacks = [callback.get("_target_") for callback in config.callbacks.values() if isinstance(callback, dict)]
    names = (*model_classes(config), config.dataset.source, config.optimizer.name, config.loss.name, *callbacks)
    return [name for name in dict.fromkeys(names) if name and is_import_path(name)]


def key_of(settings: Mapping[str, Any], sources: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps([settings, sources], sort_keys=True).encode()).hexdigest()[:12]


def data_key(config: Config) -> str:
    """Equal for configs whose data are fetched and prepared alike."""
    return json.dumps([asdict(config.dataset), asdict(config.encoding)])


def folder_name(config: Config, sources: Mapping[str, str]) -> str:
    """A readable name that belongs to this trial alone."""
    dataset = config.dataset
    data = dataset.name or (Path(dataset.path).name.partition(".")[0] if dataset.path else dataset.source)
    return f"{slug(config.model.name, data)}-{key_of(settings_of(config), sources)}"


def folder_in(parent: Path, config: Config, sources: Mapping[str, str]) -> Path:
    """The trial's own folder. One that an earlier release began keeps its name."""
    released = parent / folder_name(config, as_released(sources, config.python_path))
    return released if released.exists() else parent / folder_name(config, sources)


def slug(*words: object) -> str:
    """Words as part of a file name that is safe on every system."""
    return "-".join(re.sub(r"[^a-z0-9]+", "_", str(word).lower()).strip("_")[:40] or "_" for word in words)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The keys on which two sets of settings differ, each with its old and its new value."""
    pairs = {key: (old.get(key, DEFAULTS.get(key)), new.get(key, DEFAULTS.get(key))) for key in sorted({*old, *new})}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def describe_changes(changes: Mapping[str, tuple[Any, Any]]) -> list[str]:
    """Each of the `differences` in words."""
    return [
        f"a search over {len(new)} settings"
        if key == "protocol.candidates" and new
        else f"{key.removeprefix('measure.')}={literal(new)} (not {literal(old)})"
        for key, (old, new) in changes.items()
    ]


def _content_hash(key: str, path: Path, files: str = "**/*") -> str:
    if not path.exists():
        raise HolderError(f"There is no file {path}. Check {key}.")
    digest = hashlib.sha256()
    for file in sorted(path.glob(files)) if path.is_dir() else [path]:
        if file.is_file() and (file == path or not file.name.startswith(".")):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]
