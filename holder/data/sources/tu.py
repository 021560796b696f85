"""Datasets in the TU text format (Morris et al. 2020): by name from the publisher, or the user's own."""

import difflib
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import GraphDataset, cached_dataset
from holder.data.io.archive import Archive
from holder.data.io.cache import RemoteFile, fetch
from holder.data.io.number_table import (
    BLANK,
    Holds,
    NumberTable,
    numbered_rows,
    read_table,
    read_text,
    require_lines,
    uses_decimal_comma,
)
from holder.data.io.numbers import SPREADSHEET_ERROR, is_missing, look_like_names
from holder.data.schema import Features, Task
from holder.data.sources.tu_features import CONSTANT, Columns, columns_of, laid_out
from holder.data.store import GraphStore
from holder.support.errors import HolderError, MissingDataError

URL = "https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip"
CATALOGUE = "https://chrsmrrs.github.io/datasets/docs/datasets/"

# Graphs and nodes. The archives have no published checksums, so these counts tell the real ones from look-alikes.
KNOWN = {
    "MUTAG": (188, 3371),
    "PTC_MR": (344, 4915),
    "PROTEINS": (1113, 43471),
    "NCI1": (4110, 122747),
    "NCI109": (4127, 122494),
    "ENZYMES": (600, 19580),
    "IMDB-BINARY": (1000, 19773),
    "Letter-high": (2250, 10507),
    "REDDIT-BINARY": (2000, 859254),
}

_INDICATOR = "_graph_indicator.txt"


def load_tu(name: str, *, attributes: bool | None = None) -> GraphDataset:
    """A dataset of the TU collection, by its name there. See `read_tu` for `attributes`."""
    hint = "".join(f" Did you mean {near!r}?" for near in _near(name))
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name, re.ASCII):
        raise HolderError(f"{name!r} is not the name of a TU dataset.{hint} For your own files, use dataset=file.")

    def build() -> GraphDataset:
        file = RemoteFile(f"{name}.zip", (URL.format(name=name),), check=lambda path: _check(path, name))
        try:
            path = fetch(file)
        except MissingDataError as error:
            if name in KNOWN:
                raise
            raise MissingDataError(
                f"{error}\nThere may be no TU dataset named {name!r}.{hint} Letter case counts; see {CATALOGUE}"
            ) from None
        return replace(read_tu(path, attributes=attributes), name=name)

    return cached_dataset({"name": name, "source": "tu", "attributes": attributes}, build)


def is_tu(archive: Archive) -> bool:
    return bool(archive.ending(_INDICATOR))


def read_tu(
    path: str | Path,
    *,
    attributes: bool | None = None,
    labelled: bool = True,
    like: tuple[Features, Features | None] | None = None,
    dtype: torch.dtype = torch.float32,
) -> GraphDataset:
    """Read a TU folder or zip.

    Node and edge labels become one-hot columns. Attributes go before them if `attributes` is true, or if it is None
    and there are no labels. Nodes with neither get the feature 1. Graph attributes are regression targets, and graph
    labels otherwise classes.

    To apply a trained model, `labelled=False` reads no targets, and `like` takes the model's node and edge features,
    so that each label gets the column that it had in training.
    """
    files = TUFiles(Archive(path))
    notes: list[str] = []
    indicator = files.required("graph_indicator")
    graph = indicator.integers(1)[:, 0] - 1
    if not len(graph):
        raise HolderError(f"{indicator.place} is empty. It needs a line for each node, with the number of its graph.")
    unlabelled = None, Task("regression", "mae", ())
    y, task = _targets(files, int(graph.max()) + 1, notes, dtype) if labelled else unlabelled
    count = len(graph) if y is None else len(y)
    limit = "the number of nodes" if y is None else "the number of lines of targets"
    indicator.require((graph >= 0) & (graph < count), f"Graphs are numbered from 1 to at most {count:,}, {limit}.")
    count = int(graph.max()) + 1
    if y is not None:
        require_lines(f"The file of targets in {files.archive.path}", len(y), count, "graphs")

    adjacency = files.required("A")
    ends = adjacency.integers(2) - 1
    if not len(ends):
        notes.append(f"{adjacency.place} is empty, so no graph has an edge.")
    adjacency.require((ends >= 0) & (ends < len(graph)), f"Nodes are numbered from 1 to {len(graph):,}.")
    adjacency.require(graph[ends[:, 0]] == graph[ends[:, 1]], "These two nodes belong to different graphs.")

    if attributes and not (files.name("node_attributes") or files.name("edge_attributes")):
        raise HolderError(f"{files.dataset} has no node or edge attributes. Do not ask for them.")
    nodes = _columns(files, "node", len(graph), attributes, like and like[0], notes, dtype)
    if nodes is None:
        nodes = Columns(torch.ones(len(graph), 1), CONSTANT)
        notes.append("The nodes have no features, so each gets the feature 1.")
    edges = None
    if not like or like[1]:
        edges = _columns(files, "edge", len(ends), attributes, like and like[1], notes, dtype)
    kept = _distinct_edges(ends, len(graph), edges, notes)

    order = graph.argsort(kind="stable")
    sizes = np.bincount(graph, minlength=count)
    if empty := int((sizes == 0).sum()):
        notes.append(f"Graphs with no nodes: {empty:,}. The first is graph {sizes.argmin() + 1}.")
    store = GraphStore.from_edges(
        nodes.values[order],
        torch.from_numpy(order.argsort()[ends[kept].T]),
        torch.from_numpy(np.concatenate([[0], sizes.cumsum()])),
        edges.values[kept] if edges else None,
        y,
    )
    edge_features = edges.features if edges else None
    return GraphDataset(files.dataset, store, task, nodes.features, edge_features, notes=tuple(notes))


