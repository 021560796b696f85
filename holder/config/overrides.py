"""Overrides as people and wandb's agent type them, and as Hydra's grammar wants them."""

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from holder.support.errors import HolderError

# Keys whose values are names of files, columns or runs, which may hold anything.
TEXT_KEYS = (
    "run_dir",
    "dataset.path",
    "dataset.test_path",
    "dataset.smiles_column",
    "dataset.split_column",
    "protocol.search",
    "init_from",
    *(f"logger.{key}" for key in ("run_name", "project", "entity", "group")),
)
# Keys whose values are lists of such names.
LIST_KEYS = ("dataset.targets", "dataset.node_features", "dataset.edge_features", "logger.tags")
# Keys under which the user adds keys of their own.
OPEN_KEYS = (
    *(f"{section}.options." for section in ("aggregation", "model", "dataset", "optimizer", "loss")),
    "callbacks.",
)

_LIST_ITEM = re.compile(r"""\s*(?:('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\s*|((?:\\,|[^,])+))(?:,|$)""")
# Outside quotes, Hydra's grammar needs a backslash before these. Any other backslash is text.
_HYDRA_ESCAPE = re.compile(r"\\([,()\[\]:= ])")


def literal(value: Any) -> str:
    """A Python value in Hydra's grammar."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(literal, value)) + "]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str | PurePath):
        text = str(value)
        bare = all(part.isidentifier() and part.isascii() for part in text.replace("/", ".").split("."))
        return text if bare and text.lower() not in ("null", "none", "true", "false", "inf", "nan") else _quoted(text)
    return str(value)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys of nested settings, with their values."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def to_overrides(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key}={literal(value)}" for key, value in flatten(settings)]


def to_command(overrides: list[str]) -> str:
    return shlex.join(["holder", "train", *overrides])


def normalise(override: str, *, multirun: bool = False) -> str:
    """Quote names that Hydra's grammar would refuse. Read Python's None as null, and --key=value as key=value."""
    key, equals, value = override.removeprefix("--").partition("=")
    if not equals and not key.startswith("~"):
        raise HolderError(f"{override!r} is not a setting. Write KEY=VALUE, and quote it if it holds spaces.")
    name = key.lstrip("+")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if value in ("None", "null"):
        value = "null"
    elif name in TEXT_KEYS and not is_quoted and not (multirun and _parses(override)):
        value = _quoted(value)
    elif name in LIST_KEYS and not (multirun and "],[" in value):
        value = "[" + ",".join(map(_quoted, _column_names(value))) + "]"
    override = f"++{name}={value}" if name.startswith(OPEN_KEYS) else f"{key}{equals}{value}"
    if not _parses(override):
        quoted = shlex.quote(f"{key}={_quoted(value)}")
        raise HolderError(f"Cannot read the value of {name}. If it is text, quote it: {quoted}")
    return override


def parse(override: str) -> tuple[str, Any]:
    """The key of an override and its Python value; a list of the choices, for `a=1,2`."""
    return parse_normalised(normalise(override))


def parse_normalised(override: str) -> tuple[str, Any]:
    parsed = _parsed(override)
    value = list(parsed.sweep_iterator()) if parsed.is_sweep_override() else parsed.value()
    return parsed.key_or_group, value


def is_sweep(override: str) -> bool:
    return _parsed(override).is_sweep_override()


def _column_names(value: str) -> list[str]:
    """The names in `[a, 'b, c']`, or in the same without brackets."""
    inner = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    names = []
    for quoted, bare in _LIST_ITEM.findall(inner):
        names.append(_parsed(f"name={quoted}").value() if quoted else _HYDRA_ESCAPE.sub(r"\1", bare))
    return [str(name).strip() for name in names]


def _quoted(text: str) -> str:
    return QuotedString(text=text, quote=Quote.single).with_quotes()


@lru_cache(maxsize=4096)
def _parsed(override: str) -> Override:
    return OverridesParser.create().parse_override(override)


def _parses(override: str) -> bool:
    try:
        _parsed(override)
    except HydraException:
        return False
    return True
