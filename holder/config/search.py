"""Expanding a grid or a random search, written as wandb's sweep files write them."""

import itertools
import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from holder.config.locations import find_file, read_yaml
from holder.support.errors import HolderError, check_choice

MAX_POINTS = 10_000


def read_sweep(name: str) -> tuple[Path, dict[str, Any]]:
    """A sweep file, by its path or by its name in configs/sweep/."""
    path = find_file("sweep", name)
    sweep = read_yaml(path)
    if not isinstance(sweep.get("parameters"), dict) or "method" not in sweep:
        raise HolderError(f"{path} is not a sweep file: it needs `method` and `parameters`.")
    if not isinstance(sweep.get("metric", {}), dict) or not isinstance(sweep.get("command", []), list):
        raise HolderError(f"In {path}, write `metric: {{name: validation_score}}`, and `command` as a list of words.")
    return path, sweep


def expand(sweep: Mapping[str, Any], count: int | None = None, seed: int = 0) -> list[dict[str, Any]]:
    """The first `count` distinct points of a sweep (default: its `run_cap`). A larger count only adds points."""
    method = sweep.get("method", "random")
    if method not in ("grid", "random"):
        raise HolderError(f"The method {method!r} needs wandb's server. Without it, use `method: grid` or `random`.")
    parameters = {key: _specification(key, entry) for key, entry in sweep["parameters"].items()}
    count = sweep.get("run_cap") if count is None else count
    if count is not None and type(count) is not int:
        raise HolderError(f"`run_cap` must be a whole number, not {count!r}.")
    if method == "grid":
        axes = [_values(key, entry) for key, entry in parameters.items()]
        count = min(count or math.inf, math.prod(map(len, axes)))  # type: ignore[assignment]
    if count is None or not 1 <= count <= MAX_POINTS:
        raise HolderError(f"A search has 1 to {MAX_POINTS:,} points, not {count}. Give a count, or `run_cap`.")
    if method == "grid":
        return [dict(zip(parameters, row, strict=True)) for row in itertools.islice(itertools.product(*axes), count)]
    generator = random.Random(seed)
    points: dict[str, dict[str, Any]] = {}
    for _ in range(100 * count):
        point = {key: _draw(key, entry, generator) for key, entry in parameters.items()}
        points.setdefault(repr(point), point)
        if len(points) == count:
            break
    return list(points.values())


def _specification(key: str, entry: Any) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping) or not (entry.get("values") or "value" in entry or {"min", "max"} <= {*entry}):
        raise HolderError(f"The parameter {key!r} needs `value`, `values`, or `min` and `max`. Use flat dotted names.")
    values, weights = entry.get("values", []), entry.get("probabilities", entry.get("values", []))
    if not (isinstance(values, list) and isinstance(weights, list) and len(weights) == len(values)):
        raise HolderError(f"The `values` of {key!r} must be a list, and any `probabilities` a list as long.")
    ends = [entry.get(end) for end in ("min", "max")]
    if "min" in entry and not (all(isinstance(end, int | float) for end in ends) and entry["min"] <= entry["max"]):
        raise HolderError(f"The `min` and `max` of {key!r} must be numbers, the smaller first.")
    return entry


def _distribution(entry: Mapping[str, Any]) -> str:
    whole = isinstance(entry["min"], int) and isinstance(entry["max"], int)
    return str(entry.get("distribution", "int_uniform" if whole else "uniform"))


def _values(key: str, entry: Mapping[str, Any]) -> Any:
    if "min" not in entry:
        return entry.get("values") or [entry["value"]]
    if _distribution(entry) != "int_uniform":
        raise HolderError(f"A grid cannot cover the range of {key!r}. List its `values`, or use `method: random`.")
    return range(entry["min"], entry["max"] + 1)


def _draw(key: str, entry: Mapping[str, Any], generator: random.Random) -> Any:
    if "min" not in entry or _distribution(entry) == "int_uniform":
        return generator.choices(_values(key, entry), entry.get("probabilities"))[0]
    check_choice(f"distribution of {key}", _distribution(entry), ["uniform", "log_uniform_values", "int_uniform"])
    low, high = float(entry["min"]), float(entry["max"])
    if _distribution(entry) == "uniform":
        return float(f"{generator.uniform(low, high):.4g}")
    if low <= 0:
        raise HolderError(f"The log-uniform range of {key!r} must be positive.")
    return float(f"{low * (high / low) ** generator.random():.4g}")
