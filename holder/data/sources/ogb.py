"""Datasets in the layout of the Open Graph Benchmark (Hu et al. 2020): by name from the publisher, or a folder.

The `ogb` package is never imported: that would ask the network for its version. Only its table of datasets is read.
"""

import csv
import importlib.util
import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import GraphDataset, cached_dataset, checked_split
from holder.data.io.archive import Archive
from holder.data.io.cache import RemoteFile, fetch
from holder.data.io.number_table import Holds, NumberTable, read_table, read_text, uses_decimal_comma
from holder.data.molecules import ATOM_FEATURES, BOND_FEATURES
from holder.data.schema import Features, Task
from holder.data.store import GraphStore
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

MAX_CLASSES = 100

_MARKER = "/num-node-list.csv"
_METRICS = {"rocauc": "auroc", "ap": "ap", "rmse": "rmse"}


def load_ogb(name: str) -> GraphDataset:
    """One of OGB's molecule datasets, such as ogbg-molhiv, with its own split and metric."""

    def build() -> GraphDataset:
        table = catalogue()
        check_choice("OGB molecule dataset", name, table)
        url = table[name]["url"].replace("http://snap.", "https://snap.")
        file = RemoteFile(f"{name.replace('-', '_')}.zip", (url,), check=_check)
        return _read(_Files(Archive(fetch(file))), name, table[name])

    return cached_dataset({"name": name, "source": "ogb"}, build)


def is_ogb(archive: Archive) -> bool:
    return bool(archive.ending(_MARKER) or archive.ending(f"{_MARKER}.gz"))


def read_ogb(path: str | Path, *, labelled: bool = True, dtype: torch.dtype = torch.float32) -> GraphDataset:
    """Read an OGB folder or zip. Unless its name is one of OGB's own, the task follows from the labels.

    `labelled=False` reads neither labels nor split.
    """
    files = _Files(Archive(path))
    folder = files.root.rstrip("/").rpartition("/")[2] or files.archive.path.resolve().stem
    for name, entry in catalogue().items():
        if folder.lower().replace("_", "-") in (name, entry["download_name"]):
            return _read(files, name, entry, labelled, dtype)
    return _read(files, folder, None, labelled, dtype)