class TUFiles:
    """The files NAME_A.txt, NAME_node_labels.txt and so on of the one dataset in an archive."""

    def __init__(self, archive: Archive) -> None:
        found = archive.ending(_INDICATOR)
        if not found:
            raise HolderError(f"{archive.path} holds no TU dataset: it needs NAME_A.txt and NAME{_INDICATOR}.")
        if len(found) > 1:
            raise HolderError(f"{archive.path} holds several TU datasets: {', '.join(found[:5])}. Give one of them.")
        self.archive, self.prefix = archive, found[0][: -len(_INDICATOR)]
        self.dataset = self.prefix.rpartition("/")[2]
        self.decimal_comma = uses_decimal_comma(archive, self.name("A"))

    def name(self, part: str) -> str | None:
        return self.archive.find(f"{self.prefix}_{part}.txt")

    def required(self, part: str, rows: int | None = None, holds: Holds = "integers") -> NumberTable:
        if (name := self.name(part)) is None:
            raise HolderError(f"{self.archive.place(f'{self.prefix}_{part}.txt')} is missing, and is needed.")
        return read_table(self.archive, name, rows, holds=holds, usual=self.decimal_comma)


def _columns(
    files: TUFiles,
    what: str,
    rows: int,
    attributes: bool | None,
    like: Features | None,
    notes: list[str],
    dtype: torch.dtype,
) -> Columns | None:
    has_labels, has_attributes = (files.name(f"{what}_{part}") is not None for part in ("labels", "attributes"))
    if like is not None:
        if tuple(like.columns) == CONSTANT.columns:
            return None
        if like.kind == "categorical" and has_labels:  # as in ZINC: the labels are the categories' numbers
            labels = files.required(f"{what}_labels", rows).require_rows(rows, f"{what}s").integers()
            if labels.shape[1] == like.width:
                return Columns(torch.from_numpy(labels), like)
        if not like.columns:
            raise HolderError("The model was not trained on a TU dataset, so it cannot read one. Use its own format.")
        attributes = like.columns[0].startswith("attribute")
        has_labels &= like.columns[-1].startswith("label")
    elif attributes is None:
        attributes = not has_labels
        if has_labels and has_attributes:
            notes.append(f"The {what} labels are used, and the {what} attributes only with dataset.attributes=true.")

    def table(part: str, used: bool) -> NumberTable | None:
        if not used:
            return None
        read = files.required(f"{what}_{part}", rows, "features" if part == "attributes" else "integers")
        read.require_rows(rows, f"{what}s")
        return read if rows else None

    found = columns_of(table("attributes", attributes and has_attributes), table("labels", has_labels), dtype)
    return found if like is None else laid_out(found, like, rows, what, notes)


