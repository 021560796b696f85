"""From the cells of target columns to a task and its labels."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from holder.data.io.numbers import (
    MAX_NUMBERED_CLASSES,
    SPREADSHEET_ERROR,
    is_missing,
    look_like_names,
    marks_of,
    not_a_number,
    parse_numbers,
)
from holder.data.schema import Task, TaskKind
from holder.data.user.missing import class_key, emptied, refuse_codes
from holder.support.errors import HolderError, check_choice

TASKS = ("binary", "multiclass", "multilabel", "classification", "regression")
DECIMALS = {"point": ".", "comma": ","}

_ROUNDING = 1e-5  # of a target's standard deviation: labels that float32 would move by more stay in float64
_METRICS = {"binary": "auroc", "multilabel": "auroc", "multiclass": "accuracy", "regression": "rmse"}
_POSITIVE = re.compile(r"true|t|yes|y|active|pos|positive|hit|toxic|.*\+|wahr|ja|vrai|oui")
_NEGATIVE = re.compile(r"false|f|no|n|inactive|neg|negative|decoy|(non|not\b|no\b).*|.*-|falsch|nein|faux")
_QUANTITY = re.compile(r"[<>≤≥~≈=(]*\s*[$€£+\-−]?\.?\d")


@dataclass(frozen=True)
class LabelOptions:
    """What the user says about the labels, checked before any file is read."""

    task: str | None = None
    decimal: str | None = None
    mixed_values: str | None = None
    missing: Sequence[Any] | None = None
    as_released: bool = False  # for a run that a release began: float32, no stop at codes, and integers as classes

    def __post_init__(self) -> None:
        check_options(self.task, self.decimal)
        if self.mixed_values is not None:
            check_choice("mixed_values", self.mixed_values, ("drop", "keep"))


@dataclass(frozen=True)
class Targets:
    task: Task
    y: np.ndarray  # [rows, targets]: a value or a class's number, and NaN where it is missing
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Column:
    name: str
    cells: list[str]
    values: np.ndarray  # the numbers; for words, the position of each among the distinct ones
    numeric: bool

    @property
    def levels(self) -> np.ndarray:
        return np.unique(self.values[~np.isnan(self.values)])

    def spelling(self, level: float) -> str:
        """The commonest way in which the user wrote this value."""
        return Counter(self.cells[i] for i in np.flatnonzero(self.values == level)).most_common(1)[0][0]


def infer_targets(
    cells: Mapping[str, Sequence[str]],
    place: Callable[[int], str],
    source: str,
    *,
    task: str | None = None,
    inferred: bool = False,
    decimal: str | None = None,
    evident: Iterable[str] = (),
    missing: Sequence[Any] | None = None,
    as_released: bool = False,
) -> Targets:
    """Read each named column. `place(i)` names row i in a message, and `source` the whole input.

    `inferred` says that `task` is not the user's choice. See `parse_numbers` for `evident`, and `LabelOptions`.
    """
    check_options(task, decimal)
    columns = [_read(name, written, place, task, decimal, set(evident), missing) for name, written in cells.items()]
    for column in columns:
        if len(column.levels) == 0:
            raise HolderError(f"{source}: the target {column.name!r} has no value in any readable row. Choose another.")
    kind = _kind(columns, task, source)
    if missing is None and not as_released:
        numbers = {column.name: column.values for column in columns if column.numeric}
        refuse_codes(numbers, source, "'dataset.missing=[{}]'", regression=kind == "regression")
    notes: list[str] = []
    varied = [column for column in columns if len(column.levels) > 1]
    for column in columns:
        if len(column.levels) > 1:
            continue
        single = (
            f"{source}: the target {column.name!r} has the single class or value {column.spelling(column.levels[0])!r}"
        )
        if not (kind == "multilabel" and varied and column.numeric and column.levels[0] in (0, 1)):
            way_out = "Add rows with another, or choose another target."
            if written := _absent([column], empty=False):
                way_out = f"Cells that were read as missing: {written}. If that is a class, set 'dataset.missing=[]'."
            raise HolderError(f"{single}, so there is nothing to learn. {way_out}")
        notes.append(f"{single}, so the score leaves it out.")

    classes: tuple[tuple[str, ...], ...] = ()
    values = [column.values for column in columns]
    if kind != "regression":
        coded = [_classes(column, two=kind != "multiclass") for column in columns]
        classes, values = tuple(names for names, _ in coded), [codes for _, codes in coded]
    result = Task(kind, _METRICS[kind], tuple(cells), classes)
    notes.insert(0, _describe(result, inferred=inferred or task is None))
    notes += [note for column in columns for note in _remarks(column, kind)]
    if absent := _absent(columns, empty=True):
        notes.append(f"Missing labels: {absent}.")
    y = np.stack(values, axis=1)
    needs_digits = (np.abs(y.astype(np.float32) - y) > _ROUNDING * np.nanstd(y, axis=0)).any() and not as_released
    return Targets(result, y if needs_digits else y.astype(np.float32), tuple(notes))


def are_counts(cells: Sequence[str]) -> bool:
    """Whether the integers of PyG's `y` are too many for classes, unless they are numbered from 0 or 1 with no gap."""
    levels = sorted({int(cell) for cell in cells if cell})
    return len(levels) > MAX_NUMBERED_CLASSES and (levels[0] not in (0, 1) or levels[-1] - levels[0] >= len(levels))


