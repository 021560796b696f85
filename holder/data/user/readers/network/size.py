"""A quick lower bound on the nodes in a file, so that a network which is too large is refused before it is parsed."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from holder.data.io.graph6 import graph6_codes
from holder.data.user.readers.network.edge_list import Parsed
from holder.support.errors import HolderError
from holder.support.text import content_lines

_FIRST_PART = 100_000  # characters
_HEADER_NAMES = 10  # a part of a file may be too short to show that its first line is no edge
_NODE = {"graphml": r"<node\s", "gml": r"\bnode\s*\["}
_COUNT_LINE = {"mtx": 0, "counted": 0, "leda": 4}


def node_bounds(text: str, format: str | None, parse: Callable[[str], Parsed]) -> Iterator[int]:
    """Numbers of nodes that the file has at least. It says nothing of a faulty file: that is left to the parser."""
    lines = (line for _, line in content_lines(text, ("#", "%")))
    if format in _NODE:
        yield sum(1 for _ in re.finditer(_NODE[format], text))
    elif format in _COUNT_LINE:
        if count := re.match(r"\d{1,18}\b", next(islice(lines, _COUNT_LINE[format], None), "")):
            yield int(count[0])
    elif format == "graph6":  # up to 8 characters for the size, and then one for every 6 pairs of nodes
        yield math.isqrt(12 * max(0, len(next(graph6_codes(text), (0, ""))[1]) - 9))
    elif format == "json":
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            yield len(json.loads(text)["nodes"])
    else:
        if format in (None, "matrix"):  # a matrix has about as many lines as cells in a line
            yield sum(1 for _ in islice(lines, len(re.split(r"[\s,;]+", next(lines, ""))) - 1))
        if format != "matrix":
            yield from _bounds_from_parts(text, parse)


def _bounds_from_parts(text: str, parse: Callable[[str], Parsed]) -> Iterator[int]:
    """Parse ever longer beginnings. Together they are at most two thirds of the text."""
    length = _FIRST_PART
    while 2 * length <= len(text):
        try:
            items, _ = parse(text[: text.rfind("\n", 0, length) + 1])
        except HolderError:
            items = []
        yield len({name for item in items for name in item}) - _HEADER_NAMES
        length *= 4
