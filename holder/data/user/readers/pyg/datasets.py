"""PyG graphs as rows, with the chosen attributes as their features."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.data import Batch, Data

from holder.data.dataset import PARTS
from holder.data.io.masks import MASKS
from holder.data.io.unpickle import unpickle_graphs
from holder.data.sources.tu import one_way_notes
from holder.data.user.readers.extras import find_extra, is_passed
from holder.data.user.readers.pyg.graph import array_of, check_type, edges_of, placed, positions_of, pyg_graph, size_of
from holder.data.user.readers.pyg.labels import with_labels
from holder.data.user.readers.pyg.transforms import first_draw, has_transform
from holder.data.user.readers.source import MAX_NODES, PART_NAMES, Attribute, Row, Selection, Source
from holder.support.errors import HolderError

# Wider or more varied integers, such as a bag of words or counts, are read as numbers.
MAX_LABEL_COLUMNS = 64
MAX_CATEGORIES = 1000

_QUANTITIES = ("pos", "edge_weight")  # numbers, even if they are integers
_STRUCTURE = ("edge_index", "num_nodes", "y", *MASKS)


def listed(items: Any) -> list[Any]:
    """One input, a sequence, a Batch or a loader, as a list of single inputs."""
    if hasattr(type(items), "columns"):  # iterating over it would give the names of its columns
        raise HolderError('This is a whole table. Give its column of molecules or graphs, such as table["smiles"].')
    if has_transform(items):
        return first_draw(items)
    several = isinstance(items, Iterable) or hasattr(items, "__len__")
    given = items if several and not isinstance(items, str | Data) else [items]
    return [one for item in given for one in (item.to_data_list() if isinstance(item, Batch) else [item])]


def parts_of(given: Any) -> dict[str, list[Any]]:
    """The graphs of a dict under the names in PARTS, or those of a sequence under the name ""."""
    if not isinstance(given, Mapping):
        return {"": listed(given)}
    sides = [PART_NAMES.get(str(name).casefold(), -1) for name in given]
    if -1 in sides or 0 not in sides or len(set(sides)) < len(sides):
        keys = ", ".join(map(str, given))[:200]
        raise HolderError(f"The dict has the keys {keys}. It needs train, and may have val and test.")
    by_side = dict(zip(sides, given.values(), strict=True))
    return {PARTS[side]: listed(by_side[side]) for side in sorted(by_side)}


def pyg_source(
    parts: Mapping[str, Sequence[Any]], selection: Selection, *, labelled: bool = True, file: Path | None = None
) -> Source:
    """Graphs as an opened file. Its columns are the entries of `y`, or if not `labelled` the graph's number."""
    rows = []
    for name, part in parts.items():
        place = ", ".join(str(word) for word in (file, name) if word)
        if not len(part):
            raise HolderError(f"There are no graphs{f' in {place}' if place else ''}. Give at least one.")
        rows += [Row(place, number, (str(number),), graph, counted="graph") for number, graph in enumerate(part)]
    for row in rows:
        placed(row, check_type)
    graphs = [row.content for row in rows]
    selection = replace(selection, nodes=_resolved(selection.nodes, graphs), edges=_resolved(selection.edges, graphs))
    selection = _with_extras(selection, rows) if selection.wanted else selection
    if (near := selection.neighbourhoods) and near.span is None:
        selection = replace(selection, neighbourhoods=near.spanning([placed(row, positions_of) for row in rows]))
    read = [one.name for one in selection.nodes + selection.edges] + [one.name for one in selection.extras]
    unread = tuple(key for key in _keys(graphs) if key not in (*_STRUCTURE, *read) and not (near and key == "pos"))
    split = None
    if "" not in parts:
        numbers = iter(range(len(rows)))
        split = {name: [next(numbers) for _ in parts.get(name, ())] for name in PARTS}
    source = Source(
        file or Path("the graphs"),
        "graphs",
        ("graph",),
        len(rows),
        rows.__iter__,
        partial(pyg_graph, selection=selection),
        (*(_notes(selection, unread) if labelled else ()), *(() if near else _direction_notes(graphs))),
        split=split,
        selection=selection,
        unread=unread,
    )
    return with_labels(source, rows) if labelled else source