def _absent(columns: list[_Column], *, empty: bool) -> str:
    cells = (column.cells[row] for column in columns for row in np.flatnonzero(np.isnan(column.values)))
    counts = Counter(cell or "empty" for cell in cells if cell or empty)
    return ", ".join(f"{count:,} {cell}" for cell, count in counts.most_common())


def check_options(task: str | None, decimal: str | None) -> None:
    if task is not None:
        check_choice("task", task, TASKS)
    if decimal is not None:
        check_choice("decimal mark", decimal, DECIMALS)


def _read(
    name: str,
    written: Sequence[str],
    row_place: Callable[[int], str],
    task: str | None,
    decimal: str | None,
    evident: set[str],
    missing: Sequence[Any] | None,
) -> _Column:
    def place(row: int) -> str:
        return f"{row_place(row)}, column {name!r}"

    written = [cell.strip() for cell in written]
    cells = emptied(written, missing)
    counts = Counter(cell for cell in cells if not is_missing(cell, among_numbers=True))
    words = {cell for cell in counts if not marks_of(cell)}
    if task == "regression" or not words:
        values = parse_numbers(cells, place, decimal=DECIMALS.get(decimal or ""), evident=evident)
        return _Column(name, written, np.array(values), numeric=True)

    # Words are classes only if nothing in the column looks like a number, or if the user says so.
    quantities = len(words) < len(counts) or any(_QUANTITY.match(word) for word in words)
    for row, cell in enumerate(cells):
        if cell in words and SPREADSHEET_ERROR.fullmatch(cell):
            raise HolderError(
                f"{place(row)}: {cell[:60]!r} is a spreadsheet's error, or a formula that was never computed. Put its"
                " value there, or empty the cell."
            )
    if task is None and quantities:
        bad = [row for row, cell in enumerate(cells) if cell in words]
        raise not_a_number(cells, sorted(bad, key=lambda row: not _QUANTITY.match(cells[row])), place)
    keys = [None if not cell or (missing is None and is_missing(cell)) else class_key(cell) for cell in cells]
    numbers = {key: number for number, key in enumerate(sorted({key for key in keys if key is not None}))}
    if task is None and look_like_names(len(numbers), counts.total()):
        raise HolderError(
            f"{place(0)}: {len(numbers):,} different texts in {counts.total():,} rows look like names, not classes."
            " Choose another target, or set dataset.task=multiclass."
        )
    return _Column(name, written, np.array([math.nan if key is None else numbers[key] for key in keys]), numeric=False)


