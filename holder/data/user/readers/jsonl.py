"""JSON Lines of graphs: one object a line. docs/file-formats.md describes the keys."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from holder.data.user.readers.columns import distinct, folded
from holder.data.user.readers.source import MAX_NODES, Graph, Row, Source, both_directions
from holder.support.errors import HolderError
from holder.support.text import content_lines

_GRAPH_KEYS = {
    **{folded(key): key for key in ("nodes", "edges", "node_features", "edge_features", "node_labels", "edge_labels")},
    "numnodes": "nodes",
    "x": "node_features",
    "features": "node_features",
    "edgeattr": "edge_features",
}
_TARGET_KEYS = ("target", "targets", "y", "label")


def open_jsonl(path: Path, text: str) -> Source:
    """Every key that is not part of the graph is a column. A list under `target` gives a column for each entry."""
    if text.lstrip()[:1] == "[" or text.lstrip()[:2] == "{\n":
        raise HolderError(
            f"{path} is one JSON document, not JSON Lines. Write each graph as an object on its own line."
        )
    names: dict[str, str] = {}
    nested: dict[str, None] = {}
    count = 0
    for _, record, _ in _objects(text):
        count += 1
        for name, value in _other_values(record):
            names.setdefault(folded(name), name)
            if isinstance(value, list | dict):
                nested[name] = None
    for key in [key for key in names if f"{key}[0]" in names]:  # null in place of a list of targets
        if all(folded(n) != key or v is None for _, record, _ in _objects(text) for n, v in _other_values(record)):
            del names[key]

    def records() -> Iterator[Row]:
        for line, record, reason in _objects(text):
            values = {folded(name): value for name, value in _other_values(record)}
            yield Row(str(path), line, tuple(_cell(values.get(key)) for key in names), record, reason=reason)

    columns = tuple(distinct(names.values()))
    groups = ([name for name in columns if folded(name).partition("[")[0] == key] for key in _TARGET_KEYS)
    notes = tuple(f"The key {name!r} is not part of the format, so the model does not see it." for name in nested)
    targets = tuple(next(filter(None, groups), []))
    return Source(path, "graphs", columns, count, records, _graph, notes, targets=targets)


def _objects(text: str) -> Iterator[tuple[int, dict[str, Any], str | None]]:
    for number, line in content_lines(text, ("#", "//")):
        try:
            record = json.loads(line.removesuffix(","))
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            yield number, {}, f"The line is not valid JSON: {cause}."
        else:
            yield (number, record, None) if isinstance(record, dict) else (number, {}, "The line is not a JSON object.")


def _other_values(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if folded(name) in _TARGET_KEYS and isinstance(value, list):
            yield from ((f"{name}[{i}]" if len(value) > 1 else name, entry) for i, entry in enumerate(value))
        elif folded(name) not in _GRAPH_KEYS:
            yield name, value


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _graph(record: dict[str, Any]) -> Graph:
    given = [(_GRAPH_KEYS[folded(key)], value) for key, value in record.items() if folded(key) in _GRAPH_KEYS]
    fields = {key: value for key, value in given if value is not None}
    if len({key for key, _ in given}) < len(given):
        raise HolderError("Two keys name the same part of the graph. Keep one.")
    if not isinstance(pairs := fields.get("edges"), list):
        raise HolderError('The graph needs "edges": a list of pairs of nodes, which may be empty.')
    size, numbers = _nodes(fields)
    ends = np.array([_ends(pair, i, size, numbers) for i, pair in enumerate(pairs)], np.int64).reshape(-1, 2).T
    edge_index, origin = both_directions(ends)
    edge_parts = [_labels(fields, "edge_labels", len(pairs)), _values(fields, "edge_features", len(pairs))]
    if len(origin) < 2 * len(pairs):
        _check_repeats(ends, [part for part in edge_parts if part is not None])
    edge_labels, edge_values = (None if part is None else part[origin] for part in edge_parts)
    node_labels, node_values = _labels(fields, "node_labels", size), _values(fields, "node_features", size)
    return Graph(size, edge_index, node_labels, edge_labels, node_values, edge_values)


def _name(value: Any) -> str:
    """A node's or a category's name. 1, 1.0 and "1" are the same."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else _cell(value).strip()


