"""Rows that would pass for an edge list and are something else: counts, ids, a numbered header or adjacency rows."""

import re
from pathlib import Path

from holder.support.errors import HolderError

NumberedWords = tuple[int, list[str]]

NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
WEIGHT = re.compile(r"weights?|score|strength", re.IGNORECASE)

_ID = re.compile(r"(edge|link|row)?[\W_]*(id|index|idx|no|nr|number)\W*|edge|unnamed.*", re.IGNORECASE)
AS_EDGES = "If each line is an edge between its first two names, add --format edgelist."


def as_number(cell: str) -> float | None:
    if not NUMBER.fullmatch(cell):
        return None
    return int(cell) if _is_count(cell) else float(cell.replace(",", ".").replace("−", "-"))


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 99


def counts_of(rows: list[NumberedWords]) -> tuple[int, int | None] | None:
    """The numbers of nodes and of edges, if the first row has the form `n`, `n m` or `n n m`."""
    if not rows or not all(map(_is_count, rows[0][1])):
        return None
    size, *others = map(int, rows[0][1])
    if len(others) > 2 or (len(others) == 2 and others[0] != size):
        return None
    return size, others[-1] if others else None


def evident_counts(rows: list[NumberedWords], path: Path) -> tuple[int, int | None] | None:
    """The counts in the first row, if they fit the rows below exactly. If they only may fit, the file is refused."""
    if (counts := counts_of(rows)) is None or len(rows) < 3:
        return None
    (size, count), edges = counts, len(rows) - 1
    names = {name for _, cells in rows[1:] for name in cells[:2]}
    if count not in (None, edges, edges / 2):
        return (count, size) if (count, size) == (len(names), edges) else None
    if len(names) == size:
        return counts
    if count is not None and len(names) < size and all(not _is_count(name) or int(name) <= size for name in names):
        raise HolderError(
            f"{path}, line {rows[0][0]}: {' '.join(rows[0][1])!r} may be an edge, or the counts of {size:,} nodes, some"
            f" with no edge, and of the {count:,} edges below. Add --format edgelist or --format counted."
        )
    return None


def refuse_metis(rows: list[NumberedWords], path: Path) -> None:
    """METIS gives the counts, and then in line i the neighbours of node i, without the node itself."""
    size, count = counts_of(rows) or (0, None)
    table = [cells for _, cells in rows[1:]]
    if count is None or len(table) > size or sum(map(len, table)) != 2 * count or all(len(row) == 2 for row in table):
        return
    if all(_is_count(cell) and 1 <= int(cell) <= size for row in table for cell in row):
        raise HolderError(
            f"{path} looks like a METIS graph: the counts of nodes and edges, and then each node's neighbours. That"
            f" format is not read. Save it as an edge list, GraphML or GML. {AS_EDGES}"
        )


def check_numbered_header(rows: list[NumberedWords], path: Path, notes: list[str], *, spaced: bool) -> None:
    """pandas names its columns 0, 1 and so on. It seldom writes a file that is `spaced`, so that gets only a note."""
    if len(rows) < 3:
        return
    number, first = rows[0]
    below = {name for _, cells in rows[1:] for name in cells[:2]}
    if len(first) < 2 or first != list(map(str, range(len(first)))) or not below.isdisjoint(first[:2]):
        return
    doubt = (
        f"{','.join(first)[:80]} may be an edge, or the header that pandas writes. If it is a header, start it with #"
    )
    if not spaced:
        raise HolderError(f"{path}, line {number}: {doubt} or add --columns 0,1. {AS_EDGES}")
    notes.append(f"Line {number} was read as an edge. {doubt}.")


def refuse_ambiguous(rows: list[NumberedWords], path: Path) -> None:
    """Refuse rows without a header that may well mean another graph than their first two columns do."""
    if len(rows) < 3:
        return
    table = [cells for _, cells in rows]
    if _are_adjacency_rows(table):
        raise HolderError(
            f"{path}: no node begins two lines, so each line may list a node and all its neighbours. If so, add"
            f" --format adjlist. {AS_EDGES}"
        )
    if _signs_of_ids(table) >= 2:
        raise _ids_or_nodes(path, "2,3", "1,2")


def ends_beside_ids(rows: list[NumberedWords], names: list[str], path: Path) -> list[int]:
    """The columns of the ends, under a header that does not name them. The first column may number the edges."""
    table = [cells for _, cells in rows]
    if len(names) < 3 or WEIGHT.fullmatch(names[2]) or len({cells[0] for cells in table}) < len(table):
        return [0, 1]
    named, signs = bool(_ID.fullmatch(names[0])), _signs_of_ids(table)
    if named and signs >= 2:
        return [1, 2]
    if named or signs >= 2:
        raise _ids_or_nodes(path, ",".join(names[1:3]), ",".join(names[:2]))
    return [0, 1]


def _ids_or_nodes(path: Path, with_ids: str, without: str) -> HolderError:
    return HolderError(
        f"{path}: the first column has no value twice, so it may number the edges and hold no nodes. If so, add"
        f" --columns {with_ids}. If it holds nodes, add --columns {without}."
    )


def _signs_of_ids(table: list[list[str]]) -> int:
    """How many of three signs say that the edges join the second and third columns."""
    if len(table) < 2 or any(len(cells) < 3 for cells in table):
        return 0
    first, second, third = ([cells[column] for cells in table] for column in range(3))
    if len(set(first)) < len(first) or any((as_number(cell) or 0) % 1 for cell in third):
        return 0
    running = any(first == list(map(str, range(start, start + len(first)))) for start in (0, 1))
    fewer = min(len(set(second)), len(set(third)))
    share_nodes = len(set(third)) > 2 and 2 * len(set(second) & set(third)) >= fewer
    return running + set(first).isdisjoint(second) + share_nodes


def _are_adjacency_rows(table: list[list[str]]) -> bool:
    neighbours = {cells[0]: cells[1:] for cells in table}
    if len(neighbours) < len(table):
        return False
    if all(node.endswith(":") for node in neighbours):
        return True
    further = [cell for cells in table for cell in cells[2:]]
    if not further or any((as_number(cell) or 0) % 1 for cell in further):
        return False
    if len(set(map(len, table))) > 1:
        # A third name that is a number may be a weight, but not among nodes that have names.
        return all(map(_is_count, further)) == all(map(_is_count, neighbours))
    if len(table[0]) > 4:
        return True
    return all(node in neighbours.get(other, ()) for node, others in neighbours.items() for other in others)