def open_pt(path: Path, content: bytes, selection: Selection, labelled: bool) -> Source:
    """A saved list of graphs, a dict of such lists, or the processed file of an InMemoryDataset."""
    saved = unpickle_graphs(content, path)
    try:
        parts = parts_of(saved)
    except HolderError as error:
        raise HolderError(f"{path} must hold a list of PyG graphs. {error}") from None
    return pyg_source(parts, selection, labelled=labelled, file=path)


def _with_extras(selection: Selection, rows: list[Row]) -> Selection:
    """The selection with those of its `wanted` attributes that the graphs have."""
    sizes, found = [], []
    for row in rows:
        edges = placed(row, edges_of)
        sizes.append((size_of(row.content, edges, selection), edges.shape[1]))
    for name in _keys([row.content for row in rows]):
        if is_passed(name, selection.wanted):
            with suppress(HolderError):  # a list of things that differ in length is no table
                found.append(find_extra(name, [array_of(row.content, name) for row in rows], sizes))
    extras = tuple(one for one in found if one and not (one.level == "edge" and selection.neighbourhoods))
    return replace(selection, extras=extras, wanted=())


def _resolved(attributes: Sequence[Attribute], graphs: Sequence[Data]) -> tuple[Attribute, ...]:
    """Let the graphs decide which attributes are categories, where a trained model has not."""
    return tuple(_judged(attribute, graphs) if attribute.labels is None else attribute for attribute in attributes)


def _judged(attribute: Attribute, graphs: Sequence[Data]) -> Attribute:
    name = attribute.name
    if attribute.chosen and (name in _STRUCTURE or not any(name in graph for graph in graphs)):
        usable = ", ".join(key for key in _keys(graphs) if key not in _STRUCTURE) or "none"
        raise HolderError(
            f"The graphs have no feature {name!r}. Their attributes beside the edges and y are: {usable}."
        )
    tables = []
    for graph in graphs:
        try:
            table = array_of(graph, name)
        except HolderError:  # it is reported with its place when the graph is built
            continue
        if table is not None and table.size:
            tables.append(table.reshape(len(np.atleast_1d(table)), -1))
    width = tables[0].shape[1] if tables else None
    labels = (
        name not in _QUANTITIES
        and 0 < (width or 0) <= MAX_LABEL_COLUMNS
        and all(table.dtype.kind in "iu" and table.shape[1] == width for table in tables)
        and all(len(np.unique(column)) <= MAX_CATEGORIES for column in np.concatenate(tables).T)
    )
    return replace(attribute, labels=labels, width=width)


def _keys(graphs: Sequence[Data]) -> list[str]:
    return sorted({key for graph in graphs for key in graph.keys()})  # noqa: SIM118 (a Data iterates over pairs)


def _notes(selection: Selection, unread: Sequence[str]) -> Iterable[str]:
    if near := selection.neighbourhoods:
        yield f"All edges are built from pos. Each holds its length, as Gaussians from 0 to {near.span:g}."
    for attribute in (*selection.nodes, *selection.edges):
        if attribute.labels:
            yield (
                f"The integer columns of {attribute.name} are read as categories. Convert them to floats to have them"
                " read as numbers."
            )
    if unread:
        yield (
            f"These attributes of the graphs are not used: {', '.join(unread)}. To use one, list it in"
            " dataset.node_features or dataset.edge_features, as in [x,pos]."
        )


def _direction_notes(graphs: Sequence[Data]) -> list[str]:
    edges, nodes = [np.empty((2, 0), np.int64)], 1
    for graph in graphs:
        with suppress(HolderError):  # it is reported with its place when the graph is built
            own = edges_of(graph).clip(0, MAX_NODES)
            edges.append(own + nodes)
            nodes += int(own.max(initial=-1)) + 1
    source, target = np.hstack(edges)
    return one_way_notes(np.unique(source * nodes + target), nodes)
