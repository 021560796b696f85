"""The formats of a network other than the edge list. Each parser gives its nodes and edges by name, and notes."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast
from xml.etree import ElementTree

from holder.data.io import graph6
from holder.data.user.readers.json_layouts import as_name, is_node_link, node_link_parts
from holder.data.user.readers.network.edge_list import Parsed, split_lines
from holder.data.user.readers.network.shapes import NumberedWords, as_number
from holder.data.user.readers.network.tuples import TUPLE
from holder.data.user.readers.source import MAX_NODES
from holder.support.errors import HolderError
from holder.support.text import content_lines, lines

_DIRECTED = "The graph is directed, and its directions are not used."
_DRAWN = "NodeLabel"  # the text that yEd shows on a node
_BEFORE_COLON = re.compile(rf'^(\s*(?:"[^"]*"|{TUPLE}|[^\s,;:]+)) *:(?!\S)')
_SEPARATORS = re.compile(r"[\s,;]+")
_GML_UNDERSCORE = re.compile(r'("[^"]*"|#.*)|\b_')  # where it begins a key
_COMMA = re.compile(rf'("[^"]*"|(?<![^\s,]){TUPLE})|,')  # one inside quotes or a tuple belongs to the name


def parse_adjacency_list(text: str, path: Path) -> Parsed:
    """A node and then its neighbours on each line, as in `a b c` or `a: b, c`."""
    notes: list[str] = []
    if all(_BEFORE_COLON.match(line) for _, line in content_lines(text, ("#", "%", "//"))):
        spaced = (_COMMA.sub(lambda found: found[1] or " ", _BEFORE_COLON.sub(r"\1 ", line)) for line in lines(text))
        text = "".join(spaced)
    rows = [list(filter(None, cells)) for _, cells in split_lines(text, path, notes)]
    items = []
    for node, *neighbours in rows:
        items += [[node], *([node, neighbour] for neighbour in neighbours)]
    _check_one_separator(rows, text, path)
    return items, notes


def _check_one_separator(rows: list[list[str]], text: str, path: Path) -> None:
    """In `a b, c` either `a b` is a name, or both the space and the comma divide names."""
    heads, neighbours = {row[0] for row in rows}, {name for row in rows for name in row[1:]}
    if any(_SEPARATORS.search(name) for name in heads & neighbours):
        return  # such a name is used as a whole in both places
    names, first_words = heads | neighbours, {_SEPARATORS.split(head)[0] for head in heads}
    for name in sorted(names):
        first, *others = _SEPARATORS.split(name)
        holds_node = first in names or any(word in names or word in first_words for word in others)
        if others and holds_node and f'"{name}"' not in text:
            raise HolderError(
                f"{path}: {name[:80]!r} may be one node, or hold a second separator. Use one separator throughout, and"
                " quote each name that holds a space, a comma or a semicolon."
            )


def parse_matrix(text: str, path: Path) -> Parsed:
    """An adjacency matrix, with or without the nodes' names above it and beside it."""
    notes: list[str] = []
    found = _matrix(split_lines(text, path, notes))
    if found is None:
        raise HolderError(f"{path} is no adjacency matrix. It needs a line for each node, with a number for each node.")
    return _matrix_edges(*found, notes)


def evident_matrix(rows: list[NumberedWords], notes: list[str]) -> Parsed | None:
    """The rows as an adjacency matrix, if they are square and no edge list would look like them."""
    found = _matrix(rows)
    if found is None or len(found[0]) < 3:
        return None
    values = found[1]
    binary = all(value in (0, 1) for row in values for value in row)
    no_loops = not any(row[node] for node, row in enumerate(values))
    # An edge list has at most four columns.
    if binary or (no_loops and (len(values) > 4 or values == [list(column) for column in zip(*values, strict=True)])):
        return _matrix_edges(*found, [*notes, f"The file was read as an adjacency matrix of {len(values):,} nodes."])
    return None


