"""A booktabs table that fits a paper's column, without being scaled down.

Long labels wrap, or stand above their row. Columns that do not fit go into further blocks below, and rows that pass a
page into further floats.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from holder.studies.tables import Table
from holder.support.files import write_text
from holder.support.latex import escape
from holder.support.plots import COLUMN_INCHES, is_for_paper

# Lengths are in points, for Computer Modern at 8 points, which is wider than Times.
_COLUMN = COLUMN_INCHES * 72
_GAP = 6.0  # between two columns
_MIN_LABEL = 50.0  # labels wrap to this width before the columns are split into blocks
_MAX_CELL = 110.0  # longer text wraps
_LINES_A_PAGE = 56
_WIDTHS = {" .,:;'!|il[]": 2.5, "fjt()-rI": 3.4, "mwMW%@": 8.0, "±≥≤+−=<>×": 6.7}


@dataclass(frozen=True)
class PaperRow:
    label: str
    cells: Sequence[str] = ()  # none for a heading
    marks: Sequence[str] = ()  # for each cell a superscript, which the notes explain
    indented: bool = False


@dataclass(frozen=True)
class PaperTable:
    title: str
    header: Sequence[str]  # of the cells
    lines: Sequence[PaperRow]
    notes: Sequence[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        write_text(path, self.latex())

    def latex(self) -> str:
        unnumbered = re.sub(r"^(Table|Figure) \d+: (.)", lambda match: match[2].upper(), self.title)
        title = _breakable(unnumbered.rstrip("."), _COLUMN)
        text = [r"% Needs \usepackage{booktabs}"]
        pages = self._pages()
        for number, page in enumerate(pages):
            text += [r"\begin{table}[tp]", *([r"\addtocounter{table}{-1}"] if number else [])]
            text.append(rf"\caption{{{title}{' (continued)' if number else ''}.}}")
            text += [r"\centering\fontsize{8}{9.5}\selectfont", rf"\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}"]
            for block in page:
                text += [r"\par\medskip", *block]
            if self.notes and number == len(pages) - 1:
                notes = _breakable(" ".join(self.notes), _COLUMN)
                text += [
                    r"\par\smallskip",
                    rf"\parbox{{\linewidth}}{{\raggedright\fontsize{{7}}{{8}}\selectfont {notes}}}",
                ]
            text.append(r"\end{table}")
        return "\n".join(text) + "\n"

    def _pages(self) -> list[list[list[str]]]:
        """For each float, its tabulars."""
        widths = [self._cell_width(column) for column in range(len(self.header))]
        wanted = max((_width(line.label) + 8 * line.indented for line in self.lines if line.cells), default=0)
        blocks = _blocks(widths, _COLUMN - min(wanted, _MIN_LABEL))
        label = min(wanted + 2, _COLUMN - max(sum(widths[column] + _GAP for column in block) for block in blocks))
        room = _LINES_A_PAGE - math.ceil(_width(" ".join(self.notes)) / _COLUMN * 0.8)
        pages, used = list[list[list[str]]]([[]]), 0
        for block in blocks:
            for lines, height in self._parts(label, max(room, 12)):
                if used and used + height > room:
                    pages.append([])
                    used = 0
                pages[-1].append(self._tabular(lines, label, {column: widths[column] for column in block}))
                used += height
        return pages

    def _parts(self, label: float, room: int) -> list[tuple[list[PaperRow], int]]:
        """The lines in runs that fit a page, each with its height. A heading is repeated in the next run."""
        parts: list[tuple[list[PaperRow], int]] = []
        lines, height, heading = list[PaperRow](), 4, None
        for line in self.lines:
            rows = _rows(line.label, label if line.cells else _COLUMN)
            if line.cells and _stands_above(line.label, label):
                rows = 1 + _rows(line.label, _COLUMN)
            if height + rows + (0 if line.cells else 3) > room and lines and not line.indented:
                parts.append((lines, height))
                lines, height = [heading] if heading and line.cells else [], 5
            heading = heading if line.cells else line
            lines.append(line)
            height += rows
        return [*parts, (lines, height)]

    def _cell_width(self, column: int) -> float:
        cells = [_width(_text(line, column)) + 0.8 * _width(_mark(line, column)) for line in self.lines if line.cells]
        words = map(_width, self.header[column].split())  # a header wraps
        return min(max([*cells, *words], default=0) + 1, _MAX_CELL)

    def _tabular(self, lines: Sequence[PaperRow], label: float, widths: dict[int, float]) -> list[str]:
        header = [_boxed(self.header[column], width, "b", r"\centering") for column, width in widths.items()]
        text = [rf"\begin{{tabular}}{{@{{}}l{'c' * len(widths)}@{{}}}}", r"\toprule", _row(["", *header]), r"\midrule"]
        for line in lines:
            across = rf"\multicolumn{{{len(widths) + 1}}}{{@{{}}l@{{}}}}"
            if not line.cells:
                text += [r"\addlinespace[2pt]", _row([rf"{across}{{\itshape {_boxed(line.label, _COLUMN)}}}"])]
                continue
            if line.indented and not any(line.cells[column] for column in widths):
                continue
            cells = [_cell(line, column, width) for column, width in widths.items()]
            if _stands_above(line.label, label):
                text += [
                    _row([f"{across}{{{_boxed(line.label, _COLUMN)}}}"]),
                    _row([rf"\hspace*{{{label:.1f}pt}}", *cells]),
                ]
            else:
                text.append(_row([(r"\quad " if line.indented else "") + _boxed(line.label, label), *cells]))
        return [*text, r"\bottomrule", r"\end{tabular}"]


def save_beside_figure(table: Table, stem: Path) -> None:
    """Save a table whose first column holds its labels. Inside `for_paper` it is made to fit the column."""
    if is_for_paper():
        lines = [PaperRow(label, cells) for label, *cells in table.rows]
        PaperTable(table.title, table.header[1:], lines, table.notes).save(stem.with_name(f"{stem.name}.tex"))
    else:
        table.save(stem)


def _blocks(widths: Sequence[float], room: float) -> list[range]:
    """The fewest runs of columns, of about equal length, that each fit into `room`."""
    for count in range(1, len(widths)):
        size = math.ceil(len(widths) / count)
        blocks = [range(start, min(start + size, len(widths))) for start in range(0, len(widths), size)]
        if all(sum(widths[column] + _GAP for column in block) <= room for block in blocks):
            return blocks
    return [range(column, column + 1) for column in range(len(widths))]


def _rows(label: str, width: float) -> int:
    return math.ceil(_width(label) * 1.2 / width) if _width(label) > width else 1


def _stands_above(label: str, width: float) -> bool:
    """Whether a label takes a line of its own, because it would wrap badly beside its cells."""
    return _rows(label, width) > 3 or any(_width(word) > width for word in label.split())


def _text(line: PaperRow, column: int) -> str:
    return re.sub(r"(?<![\w.])-(?=\d)", "−", line.cells[column])  # a minus sign, not a hyphen


def _mark(line: PaperRow, column: int) -> str:
    return line.marks[column] if line.marks else ""


def _cell(line: PaperRow, column: int, width: float) -> str:
    mark = _mark(line, column)
    return _boxed(_text(line, column), width) + (rf"\textsuperscript{{{escape(mark)}}}" if mark else "")


def _boxed(text: str, width: float, position: str = "t", alignment: str = r"\raggedright") -> str:
    """The text, in a box of several lines if it is wider than `width`."""
    if _width(text) <= width:
        return escape(text)
    return rf"\parbox[{position}]{{{width:.1f}pt}}{{{alignment}\strut {_breakable(text, width)}\strut}}"


def _breakable(text: str, width: float) -> str:
    return " ".join(r"\allowbreak{}".join(map(escape, _pieces(word, width))) for word in text.split())


def _pieces(word: str, width: float) -> list[str]:
    """Where a word may break: after the signs in a setting's name, and anywhere in a piece that is still too long."""
    pieces = re.split(r"(?<=[_.=/,])", word) if _width(word) > width else [word]
    return [part for piece in pieces for part in (piece if _width(piece) > width else [piece]) if part]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _width(text: str) -> float:
    """An estimate from above of the printed width."""
    total = 0.0
    for character in text:
        known = next((width for group, width in _WIDTHS.items() if character in group), None)
        if known is None and "U+" in escape(character):
            known = 36.0
        total += known or (6.5 if character.isupper() else 4.25 if character.isdigit() else 4.6)
    return total
