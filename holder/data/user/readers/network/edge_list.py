"""Edge lists: two node names a line, and perhaps a header and further columns."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from string import digits

from holder.data.user.readers.columns import folded
from holder.data.user.readers.network import headers, shapes
from holder.data.user.readers.network.shapes import NUMBER, WEIGHT, NumberedWords, as_number
from holder.data.user.readers.network.tuples import notes_on_brackets, quote_tuples
from holder.data.user.readers.source import MAX_NODES
from holder.support.errors import HolderError
from holder.support.text import SAMPLE_LINES, content_lines, guess_separator, lines

Parsed = tuple[list[list[str]], list[str]]  # each item is a node or the two ends of an edge; and notes

BIPARTITE = r"(%.*\n)*%\s*bip\b"  # KONECT's header

_COMMENT = re.compile(r"#|%|//|sep=.$")
_NO_NAME = re.compile(r"#N/A|#[A-Z/0]+[!?]")  # a spreadsheet's errors
_QUOTED = re.compile(r'"[^"]*"')
_END_COMMENT = re.compile(r'("[^"]*")|\s#\s.*')  # what is quoted stays
_TOTALS = ("total", "total:", "totals", "grandtotal")


class Doubt(str):
    """A note on a second reading. It refuses a whole file, but not a part from which nodes are counted."""


def parse_edge_list(text: str, path: Path, columns: Sequence[str] | None = None) -> Parsed:
    """The two ends of each edge (one name for a node that stands alone on its line), and notes for the user."""
    notes: list[str] = []
    edges, notes = edges_of(split_lines(with_header(text, columns), path, notes), path, notes, chosen=columns)
    if re.match(BIPARTITE, beginning(text)) and {ends[0] for ends in edges} & {ends[-1] for ends in edges}:
        edges = [[f"{side} {name}" for side, name in zip(("left", "right"), ends, strict=False)] for ends in edges]
        notes.append("Under `% bip` each side has its own numbers, so nodes are named `left 1`, `right 1` and so on.")
    return edges, notes


def beginning(text: str) -> str:
    """The first lines, stripped, less those that are blank or start with #."""
    return "".join(f"{line}\n" for _, line in content_lines(text[:20_000]))


def with_header(text: str, chosen: Sequence[str] | None = None) -> str:
    """The text, less the # before a header such as STRING's: the last comment, if it names the nodes' columns."""
    found = re.match(r"(?:[ \t]*(?:#.*)?\n)*?[ \t]*(#)(.*)\n\s*([^#\s].*)", text[:20_000])
    if found is None or any(line.count('"') % 2 for line in found.group(2, 3)):
        return text
    separator = _separator([found[3]])
    names, first = _cells(found[2], separator), _cells(found[3], separator)
    wanted = {folded(word) for word in chosen or () if not word.strip().isdecimal()}
    if wanted:
        is_header = wanted <= set(map(folded, names)) - set(map(folded, first))
        is_header &= separator != " " or len(names) == len(first)
    else:  # between spaces, words such as `from` and `to` may be part of a sentence
        named = headers.end_columns(headers.bare_words(names), [first])
        is_header = bool(named) and separator != " " and len(names) >= len(first) > 2
    return text[: found.start(1)] + text[found.end(1) :] if is_header else text


def parse_counted(text: str, path: Path) -> Parsed:
    """An edge list whose first line gives the number of nodes, and perhaps then that of edges."""
    notes: list[str] = []
    rows = split_lines(text, path, notes)
    counts = shapes.counts_of(rows)
    if counts is None:
        raise HolderError(f"{path} does not begin with the numbers of nodes and edges, such as `4 3`. Check --format.")
    return _counted(rows, *counts, path, notes)


def _counted(rows: list[NumberedWords], size: int, count: int | None, path: Path, notes: list[str]) -> Parsed:
    (number, first), below = rows[0], rows[1:]
    edges, notes = edges_of(below, path, notes)
    names = {name for ends in edges for name in ends}
    start = 0 if "0" in names else 1
    numbered = [str(node) for node in range(start, start + size)] if size <= MAX_NODES else []
    if count not in (None, len(edges), len(edges) / 2) or not (len(names) == size or names < set(numbered)):
        raise HolderError(
            f"{path}, line {number}: the counts {' '.join(first)} do not fit the {len(names):,} nodes and"
            f" {len(edges):,} edges below. Correct the line, or start it with #."
        )
    alone = [[name] for name in numbered if name not in names] if len(names) < size else []
    numbering = f" Nodes are numbered from {start}, and {len(alone):,} have no edge." if alone else ""
    note = f"Line {number} gives counts, and is no edge.{numbering} If it is one, add --format edgelist."
    return edges + alone, [note, *notes]


