"""Study files: the cells of a table or figure, and the values that were published for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from holder.config.locations import CONFIGS, find_file, read_yaml, user_folders
from holder.config.study.lines import (
    TableLine,
    as_settings,
    by_name,
    check_size,
    is_section,
    multiply,
    read_lines,
    split_axes,
)
from holder.support.errors import HolderError, check_choice, unknown

_ALIASES = {"models": "rows", "datasets": "columns"}
_KINDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("title", "scale", "figure", "config_dir", "goal"), (str, "text")),
    **dict.fromkeys(("notes", "optional", "fetch"), (list, "a list")),
    **dict.fromkeys(("cells", "published"), (dict, "a mapping by row and then by column")),
    **dict.fromkeys(("digits", "published_runs"), (int, "a whole number")),
    "tolerance": (int | float | dict, "a number, or a number for each column"),
    "percent": (bool, "true or false"),
}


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
    same_as: str | None = None  # an earlier cell that is the same experiment, and lends it its trials

    @property
    def name(self) -> str:
        return f"{self.row}/{self.column}"


@dataclass(frozen=True)
class Study:
    """The keys of a study file. A cell's settings are `settings`, then its row's, its column's, and its own."""

    path: Path
    rows: dict[str, Any]  # names with their settings, or a list of settings that name themselves
    columns: dict[str, Any] = field(default_factory=lambda: {"score": {}})  # likewise
    title: str = ""
    notes: list[str] = field(default_factory=list)  # printed under the table
    settings: Any = None  # what all cells share; they may also stand at the top of the file
    cells: dict[str, dict[str, Any]] = field(default_factory=dict)  # by row and column; null leaves a cell out
    seeds: list[int] = field(default_factory=lambda: [0])  # a list, or a count
    optional: list[str] = field(default_factory=list)  # rows that run only when `--only` picks them
    published: dict[str, dict[str, Any]] = field(default_factory=dict)  # by row and column: mean, or [mean, std]
    published_runs: int = 1  # how many runs a published mean is of
    percent: bool | None = None  # published values are written, and tables printed, in percent
    digits: int = 4  # printed after the point
    goal: str | None = None  # max, min or match; by default it follows from the metric
    scale: str | None = None  # what this study cuts from the published recipe
    quick: Any = None  # overrides for --quick
    figure: str | None = None  # module:function that draws the result
    fetch: list[str] = field(default_factory=list)  # module:function that caches data which no config names
    config_dir: str | None = None  # your config groups; by default `configs` beside the file, or else its folder
    search: Any = None  # settings that each cell tries, and chooses among on validation
    baseline: str | Literal[False] | None = None  # the row, column or row/column to test against, or false
    tolerance: float | dict[str, float] | None = None  # of verdicts, for all or by column; by default the rounding

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def folders(self) -> list[Path]:
        """Where the user's config groups and classes are."""
        home = self.path.resolve().parent
        if self.config_dir is not None:
            return [home / self.config_dir]
        if self.is_ours:
            return []
        if (home / "configs").is_dir():
            return [home / "configs"]
        return [home.parent if home.name == "paper" else home]

    @property
    def is_ours(self) -> bool:
        return self.path.resolve().parent == CONFIGS / "paper"

    def all_cells(self) -> list[Cell]:
        cells = []
        for row, row_settings in self.rows.items():
            for column, column_settings in self.columns.items():
                own = self.cells.get(row, {}).get(column, {})
                if own is not None:
                    settings = as_settings([self.settings, row_settings, column_settings, own])
                    cells.append(Cell(row, column, settings, self._published(row, column), row in self.optional))
        return cells

    def _published(self, row: str, column: str) -> Published | None:
        entry = self.published.get(row, {}).get(column)
        if entry is None:
            return None
        if not isinstance(entry, dict):
            entry = dict(zip(("mean", "std"), entry if isinstance(entry, list) else [entry], strict=False))
        unit = 0.01 if self.percent else 1
        stated = self.tolerance.get(column) if isinstance(self.tolerance, dict) else self.tolerance
        tolerance = 0.5 * 10**-self.digits if stated is None else stated
        entry = {"runs": self.published_runs, "tolerance": tolerance, **entry}
        try:
            scaled = {key: round(float(entry[key]) * unit, 12) for key in ("mean", "std", "tolerance") if key in entry}
            return Published(**{**entry, **scaled})
        except (TypeError, ValueError):
            raise HolderError(f"{self.path}: write the published {row}/{column} as mean or [mean, std].") from None


def read_study(name: str) -> Study:
    """A study, by its path or by its name in configs/paper/."""
    path = find_file("paper", name)
    return study_of(read_yaml(path), path)


def study_of(content: dict[str, Any], path: Path) -> Study:
    """The study that a file at `path` with these keys is."""
    try:
        study = _study(path, content)
    except HolderError as error:
        raise HolderError(f"In {path}: {error}") from None
    for cell in study.all_cells():  # it checks the published values
        if "measure" not in cell.settings and any(key.partition(".")[0] == "search" for key in cell.settings):
            raise HolderError(
                f"In {path}, `search` stands among the settings of {cell.name}. Move it to the top of the file, where "
                "it gives every cell the same number of tries. For one row alone, set protocol.search to a sweep file."
            )
    return study


