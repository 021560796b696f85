"""TU and OGB folders and zips, as rows."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch import Tensor, float64

from holder.data.dataset import GraphDataset
from holder.data.io.archive import Archive
from holder.data.molecules import ATOM_FEATURES
from holder.data.schema import Features
from holder.data.sources.ogb import is_ogb, read_ogb
from holder.data.sources.tu import is_tu, read_tu
from holder.data.sources.tu_features import CONSTANT
from holder.data.user.readers.columns import distinct
from holder.data.user.readers.source import Graph, Kind, Layout, Row, Source
from holder.support.errors import HolderError


def open_folder(path: Path, like: Layout | None, labelled: bool, attributes: bool | None) -> Source:
    """The columns are `graph`, its number as the format counts, and if `labelled` the targets."""
    archive = Archive(path)
    if is_tu(archive):
        dataset, first = read_tu(path, attributes=attributes, labelled=labelled, like=like, dtype=float64), 1
    elif is_ogb(archive):
        dataset, first = read_ogb(path, labelled=labelled, dtype=float64), 0
    else:
        raise HolderError(
            f"{path} holds neither a TU dataset (NAME_graph_indicator.txt) nor an OGB one (raw/num-node-list.csv.gz)."
            " To read a file inside it, give that file's own path, or a zip that holds no other."
        )
    state = dataset.store.state()
    node_ptr, edge_ptr = dataset.store.node_ptr.tolist(), dataset.store.edge_ptr.tolist()

    def build(number: int) -> Graph:
        nodes, edges = slice(*node_ptr[number : number + 2]), slice(*edge_ptr[number : number + 2])
        node_labels, node_values = _part(state["x"], dataset.node_features, nodes)
        edge_labels, edge_values = _part(state["edge_attr"], dataset.edge_features, edges)
        if nodes.start == nodes.stop:
            raise HolderError("The graph has no nodes.")
        edge_index = state["edge_index"].numpy()[:, edges]
        return Graph(nodes.stop - nodes.start, edge_index, node_labels, edge_labels, node_values, edge_values)

    def records() -> Iterator[Row]:
        for number in range(len(dataset)):
            cells = (str(number + first), *_labels(dataset, number))
            yield Row(str(path), number + first, cells, number, counted="graph")

    kind: Kind = "molecules" if dataset.node_features == ATOM_FEATURES else "graphs"
    columns = tuple(distinct(["graph", *dataset.task.targets]))
    return Source(
        path,
        kind,
        columns,
        len(dataset),
        records,
        build,
        dataset.notes,
        targets=columns[1:],
        task=dataset.task if labelled else None,
        split=None if dataset.split is None else {name: part.tolist() for name, part in dataset.split.items()},
        features=(dataset.node_features, dataset.edge_features),
        task_hint="regression" if dataset.task.kind == "regression" else "classification",
    )


def _part(table: Tensor | None, features: Features | None, rows: slice) -> tuple[np.ndarray | None, np.ndarray | None]:
    """These rows as (labels, values)."""
    if table is None or features is None or features == CONSTANT:
        return None, None
    return (table.numpy()[rows], None) if features.kind == "categorical" else (None, table.numpy()[rows])


def _labels(dataset: GraphDataset, number: int) -> list[str]:
    if dataset.store.y is None:
        return []
    classes = dataset.task.classes
    values = dataset.store.y.numpy()[number].reshape(-1)
    return ["" if math.isnan(y) else classes[i][int(y)] if classes else str(y) for i, y in enumerate(values)]
