"""A text file with one row of numbers a line and no header, as the TU and OGB layouts use."""

import codecs
import io
import re
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from holder.data.archive import Archive
from holder.support.errors import HolderError
from holder.support.resources import require_memory

MISSING = frozenset({"", '""', "na", "n/a", "nan", "none", "null"})

_TWO_READINGS = re.compile(r"-?\d+(,\d+)?")


@dataclass(frozen=True)
class NumberTable:
    """Row i is line i + 1 of the file at `place`."""

    place: str
    values: np.ndarray  # float64 [rows, columns]

    def require(self, good: np.ndarray, rule: str) -> None:
        """Refuse the first row in which `good` [rows] or [rows, columns] is not all true."""
        if not good.all():
            row = int(np.argwhere(~good)[0, 0])
            found = ", ".join(f"{value:.12g}" for value in self.values[row, :10])
            raise HolderError(f"{self.place}, line {row + 1} holds {found}. {rule}")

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

    def floats(self, *, missing: bool = False) -> Tensor:
        """As float32, with NaN only if `missing` allows it."""
        finite = abs(self.values) <= np.finfo(np.float32).max
        self.require(finite | (missing & np.isnan(self.values)), "Finite numbers are needed, within the float32 range.")
        return torch.from_numpy(self.values).float()


def require_lines(place: str, lines: int, count: int, what: str) -> None:
    if lines != count:
        raise HolderError(f"{place} has {lines:,} lines, and there are {count:,} {what}. It needs one line for each.")


def read_text(archive: Archive, name: str) -> str:
    """The text with Unix line ends, less the blank lines at its end."""
    content = archive.read(name)
    require_memory(12 * len(content), f"Reading {archive.place(name)}", "Use fewer graphs.")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip(" \n")


def read_table(archive: Archive, name: str, *, decimal_comma: bool | None = False) -> NumberTable:
    """Read cells divided by commas, semicolons or white space. An empty cell or NA gives NaN.

    `decimal_comma` says whether "1,5" is one number. With None, a file that reads both ways is refused.
    """
    text, place = read_text(archive, name), archive.place(name)
    if not text.strip():
        return NumberTable(place, np.empty((0, 1)))
    if decimal_comma is None and "," in text and all(map(_TWO_READINGS.fullmatch, text.split("\n"))):
        raise HolderError(f"In {place}, a comma may be a decimal mark or divide two columns. Write 1.5, or 1, 5.")
    if decimal_comma or ";" in text:
        text = text.replace(",", ".").replace(";", ",")
    delimiter = "," if "," in text else None
    # Spell out empty cells and lines, which NumPy would refuse and skip.
    text = f"\n{text.rstrip()}\n"
    for gap in (",,", ",,", "\n,", ",\n", "\n\n", "\n\n"):
        text = text.replace(gap, f"{gap[0]}nan{gap[1]}")
    try:
        values = np.loadtxt(io.BytesIO(text.encode()), delimiter=delimiter, comments=None, ndmin=2)
        if len(values) == text.count("\n") - 1:
            return NumberTable(place, values)
    except ValueError:
        pass
    return NumberTable(place, _line_by_line(text[1:-1], delimiter, place))


def _line_by_line(text: str, delimiter: str | None, place: str) -> np.ndarray:
    rows: list[list[float]] = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip().strip('"') for cell in line.split(delimiter)] or [""]
        try:
            rows.append([np.nan if cell.lower() in MISSING else float(cell) for cell in cells])
        except ValueError:
            raise HolderError(
                f"{place}, line {number} holds {line[:60]!r}. Only numbers are allowed, with no header."
            ) from None
        if len(cells) != len(rows[0]):
            raise HolderError(
                f"{place}, line {number} has {len(cells)} value(s), and line 1 has {len(rows[0])}. "
                "Every line needs the same number, and none may be blank."
            )
    return np.array(rows)
