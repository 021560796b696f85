"""One graph with named nodes, from a file in any of FORMATS."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from holder.data.io import graph6
from holder.data.io.archive import read_packed
from holder.data.io.numbers import is_missing
from holder.data.user.readers.columns import folded
from holder.data.user.readers.network import edge_list, formats, shapes
from holder.data.user.readers.network.edge_list import Parsed, edges_of, parse_counted, parse_edge_list, split_lines
from holder.data.user.readers.network.size import node_bounds
from holder.support.errors import HolderError, check_choice
from holder.support.text import content_lines, decode

_PARSERS = {
    "edgelist": parse_edge_list,
    "counted": parse_counted,
    "adjlist": formats.parse_adjacency_list,
    "matrix": formats.parse_matrix,
    "mtx": formats.parse_matrix_market,
    "gml": formats.parse_gml,
    "graphml": formats.parse_graphml,
    "graph6": formats.parse_graph6,
    "json": formats.parse_node_link,
    "leda": formats.parse_leda,
}
FORMATS = tuple(_PARSERS)

# How each format begins, after any comments. The last few are not read, and must not be taken for edge lists.
_BEGINNINGS = {
    "mtx": r"(?i)%+MatrixMarket",
    "edgelist": edge_list.BIPARTITE,
    "graphml": r"<\?xml|<graphml",
    "graph6": graph6.HEADER,
    "gml": r"((Creator|Version)\s.*\s+)*graph\s*\[",
    "json": r'\{\s*"',
    "leda": r"LEDA\.GRAPH",
    "LEMON's LGF": r"@(nodes|arcs|edges)\s*\n",
    "NetworkX's multiline adjacency list": r"(\S+ \d+\n)+\S+ \{.*\}\n",
    "Pajek": r"(?i)\*(network|vertices)\b",
    "Graphviz DOT": r"(strict\s+)?(di)?graph\b[^\n{]*\s*\{",
    "DIMACS": r"(c\b.*\n)*p [a-z]+ \d+ \d+\n",
}
_ENDINGS = {
    **{f".{name}": name for name in ("adjlist", "gml", "graphml", "json")},
    **dict.fromkeys(graph6.SUFFIXES, "graph6"),
    ".xml": "graphml",
    ".mtx": "mtx",
}
_OTHER_ENDINGS = (".gexf", ".sif", ".xlsx", ".xls", ".npy", ".npz", ".parquet", ".pt")
_CONVERT = "Save it as an edge list, GraphML or GML."


@dataclass(frozen=True)
class Network:
    """A simple undirected graph."""

    names: list[str]  # as the user wrote them, in order of first appearance
    edges: np.ndarray  # int64 [2, E]: each edge once, the smaller number first, sorted
    notes: tuple[str, ...] = ()  # what the user should know about how the file was read


def read_network(
    path: str | Path,
    format: str | None = None,
    columns: Sequence[str] | str | None = None,
    check_nodes: Callable[[int], None] | None = None,
) -> Network:
    """Read one graph. Directions, weights, repeats and loops are left out, with a note.

    `format` is one of FORMATS; by default the file's beginning or ending tells it, and an ambiguous file is refused.
    `columns`, as in "U,V", are the two columns of an edge list that hold the nodes: by name, or by number from 1.
    `check_nodes` is told early how many nodes the graph has at least, and may refuse it.
    """
    path = Path(path).expanduser()
    if format is not None:
        check_choice("format", format, FORMATS)
    suffix, content = read_packed(path)
    if format is None and suffix in _OTHER_ENDINGS:
        raise HolderError(f"{path}: {suffix} is not read as a network. {_CONVERT}")
    text = decode(content, path)
    format = format or _evident_format(text, path) or _ENDINGS.get(suffix)
    if columns is not None:
        if format not in (None, "edgelist"):
            raise HolderError(f"--columns is for edge lists with no line of counts, and {path} is read as {format}.")
        parse = partial(parse_edge_list, path=path, columns=columns.split(",") if isinstance(columns, str) else columns)
    else:
        parse = partial(_parse_unnamed if format is None else _PARSERS[format], path=path)
    if check_nodes is not None:
        for bound in node_bounds(text, format, parse):
            check_nodes(bound)
    network = _simple_graph(*parse(text))
    for note in network.notes:
        if isinstance(note, edge_list.Doubt):
            raise HolderError(f"{path}: {note}")
    if not network.names:
        raise HolderError(f"{path} holds no nodes. Write one edge a line, such as `a b`.")
    return network


def _evident_format(text: str, path: Path) -> str | None:
    start = edge_list.beginning(text)
    name = next((name for name, beginning in _BEGINNINGS.items() if re.match(beginning, start)), None)
    if name is not None and name not in FORMATS:
        raise HolderError(f"{path} is in the format {name}, which is not read. {_CONVERT}")
    return name


def _parse_unnamed(text: str, path: Path) -> Parsed:
    """Rows of names or numbers: an edge list, unless they show that they are something else."""
    notes: list[str] = []
    rows = split_lines(edge_list.with_header(text), path, notes)
    if matrix := formats.evident_matrix(rows, notes):
        return matrix
    spaced = not any(re.search(r"[,;\t]", line) for _, line in islice(content_lines(text), 1))
    shapes.check_numbered_header(rows, path, notes, spaced=spaced)
    return edges_of(rows, path, notes, guess=True)


def _simple_graph(items: Iterable[Sequence[str]], notes: list[str]) -> Network:
    """Number the names in `items`, each a node or the two ends of an edge."""
    numbers: dict[str, int] = {}
    names: list[str] = []
    pairs = []
    for item in items:
        # macOS stores é as two characters, and it is still the same node.
        ends = [numbers.setdefault(unicodedata.normalize("NFC", name), len(numbers)) for name in item]
        for end, name in zip(ends, item, strict=True):
            if end == len(names):
                names.append(name)
        if len(ends) == 2:
            pairs.append(sorted(ends))
    listed = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    proper = listed[listed[:, 0] != listed[:, 1]]
    edges = np.unique(proper, axis=0)
    if loops := len(listed) - len(proper):
        notes.append(f"Edges from a node to itself were left out: {loops:,}.")
    if repeats := len(proper) - len(edges):
        notes.append(f"Edges listed again, in either direction, count once: {repeats:,}.")
    alike: dict[str, str] = {}
    if twins := [(first, name) for name in names if (first := alike.setdefault(_look(name), name)) != name]:
        notes.append(
            f"Names that look alike are separate nodes: {len(twins):,}, such as {twins[0][0]!r} and {twins[0][1]!r}."
        )
    if absent := [name for name in names if is_missing(name)]:
        notes.append(f"{absent[0]!r} was read as the name of a node. If it marks a missing one, remove its lines.")
    return Network(names, np.ascontiguousarray(edges.T), tuple(notes))


def _look(name: str) -> str:
    return "".join(filter(str.isprintable, folded(name))).rstrip(".,;")
