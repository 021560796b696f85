"""Nodes that NetworkX wrote as tuples, such as `(0, 1)`. They hold commas and spaces, but have no quotes."""

import re
from pathlib import Path

from holder.data.user.readers.network.shapes import NUMBER
from holder.support.errors import HolderError

_INSIDE = r'[^()"]'
for _ in range(3):  # the nodes of a line graph are tuples of tuples
    _INSIDE = rf'(?:[^()"]|\({_INSIDE}*\))'
TUPLE = rf'\((?=[^)"]*,){_INSIDE}*\)'
_FIRST = re.compile(rf"\s*({TUPLE})(?![^\s,;:])")
_WEIGHT = re.compile(rf"[\s,;:]+({NUMBER.pattern}|\{{.*\}})[\s,;]*")
# A whole cell, by the line's separator. Between tabs or semicolons, a name may hold spaces and commas beside a tuple.
_CELLS = {
    ends: re.compile(rf'"[^"]*"|\{{.*\}}|(?<![^{ends}])( *)({TUPLE})(?= *(?:[{ends}:]|$))')
    for ends in ("\t", ";", " ,")
}


def quote_tuples(lines: list[str], path: Path) -> list[str]:
    """Quote each cell that is a tuple, if half of the lines or more begin with one."""
    firsts = list(map(_FIRST.match, lines))
    if not lines or 2 * sum(map(bool, firsts)) < len(lines):
        return lines
    if all(first and "\t" not in first.string and _WEIGHT.fullmatch(first.string, first.end()) for first in firsts):
        raise HolderError(
            f"{path}: {lines[0].strip()[:80]!r} may be an edge and its weight, or two nodes. Write an edge as `0 1`"
            " with no brackets, or quote a node that is a tuple."
        )
    return [_CELLS["\t" if "\t" in line else ";" if ";" in line else " ,"].sub(_quoted, line) for line in lines]


def _quoted(cell: re.Match[str]) -> str:
    return f'{cell[1]}"{cell[2]}"' if cell[2] else cell[0]


def notes_on_brackets(rows: list[list[str]]) -> list[str]:
    """A bracket that opens in one cell and closes in a later one shows that a separator has cut a name."""
    for cells in rows:
        opened = [cell for cell in cells[:-1] if "(" in cell and cell.count("(") > cell.count(")")]
        if opened and any(cell.count(")") > cell.count("(") for cell in cells):
            return [f"{opened[0][:80]!r} was read as a whole cell. If it begins a longer name, quote that name."]
    return []
