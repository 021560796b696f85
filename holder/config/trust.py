"""Consent to build the classes that a stored config names. Importing a module runs it, and so does calling a class.

A run folder or an export may come from anyone, so nothing in it is consent. A class is built if it is known to be safe,
if the user names it in `trust`, or if the user has trained with it. Training leaves a mark in the user's own state
folder for each class, with its options and the folders in which it was looked for.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from holder.config.checks import check_stored
from holder.config.identity import model_classes, user_classes
from holder.config.known_safe import is_known_safe
from holder.config.schema import Config
from holder.config.user_classes import is_import_path, path_of
from holder.support.errors import HolderError


def trusted_paths(trust: Collection[Any]) -> set[str]:
    """The import paths of the classes, or paths, that a user gives as `trust`."""
    entries = [trust] if isinstance(trust, str) or callable(trust) else trust
    return {entry if isinstance(entry, str) else path_of(entry) for entry in entries}


def mark_as_own(config: Config) -> None:
    """Remember that the user trains with this config's classes."""
    for path in user_classes(config):
        if not is_known_safe(path, _options(config, path)):
            with suppress(OSError):  # with a read-only home, the run asks for --trust like any other
                mark = _mark(config, path)
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def needing_consent(config: Config, names: Iterable[str | None]) -> list[str]:
    """Those of `names`, in a stored config, that are import paths and neither known to be safe nor the user's own."""
    paths = [name for name in dict.fromkeys(names) if name and is_import_path(name)]
    return [path for path in paths if not (is_known_safe(path, _options(config, path)) or _is_own(config, path))]


def require_consent(config: Config, names: Iterable[str | None], trusted: Collection[str], origin: Path) -> None:
    for path in needing_consent(config, names):
        if path not in trusted:
            options = _options(config, path)
            raise HolderError(
                f"{origin} needs {path}{f' with the options {options}' if options else ''}, and building that can run "
                f"any code. If you trust it, add --trust {path}, or in Python trust=[{path!r}]."
            )


def safe_to_build(config: Config, tasks: Iterable[str | None], trusted: Collection[str], origin: Path) -> Config:
    """A stored config whose model may be built. It keeps its python_path only if the user has trained with that."""
    check_stored(config)
    require_consent(config, [*model_classes(config), *tasks], trusted, origin)
    return config if any(_is_own(config, path) for path in user_classes(config)) else replace(config, python_path=[])


def _options(config: Config, path: str) -> dict[str, Any]:
    """The arguments that the config gives the class, by the section that holds them."""
    named = {
        "model": (config.model.layer, config.model.network),
        "aggregation": (config.aggregation.name,),
        "dataset": (config.dataset.source,),
    }
    sections = {section: getattr(config, section).options for section, paths in named.items() if path in paths}
    return {f"{section}.options.{key}": value for section, own in sections.items() for key, value in own.items()}


def _is_own(config: Config, path: str) -> bool:
    return _mark(config, path).exists()


def _mark(config: Config, path: str) -> Path:
    roots = [str(Path(root).absolute()) for root in config.python_path]
    content = json.dumps([path, _options(config, path), roots], sort_keys=True, default=repr)
    return user_state_path("holder") / "trained" / hashlib.sha256(content.encode()).hexdigest()
