"""A text file with one row of numbers a line and no header, as the TU and OGB layouts use."""

import io
import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from holder.data.io.archive import Archive
from holder.data.io.numbers import is_missing
from holder.support import text as texts
from holder.support.errors import HolderError
from holder.support.resources import require_memory
from holder.support.text import decode, guess_separator

BLANK = ' \t,;"'  # all that a line with no value holds

Holds = Literal["integers", "features", "targets"]

_ONE_READING = re.compile(r"\.|,(?!\d)|(?<!\d),|,[^,\n]*,")  # no column of decimal commas has these
_DECIMALS_ONLY = re.compile(r",0\d|-0,")  # and no two columns of integers these
_NOT_BINARY = re.compile(r"[2-9-]|\d\d")
_QUOTED_DECIMAL = re.compile(r'"([+-]?\d+),(\d+(?:[eE][+-]?\d+)?)"')
_TABBED = re.compile(r"\w\t+[+-]?\w")
_OTHER_SEPARATOR = re.compile(r",[ \t]|\w +[+-]?\w")


@dataclass(frozen=True)
class NumberTable:
    """The rows of the file at `place`."""

    place: str
    values: np.ndarray  # float64 [rows, columns]
    lines: list[int] | None = None  # the line of each row; None if every line is one

    def require(self, good: np.ndarray, rule: str) -> None:
        """Refuse the first row in which `good` [rows] or [rows, columns] is not all true."""
        if not good.all():
            row = int(np.argwhere(~good)[0, 0])
            found = ", ".join(f"{value:.12g}" for value in self.values[row, :10])
            line = row + 1 if self.lines is None else self.lines[row]
            raise HolderError(f"{self.place}, line {line} holds {found}. {rule}")

    def require_rows(self, count: int, what: str) -> "NumberTable":
        require_lines(self.place, len(self.values), count, what)
        return self

    def integers(self, columns: int | None = None) -> np.ndarray:
        if not len(self.values):
            return np.empty((0, columns or 1), np.int64)
        if columns is not None:
            self.require(np.array([self.values.shape[1] == columns]), f"Each line must hold {columns} number(s).")
        self.require((self.values == self.values.round()) & (abs(self.values) < 2**53), "Whole numbers are needed.")
        return self.values.astype(np.int64)

    def floats(self, *, missing: bool = False, dtype: torch.dtype = torch.float32) -> Tensor:
        """With NaN only if `missing` allows it."""
        finite = abs(self.values) <= np.finfo(np.float32).max
        self.require(finite | (missing & np.isnan(self.values)), "Finite numbers are needed, within the float32 range.")
        return torch.from_numpy(self.values).to(dtype)


def require_lines(place: str, lines: int, count: int, what: str) -> None:
    if lines != count:
        raise HolderError(f"{place} has {lines:,} lines, and there are {count:,} {what}. It needs one line for each.")


def read_text(archive: Archive, name: str) -> str:
    """The text with Unix line ends, less the last one."""
    content = archive.read(name)
    require_memory(12 * len(content), f"Reading {archive.place(name)}", "Use fewer graphs.")
    return decode(content, archive.place(name)).removesuffix("\n")


def numbered_rows(text: str, count: int | None) -> list[tuple[int, str]]:
    """The lines that are rows, with their numbers. A blank one is a row only if it takes that to have `count` rows."""
    lines = list(enumerate(text.split("\n"), 1)) if text else []
    filled = [(number, line) for number, line in lines if line.strip(BLANK)]
    needed = count is not None and len(filled) < count <= len(lines) and (not filled or filled[-1][0] <= count)
    return lines[:count] if needed else filled


def uses_decimal_comma(archive: Archive, edges: str | None) -> bool | None:
    """What the file of edges suggests for the others: a file with one column cannot show its separator."""
    start = b"" if edges is None else archive.read(edges)[:200]
    return True if b";" in start else False if b"," in start else None


