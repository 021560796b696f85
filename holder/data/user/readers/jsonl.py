"""Graphs in JSON: one object a line, or a list of them. docs/reference/file-formats.md describes the keys."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from holder.data.user.readers.columns import distinct, folded
from holder.data.user.readers.json_layouts import GRAPH_KEYS, Record, as_name, as_text, in_own_keys
from holder.data.user.readers.source import MAX_NODES, Graph, Row, Selection, Source, both_directions
from holder.support.errors import HolderError
from holder.support.text import content_lines

_TARGET_KEYS = ("target", "targets", "y", "label")
_COMMENTS = ("#", "//")


def open_jsonl(path: Path, text: str, selection: Selection | None = None) -> Source:
    """Read JSON Lines, or one JSON document that holds a graph or a list of graphs."""
    _, first = next(content_lines(text, _COMMENTS), (0, ""))
    if not (first.startswith("[") or (first.startswith("{") and not _has_whole_lines(text))):
        return _open(path, partial(_parsed_lines, text), "line", selection or Selection())
    try:
        document = json.loads(re.sub(r"(?m)^[ \t]*(#|//).*", "", text))
    except (ValueError, RecursionError) as error:
        raise HolderError(f"{path} is not valid JSON: {error}. Correct it, or write one graph a line.") from None
    if isinstance(document, dict):
        document = document["graphs"] if isinstance(document.get("graphs"), list) else [document]
    return open_objects(path, document, "graph", selection)


def open_objects(path: Path, objects: list[Any], counted: str, selection: Selection | None) -> Source:
    """Graphs that are already parsed, counted from 1."""
    return _open(path, lambda: enumerate(objects, 1), counted, selection or Selection())


def _has_whole_lines(text: str) -> bool:
    """Whether objects start at the left margin and end on their line. In a document, the inner ones are indented."""
    return re.search(r"(?m)(\A\s*|^)\{.*\}[ \t,]*$", text) is not None


def _open(path: Path, parsed: Callable[[], Iterable[tuple[int, Any]]], counted: str, selection: Selection) -> Source:
    """Every key that is not part of the graph is a column. A list under `target` gives a column for each entry."""
    unused: set[str] = set()

    def objects() -> Iterator[tuple[int, Record, str | None]]:
        for number, value in parsed():
            if not isinstance(value, dict):
                reason = str(value) if isinstance(value, HolderError) else f"The {counted} is not a JSON object."
                yield number, {}, reason
                continue
            try:
                yield number, in_own_keys(value, selection, unused), None
            except HolderError as error:
                cells = {key: item for key, item in value.items() if not isinstance(item, list | dict)}
                yield number, cells, str(error)

    names: dict[str, str] = {}
    nested: dict[str, None] = {}
    count = 0
    for _, record, _ in objects():
        count += 1
        for name, value in _other_values(record):
            names.setdefault(folded(name), name)
            if isinstance(value, list | dict):
                nested[name] = None
    for key in [key for key in names if f"{key}[0]" in names]:  # null in place of a list of targets
        if all(folded(n) != key or v is None for _, record, _ in objects() for n, v in _other_values(record)):
            del names[key]

    def records() -> Iterator[Row]:
        for line, record, reason in objects():
            values = {folded(name): value for name, value in _other_values(record)}
            cells = tuple(as_text(values.get(key)) for key in names)
            yield Row(str(path), line, cells, record, reason=reason, counted=counted)

    columns = tuple(distinct(names.values()))
    groups = ([name for name in columns if folded(name).partition("[")[0] == key] for key in _TARGET_KEYS)
    notes = tuple(f"The key {name!r} is not part of the format, so the model does not see it." for name in nested)
    if unused:
        notes += (
            f"These are not used: {', '.join(sorted(unused))}. To use an attribute, list it in dataset.node_features or"
            " dataset.edge_features.",
        )
    targets = tuple(next(filter(None, groups), []))
    return Source(path, "graphs", columns, count, records, _graph, notes, targets=targets, selection=selection)


def _parsed_lines(text: str) -> Iterator[tuple[int, Any]]:
    """Each line's value, or the error that says why it has none."""
    for number, line in content_lines(text, _COMMENTS):
        try:
            yield number, json.loads(line.removesuffix(","))
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            yield number, HolderError(f"The line is not valid JSON: {cause}.")