def _counts_classes(column: _Column) -> bool:
    """Whether numbers stand for classes: two whole numbers, or a short run from -1, 0 or 1 in which they repeat."""
    levels = column.levels
    if not column.numeric or (levels % 1).any():
        return not column.numeric
    repeated = np.count_nonzero(~np.isnan(column.values)) >= 2 * len(levels)
    run = levels[0] in (-1, 0, 1) and levels[-1] - levels[0] + 1 == len(levels) <= MAX_NUMBERED_CLASSES
    return bool(set(levels) <= {0, 1} or (repeated and (len(levels) <= 2 or run)))


def _kind(columns: list[_Column], task: str | None, source: str) -> TaskKind:
    many = next((column for column in columns if len(column.levels) > 2), None)
    if task is None:
        classes = all(map(_counts_classes, columns)) and (len(columns) == 1 or many is None)
        task = "classification" if classes or not all(column.numeric for column in columns) else "regression"
    if task == "regression":
        return "regression"
    if len(columns) == 1 and (task == "multiclass" or (many and task == "classification")):
        return "multiclass"
    if many is not None:
        shown = ", ".join(repr(many.spelling(level)) for level in many.levels[:6])
        raise HolderError(
            f"{source}: the target {many.name!r} has {len(many.levels):,} values ({shown}), and needs two."
            " Correct the stray ones, name those that mean no label as in 'dataset.missing=[-1]', or train on it"
            " alone, as multiclass or regression."
        )
    if task == "multiclass":
        raise HolderError(
            f"A multiclass task has one target, not {len(columns)}. Name one, or set dataset.task=multilabel."
        )
    return "binary" if len(columns) == 1 else "multilabel"


def _classes(column: _Column, *, two: bool) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the classes by number, and each row's number. Of two, the second is the positive one."""
    levels = column.levels.tolist()
    if len(levels) == 1:
        return ("0", "1"), column.values
    if two and not column.numeric:

        def positivity(level: float) -> tuple[int, int]:
            word = column.spelling(level).casefold()
            meaning = -1 if _NEGATIVE.fullmatch(word) else int(bool(_POSITIVE.fullmatch(word)))
            return meaning, -int(np.count_nonzero(column.values == level))

        levels.sort(key=positivity)
    codes = np.full(len(column.values), np.nan)
    for number, level in enumerate(levels):
        codes[column.values == level] = number
    return tuple(map(column.spelling, levels)), codes


def _describe(task: Task, *, inferred: bool) -> str:
    names = _some(task.targets)
    if task.kind == "regression":
        what = f"regression of {names}"
    elif task.kind == "multiclass":
        what = f"multiclass, with the {len(task.classes[0])} classes {_some(task.classes[0])} of {names}"
    elif task.kind == "binary":
        what = f"binary, on {names}; the positive class is {task.classes[0][1]!r}, the other {task.classes[0][0]!r}"
    else:
        positive = _some(list(dict.fromkeys(pair[1] for pair in task.classes)))
        what = f"multilabel, on the {len(task.targets)} targets {names}; positive is {positive}"
    return f"The task is {what}." + (" It was inferred from the labels; dataset.task sets it." if inferred else "")


def _remarks(column: _Column, kind: TaskKind) -> Iterable[str]:
    if kind == "regression":
        return
    counts = Counter(column.values[~np.isnan(column.values)].tolist())
    if lone := [column.spelling(level) for level, count in counts.items() if count == 1]:
        yield f"In {column.name!r} only one row has each of these classes: {_some(lone)}. Check the spelling."
    spellings = {cell for cell, value in zip(column.cells, column.values, strict=True) if not math.isnan(value)}
    if not column.numeric and len(spellings) > len(counts):
        yield f"In {column.name!r}, classes that differ only in letter case or spaces count as one."


def _some(names: Sequence[str], limit: int = 12) -> str:
    return ", ".join(map(repr, names[:limit])) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
