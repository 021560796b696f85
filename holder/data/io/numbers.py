"""Numbers as people type them. A whole column decides whether a comma or a point marks the decimals."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from holder.support.errors import HolderError

SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[A-Z/0]+[!?]|#NV|#{3,}|Err:\d+|=.+")
MAX_NUMBERED_CLASSES = 20  # more distinct whole numbers are taken for a quantity

_MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "#n/a", "<na>", "null"})
_MISSING_NUMBER = _MISSING | {"none", "-", "–", "—", "?", "."}  # among words these may be names of classes
_GAPS = " \xa0\u202f\u2009'’"
_LARGEST = 3.4e38  # of float32


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(?P<gap>[{thousands}{_GAPS}])\d{{3}}((?P=gap)\d{{3}})*(?![eE]))"
    return re.compile(rf"[+\-−]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+\-−]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("−", "-", "," + _GAPS),
    ",": str.maketrans("−,", "-.", "." + _GAPS),
}


def is_missing(cell: str, *, among_numbers: bool = False) -> bool:
    return cell != "Na" and cell.casefold() in (_MISSING_NUMBER if among_numbers else _MISSING)


def is_bound(cell: str) -> bool:
    return cell.startswith(("<", ">", "≤", "≥")) and not is_missing(cell)


def look_like_names(distinct: int, rows: int) -> bool:
    """Whether there are too many different texts in these rows for them to be classes."""
    return distinct > max(MAX_NUMBERED_CLASSES, rows / 2)


@lru_cache(maxsize=4096)
def marks_of(cell: str) -> frozenset[str]:
    """The decimal marks under which the cell is a number: none, one or both."""
    return frozenset(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell))


def evident_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    return {mark for cell in cells if len(marks := marks_of(cell.strip())) == 1 for mark in marks}


def parse_numbers(
    cells: Sequence[str], place: Callable[[int], str], *, decimal: str | None = None, evident: Iterable[str] = ()
) -> list[float]:
    """The values of a column of stripped cells, with NaN where one is missing.

    `place(i)` names cell i in a message. `evident` are the marks of the file's other columns, which settle `1,234`.
    """
    marks = {i: marks_of(cell) for i, cell in enumerate(cells) if not is_missing(cell, among_numbers=True)}
    if bad := [i for i, found in marks.items() if not found]:
        raise not_a_number(cells, bad, place)
    if decimal is None:
        decimal = _decimal_mark(cells, marks, place, set(evident))
    values = [math.nan] * len(cells)
    for i, found in marks.items():
        if decimal not in found:
            raise HolderError(
                f"{place(i)}: {cells[i]!r} is not a number with the decimal mark {decimal!r}. Correct it."
            )
        values[i] = float(cells[i].translate(_PLAIN[decimal]))
        if abs(values[i]) > _LARGEST:
            raise HolderError(f"{place(i)}: {cells[i]!r} is beyond {_LARGEST:g}. Use a larger unit or a logarithm.")
    return values


def not_a_number(cells: Sequence[str], bad: Sequence[int], place: Callable[[int], str]) -> HolderError:
    cell = cells[bad[0]]
    cause = "is a bound, not a number" if is_bound(cell) else "is not a number"
    drop = " dataset.mixed_values=drop leaves out all bounds." if is_bound(cell) else ""
    others = f" The column has {len(bad):,} such cells." if len(bad) > 1 else ""
    return HolderError(
        f"{place(bad[0])}: {cell[:60]!r} {cause}.{others} Write a plain number, or empty the cell to leave it out."
        f"{drop} If the column holds names of classes, set dataset.task=classification."
    )


def _decimal_mark(
    cells: Sequence[str], marks: dict[int, frozenset[str]], place: Callable[[int], str], evident: set[str]
) -> str:
    point, comma = (next((i for i, found in marks.items() if found == {mark}), None) for mark in ".,")
    if point is not None and comma is not None:
        raise HolderError(
            f"{place(point)}: {cells[point]!r} has a decimal point, but {cells[comma]!r} ({place(comma)}) has a decimal"
            " comma. Use one of them throughout."
        )
    if point is not None or comma is not None:
        return "." if comma is None else ","
    doubt = next((i for i in marks if "," in cells[i]), None)
    if doubt is not None and len(evident) == 1:
        return evident.pop()
    if doubt is None and "," in evident:
        doubt = next((i for i in marks if "." in cells[i]), None)
    if doubt is not None:
        raise HolderError(
            f"{place(doubt)}: in {cells[doubt]!r} the mark may set off decimals or thousands. Say which with"
            " dataset.decimal=point or dataset.decimal=comma."
        )
    return "."