def _distinct_edges(ends: np.ndarray, nodes: int, edges: Columns | None, notes: list[str]) -> np.ndarray:
    """The lines to keep, sorted by their ends: one of each set that agree in both ends and in their features."""
    pairs, kept = np.unique(ends[:, 0] * nodes + ends[:, 1], return_index=True)
    if edges is not None and len(kept) < len(ends):
        kept = np.unique(np.hstack([ends, edges.values.float().numpy()]), axis=0, return_index=True)[1]
    if repeats := len(ends) - len(kept):
        notes.append(f"Lines that repeat an edge: {repeats:,}. The edge counts once.")
    if loops := int((pairs // nodes == pairs % nodes).sum()):
        notes.append(f"Edges from a node to itself: {loops:,}. They are kept.")
    notes += one_way_notes(pairs, nodes)
    return kept


def one_way_notes(pairs: np.ndarray, nodes: int) -> list[str]:
    """A note on the edges that have no reverse. `pairs` holds source · nodes + target, once for each edge."""
    if not (one_way := int((~np.isin(pairs % nodes * nodes + pairs // nodes, pairs, assume_unique=True)).sum())):
        return []
    return [
        f"Edges listed in one direction only: {one_way:,}. Messages pass only from their first node to their "
        "second. List both directions for an undirected edge."
    ]


def _targets(files: TUFiles, count: int, notes: list[str], dtype: torch.dtype) -> tuple[Tensor, Task]:
    labels = files.name("graph_labels")
    if files.name("graph_attributes"):
        if labels:
            notes.append("The graph attributes are the targets, and the graph labels are not used.")
        y = files.required("graph_attributes", count, "targets").floats(missing=True, dtype=dtype)
        return y, Task("regression", "mae", tuple(f"attribute {column + 1}" for column in range(y.shape[1])))
    if labels is None:
        raise HolderError(
            f"{files.archive.path} has no targets. Add {files.dataset}_graph_labels.txt for classes, or "
            f"{files.dataset}_graph_attributes.txt for regression, with one line for each graph."
        )
    place = files.archive.place(labels)
    lines = numbered_rows(read_text(files.archive, labels), count) or [(1, "")]
    cells = [line.rstrip(BLANK).strip().strip('"') for _, line in lines]
    keys = [_class_key(cell, f"{place}, line {number}") for (number, _), cell in zip(lines, cells, strict=True)]
    kinds = [bool(name) for _, name in keys]
    if len(set(kinds)) > 1:
        odd = kinds.index(2 * sum(kinds) <= len(kinds))
        raise HolderError(
            f"{place}, line {lines[odd][0]} holds {cells[odd][:60]!r}. Classes are all numbers or all words, with no "
            "header. Correct that line, or remove it if it is a header."
        )
    names = dict(sorted(dict(zip(reversed(keys), reversed(cells), strict=True)).items()))
    if len(names) < 2:
        raise HolderError(f"Every graph in {place} has the class {cells[0]!r}. At least two classes are needed.")
    if kinds[0] and look_like_names(len(names), len(keys)):
        raise HolderError(
            f"{place} has {len(names):,} different texts in {len(keys):,} lines, which look like names. "
            "Put only the class on each line."
        )
    numbers = {key: number for number, key in enumerate(names)}
    task = Task("multiclass", "accuracy", ("label",), (tuple(names.values()),))
    return torch.tensor([numbers[key] for key in keys]), task


def _class_key(cell: str, place: str) -> tuple[float, str]:
    """Numbers sort by value, and 1 is the same class as 1.0."""
    if is_missing(cell):
        raise HolderError(f"{place} has no class. Every graph needs one.")
    if SPREADSHEET_ERROR.fullmatch(cell):
        raise HolderError(f"{place} holds {cell[:60]!r}, a spreadsheet's error or formula. Put the class there.")
    cell = cell.replace("−", "-")
    if not re.fullmatch(r"[+-]?[\d.][\d\s.,;eE+-]*", cell):
        return np.inf, cell
    try:
        if float(cell).is_integer():
            return float(cell), ""
    except ValueError:
        pass
    raise HolderError(
        f"{place} holds {cell[:60]!r}, and a class is one whole number or a name. "
        "For regression, end the file's name in _graph_attributes.txt."
    )


def _check(path: Path, name: str) -> None:
    archive = Archive(path)
    archive.verify()
    graph = TUFiles(archive).required("graph_indicator").integers(1)
    found = int(graph.max(initial=0)), len(graph)
    if found != KNOWN.get(name, found):
        graphs, nodes = KNOWN[name]
        raise HolderError(f"It has {found[0]:,} graphs and {found[1]:,} nodes; {name} has {graphs:,} and {nodes:,}.")


def _near(name: str) -> list[str]:
    names = {known.lower(): known for known in KNOWN if known != name}
    return [names[near] for near in difflib.get_close_matches(name.lower(), names, n=1)]
