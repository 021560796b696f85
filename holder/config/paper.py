"""Study files: the cells of a table or figure, and the values that were published for them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from holder.config.locations import find_file, read_yaml
from holder.config.overrides import flatten, parse
from holder.support.errors import HolderError, check_choice


@dataclass(frozen=True)
class Published:
    """A published value. Accuracy is a fraction."""

    mean: float
    std: float | None = None
    runs: int = 1  # the folds or seeds behind it
    tolerance: float = 0.0  # a difference that counts as none, such as the rounding of the printed value
    lower_bound: bool = False  # a theorem's bound, which any larger value agrees with


@dataclass(frozen=True)
class Cell:
    row: str
    column: str
    settings: dict[str, Any]  # overrides of `holder train`, or a measurement's arguments with its `measure`
    published: Published | None
    optional: bool  # quoted from the paper, and run only when asked for

    @property
    def name(self) -> str:
        return f"{self.row}/{self.column}"


@dataclass(frozen=True)
class Study:
    """The keys of a study file. A cell's settings are `settings`, then its row's, its column's, and its own."""

    path: Path
    rows: dict[str, Any]
    columns: dict[str, Any] = field(default_factory=lambda: {"score": {}})
    title: str = ""
    notes: list[str] = field(default_factory=list)  # printed under the table
    settings: Any = None
    cells: dict[str, dict[str, Any]] = field(default_factory=dict)  # by row and column; null leaves a cell out
    seeds: list[int] = field(default_factory=lambda: [0])
    optional: list[str] = field(default_factory=list)  # rows
    published: dict[str, dict[str, Any]] = field(default_factory=dict)  # mean, [mean, std] or a mapping
    published_runs: int = 1
    percent: bool = False  # published values are written, and tables printed, in percent
    digits: int = 4
    goal: str | None = None  # max, min or match; by default it follows from the metric
    scale: str | None = None  # what this study cuts from the published recipe
    quick: Any = None  # overrides for --quick
    figure: str | None = None  # module:function that draws the result
    fetch: list[str] = field(default_factory=list)  # module:function that caches data which no config names
    config_dir: str | None = None  # the user's config groups; by default `configs` beside the file, if it exists

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def folders(self) -> list[Path]:
        """Where the user's config groups and classes are."""
        home = self.path.resolve().parent
        if self.config_dir is not None:
            return [home / self.config_dir]
        if home.name == "paper":
            return []
        return [home / "configs" if (home / "configs").is_dir() else home]

    def all_cells(self) -> list[Cell]:
        cells = []
        for row, row_settings in self.rows.items():
            for column, column_settings in self.columns.items():
                own = self.cells.get(row, {}).get(column, {})
                if own is not None:
                    parts = [as_settings(part) for part in (self.settings, row_settings, column_settings, own)]
                    settings = {key: value for part in parts for key, value in part.items()}
                    cells.append(Cell(row, column, settings, self._published(row, column), row in self.optional))
        return cells

    def _published(self, row: str, column: str) -> Published | None:
        entry = self.published.get(row, {}).get(column)
        if entry is None:
            return None
        if not isinstance(entry, dict):
            entry = dict(zip(("mean", "std"), entry if isinstance(entry, list) else [entry], strict=False))
        unit = 0.01 if self.percent else 1
        entry = {"runs": self.published_runs, "tolerance": 0.5 * 10**-self.digits, **entry}
        try:
            scaled = {key: round(float(entry[key]) * unit, 12) for key in ("mean", "std", "tolerance") if key in entry}
            return Published(**{**entry, **scaled})
        except (TypeError, ValueError):
            raise HolderError(f"{self.path}: write the published {row}/{column} as mean or [mean, std].") from None


def as_settings(part: Any) -> dict[str, Any]:
    """Dotted keys and their values, from a mapping or from a list of KEY=VALUE."""
    if part is None or isinstance(part, Mapping):
        return dict(flatten(part or {}))
    if isinstance(part, str | list):
        return dict(parse(str(override)) for override in (part.split() if isinstance(part, str) else part))
    raise HolderError(f"Settings are a mapping or a list of KEY=VALUE, not {part!r}.")


def read_study(name: str) -> Study:
    """A study, by its path or by its name in configs/paper/."""
    path = find_file("paper", name)
    content = read_yaml(path)
    for key in content:
        check_choice(f"key in {path}:", key, [name for name in inspect.signature(Study).parameters if name != "path"])
    for key in ("rows", "columns", "cells", "published"):
        if key in content or key == "rows":
            content[key] = _named(path, key, content.get(key))
    study = Study(path, **content)
    if not isinstance(study.seeds, list) or not study.seeds or not all(isinstance(s, int) for s in study.seeds):
        raise HolderError(f"{path}: `seeds` must be a list of whole numbers, such as [0, 1, 2].")
    if len(set(study.seeds)) < len(study.seeds):
        raise HolderError(f"{path}: a seed is repeated. List each once.")
    check_choice(f"goal in {path}:", study.goal or "max", ["max", "min", "match"])
    for row in (*study.cells, *study.published, *study.optional):
        check_choice(f"row in {path}:", row, study.rows)
    for table in (study.cells, study.published):
        for row in table:
            table[row] = _named(path, row, table[row])
            for column in table[row]:
                check_choice(f"column in {path}:", column, study.columns)
    return study


def _named(path: Path, key: str, entries: Any) -> dict[str, Any]:
    if not isinstance(entries, dict) or not entries:
        raise HolderError(f"{path}: `{key}` must map names to values, as in `rows: {{Sort: {{model: sortmpnn}}}}`.")
    return {str(name): value for name, value in entries.items()}
