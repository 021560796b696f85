"""The graph6 format: one graph a line."""

import re
from collections.abc import Iterator

import numpy as np

from holder.support.errors import HolderError
from holder.support.text import content_lines

SUFFIXES = (".g6", ".graph6")
HEADER = ">>graph6<<"
_CODE = re.compile(r"[?-~]+")


def graph6_codes(text: str) -> Iterator[tuple[int, str]]:
    """The line number and code of each graph. Blank lines and comments are passed over."""
    return ((number, line.removeprefix(HEADER)) for number, line in content_lines(text) if line != HEADER)


def decode_graph6(code: str) -> tuple[int, np.ndarray]:
    """The number of nodes, and the edges [2, E], each once."""
    import networkx as nx

    if code.startswith((":", "&", ">>sparse6<<", ">>digraph6<<")):
        raise HolderError("This is sparse6 or digraph6. Convert it to graph6, as nauty's `copyg -g` does.")
    if not _CODE.fullmatch(code):
        raise HolderError("This is not graph6, which has only the characters from ? to ~.")
    try:
        graph = nx.from_graph6_bytes(code.encode())
    except (nx.NetworkXError, IndexError):
        raise HolderError("This is not graph6, or it was cut short: its length does not fit its nodes.") from None
    return len(graph), np.array(graph.edges, dtype=np.int64).reshape(-1, 2).T
