"""SDF files. RDKit reads each molecule; the properties are read here, so that a bad record keeps its own."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from holder.data.user.readers.chemistry import MolBlock, molecular_graph
from holder.data.user.readers.columns import distinct, folded
from holder.data.user.readers.source import Repeated, Row, Source
from holder.support.text import lines

_PROPERTY = re.compile(r">.*?<(.*)>")
_FIELD_NUMBER = re.compile(r">.*?\b(DT\d+)\b")
_COUNTS = re.compile(r"[ \d]{6}.*[vV][23]000\s*$")


def open_sdf(path: Path, text: str) -> Source:
    """The columns are `title`, the first line of a record, and every property that any record has."""
    names: dict[str, str] = {}
    count = 0
    for _, record in _records(text):
        count += 1
        for name, _value in _properties(record):
            names.setdefault(folded(name), name)
    columns = distinct(["molecule title" if "title" in names else "title", *names.values()])

    def records() -> Iterator[Row]:
        for line, record in _records(text):
            title, block = _molecule(record)
            values: dict[str, dict[str, None]] = {}
            for name, value in _properties(record):
                values.setdefault(folded(name), {})[value] = None
            reason = None
            if sum(map(_is_end, record)) > 1:
                reason = "The record holds several molecules: a line of $$$$ is missing between them."
            yield Row(str(path), line, (title, *(_cell(values.get(name, ())) for name in names)), block, reason=reason)

    return Source(path, "molecules", tuple(columns), count, records, molecular_graph)


def _cell(values: Iterable[str]) -> str:
    filled = list(filter(None, values))
    return Repeated("\n".join(filled)) if len(filled) > 1 else "".join(filled)


def _records(text: str) -> Iterator[tuple[int, list[str]]]:
    start, record = 1, []
    for number, line in enumerate(lines(text), 1):
        if line.strip() != "$$$$":
            record.append(line.rstrip("\n"))
            continue
        if any(map(str.strip, record)):
            yield start, record
        start, record = number + 1, []
    if any(map(str.strip, record)):
        yield start, record


def _is_end(line: str) -> bool:
    return line.startswith("M  END")


def _molecule(record: list[str]) -> tuple[str, MolBlock]:
    """The title and the molfile. Editors add and remove blank lines, so it is found by its counts line."""
    counts = next((i for i, line in enumerate(record) if _COUNTS.match(line)), 3)
    title, program, _ = ["", "", "", *record[:counts]][-3:]
    table = [line for line in record[counts:] if line.strip()]
    end = next((i + 1 for i, line in enumerate(table) if _is_end(line)), len(table))
    return title.rstrip(), MolBlock("\n".join(["", program, "", *table[:end], ""]))


def _properties(record: list[str]) -> list[tuple[str, str]]:
    """A header gives a <name>, a field's number such as DT12, or neither. A value may start with > too."""
    found: list[tuple[str, list[str]]] = []
    for above, line in pairwise(record):
        if match := _PROPERTY.match(line) or _FIELD_NUMBER.match(line):
            found.append((match[1].strip(), []))
        elif line.startswith(">") and not above.strip() and found and found[-1][1]:
            found.append(("", []))
        elif found and line.strip():
            found[-1][1].append(line.rstrip())
    return [(name, "\n".join(value)) for name, value in found]