def _study(path: Path, content: dict[str, Any]) -> Study:
    keys, loose = _sorted_keys(content)
    grid = keys.pop("grid", None)
    folders = Study(path, {}, config_dir=keys.get("config_dir")).folders
    user_folders(folders)  # refuses one that does not exist
    grids = not _measures(content)  # a measurement's arguments may be lists
    settings, axes = as_settings([loose, keys.get("settings")], folders), dict[str, list[Any]]()
    if grids:
        settings, axes = split_axes(settings)
    axes |= {key: value if isinstance(value, list) else [value] for key, value in as_settings(grid).items()}
    if "rows" not in keys and not axes:
        raise HolderError("A study needs `rows`, as in `rows: [sortmpnn, gin]`, or a `grid`.")
    sides = {"rows": [TableLine("", {})], "columns": [TableLine("", {})]}
    for side in sides.keys() & keys:
        try:
            sides[side] = read_lines(keys[side], folders, grids=grids)
        except HolderError as error:
            raise HolderError(f"under `{side}`: {error}") from None
    if "columns" not in keys:  # datasets cannot be compared with each other, so they stand side by side
        data = {key: axes.pop(key) for key in list(axes) if key.partition(".")[0] == "dataset"}
        sides["columns"] = multiply(sides["columns"], data)
    rows, columns = by_name(multiply(sides["rows"], axes)), by_name(sides["columns"])
    check_size(len(rows) * len(columns))
    if clash := [key for key in axes if any(key in column.settings for column in columns.values())]:
        raise HolderError(f"{clash[0]!r} is in the grid and in `columns`. Keep it in one of them.")
    keys.update(rows=rows, columns=columns, settings=settings, seeds=_seeds(keys.get("seeds", [0])))
    study = Study(path, **keys)
    cells = {
        row: {column: own if own is None else as_settings(own, folders) for column, own in line.items()}
        for row, line in _by_cell(study, study.cells).items()
    }
    for row in study.optional:
        check_choice("row", row, rows)
    check_choice("goal", study.goal or "max", ["max", "min", "match"])
    if not 0 <= study.digits <= 15 or study.published_runs < 1:
        raise HolderError("`digits` goes from 0 to 15, and `published_runs` is at least 1.")
    published, quick = _by_cell(study, study.published), as_settings(study.quick)
    study = replace(study, cells=cells, published=published, quick=quick, tolerance=_tolerance(study))
    return replace(study, baseline=_baseline(study))


def _tolerance(study: Study) -> float | dict[str, float] | None:
    if study.tolerance is None:
        return None
    given = study.tolerance if isinstance(study.tolerance, dict) else dict.fromkeys(study.columns, study.tolerance)
    for column, value in given.items():
        check_choice("column", str(column), study.columns)
        if type(value) not in (int, float) or not 0 <= value < float("inf"):
            raise HolderError(f"A `tolerance` is a number from 0, in the units of the published values, not {value!r}.")
    return {str(column): value for column, value in given.items()}


def _sorted_keys(content: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The study's own keys under their proper names, and the settings of `holder train` that stand among them."""
    known = [*(each.name for each in fields(Study) if each.name != "path"), "grid"]
    keys, loose = dict[str, Any](), {}
    for written, value in content.items():
        key = _ALIASES.get(written, str(written))
        if key in keys:
            raise HolderError(f"`{written}` and an earlier key both give `{key}`. Keep one.")
        if key not in known and not is_section(key):
            raise unknown("key", written, known)
        if key not in known:
            loose[key] = value
        elif value is not None:
            kind, wanted = _KINDS.get(key, (object, ""))
            value = [value] if kind is list and isinstance(value, str) else value
            value = str(value) if kind is str and isinstance(value, int | float) else value
            if not isinstance(value, kind):
                raise HolderError(f"`{written}` must be {wanted}, not {value!r}.")
            keys[key] = list(map(str, value)) if kind is list else value
    return keys, loose


def _measures(part: Any) -> bool:
    if isinstance(part, Mapping):
        return "measure" in part or any(map(_measures, part.values()))
    return any(map(_measures, part)) if isinstance(part, list) else "measure=" in str(part)


def _seeds(seeds: Any) -> list[int]:
    """`seeds: 3` is the first three."""
    if type(seeds) is int:
        seeds = list(range(min(seeds, 1001)))
    if not isinstance(seeds, list) or not seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise HolderError("`seeds` must be a count, or a list of whole numbers from 0, such as [0, 1, 2].")
    if len(seeds) > 1000:
        raise HolderError("A study has up to 1,000 seeds. List fewer.")
    if len(set(seeds)) < len(seeds):
        raise HolderError("A seed is repeated. List each once.")
    return seeds


def _by_cell(study: Study, table: dict[Any, Any]) -> dict[str, dict[str, Any]]:
    for row, line in table.items():
        check_choice("row", str(row), study.rows)
        if not isinstance(line, dict):
            raise HolderError(f"{row!r} must map columns to values, as in `{row}: {{{next(iter(study.columns))}: …}}`.")
        for column in line:
            check_choice("column", str(column), study.columns)
    return {str(row): {str(column): value for column, value in line.items()} for row, line in table.items()}


def _baseline(study: Study) -> str | Literal[False] | None:
    if study.baseline is None or study.baseline is False:
        return study.baseline
    if (name := str(study.baseline)) not in [cell.name for cell in study.all_cells()]:
        check_choice("baseline", name, [*study.rows, *study.columns])
    return name