def _matrix(rows: list[NumberedWords]) -> tuple[list[str], list[list[float]]] | None:
    cells = [row for _, row in rows]
    if not cells or len(cells[-1]) < len(cells) - 1:
        return None
    size = len(cells) - 1
    names = cells[0][-size:]
    if size and len(set(names)) == size and [row[0] for row in cells[1:]] == names and len(cells[-1]) == size + 1:
        cells = [row[1:] for row in cells[1:]]
    elif len(set(cells[0])) == len(cells[0]) == size:
        cells = cells[1:]
    else:
        names = list(map(str, range(len(cells))))
    values = [list(map(as_number, row)) for row in cells]
    if any(len(row) != len(names) or None in row for row in values):
        return None
    return names, cast(list[list[float]], values)


def _matrix_edges(names: list[str], values: list[list[float]], notes: list[str]) -> Parsed:
    entries = {(i, j): value for i, row in enumerate(values) for j, value in enumerate(row) if value}
    return _from_entries(names, entries, notes)


def _from_entries(names: list[str], entries: Mapping[tuple[int, int], Any], notes: list[str]) -> Parsed:
    """The entries of a matrix that are not zero, as edges."""
    if any(value != 1 for value in entries.values()):
        notes.append("Every entry that is not 0 is an edge; the values are not used.")
    if any((j, i) not in entries for i, j in entries):
        notes.append("The matrix is not symmetric. An entry in either direction is an edge.")
    edges = sorted({(min(pair), max(pair)) for pair in entries})
    return [[name] for name in names] + [[names[i], names[j]] for i, j in edges], notes


