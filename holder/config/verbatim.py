"""Keeping the names of files and columns as text while OmegaConf holds them.

OmegaConf reads `${` as the start of a reference and `???` as a missing value, and has no escape for the second. So
both are swapped for stand-ins on the way in (`shield`) and swapped back on the way out (`unshield`). The stand-ins are
Unicode noncharacters, which are reserved for a program's internal use.
"""

import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from omegaconf import OmegaConf

from holder.config.overrides import LIST_KEYS, TEXT_KEYS, is_sweep, literal, parse_normalised
from holder.config.schema import DEFAULTS

T = TypeVar("T")

_STAND_INS = {"${": "\ufdd0", "???": "\ufdd1"}
_REFERENCE = re.compile(r"\$\{\s*([^${}:]*)(:?)")


def shield(value: T) -> T:
    """A copy of a string, list, dict or dataclass in which OmegaConf finds nothing to interpret."""
    return _with_strings(value, lambda text: _replaced(text, _STAND_INS))


def unshield(value: T) -> T:
    originals = {stand_in: original for original, stand_in in _STAND_INS.items()}
    return _with_strings(value, lambda text: _replaced(text, originals))


def shield_override(override: str) -> str:
    """Shield a normalised override if it names files or columns. Other settings may use Hydra's references."""
    key = override.partition("=")[0]
    name = key.lstrip("+")
    if name not in (*TEXT_KEYS, *LIST_KEYS, "dataset.name") or shield(override) == override:
        return override
    value = parse_normalised(override)[1]
    choices = value if is_sweep(override) else [value]
    may_refer = name == "logger.tags" or (name in TEXT_KEYS and not name.endswith("column"))
    choices = [choice if may_refer and _is_template(str(choice)) else shield(choice) for choice in choices]
    return f"{key}={','.join(map(literal, choices))}"


def _is_template(path: str) -> bool:
    """Whether the path is one like runs/${seed} or ${oc.env:DATA}/a.csv, and no file has that very name."""
    references = _REFERENCE.findall(path)
    known = (
        name in ("now", "hydra") or OmegaConf.has_resolver(name) if colon else name in DEFAULTS
        for name, colon in references
    )
    return bool(references) and all(known) and not Path(path).expanduser().exists()


def _replaced(text: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [_with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _with_strings(item, change) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        changed = {field.name: _with_strings(getattr(value, field.name), change) for field in fields(value)}
        return replace(value, **changed)
    return value