def _other_values(record: Record) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if folded(name) in _TARGET_KEYS and isinstance(value, list):
            yield from ((f"{name}[{i}]" if len(value) > 1 else name, entry) for i, entry in enumerate(value))
        elif folded(name) not in GRAPH_KEYS:
            yield name, value


def _graph(record: Record) -> Graph:
    given = [(GRAPH_KEYS[folded(key)], value) for key, value in record.items() if folded(key) in GRAPH_KEYS]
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


def _nodes(fields: Record) -> tuple[int, dict[str, int] | None]:
    """How many there are, and their numbers by name if they have names."""
    nodes = fields.get("nodes")
    if nodes is None:
        nodes = next(
            (len(fields[k]) for k in ("node_features", "node_labels") if isinstance(fields.get(k), list)), None
        )
    numbers = None
    if isinstance(nodes, list):
        numbers = {as_name(name): number for number, name in enumerate(nodes)}
        if len(numbers) < len(nodes) or any(isinstance(name, list | dict) for name in nodes):
            raise HolderError('"nodes" must list distinct names. Put their data in "node_labels" or "node_features".')
        nodes = len(nodes)
    if as_name(nodes).isdecimal() and float(as_name(nodes)) > MAX_NODES:
        raise HolderError(f"The graph has {float(as_name(nodes)):,.0f} nodes, and the limit is {MAX_NODES:,}.")
    if not as_name(nodes).isdecimal() or not int(as_name(nodes)):
        raise HolderError(f'The graph needs "nodes": a count from 1 to {MAX_NODES:,}, or a list of names.')
    return int(as_name(nodes)), numbers


def _ends(pair: Any, position: int, size: int, numbers: dict[str, int] | None) -> list[int]:
    if not isinstance(pair, list) or len(pair) != 2:
        raise HolderError(f'edges[{position}] is not a pair of nodes. Weights belong in "edge_features".')
    names = [as_name(end) for end in pair]
    if numbers is not None:
        ends = [numbers.get(name, size) for name in names]
    else:
        ends = [int(name) if name.isdecimal() and len(name) < 19 else size for name in names]
    if max(ends) >= size:
        known = f"numbered from 0 to {size - 1}" if numbers is None else 'those in "nodes"'
        raise HolderError(
            f"edges[{position}], {as_text(pair)[:60]}, points outside the graph, whose nodes are {known}."
        )
    return ends


def _entries(fields: Record, key: str, count: int) -> list[list[Any]] | None:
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


def _labels(fields: Record, key: str, count: int) -> np.ndarray | None:
    if (rows := _entries(fields, key, count)) is None:
        return None
    names = [[as_name(value) for value in row] for row in rows]
    for position, row in enumerate(names):
        if any(name in ("", "NaN") or len(name) > 100 for name in row):
            raise HolderError(f"{key}[{position}] is missing, or longer than 100 characters. Give it a short name.")
    return np.array(names)


def _values(fields: Record, key: str, count: int) -> np.ndarray | None:
    if (rows := _entries(fields, key, count)) is None:
        return None
    values = np.full((count, len(rows[0])), np.nan)
    for position, row in enumerate(rows):
        try:
            values[position] = list(map(float, row))
        except (TypeError, ValueError, OverflowError):
            break
    if len(bad := np.flatnonzero(~(np.abs(values) <= np.finfo(np.float32).max).all(1))):
        found = as_text(rows[bad[0]])[:60]
        raise HolderError(f'{key}[{bad[0]}], {found}, must hold finite numbers. Names belong in "{key[:4]}_labels".')
    return values


def _check_repeats(ends: np.ndarray, parts: list[np.ndarray]) -> None:
    parts = [part.astype(np.float32) if part.dtype.kind == "f" else part for part in parts]  # as a model reads them
    first: dict[frozenset[int], int] = {}
    for position, pair in enumerate(ends.T.tolist()):
        earlier = first.setdefault(frozenset(pair), position)
        if any((part[position] != part[earlier]).any() for part in parts):
            raise HolderError(f"edges[{earlier}] and edges[{position}] are one undirected edge with different data.")
