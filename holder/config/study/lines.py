"""The rows and columns of a study, and the grids that they span."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from holder.config.locations import options, user_folders
from holder.config.overrides import LIST_KEYS, flatten, literal, parse
from holder.config.schema import Config
from holder.config.user_classes import is_import_path
from holder.support.errors import HolderError, unknown

MAX_CELLS = 2000
# Settings whose one value is a list. A list under any other key is an axis of a grid.
_LIST_KEYS = (*LIST_KEYS, "protocol.fractions", "protocol.candidates", "python_path")
_NAMED_BY_VALUE = ("model", "dataset", "dataset.name", "aggregation", "combine", "protocol")


@dataclass(frozen=True)
class TableLine:
    """A row or a column: the settings under the name `stem`, and its value on each axis of a grid."""

    stem: str
    fixed: dict[str, Any]
    varied: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.stem, label(self.varied)])) or "score"

    @property
    def settings(self) -> dict[str, Any]:
        return self.fixed | self.varied

    def without(self, axis: str) -> "TableLine":
        return replace(self, varied={key: value for key, value in self.varied.items() if key != axis})


def label(settings: Mapping[str, Any]) -> str:
    """A short name, such as "sortmpnn collapse=vector"."""
    endings = [key.rpartition(".")[2] for key in settings]
    words = []
    for ending, (key, value) in zip(endings, settings.items(), strict=True):
        text = value if isinstance(value, str) else literal(value)
        short = ending if endings.count(ending) == 1 and ending not in ("name", "kind") else key
        words.append(text if key in _NAMED_BY_VALUE else f"{short}={text}")
    return " ".join(words)


def as_settings(part: Any, folders: Sequence[Path] = ()) -> dict[str, Any]:
    """Dotted keys and their values, from a mapping, from KEY=VALUE words, or from a list of either.

    A word with no "=" is the name of a model, a dataset or an aggregation.
    """
    if part is None or isinstance(part, Mapping):
        return dict(flatten(part or {}))
    if isinstance(part, TableLine):
        return part.settings
    if isinstance(part, list):
        return {key: value for item in part for key, value in _item(item, folders).items()}
    if isinstance(part, str):
        return as_settings(_words(part), folders)
    raise HolderError(f"Settings are a mapping or a list of KEY=VALUE, not {part!r}.")


def read_lines(entries: Any, folders: Sequence[Path], *, grids: bool) -> list[TableLine]:
    """From a mapping of names to settings, or from a list of settings, which name themselves.

    With `grids`, a list where one value belongs gives a line for each of its values.
    """
    if isinstance(entries, str):
        entries = [entries]
    if not isinstance(entries, list | Mapping) or not entries:
        raise HolderError("Give a list, as in [sortmpnn, gin], or names with settings: {Sort: {model: sortmpnn}}.")
    if isinstance(entries, list):
        named = [(entry if _is_word(entry) else None, as_settings(entry, folders)) for entry in entries]
    elif grids and all(_is_setting(key, value) for key, value in entries.items()):
        if not all(isinstance(value, list) for value in entries.values()):
            raise HolderError(f"{', '.join(entries)} are settings, and no names. Put them in a list, or under a name.")
        named = [("", dict(entries))]
    else:
        named = [(str(name), as_settings(part, folders)) for name, part in entries.items()]
    lines = []
    for name, settings in named:
        fixed, axes = split_axes(settings) if grids else (settings, {})
        lines += multiply([TableLine(label(fixed) if name is None else name, fixed)], axes)
    return lines


def split_axes(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The settings with one value, and those with a list of values to try."""

    def is_axis(key: str, value: Any) -> bool:
        if not isinstance(value, list):
            return False
        return key not in _LIST_KEYS or (bool(value) and all(isinstance(item, list) for item in value))

    axes = {key: value for key, value in settings.items() if is_axis(key, value)}
    return {key: value for key, value in settings.items() if key not in axes}, axes


def multiply(lines: Sequence[TableLine], axes: Mapping[str, Sequence[Any]]) -> list[TableLine]:
    """Each line at every point of the grid. A line that sets the key of an axis keeps its own value."""
    for key, values in axes.items():
        if not values or any(isinstance(value, Mapping) for value in values):
            raise HolderError(f"The grid needs a list of plain values under {key!r}, as in `model.depth: [2, 4]`.")
        if len({repr(value) for value in values}) < len(values):
            raise HolderError(f"A value of {key!r} is repeated. List each once.")
    check_size(len(lines) * math.prod(map(len, axes.values())))
    product = []
    for line in lines:
        free = {key: values for key, values in axes.items() if key not in line.settings}
        for point in itertools.product(*free.values()):
            product.append(replace(line, varied=line.varied | dict(zip(free, point, strict=True))))
    return product


def by_name(lines: Sequence[TableLine]) -> dict[str, TableLine]:
    named: dict[str, TableLine] = {}
    for line in lines:
        if named.setdefault(line.name, line) is not line:
            raise HolderError(f"{line.name!r} is there twice. List each once, or give them different names.")
    return named


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise HolderError(f"A study has up to {MAX_CELLS:,} cells, not {cells:,}. Shorten a list, or use `search`.")


def _is_word(entry: Any) -> bool:
    return isinstance(entry, str) and "=" not in entry


def _is_setting(key: Any, value: Any) -> bool:
    """Whether this entry is like `model: gin` or `model: [sortmpnn, gin]`, and not a name with its settings."""
    return is_section(str(key)) and not isinstance(value, Mapping) and "=" not in str(value)


def is_section(key: str) -> bool:
    """Whether a key starts as the settings of `holder train` do."""
    return key.partition(".")[0] in Config.__dataclass_fields__


def _item(item: Any, folders: Sequence[Path]) -> dict[str, Any]:
    if not isinstance(item, str):
        return as_settings(item, folders)
    if len(words := _words(item)) > 1 and all("=" in word for word in words):
        return as_settings(words, folders)
    if "=" in item:
        return dict([parse(item)])
    known = {group: options(group, user_folders(folders)) for group in ("model", "dataset", "aggregation")}
    for group in ("model", "dataset"):
        if item.lower() in known[group]:
            return {group: item.lower()}
    if item in known["aggregation"] or is_import_path(item):
        return {"model": "mpnn", "aggregation": item}
    error = unknown("model, dataset or aggregation", item, [name for names in known.values() for name in names])
    raise HolderError(f"{error} Any other setting is written KEY=VALUE.")


def _words(text: str) -> list[str]:
    """Split at the spaces that are outside brackets and quotes."""
    return re.findall(r"""(?:\[[^\]]*\]|'[^']*'|"[^"]*"|\S)+""", text)
