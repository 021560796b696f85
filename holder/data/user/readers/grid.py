"""Delimited text and workbooks as numbered rows of cells, before anything is known about a header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from holder.support import text as texts
from holder.support.errors import HolderError

NumberedCells = tuple[int, list[str]]

MAX_CELLS = 20_000_000  # in a workbook or a Parquet file

# The block that follows a CXSMILES after a space, as in `C[C@H](N)CO |&1:1,3|`. No separator inside it divides cells.
EXTENSION = re.compile(r' \|(r|(?=[^|\s]*[:$(])[^|\t\n]*)\|(?=[\s,;"]|$)')
_HIDDEN = "\ue000"  # a private character, which stands for the separator while the line is split


@dataclass(frozen=True)
class Grid:
    """The rows of a text file, or of one sheet of a workbook. Blank rows are left out."""

    rows: Callable[[], Iterator[NumberedCells]]
    sheet: str | None = None
    counted: str = "line"
    has_names: bool = False  # the format itself says that the first row is the header


def delimited_rows(text: str, path: Path, separator: str) -> Iterator[NumberedCells]:
    record: list[str] = []

    def feed() -> Iterator[str]:
        for line in texts.lines(text):
            if separator != "|" and " |" in line:
                line = EXTENSION.sub(lambda block: block[0].replace(separator, _HIDDEN), line)
            record.append(line.strip() + "\n" if separator == " " else line)
            yield record[-1]

    number = 1
    try:
        for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            if len(record) > 1:  # a stray quote would swallow the rows below it
                next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
            # pandas writes "" for the empty cell of a table with one column.
            if any(map(str.strip, cells)) or record[0].strip() == '""':
                yield number, [cell.replace(_HIDDEN, separator) for cell in cells]
            number += len(record)
            record.clear()
    except csv.Error:
        raise HolderError(
            f"{path}, line {number}: a quote is not closed, or a cell has more than {csv.field_size_limit():,}"
            ' characters. Inside a quoted cell, write a quote as "".'
        ) from None


def workbook_grids(path: Path, data: bytes) -> list[Grid]:
    """The visible sheets. A formula gives its saved result, or its own text if it was never computed."""
    try:
        _measure_workbook(data, path)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            sheets = _sheets(data, path, results=False)
            if any(cell.startswith("=") for rows in sheets.values() for _, cells in rows for cell in cells):
                sheets = {
                    name: _computed(sheets[name], rows) for name, rows in _sheets(data, path, results=True).items()
                }
    except (HolderError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise
        raise HolderError(
            f"{path} is not a readable xlsx workbook ({error}). Save it again, as xlsx with no password or as CSV."
        ) from None
    filled = {name: [row for row in rows if any(map(str.strip, row[1]))] for name, rows in sheets.items()}
    return [Grid(rows.__iter__, name, "row") for name, rows in filled.items()]


def check_cells(count: int, path: Path) -> None:
    if count > MAX_CELLS:
        raise HolderError(f"{path} has more than {MAX_CELLS:,} cells. Save only the columns that are needed, or CSV.")


def _measure_workbook(data: bytes, path: Path) -> None:
    """Refuse one that is too large at once: openpyxl would take minutes to reach the limit."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        texts.check_size(sum(member.file_size for member in archive.infolist()), path, texts.MAX_BYTES)
        sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        check_cells(sum(sheet.count(b"<c ") + sheet.count(b"<c>") for sheet in sheets), path)


def _sheets(data: bytes, path: Path, *, results: bool) -> dict[str, list[NumberedCells]]:
    from openpyxl import load_workbook

    sheets: dict[str, list[NumberedCells]] = {}
    size = characters = checked = 0
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=results).worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # some writers state a wrong size, and rows past it would be lost
        rows = sheets[sheet.title] = []
        for number, cells in enumerate(sheet.iter_rows(), 1):
            size += len(cells) or 1
            check_cells(size, path)
            rows.append((number, [_cell_text(cell) for cell in cells]))
            characters += sum(map(len, rows[-1][1]))  # a text that many cells share is stored once
            if characters > checked:
                texts.check_size(characters, path, texts.MAX_BYTES)
                checked = characters + texts.MAX_BYTES // 100
    return sheets


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return " " if cell.data_type == "str" else ""  # a formula whose result is empty text did get computed
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if cell.data_type == "f" and not isinstance(cell.value, str):
        return "=(array formula)"
    return str(cell.value).removesuffix(" 00:00:00")


def _computed(formulas: list[NumberedCells], results: list[NumberedCells]) -> list[NumberedCells]:
    return [
        (number, [result or formula for formula, result in zip_longest(written, computed, fillvalue="")])
        for (number, written), (_, computed) in zip(formulas, results, strict=True)
    ]
