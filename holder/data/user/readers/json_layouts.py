"""Graphs as NetworkX, PyG and OGB write them to JSON, rewritten with the keys that jsonl.py reads."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

from holder.data.user.readers.columns import folded
from holder.data.user.readers.source import Attribute, Selection, is_chosen
from holder.support.errors import HolderError

Record = dict[str, Any]

# By folded name, the part of the graph that a key gives.
GRAPH_KEYS = {
    **{folded(key): key for key in ("nodes", "edges", "node_features", "edge_features", "node_labels", "edge_labels")},
    **dict.fromkeys(("x", "features", "nodefeat"), "node_features"),
    **dict.fromkeys(("edgeattr", "edgefeat"), "edge_features"),
    "numnodes": "nodes",
}
_NODE_LINK_KEYS = ("nodes", "edges", "links", "graph", "directed", "multigraph")


def in_own_keys(record: Record, selection: Selection, unused: set[str]) -> Record:
    """The record with `nodes`, `edges` and the selected features. Other attributes are added to `unused`."""
    if is_node_link(record):
        return _from_node_link(record, selection, unused)
    record = dict(record)
    if "edges" not in map(folded, record) and (key := next((k for k in record if folded(k) == "edgeindex"), None)):
        record["edges"] = _pairs(record.pop(key))
    for part, attributes in (("node", selection.nodes), ("edge", selection.edges)):
        if not is_chosen(attributes):
            continue
        chosen, names = _features(record, attributes, part), [attribute.name for attribute in attributes]
        for key in list(record):
            if key in names or GRAPH_KEYS.get(folded(key), "").startswith(f"{part}_"):
                entries = record.pop(key)
                unused.update([] if key in names else [key])
                if (
                    part == "node"
                    and isinstance(entries, list)
                    and "nodes" not in map(GRAPH_KEYS.get, map(folded, record))
                ):
                    record["nodes"] = len(entries)
        record |= chosen
    return record


def is_node_link(record: Record) -> bool:
    """Whether the nodes or the edges are objects, as NetworkX's node_link_data writes them."""
    lists = [record.get(key) for key in ("nodes", "edges", "links")]
    return isinstance(lists[0], list) and any(
        isinstance(one, list) and one and isinstance(one[0], dict) for one in lists
    )


def node_link_parts(record: Record) -> tuple[list[Record], list[Record]]:
    """The nodes, each with an `id`, and the edges, each with a `source` and a `target`. D3's ids are positions."""
    nodes, edges = record["nodes"], record.get("edges", record.get("links"))
    if not isinstance(edges, list) or not all(
        isinstance(edge, dict) and {"source", "target"} <= set(edge) for edge in edges
    ):
        raise HolderError('A node-link graph needs "edges" or "links": a list of objects with "source" and "target".')
    nodes = [{"id": number} | node if isinstance(node, dict) else {"id": node} for number, node in enumerate(nodes)]
    return (
        [node | {"id": as_name(node["id"])} for node in nodes],
        [edge | {end: as_name(edge[end]) for end in ("source", "target")} for edge in edges],
    )


def as_text(value: Any) -> str:
    """A value as a cell of a table."""
    return (
        "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    )


def as_name(value: Any) -> str:
    """A node's or a category's name. 1, 1.0 and "1" are the same."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else as_text(value).strip()


def _from_node_link(record: Record, selection: Selection, unused: set[str]) -> Record:
    nodes, edges = node_link_parts(record)
    about = record.get("graph")
    result = {key: value for key, value in record.items() if key not in _NODE_LINK_KEYS}
    result = (about if isinstance(about, dict) else {"graph": about} if about else {}) | result
    result = {key: value for key, value in result.items() if GRAPH_KEYS.get(folded(key)) != "nodes"}
    result |= {"nodes": [node["id"] for node in nodes], "edges": [[edge["source"], edge["target"]] for edge in edges]}
    if record.get("directed"):
        unused.add("the edges' directions")
    for part, items, structure, attributes in (
        ("node", nodes, ("id",), selection.nodes),
        ("edge", edges, ("source", "target", "key", "id"), selection.edges),
    ):
        names = dict.fromkeys(key for item in items for key in item if key not in structure)
        tables = {name: [item.get(name) for item in items] for name in names}
        if not is_chosen(attributes):
            usual = {"label": True, "features": False, attributes[0].name: False}
            attributes = tuple(Attribute(name, labels=labels) for name, labels in usual.items() if name in tables)
        unused.update(set(tables) - {attribute.name for attribute in attributes})
        result |= _features(tables, attributes, part) if items else {}
    return result


def _pairs(edge_index: Any) -> list[list[Any]]:
    rows = edge_index or [[], []]
    two_lists = isinstance(rows, list) and len(rows) == 2 and all(isinstance(row, list) for row in rows)
    if not two_lists or len(rows[0]) != len(rows[1]):
        raise HolderError('"edge_index" must be two lists of one length: sources and targets. Pairs belong in "edges".')
    return [list(pair) for pair in zip(*rows, strict=True)]


def _features(tables: Record, attributes: Sequence[Attribute], part: str) -> Record:
    """Set the attributes side by side. Unless a trained model says otherwise, text is labels and numbers are values."""
    blocks: dict[str, list[list[list[Any]]]] = {}
    for attribute in attributes:
        entries = tables.get(attribute.name)
        if not isinstance(entries, list) or None in entries:
            raise HolderError(f"Every {part} needs a value of {attribute.name!r}.")
        rows = [entry if isinstance(entry, list) else [entry] for entry in entries]
        labels = attribute.labels
        if labels is None:
            labels = attribute.name == f"{part}_labels" or any(isinstance(value, str) for row in rows for value in row)
        blocks.setdefault(f"{part}_labels" if labels else f"{part}_features", []).append(rows)
    if len({len(rows) for kind in blocks.values() for rows in kind}) > 1:
        raise HolderError(f"The lists {', '.join(one.name for one in attributes)} differ in length.")
    return {key: [list(chain(*rows)) for rows in zip(*kind, strict=True)] for key, kind in blocks.items()}