def edges_of(
    rows: list[NumberedWords], path: Path, notes: list[str], *, chosen: Sequence[str] | None = None, guess: bool = False
) -> Parsed:
    """Read rows as edges between the `chosen` columns. With `guess`, the user has not said that they are edges."""
    if guess:
        shapes.refuse_metis(rows, path)
    header = headers.find_header(rows) if chosen is None else headers.chosen_header(rows, chosen, path)
    columns = [0, 1] if chosen is None or header is not None else [int(word) - 1 for word in chosen]
    if header is not None:
        position, columns = header
        number, names = rows[position]
        if chosen is None and any(WEIGHT.fullmatch(names[column]) for column in columns):
            raise HolderError(f"{path}, line {number}: name the two columns of nodes with --columns U,V.")
        rows, width = rows[position + 1 :], len(names)
        if (
            guess
            and columns == [0, 1]
            and not headers.end_columns(headers.bare_words(names), [cells for _, cells in rows])
        ):
            columns = shapes.ends_beside_ids(rows, names, path)
        above = ", and the text above it was passed over" if position else ""
        notes.append(f"Line {number} is the header{above}: edges join {names[columns[0]]!r} and {names[columns[1]]!r}.")
    elif chosen is not None:
        width = max((len(cells) for _, cells in rows), default=0)
    elif guess and (counts := shapes.evident_counts(rows, path)):
        return _counted(rows, *counts, path, notes)
    else:
        if guess:
            shapes.refuse_ambiguous(rows, path)
        width = _check_plain(rows, path)
    if width > 2:
        notes.append("Only the two ends of each edge are used; weights and other columns are not.")

    edges = []
    for number, cells in rows:
        ends = [cells[column] for column in columns if column < len(cells) and cells[column]]
        if header is not None and len(cells) > width:
            raise HolderError(f"{path}, line {number}: {len(cells)} cells under a header of {width}. Quote the names.")
        if (len(ends) < 2 and (len(cells) > 1 or not ends)) or any(map(_NO_NAME.fullmatch, ends)):
            raise HolderError(f"{path}, line {number}: an edge needs two nodes. Complete the line, or start it with #.")
        if 0 not in columns and folded(cells[0]) in _TOTALS:
            raise HolderError(f"{path}, line {number}: {cells[0]!r} marks a sum, not an edge. Start the line with #.")
        edges.append(ends)
    if edges and all(len(ends) == 1 for ends in edges):
        raise HolderError(f"{path} has one name in each line, and no edge. Write two, such as `a b`.")
    edges = _checked_numbers(edges, rows, path)
    _check_lone_names(edges, rows, path)
    if alone := [number for (number, _), ends in zip(rows, edges, strict=True) if len(ends) == 1]:
        notes.append(f"Lines with one name declare a node and no edge: {len(alone):,}, the first is line {alone[0]}.")
    if (
        header is None
        and len(edges) > 1
        and not NUMBER.fullmatch(edges[0][0])
        and headers.stands_apart(edges[0], edges[1:])
    ):
        doubt = (
            f"Line {rows[0][0]} may be a header, or an edge between {edges[0][0]!r} and {edges[0][-1]!r}, which occur"
            " nowhere else. If it is a header, start it with #."
        )
        stems = {name.rstrip(digits) for ends in edges[1:] for name in ends}  # `n7` is no header over `n8` and `n9`
        unlike = guess and edges[0][0].rstrip(digits) not in stems
        notes.append(Doubt(f"{doubt} {shapes.AS_EDGES}") if unlike else f"{doubt} It was read as an edge.")
    return edges, notes


def split_lines(text: str, path: Path, notes: list[str]) -> list[NumberedWords]:
    """The cells of each line that is no comment."""
    kept: list[tuple[int, str]] = []
    commented = []
    for number, line in enumerate(lines(text), 1):
        if _COMMENT.match(line.strip()) and not _NO_NAME.match(line.strip()):
            commented += [number] if kept and re.match(r"[#%]\w", line.strip()) else []
        elif line.strip():
            kept.append((number, line))
    if commented:
        notes.append(
            f"Lines that start with # or % are comments: {len(commented):,}, such as line {commented[0]}. If a node's"
            " name starts so, quote it."
        )
    content = quote_tuples([_END_COMMENT.sub(r"\1", line) if "#" in line else line for _, line in kept], path)
    separator = _separator(content)
    rows = []
    for (number, _), line in zip(kept, content, strict=True):
        try:
            cells = _cells(line, separator)
        except csv.Error as error:
            raise HolderError(f"{path}, line {number}: {error}. An edge list has one edge a line.") from None
        if cells:
            rows.append((number, cells))
    if "(" in text:
        notes += notes_on_brackets([cells for _, cells in rows])
    return rows


