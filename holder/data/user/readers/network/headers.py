"""Finding an edge list's header, and in it the two columns of nodes."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from holder.data.user.readers.columns import folded
from holder.data.user.readers.network.shapes import NUMBER, NumberedWords
from holder.support.errors import HolderError
from holder.support.text import SAMPLE_LINES

_TITLE_ROWS = 20
_ENDS = (
    re.compile(r"(source|src|from|start|head|bait|origin|parent)(node|vertex)?(id|name)?|node(from|source)"),
    re.compile(r"(target|tgt|dst|dest|destination|to|end|tail|prey|child)(node|vertex)?(id|name)?|node(to|target)"),
)


def find_header(rows: list[NumberedWords]) -> tuple[int, list[int]] | None:
    """The header's position and the columns of the two ends. Its names must not be those of nodes further down."""
    for position, (_, cells) in enumerate(islice(rows, _TITLE_ROWS)):
        if len(cells) < 2:
            continue
        below = [row for _, row in rows[position + 1 :]]
        if cells[:3] == ["", "0", "1"]:  # pandas, with its index and no names
            return position, [1, 2]
        named = end_columns(bare_words(cells), below)
        if named and stands_apart([cells[column] for column in named], below):
            return position, named
        if all(NUMBER.fullmatch(cell) for cell in cells):
            break
    if len(rows) > 1 and len(first := rows[0][1]) > 1 and not any(NUMBER.fullmatch(cell) for cell in first):
        below = [row for _, row in rows[1:]]
        over_numbers = any(all(i < len(row) and NUMBER.fullmatch(row[i]) for row in below) for i in range(len(first)))
        if over_numbers and any(first[:2]) and stands_apart(first, below):
            return 0, [0, 1] if first[0] else [1, min(2, len(first) - 1)]  # pandas writes a nameless index first
    return None


def chosen_header(rows: list[NumberedWords], chosen: Sequence[str], path: Path) -> tuple[int, list[int]] | None:
    """The position of the header, if there is one, and the columns that the user has named or numbered."""
    words = [folded(word) for word in chosen]
    if len(set(words)) != 2 or len(words) != 2 or "" in words:
        raise HolderError(f"--columns takes two different columns, as in source,target or 2,3, not {','.join(chosen)}.")
    numbered = all(word.isdecimal() for word in words)
    if numbered and min(columns := [int(word) - 1 for word in words]) >= 0:
        header = find_header(rows)
        if rows and max(columns) >= len(rows[header[0] if header else 0][1]):
            raise HolderError(f"{path} has no column {max(columns) + 1}. Check --columns, which counts from 1.")
        return header and (header[0], columns)
    for position, (_, cells) in enumerate(islice(rows, _TITLE_ROWS)):
        names = list(map(folded, cells))
        # pandas names its columns 0 and 1. Under such a header these are no nodes, or the line may be an edge.
        if set(words) <= set(names) and not (numbered and not stands_apart(words, [row[:2] for _, row in rows[1:]])):
            return position, [names.index(word) for word in words]
    first = " | ".join(rows[0][1])[:80] if rows else ""
    raise HolderError(
        f"{path} has no header with {chosen[0]!r} and {chosen[1]!r}; it begins with {first!r}. Give --columns the names"
        " in its header, or numbers counted from 1."
    )


def bare_words(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]


def end_columns(words: list[str], below: list[list[str]]) -> list[int]:
    """The two columns whose names say that they hold the ends of the edges, if there are such."""
    named = [next((i for i, word in enumerate(words) if end.fullmatch(word)), -1) for end in _ENDS]
    if min(named) >= 0:
        return named
    # Nodes may have such names too, but then no third word stands beside them.
    letters = next((pair for pair in ("uv", "ij") if set(pair) <= set(words)), "")
    if letters and len(words) > 2 and not any(word.isdecimal() for word in words):
        return [words.index(letter) for letter in letters]
    return _twin_columns(words, below)


def _twin_columns(words: list[str], below: list[list[str]]) -> list[int]:
    """Two columns named like `protein1` and `protein2`, unless the nodes have such names themselves."""
    for column, word in enumerate(words):
        stem, twin = word[:-1], {"1": "2", "a": "b", "u": "v", "i": "j"}.get(word[-1:])
        if twin is None or stem + twin not in words or not stem.isalpha() or len(stem) < 2:
            continue
        if not any(
            re.sub(r"[\W_]", "", cell).casefold().startswith(stem) for row in below[:SAMPLE_LINES] for cell in row
        ):
            return [column, words.index(stem + twin)]
    return []


def stands_apart(names: Sequence[str], below: list[list[str]]) -> bool:
    return set(filter(None, names)).isdisjoint(cell for row in below for cell in row)