def read_table(
    archive: Archive, name: str, rows: int | None = None, *, holds: Holds = "integers", usual: bool | None = None
) -> NumberTable:
    """Read cells divided by commas, semicolons or white space. An empty cell or NA gives NaN.

    `rows` is how many are expected. Where a file of features or targets reads both ways, `usual` says whether the
    dataset's other files suggest that "1,5" is one number.
    """
    text, place = read_text(archive, name), archive.place(name)
    if not text.strip():
        return NumberTable(place, np.empty((0, 1)))
    text = _QUOTED_DECIMAL.sub(r"\1.\2", text) if '"' in text and holds != "integers" else text
    separator = _separator(text, holds)
    if separator in ";\t":
        if "." in text and "," in text:
            raise HolderError(f"{place} has both points and commas in its numbers. Use one of them, for decimals only.")
        text = text.replace(",", ".").replace(separator, ",")
    elif "," in text and holds != "integers" and _is_one_column(text, holds, usual, place):
        text = text.replace(",", ".")
    delimiter = "," if "," in text else None
    values = _at_once(text.rstrip(), delimiter)
    if values is not None and len(values) >= (rows or 0):
        empty = np.isnan(values)
        if not empty[:, -1].all() and (len(values) == rows or not empty.all(axis=1).any()):
            return NumberTable(place, values)
    return _line_by_line(numbered_rows(text, rows), delimiter, place)


def _separator(text: str, holds: Holds) -> str:
    """A semicolon, a tab, or else a comma. Tabs that merely stand for spaces are no separator."""
    tabs_divide = "\t" in text and (
        ("," in text and bool(_TABBED.search(text))) or (holds != "integers" and _tabs_mark_empty_cells(text))
    )
    choices = [choice for choice, possible in ((";", ";" in text), ("\t", tabs_divide)) if possible]
    return guess_separator(islice(texts.lines(text), texts.SAMPLE_LINES), "".join(choices) or ",")


def _tabs_mark_empty_cells(text: str) -> bool:
    """Whether all lines have as many tabs, and differ in their empty cells. Other tabs only divide, indent or align."""
    if "\t" not in text or _OTHER_SEPARATOR.search(text):
        return False
    lines = [line for line in text.split("\n") if line.strip(BLANK)]
    filled = {tuple(map(bool, line.replace(" ", "").split("\t"))) for line in lines}
    return len(filled) > 1 and len(set(map(len, filled))) == 1


def _is_one_column(text: str, holds: Holds, usual: bool | None, place: str) -> bool:
    """Whether the commas are decimal marks."""
    if _ONE_READING.search(text):
        return False
    if _DECIMALS_ONLY.search(text):
        return True
    # Targets are often pasted from another program, so the other files only count where the values agree with them.
    if usual is None or (holds == "targets" and usual != bool(_NOT_BINARY.search(text))):
        raise HolderError(f"In {place}, a comma may be a decimal mark or divide two columns. Write 1.5, or 1, 5.")
    return usual


def _at_once(text: str, delimiter: str | None) -> np.ndarray | None:
    """The values of a regular file, one row a line."""
    text = f"\n{text}\n"
    for gap in (",,", ",,", "\n,", ",\n", "\n\n", "\n\n"):  # spell out what NumPy would refuse or skip
        text = text.replace(gap, f"{gap[0]}nan{gap[1]}")
    try:
        values = np.loadtxt(io.BytesIO(text.encode()), delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if len(values) == text.count("\n") - 1 else None


def _line_by_line(lines: list[tuple[int, str]], delimiter: str | None, place: str) -> NumberTable:
    split = [[cell.strip().strip('"') for cell in line.split(delimiter)] for _, line in lines]
    widths = [max((column for column, cell in enumerate(cells, 1) if cell), default=0) for cells in split]
    width = max([1, *widths])  # separators past the last filled column add none
    values = np.full((len(lines), width), np.nan)
    for row, ((number, line), cells) in enumerate(zip(lines, split, strict=True)):
        try:
            found = [np.nan if is_missing(cell, among_numbers=True) else float(cell) for cell in cells[:width]]
        except ValueError:
            raise HolderError(
                f"{place}, line {number} holds {line[:60]!r}. Only numbers are allowed, with no header."
            ) from None
        if widths[row] and len(found) < width:
            raise HolderError(
                f"{place}, line {number} has {len(found)} value(s), and line {lines[widths.index(width)][0]} has "
                f"{width}. Every line needs the same number."
            )
        values[row, : len(found)] = found
    return NumberTable(place, values, [number for number, _ in lines])