def _nodes(fields: dict[str, Any]) -> tuple[int, dict[str, int] | None]:
    """How many there are, and their numbers by name if they have names."""
    nodes = fields.get("nodes")
    if nodes is None:
        nodes = next(
            (len(fields[k]) for k in ("node_features", "node_labels") if isinstance(fields.get(k), list)), None
        )
    numbers = None
    if isinstance(nodes, list):
        numbers = {_name(name): number for number, name in enumerate(nodes)}
        if len(numbers) < len(nodes) or any(isinstance(name, list | dict) for name in nodes):
            raise HolderError('"nodes" must list distinct names. Put their data in "node_labels" or "node_features".')
        nodes = len(nodes)
    if not _name(nodes).isdecimal() or not 0 < float(_name(nodes)) <= MAX_NODES:
        raise HolderError(f'The graph needs "nodes": a count from 1 to {MAX_NODES:,}, or a list of names.')
    return int(_name(nodes)), numbers


def _ends(pair: Any, position: int, size: int, numbers: dict[str, int] | None) -> list[int]:
    if not isinstance(pair, list) or len(pair) != 2:
        raise HolderError(f'edges[{position}] is not a pair of nodes. Weights belong in "edge_features".')
    names = [_name(end) for end in pair]
    if numbers is not None:
        ends = [numbers.get(name, size) for name in names]
    else:
        ends = [int(name) if name.isdecimal() and len(name) < 19 else size for name in names]
    if max(ends) >= size:
        known = f"numbered from 0 to {size - 1}" if numbers is None else 'those in "nodes"'
        raise HolderError(f"edges[{position}], {_cell(pair)[:60]}, points outside the graph, whose nodes are {known}.")
    return ends


def _entries(fields: dict[str, Any], key: str, count: int) -> list[list[Any]] | None:
    entries = fields.get(key)
    if entries is None or (entries == [] and count == 0):
        return None
    if not isinstance(entries, list) or len(entries) != count:
        raise HolderError(f'"{key}" must be a list with one entry for each of the {count} {key[:4]}s.')
    rows = [entry if isinstance(entry, list) else [entry] for entry in entries]
    for position, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise HolderError(f"{key}[{position}] has {len(row)} values, and {key}[0] has {len(rows[0])}.")
    return rows if rows[0] else None


def _labels(fields: dict[str, Any], key: str, count: int) -> np.ndarray | None:
    if (rows := _entries(fields, key, count)) is None:
        return None
    names = [[_name(value) for value in row] for row in rows]
    for position, row in enumerate(names):
        if any(name in ("", "NaN") or len(name) > 100 for name in row):
            raise HolderError(f"{key}[{position}] is missing, or longer than 100 characters. Give it a short name.")
    return np.array(names)


def _values(fields: dict[str, Any], key: str, count: int) -> np.ndarray | None:
    if (rows := _entries(fields, key, count)) is None:
        return None
    values = np.full((count, len(rows[0])), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for position, row in enumerate(rows):
            try:
                values[position] = list(map(float, row))
            except (TypeError, ValueError, OverflowError):
                break
    if len(bad := np.flatnonzero(~np.isfinite(values).all(1))):
        found = _cell(rows[bad[0]])[:60]
        raise HolderError(f'{key}[{bad[0]}], {found}, must hold finite numbers. Names belong in "{key[:4]}_labels".')
    return values


def _check_repeats(ends: np.ndarray, parts: list[np.ndarray]) -> None:
    first: dict[frozenset[int], int] = {}
    for position, pair in enumerate(ends.T.tolist()):
        earlier = first.setdefault(frozenset(pair), position)
        if any((part[position] != part[earlier]).any() for part in parts):
            raise HolderError(f"edges[{earlier}] and edges[{position}] are one undirected edge with different data.")
