"""What makes two trials the same trial.

A trial is known by the settings that decide its result, the contents of the files that it names, and the source of any
outside class. Paths, jobs, loggers and devices do not count. A setting that equals the schema's default is left out
of the identity. Since a key added later has the old behaviour as its default, older records need no other migration.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from io import BufferedReader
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
_SEARCHABLE_CLASSES = ("aggregation.name", "model.readout", "model.layer", "model.network", "optimizer.name")
ABSENT = "absent"  # with its path, in place of the hash of a data file that is not there


def settings_of(config: Config) -> dict[str, Any]:
    """The settings that decide the result and differ from the schema's defaults, under dotted keys."""
    return migrate(dict(flatten(asdict(config))))


def migrate(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings in the form in which today's are compared."""
    unread = () if _may_warm_up(settings) else ("schedule.from_zero",)
    return {
        key: value
        for key, value in sorted(settings.items())
        if key not in (*_INCIDENTAL, *unread)
        and key.partition(".")[0] not in _INCIDENTAL
        and value != DEFAULTS.get(key, ...)
    }


def _may_warm_up(settings: Mapping[str, Any]) -> bool:
    fits = ({**settings, **candidate} for candidate in settings.get("protocol.candidates") or [{}])
    return any(fit.get("schedule.name") == "cosine" and fit.get("schedule.warmup") != 0 for fit in fits)


def sources_of(config: Config, *, needs_data: bool = True) -> dict[str, str]:
    """Hashes of the user's data files, starting weights and user's classes."""
    sources: dict[str, str | None] = {
        key: _content_hash(key, path) if needs_data or path.exists() else f"{ABSENT} {path}"
        for key, path in data_files(config).items()
    }
    if config.init_from is not None:
        sources["init_from"] = _content_hash("init_from", Path(config.init_from), "fits/*/model.ckpt")
    sources |= {name: source_hash(name, config.python_path) for name in all_classes(config)}
    return {key: value for key, value in sources.items() if value}


def data_files(config: Config | None) -> dict[str, Path]:
    paths = {"dataset.path": config.dataset.path, "dataset.test_path": config.dataset.test_path} if config else {}
    return {key: Path(path) for key, path in paths.items() if path}


def equivalents(config: Config | None, sources: Mapping[str, str], roots: Sequence[str]) -> Iterator[dict[str, str]]:
    """`sources`, and the others under which the same data and code may be stored.

    A data file may have had other line ends. Earlier releases knew a class by the whole text of its module, and
    kept no hash of one that only a search names.
    """
    searched = _searched_classes(config) if config else []
    older = {name: value for name, value in sources.items() if name not in searched}
    released = older | {name: source_hash(name, roots, verbatim=True) or "" for name in older if name not in FILES}
    versions = [dict(sources), older, released]
    yield from versions
    present = {key: path for key, path in data_files(config).items() if path.exists()}
    for line_end in (b"\n", b"\r\n"):
        files = {key: _hash_with_line_end(key, path, sources[key], line_end) for key, path in present.items()}
        yield from (version | files for version in versions)


def changed_sources(
    config: Config | None, sources: Mapping[str, str], stored: Mapping[str, str], roots: Sequence[str]
) -> list[str]:
    """The files and classes that are no longer what they were when `stored` was written."""
    return [
        name
        for name in {**sources, **stored}
        if all(each.get(name) != stored.get(name) for each in equivalents(config, sources, roots))
    ]


def model_classes(config: Config) -> list[str]:
    """The import paths that building the model and reading its outputs need."""
    model = config.model
    names = (config.aggregation.name, model.readout, model.layer, model.network, config.dataset.task)
    return [name for name in dict.fromkeys(names) if name and is_import_path(name)]


def user_classes(config: Config) -> list[str]:
    """Every import path in the config, its search aside."""
    callbacks = [callback.get("_target_") for callback in config.callbacks.values() if isinstance(callback, dict)]
    names = (*model_classes(config), config.dataset.source, config.optimizer.name, config.loss.name, *callbacks)
    return [name for name in dict.fromkeys(names) if name and is_import_path(name)]


def all_classes(config: Config) -> list[str]:
    """Every import path in the config and in its search."""
    return user_classes(config) + _searched_classes(config)


def _searched_classes(config: Config) -> list[str]:
    """The import paths that only the candidates of the config's search name."""
    names = (str(changes.get(key)) for changes in config.protocol.candidates for key in _SEARCHABLE_CLASSES)
    return [name for name in dict.fromkeys(names) if is_import_path(name) and name not in user_classes(config)]


def key_of(settings: Mapping[str, Any], sources: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps([settings, sources], sort_keys=True).encode()).hexdigest()[:12]


def data_key(config: Config) -> str:
    """Equal for configs whose data are fetched and prepared alike. A user's class decides which attributes are read."""
    model = config.model
    is_asked = config.dataset.is_own and is_import_path(model.network or model.layer)
    asker = [model.network or model.layer, model.options, config.esan.policy] if is_asked else []
    return json.dumps([asdict(config.dataset), asdict(config.encoding), *asker])


def folder_name(config: Config, sources: Mapping[str, str]) -> str:
    """A readable name that belongs to this trial alone."""
    dataset = config.dataset
    data = dataset.name or (Path(dataset.path).name.partition(".")[0] if dataset.path else dataset.source)
    return f"{slug(config.model.name, data)}-{key_of(settings_of(config), sources)}"


def folder_in(parent: Path, config: Config, sources: Mapping[str, str]) -> Path:
    """The trial's own folder. One that was begun under equivalent sources keeps its name."""
    folders = (parent / folder_name(config, each) for each in equivalents(config, sources, config.python_path))
    return next(filter(Path.exists, folders), parent / folder_name(config, sources))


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


@cache
def _hash_with_line_end(key: str, path: Path, version: str, line_end: bytes) -> str:
    """`version` is there so that an edited file is read again."""
    return _content_hash(key, path, line_end=line_end)


def _content_hash(key: str, path: Path, files: str = "**/*", line_end: bytes | None = None) -> str:
    if not path.exists():
        raise HolderError(f"There is no file {path}. Check {key}.")
    digest = hashlib.sha256()
    for file in sorted(path.glob(files)) if path.is_dir() else [path]:
        if file.is_file() and (file == path or not file.name.startswith(".")):
            with file.open("rb") as stream:
                digest.update(_file_digest(stream, line_end))
    return digest.hexdigest()[:16]


def _file_digest(stream: BufferedReader, line_end: bytes | None) -> bytes:
    if line_end is None:
        return hashlib.file_digest(stream, "sha256").digest()
    digest = hashlib.sha256()
    while lines := stream.read(2**20) + stream.readline():
        digest.update(lines.replace(b"\r\n", b"\n").replace(b"\n", line_end))
    return digest.digest()