def catalogue() -> dict[str, dict[str, str]]:
    """OGB's own table of its molecule datasets, by name."""
    spec = importlib.util.find_spec("ogb")
    if spec is None or spec.origin is None:
        raise HolderError("Preparing an OGB dataset needs the ogb package. Install it with: pip install ogb")
    with (Path(spec.origin).parent / "graphproppred" / "master.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    table = {name: {row[0]: row[column] for row in rows} for column, name in enumerate(header) if column}
    return {name: entry for name, entry in table.items() if entry["data type"] == "mol"}


class _Files:
    """The files of the one dataset in an archive, gzipped or not."""

    def __init__(self, archive: Archive) -> None:
        markers = archive.ending(_MARKER) + archive.ending(f"{_MARKER}.gz")
        folders = sorted({marker[: marker.rfind("/") + 1] for marker in markers})
        if len(folders) != 1:
            found = f"several OGB datasets: {', '.join(folders[:5])}" if folders else "no OGB dataset"
            raise HolderError(f"{archive.path} holds {found}. Give one, with its raw{_MARKER}.gz.")
        self.archive, self.raw = archive, folders[0]
        self.root = self.raw.removesuffix("raw/")
        self.decimal_comma = uses_decimal_comma(archive, self.name(f"{self.raw}edge"))

    def name(self, stem: str) -> str | None:
        return self.archive.find(f"{stem}.csv.gz", f"{stem}.csv")

    def table(self, stem: str, rows: int | None = None, holds: Holds = "integers") -> NumberTable:
        if (name := self.name(stem)) is None:
            raise HolderError(f"{self.archive.place(f'{stem}.csv.gz')} is missing, and is needed.")
        return read_table(self.archive, name, rows, holds=holds, usual=self.decimal_comma)

    def counts(self, what: str) -> tuple[NumberTable, Tensor]:
        table = self.table(f"{self.raw}num-{what}-list")
        counts = table.integers(1)
        table.require((counts >= 0) & (counts <= 10**7), f"A graph may have from 0 to 10,000,000 {what}s.")
        return table, torch.from_numpy(counts[:, 0])


def _check(path: Path) -> None:
    _Files(Archive(path)).archive.verify()


def _read(
    files: _Files, name: str, entry: dict[str, str] | None, labelled: bool = True, dtype: torch.dtype = torch.float32
) -> GraphDataset:
    notes: list[str] = []
    (node_table, node_counts), (edge_table, edge_counts) = files.counts("node"), files.counts("edge")
    if not len(node_counts):
        raise HolderError(f"{node_table.place} is empty. It needs a line for each graph, with its number of nodes.")
    edge_table.require_rows(len(node_counts), "graphs")
    num_nodes, num_edges = int(node_counts.sum()), int(edge_counts.sum())
    edges = files.table(f"{files.raw}edge").require_rows(num_edges, "edges")
    ends = edges.integers(2)
    limits = node_counts.repeat_interleave(edge_counts).numpy()[:, None]
    edges.require((ends >= 0) & (ends < limits), "That points outside its graph, whose nodes are numbered from 0.")

    x, node_features = _features(files, "node", num_nodes, ATOM_FEATURES, dtype)
    if x is None or node_features is None:
        require_memory(100 * num_nodes, f"Reading {num_nodes:,} nodes", f"Check {node_table.place}.")
        x, node_features = torch.ones(num_nodes, 1), Features("float", 1)
        notes.append("The nodes have no features, so each gets the feature 1.")
    molecular = node_features == ATOM_FEATURES
    edge_attr, edge_features = _features(files, "edge", num_edges, BOND_FEATURES if molecular else None, dtype)

    edge_index = torch.from_numpy(ends).T
    if entry is not None or not _symmetric(edge_index, node_counts, edge_counts):
        edge_index, edge_counts = torch.stack([edge_index, edge_index.flip(0)], dim=2).flatten(1), 2 * edge_counts
        edge_attr = None if edge_attr is None else edge_attr.repeat_interleave(2, dim=0)
        if entry is None:
            notes.append("Each line of the edge file is read as an undirected edge, as in OGB's molecules.")
    store = GraphStore.from_local_edges(x, edge_index, node_counts, edge_counts, edge_attr)
    task, split = Task("regression", "rmse", ()), None
    if labelled:
        y, task = _targets(files, len(store), entry, notes, dtype)
        store, split = store.with_columns(y=y), _split(files, len(store), entry)
    return GraphDataset(name, store, task, node_features, edge_features, split, notes=tuple(notes))


def _features(
    files: _Files, what: str, rows: int, molecular: Features | None, dtype: torch.dtype
) -> tuple[Tensor | None, Features | None]:
    """Columns that fit OGB's atom or bond features are those, and any others are plain numbers."""
    if files.name(stem := f"{files.raw}{what}-feat") is None:
        return None, None
    table = files.table(stem, rows, "features").require_rows(rows, f"{what}s")
    if molecular and not rows:
        return torch.empty(0, molecular.width, dtype=torch.int64), molecular
    values = table.floats(dtype=dtype)
    if molecular and values.shape[1] == molecular.width:
        codes = values.long()
        if ((codes == values) & (codes >= 0) & (codes < torch.tensor(molecular.cardinalities))).all():
            return codes, molecular
    return values, Features("float", values.shape[1])


def _symmetric(edge_index: Tensor, node_counts: Tensor, edge_counts: Tensor) -> bool:
    source, target = edge_index + (node_counts.cumsum(0) - node_counts).repeat_interleave(edge_counts)
    total = node_counts.sum()
    return bool(torch.isin(target * total + source, source * total + target).all())


def _targets(
    files: _Files, count: int, entry: dict[str, str] | None, notes: list[str], dtype: torch.dtype
) -> tuple[Tensor, Task]:
    table = files.table(f"{files.raw}graph-label", count, "targets").require_rows(count, "graphs")
    y = table.floats(missing=True, dtype=dtype)
    names, values = _target_names(files, y.shape[1]), y[~y.isnan()].unique()
    binary = np.isnan(table.values) | (table.values == 0) | (table.values == 1)
    if len(values) < 2:
        raise HolderError(f"{table.place} holds fewer than two different labels, so there is nothing to learn.")
    if entry is not None:
        if y.shape[1] != int(entry["num tasks"]):
            raise HolderError(
                f"{table.place} has {y.shape[1]} columns, and OGB's dataset of this name has {entry['num tasks']}. "
                "If the data is your own, rename its folder."
            )
        metric = _METRICS[entry["eval metric"]]
    else:
        metric = "auroc" if binary.all() else "rmse"
        numbered = len(values) <= MAX_CLASSES and values.equal(torch.arange(len(values)).float())
        if metric == "rmse" and numbered and y.shape[1] == 1 and not y.isnan().any():
            notes.append(f"The labels are the whole numbers 0 to {len(values) - 1}, and are read as classes.")
            return y[:, 0].long(), Task("multiclass", "accuracy", names, (tuple(map(str, range(len(values)))),))
    if metric == "rmse":
        return y, Task("regression", metric, names)
    table.require(binary, "The labels of this dataset are 0, 1 or empty.")
    return y, Task("binary" if len(names) == 1 else "multilabel", metric, names, (("0", "1"),) * len(names))


def _target_names(files: _Files, count: int) -> tuple[str, ...]:
    if (name := files.name(f"{files.root}mapping/mol")) is not None:
        header = next(csv.reader(io.StringIO(read_text(files.archive, name))), [])
        if len(names := tuple(cell for cell in header if cell not in ("smiles", "mol_id"))) == count:
            return names
    return tuple(f"task {column + 1}" for column in range(count))


def _split(files: _Files, count: int, entry: dict[str, str] | None) -> dict[str, Tensor] | None:
    start = f"{files.root}split/"
    trains = files.archive.ending("/train.csv.gz") + files.archive.ending("/train.csv")
    folders = sorted({name.rpartition("/")[0] for name in trains if name.startswith(start)})
    if entry is not None:
        folders = [start + entry["split"]]
    if len(folders) > 1:
        raise HolderError(f"{files.archive.path} holds several splits: {', '.join(folders)}. Keep one of them.")
    if not folders:
        return None
    parts = [files.table(f"{folders[0]}/{part}").integers(1)[:, 0] for part in ("train", "valid", "test")]
    return checked_split(parts, count, files.archive.place(folders[0]))