def parse_matrix_market(text: str, path: Path) -> Parsed:
    """Nodes are named from 1, as the format counts them."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    # The Network Repository writes the banner with one %.
    banner = re.search(r"(?im)^\s*%+(MatrixMarket.*)", text)
    body = [line for _, line in content_lines(text, ("%", "#"))]
    content = "\n".join([f"%%{banner[1] if banner else ''}", *body, ""]).encode()
    with _refusing(path, "Matrix Market"):
        size, columns, count = mminfo(io.BytesIO(content))[:3]
        if size != columns or size > MAX_NODES:
            raise HolderError(
                f"{path} holds a matrix of {size:,} × {columns:,}. It must be square, with at most {MAX_NODES:,} nodes."
            )
        if count > len(content):
            raise ValueError(f"it claims {count:,} entries")
        # SciPy reads a value up to its first strange character, so that 0,5 would be 0.
        if odd := next((line for line in body if not re.fullmatch(r"[\d\s.eE+-]+", line)), None):
            raise ValueError(f"the line {odd[:60]!r} holds more than numbers with decimal points")
        matrix = coo_array(mmread(io.BytesIO(content)))
    entries = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
    return _from_entries([str(node + 1) for node in range(size)], {(i, j): one for i, j, one in entries if one}, [])


def parse_gml(text: str, path: Path) -> Parsed:
    import networkx as nx

    # NetworkX refuses a key such as `_pos`, and unless it is told of a multigraph, an edge that is listed twice.
    text = _GML_UNDERSCORE.sub(lambda found: found[1] or "key_", text)
    with _refusing(path, "GML"):
        graph = nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1), label="id")
    nodes = [(as_name(node), attributes) for node, attributes in graph.nodes(data=True)]
    return _named(nodes, (map(as_name, ends) for ends in graph.edges()), graph.is_directed(), path)


def parse_leda(text: str, path: Path) -> Parsed:
    import networkx as nx

    lines = [line for _, line in content_lines(text)]
    with _refusing(path, "LEDA"):
        graph = nx.parse_leda(lines)
        size = int(lines[4])
        if len(graph) != size or len(lines) != size + 6 + int(lines[size + 5]):
            raise ValueError("two nodes have one name, or a count does not fit its lines")
    return [[node] for node in graph] + list(map(list, graph.edges)), [_DIRECTED] if graph.is_directed() else []


def parse_node_link(text: str, path: Path) -> Parsed:
    with _refusing(path, "JSON"):
        record = json.loads(text)
    if not isinstance(record, dict) or not is_node_link(record):
        raise HolderError(f"{path} must hold one graph, as NetworkX's node_link_data gives it.")
    try:
        nodes, edges = node_link_parts(record)
    except HolderError as error:
        raise HolderError(f"{path}: {error}") from None
    ends = [(edge["source"], edge["target"]) for edge in edges]
    return _named([(node["id"], node) for node in nodes], ends, bool(record.get("directed")), path)


def parse_graph6(text: str, path: Path) -> Parsed:
    codes = list(graph6.graph6_codes(text))
    if len(codes) != 1:
        raise HolderError(f"{path} holds {len(codes):,} lines of graph6. Save one graph in a file of its own.")
    try:
        size, edges = graph6.decode_graph6(codes[0][1])
    except HolderError as error:
        raise HolderError(f"{path}, line {codes[0][0]}: {error}") from None
    return [[str(node)] for node in range(size)] + edges.T.astype(str).tolist(), []


def parse_graphml(text: str, path: Path) -> Parsed:
    # NetworkX stops at an attribute that does not fit its declared type, and invents the nodes that edges point to.
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise HolderError(f"{path} is not well-formed XML ({error}). Export it as GraphML again.") from None
    graphs = root.findall("{*}graph")
    if root.tag.rpartition("}")[2] != "graphml" or len(graphs) != 1 or root.find(".//{*}hyperedge") is not None:
        raise HolderError(f"{path} must be GraphML with exactly one <graph> and no hyperedges. Export it again.")
    keys = {key.get("id"): key.get("attr.name", "") for key in root.iterfind("{*}key")}
    nodes = [(node.get("id", "").strip(), _graphml_attributes(node, keys)) for node in root.iterfind(".//{*}node")]
    edges = ([edge.get(end, "").strip() for end in ("source", "target")] for edge in root.iterfind(".//{*}edge"))
    return _named(nodes, edges, graphs[0].get("edgedefault") == "directed", path)


def _graphml_attributes(node: ElementTree.Element, keys: Mapping[str | None, str]) -> dict[str, str | None]:
    attributes = {keys.get(data.get("key"), ""): data.text for data in node.iterfind("{*}data")}
    return attributes | {_DRAWN: node.findtext("{*}data//{*}NodeLabel")}


def _named(
    nodes: Sequence[tuple[str, Mapping[str, Any]]], edges: Iterable[Iterable[str]], directed: bool, path: Path
) -> Parsed:
    """From nodes with ids and attributes. igraph and Cytoscape make up ids, and keep the names in an attribute."""
    ids, notes = [id_ for id_, _ in nodes], []
    if "" in ids or len(set(ids)) < len(ids):
        raise HolderError(f"{path}: each node needs an id of its own. Export it again.")
    names = dict(zip(ids, ids, strict=True))
    if nodes and all(re.fullmatch(r"n?\d+(::n\d+)*", id_) for id_ in ids):
        for key in (key for key in nodes[0][1] if key.casefold() in ("name", "label") or key == _DRAWN):
            values = [as_name(attributes.get(key)) for _, attributes in nodes]
            if all(values) and len(set(values)) == len(values):
                names = dict(zip(ids, values, strict=True))
                notes.append(f"Nodes are named by their {key!r} attribute.")
                break
    items = [[name] for name in names.values()]
    for number, ends in enumerate(map(list, edges), 1):
        if missing := [end for end in ends if end not in names]:
            raise HolderError(
                f"{path}: edge {number} points to {missing[0]!r}, which is no node. Add it or remove the edge."
            )
        items.append([names[end] for end in ends])
    return items, [*notes, _DIRECTED] if directed else notes


@contextmanager
def _refusing(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except HolderError:
        raise
    except Exception as error:  # the libraries' parsers pass on whatever a faulty file makes them raise
        cause = " ".join(str(error).split())[:200].rstrip(".") or "it ends early"
        raise HolderError(
            f"{path} is not valid {name}: {cause}. Export it again, or name its format with --format."
        ) from None
