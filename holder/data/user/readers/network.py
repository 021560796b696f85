"""One graph with named nodes, from an edge list, GraphML or graph6."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from holder.data.io import graph6
from holder.data.io.numbers import is_missing
from holder.data.user.readers.columns import folded
from holder.data.user.readers.edge_list import parse_edge_list
from holder.support.errors import HolderError
from holder.support.text import read_text

_OTHER_FORMATS = (".gml", ".gexf", ".net", ".mtx", ".sif", ".dot", ".json", ".xlsx", ".xls", ".zip", ".npy", ".npz")


@dataclass(frozen=True)
class Network:
    """A simple undirected graph."""

    names: list[str]  # as the user wrote them, in order of first appearance
    edges: np.ndarray  # int64 [2, E]: each edge once, the smaller number first, sorted
    notes: tuple[str, ...] = ()  # what the user should know about how the file was read


def read_network(path: str | Path) -> Network:
    """Read an edge list, GraphML or one graph6 graph. Directions, weights, repeats and loops go, with a note."""
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMATS:
        raise HolderError(f"{path}: {suffix} is not read as a network. Save it as an edge list, GraphML or graph6.")
    text = read_text(path)
    start = text[:1000].lstrip()
    if suffix in (".graphml", ".xml") or start.startswith(("<?xml", "<graphml")):
        network = _simple_graph(*_parse_graphml(text, path))
    elif suffix in graph6.SUFFIXES or start.startswith(graph6.HEADER):
        network = _simple_graph(_parse_graph6(text, path), [])
    else:
        network = _simple_graph(*parse_edge_list(text, path))
    if not network.names:
        raise HolderError(f"{path} holds no nodes. Write one edge a line, such as `a b`.")
    return network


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


def _parse_graph6(text: str, path: Path) -> list[list[str]]:
    codes = list(graph6.graph6_codes(text))
    if len(codes) != 1:
        raise HolderError(f"{path} holds {len(codes):,} lines of graph6. Save one graph in a file of its own.")
    try:
        size, edges = graph6.decode_graph6(codes[0][1])
    except HolderError as error:
        raise HolderError(f"{path}, line {codes[0][0]}: {error}") from None
    return [[str(node)] for node in range(size)] + edges.T.astype(str).tolist()


def _parse_graphml(text: str, path: Path) -> tuple[list[list[str]], list[str]]:
    # networkx stops at an attribute that does not fit its declared type, and invents the nodes that edges point to.
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise HolderError(f"{path} is not well-formed XML ({error}). Export it as GraphML again.") from None
    graphs = root.findall("{*}graph")
    if root.tag.rpartition("}")[2] != "graphml" or len(graphs) != 1 or root.find(".//{*}hyperedge") is not None:
        raise HolderError(f"{path} must be GraphML with exactly one <graph> and no hyperedges. Export it again.")
    names, notes = _node_names(root, path)
    items = [[name] for name in names.values()]
    for number, edge in enumerate(root.iterfind(".//{*}edge"), 1):
        ends = [edge.get("source", "").strip(), edge.get("target", "").strip()]
        if missing := [end for end in ends if end not in names]:
            raise HolderError(
                f"{path}: edge {number} points to {missing[0]!r}, which is no <node>. Add it or remove the edge."
            )
        items.append([names[end] for end in ends])
    if graphs[0].get("edgedefault") == "directed":
        notes.append("The graph is directed, and its directions are not used.")
    return items, notes


def _node_names(root: ElementTree.Element, path: Path) -> tuple[dict[str, str], list[str]]:
    """Each node's name by its id. igraph and Cytoscape make up ids, and keep the names in an attribute."""
    nodes = root.findall(".//{*}node")
    ids = [node.get("id", "").strip() for node in nodes]
    if "" in ids or len(set(ids)) < len(ids):
        raise HolderError(f"{path}: each <node> needs an id of its own. Export it as GraphML again.")
    if all(re.fullmatch(r"n?\d+", id_) for id_ in ids):
        for key in root.iterfind("{*}key"):
            attribute = key.get("attr.name", "")
            if attribute.casefold() not in ("name", "label"):
                continue
            values = [{data.get("key"): data.text for data in node.iterfind("{*}data")} for node in nodes]
            names = [(value.get(key.get("id")) or "").strip() for value in values]
            if all(names) and len(set(names)) == len(names):
                return dict(zip(ids, names, strict=True)), [f"Nodes are named by their {attribute!r} attribute."]
    return dict(zip(ids, ids, strict=True)), []
