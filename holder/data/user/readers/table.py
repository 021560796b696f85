"""Tables of molecules: finding the header and the SMILES column in CSV, TSV, .smi and xlsx files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile, zip_longest
from pathlib import Path

from holder.data.user.readers.chemistry import is_smiles, molecular_graph, mostly_smiles
from holder.data.user.readers.columns import distinct, find_column, folded
from holder.data.user.readers.grid import EXTENSION, Grid, delimited_rows
from holder.data.user.readers.source import Row, Source
from holder.support.errors import HolderError
from holder.support.text import SAMPLE_LINES, content_lines, guess_separator, lines

MAX_TITLE_ROWS = 100
_SAMPLE = 30


@dataclass(frozen=True)
class _Header:
    grid: Grid
    position: int  # among the grid's rows
    line: int
    cells: list[str]
    below: list[list[str]]  # a sample
    named: int  # 2 if a cell is the SMILES column's name, 1 if one only contains "smiles"

    @property
    def fit(self) -> tuple[bool, bool, int]:
        """How much its sheet looks like a table of molecules."""
        return self.named > 0, bool(self.below), self.named


def open_delimited(
    path: Path, text: str, separators: str, smiles_column: str | None, usual_column: str | None
) -> Source:
    """Read text whose cells are divided by one of `separators`."""
    top = [EXTENSION.sub("", line) for line in islice(filter(str.strip, lines(text)), SAMPLE_LINES)]

    def named(line: str, separator: str) -> int:
        return _named([cell.strip().strip('"') for cell in line.split(separator)], smiles_column or usual_column)

    # The header tells most: titles above it do not count, nor do separators that leave the column's name uncut.
    above = top[:MAX_TITLE_ROWS]
    choices = "".join(s for s in separators if any(named(line, s) == 2 for line in above)) or separators
    levels = [max(named(line, separator) for separator in choices) for line in above]
    start = levels.index(max(levels)) if levels else 0
    grid = Grid(partial(delimited_rows, text, path, guess_separator(top[start:], choices)))
    return open_table(path, [grid], smiles_column, usual_column)


def open_table(path: Path, grids: Sequence[Grid], smiles_column: str | None, usual_column: str | None) -> Source:
    """Read the grid that looks most like a table. `usual_column` is taken for the SMILES if the table has it."""
    header = _best_header(path, grids, smiles_column or usual_column)
    holding = [] if header.named else _smiles_columns(header)
    if len(holding) == 1:
        header = _top_of(header, holding[0])
    notes = []
    if len(grids) > 1:
        others = ", ".join(repr(grid.sheet) for grid in grids if grid is not header.grid)
        notes.append(f"Only the sheet {header.grid.sheet!r} was read, not {others}.")
    if header.position:
        notes.append(f"The table starts at line {header.line}; the text above it was passed over.")
    names, start = header.cells, header.position + 1
    if len(holding) == 1 and not header.grid.has_names and _has_smiles(names, holding[0]):
        width = max(map(len, [names, *header.below]))
        names, start = ["smiles" if i == holding[0] else "" for i in range(width)], header.position
        notes.append("There is no header, so the columns are named by their numbers.")
    elif described := _pubchem_descriptions(header):
        start += described
        notes.append(f"The {described} RESULT_ rows below the header describe the columns, and were passed over.")

    # A first pass counts the rows, and meets a stray quote before any result is written.
    count, used = 0, {i for i, name in enumerate(names) if name.strip()}
    for _, cells in islice(header.grid.rows(), start, None):
        count += 1
        used.update(i for i, cell in enumerate(cells) if cell.strip())
    width = len(names) if header.grid.sheet is None else max(used) + 1
    kept = sorted(i for i in used if i < width)
    every_name = distinct([*names, *[""] * (width - len(names))])
    columns = [every_name[i] for i in kept]
    smiles = _choose_smiles(
        path, columns, [every_name[i] for i in holding if i < width], smiles_column, usual_column, notes
    )

    def records() -> Iterator[Row]:
        for line, cells in islice(header.grid.rows(), start, None):
            reason = None
            if any(map(str.strip, cells[width:])):
                reason = f"The row has {len(cells)} cells and the header {width}. Quote cells that hold the separator."
                cells = [*cells[: kept[-1]], " | ".join(cells[kept[-1] :])]
            row = tuple(cells[i] if i < len(cells) else "" for i in kept)
            yield Row(str(path), line, row, row[smiles], reason=reason, counted=header.grid.counted)

    return Source(path, "molecules", tuple(columns), count, records, molecular_graph, tuple(notes), columns[smiles])


def has_header(text: str) -> bool:
    """Whether the first line of a SMILES file names its columns."""
    _, first = next(content_lines(text), (0, ""))
    return _named(first.replace(",", " ").replace(";", " ").split(), None) > 0


def open_smi(path: Path, text: str) -> Source:
    """A SMILES file with no header: a molecule a line, and after white space its name."""

    def records() -> Iterator[Row]:
        for number, line in content_lines(text):
            smiles, name = _smiles_and_name(line)
            yield Row(str(path), number, (smiles, name), smiles)

    count = sum(1 for _ in content_lines(text))
    return Source(path, "molecules", ("smiles", "name"), count, records, molecular_graph, smiles_column="smiles")


def is_smi_list(text: str) -> bool:
    """Whether a SMILES file is for `open_smi`. One with a header, with commas, or with ids first is a table."""
    top = [line for _, line in islice(content_lines(text), _SAMPLE)]
    if has_header(text):
        return False
    if mostly_smiles([EXTENSION.sub("", line).split()[0] for line in top]):
        return True
    rows = [re.split(r'[\s,;|"]+', EXTENSION.sub("", line)) for line in top]
    return not any(mostly_smiles(column) for column in islice(zip_longest(*rows, fillvalue=""), 20))


def _smiles_and_name(line: str) -> tuple[str, str]:
    end = len(line.split(None, 1)[0])
    if extension := EXTENSION.match(line.replace("\t|", " |", 1), end):
        return line[:end] + extension[0], line[extension.end() :].strip()
    return line[:end], line[end:].strip()


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _named(cells: list[str], wanted: str | None) -> int:
    names = [folded(cell) for cell in cells]
    return 2 if "smiles" in names or (wanted and folded(wanted) in names) else int(any("smiles" in n for n in names))


def _best_header(path: Path, grids: Sequence[Grid], wanted: str | None) -> _Header:
    headers: list[_Header] = []
    for grid in grids:
        top = list(islice(grid.rows(), MAX_TITLE_ROWS + _SAMPLE))
        if not any(_filled(cells) for _, cells in top):
            continue
        rows = [cells for _, cells in top]
        named = [_named(cells, wanted) for cells in rows[:MAX_TITLE_ROWS]]
        usual = Counter(map(_filled, rows[-_SAMPLE:])).most_common(1)[0][0]
        # A name alone in a row, over a wider table, is a title; far down, it is a cell of the data.
        first_full = next(i for i, cells in enumerate(rows) if _filled(cells) >= usual)
        candidates = [i for i, name in enumerate(named) if name == 2 or (name and 2 * _filled(rows[i]) > usual)]
        candidates = [i for i in candidates if named[i] == 2 or i <= first_full + 5]
        position = max(candidates, key=lambda i: (named[i], _filled(rows[i]), -i), default=first_full)
        if grid.has_names:
            position, candidates = 0, [0]
        below = rows[position + 1 : position + 1 + _SAMPLE]
        headers.append(_Header(grid, position, *top[position], below, named[position] if candidates else 0))
    if not headers:
        raise HolderError(f"{path} is empty. It needs a header with a `smiles` column, and a molecule in each row.")
    return max(headers, key=lambda header: header.fit)


def _pubchem_descriptions(header: _Header) -> int:
    """How many rows below the header describe the columns, as in PubChem's assay tables."""
    tags = [column for column, name in enumerate(header.cells) if folded(name) == "pubchemresulttag"]

    def describes(cells: list[str]) -> bool:
        return any(cell.startswith("RESULT_") for column, cell in enumerate(cells) if column in tags)

    return len(list(takewhile(describes, header.below)))