def _cells(line: str, separator: str) -> list[str]:
    if line.count('"') % 2:
        raise csv.Error("a quote is not closed")
    if separator == " ":  # networkx writes a dictionary of attributes after the two ends
        line = " ".join(re.sub(r"\s\{.*\}\s*$", " 1", line).split())
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator(content: list[str]) -> str:
    """What divides the names. A space stands for any white space."""
    # In `a b 0,5` the comma belongs to the weight.
    weighted = re.compile(rf"\s*[^\s,;]+ +[^\s,;]+\s+({NUMBER.pattern}|\{{.*\}})\s*")
    sample = content[:SAMPLE_LINES]
    if all(weighted.fullmatch(_QUOTED.sub("x", line)) for line in sample[1:] or sample):
        return " "
    separator = guess_separator(sample, "\t;, ")
    if separator != "\t":
        return separator
    # Somebody may have typed a space where the other lines have a tab. That is clear if no name holds a space.
    bare = [_QUOTED.sub("x", line).strip() for line in content]
    spaces_divide = any(" " in line for line in bare if "\t" not in line)
    tabs_matter = any(
        not name or " " in name for line in bare if "\t" in line for name in map(str.strip, line.split("\t"))
    )
    return " " if spaces_divide and not tabs_matter else "\t"


def _check_plain(rows: list[NumberedWords], path: Path) -> int:
    """Without a header a line must be two names, then at most a weight and a time. Returns the widest line's cells."""
    way_out = (
        "Start a title with #, quote names that hold spaces, or name the nodes' columns with --columns U,V. For another"
        " layout, add --format adjlist, matrix or counted."
    )
    for position, (number, cells) in enumerate(rows):
        if len(cells) > 4 or not all(NUMBER.fullmatch(cell) for cell in cells[2:]) or len(cells) + position == 1:
            raise HolderError(
                f"{path}, line {number}: {' | '.join(cells)[:80]!r} is not two nodes and a weight. {way_out}"
            )
    return max((len(cells) for _, cells in rows), default=0)


def _check_lone_names(edges: list[list[str]], rows: list[NumberedWords], path: Path) -> None:
    """A line such as `a b` among lines such as `a,c` is more likely an edge than a node with a space in its name."""
    linked = {name for ends in edges if len(ends) == 2 for name in ends}
    for (number, _), ends in zip(rows, edges, strict=True):
        parts = re.split(r"[\s,;]+", ends[0]) if len(ends) == 1 and ends[0] not in linked else []
        if len(parts) > 1 and not linked.isdisjoint(parts):
            raise HolderError(
                f"{path}, line {number}: {ends[0][:80]!r} may be one node, or an edge with another separator than the"
                " other lines have. Use one separator throughout, or write a lone node as an edge to itself."
            )


def _checked_numbers(edges: list[list[str]], rows: list[NumberedWords], path: Path) -> list[list[str]]:
    """Where nodes are numbers, refuse a title or a total among them, and write 1 and 1.0 in one way."""
    worded = [i for i, ends in enumerate(edges) if not all(NUMBER.fullmatch(name) for name in ends)]
    if len(worded) == 1 and len(edges) > 3:
        raise HolderError(
            f"{path}, line {rows[worded[0]][0]}: {' | '.join(edges[worded[0]])[:80]!r} has text, while all other nodes"
            " are numbers. If it is no edge, start it with #; if it is, number its nodes."
        )
    if worded:
        return edges
    spelled: dict[object, str] = {}
    same: dict[str, str] = {}
    for (number, cells), ends in zip(rows, edges, strict=True):
        for name in ends:
            value = as_number(name) or 0
            if value % 1 and len(cells) > 2:
                raise HolderError(
                    f"{path}, line {number}: {name!r} looks like a weight, not a node. Name the nodes' columns with"
                    " --columns U,V."
                )
            first = spelled.setdefault(value, name)
            if first != name and (value % 1 or any(re.search(r"^0\d|[.,]\d{3}$", text) for text in (first, name))):
                raise HolderError(
                    f"{path}, line {number}: {name!r} and {first!r} may be one node or two. Write each node in one way."
                )
            same[name] = first
    return [[same[name] for name in ends] for ends in edges]