def _smiles_columns(header: _Header) -> list[int]:
    """The columns that mostly hold SMILES, or else those that hold reactions, which then get their own message."""
    from holder.data.molecules import is_reaction

    columns = list(zip_longest(header.cells, *header.below, fillvalue=""))[: len(header.cells)]
    found = [i for i, cells in enumerate(columns) if mostly_smiles(cells)]
    return found or [i for i, cells in enumerate(columns) if 2 * sum(map(is_reaction, cells)) >= len(cells)]


def _has_smiles(cells: list[str], column: int) -> bool:
    return column < len(cells) and is_smiles(cells[column])


def _top_of(header: _Header, column: int) -> _Header:
    """Go up from the first full row: a header, and molecules too, may have empty cells."""
    for line, cells in reversed(list(islice(header.grid.rows(), header.position))):
        heads = len(cells) == len(header.cells) and _filled(cells) > 1
        if not _has_smiles(header.cells, column) or not (heads or _has_smiles(cells, column)):
            break
        header = _Header(header.grid, header.position - 1, line, cells, [header.cells, *header.below], 0)
    return header


def _choose_smiles(
    path: Path, columns: list[str], holding: list[str], given: str | None, usual: str | None, notes: list[str]
) -> int:
    if given is not None:
        return find_column(given, columns, path)
    named = [column for column in columns if "smiles" in folded(column)]
    exact = [name for name in (usual, "smiles") if name and folded(name) in map(folded, columns)]
    choices = exact[:1] or named or holding
    if len(choices) != 1:
        cause = "has several columns of SMILES" if choices else "has no column of SMILES that can be recognised"
        raise HolderError(
            f"{path} {cause}. Name one with dataset.smiles_column or --smiles-column. Its columns are:"
            f" {', '.join(columns)[:2000]}."
        )
    position = find_column(choices[0], columns, path)
    if len(named) != 1:
        notes.append(f"The molecules were read from the column {columns[position]!r}.")
    return position
