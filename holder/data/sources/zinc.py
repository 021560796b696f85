"""ZINC-12k: the subset and split of Dwivedi et al., Benchmarking Graph Neural Networks."""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from holder.data.dataset import PARTS, GraphDataset, cached_dataset
from holder.data.io.archive import Archive
from holder.data.io.cache import RemoteFile, fetch
from holder.data.io.unpickle import PACKED_TENSORS, PackedTensor, unpickle
from holder.data.schema import Features, Task
from holder.data.sources.tu import read_tu
from holder.data.store import GraphStore
from holder.support.console import progress
from holder.support.errors import HolderError, MissingDataError
from holder.support.text import read_text

MOLECULES_URL = "https://www.dropbox.com/s/feo9qle74kg48gy/molecules.zip?dl=1"
INDEX_URL = "https://raw.githubusercontent.com/graphdeeplearning/benchmarking-gnns/master/data/molecules/{part}.index"
SIZES = {"train": 10_000, "val": 1_000, "test": 1_000}

# All of ZINC has 28 atom types, and the subset the first 21. Bond types are 1 to 3.
ATOMS = Features("categorical", 1, (21,))
BONDS = Features("categorical", 1, (4,))
TARGET = "logP_SA_cycle_normalized"


def load_zinc() -> GraphDataset:
    """ZINC-12k: from ZINC12k.zip, in TU form, if the cache or the mirror has it, and otherwise from the publisher."""

    def build() -> GraphDataset:
        try:
            path = fetch(RemoteFile("ZINC12k.zip", (), check=lambda path: Archive(path).verify()))
        except MissingDataError:
            store, path = _from_publisher()
        else:
            store = _from_tu(path)
        _check(store, path)
        split = dict(zip(PARTS, torch.arange(len(store)).split(list(SIZES.values())), strict=True))
        return GraphDataset("zinc", store, Task("regression", "mae", (TARGET,)), ATOMS, BONDS, split)

    return cached_dataset({"name": "zinc", "sizes": SIZES}, build)


def _from_tu(path: Path) -> GraphStore:
    dataset = read_tu(path, attributes=False)
    store, kinds = dataset.store, (dataset.node_features, dataset.edge_features)
    if dataset.task.kind != "regression" or any(kind is None or kind.kind != "one_hot" for kind in kinds):
        raise _look_alike(path, "lacks atom types, bond types or regression targets")

    def types(one_hot: Tensor | None, features: Features | None) -> Tensor:
        assert one_hot is not None and features is not None
        return torch.tensor([[int(column.rpartition(" ")[2])] for column in features.columns])[one_hot.argmax(1)]

    return store.with_columns(x=types(store.x, kinds[0]), edge_attr=types(store.edge_attr, kinds[1]))


def _from_publisher() -> tuple[GraphStore, Path]:
    path = fetch(RemoteFile("molecules.zip", (MOLECULES_URL,), check=_check_pickles))
    indices = {}
    for part in PARTS:
        file = RemoteFile(f"{part}.index", (INDEX_URL.format(part=part),), check=partial(_indices, count=SIZES[part]))
        indices[part] = _indices(fetch(file), SIZES[part])
    archive, molecules = Archive(path), []
    with progress("Reading ZINC", sum(SIZES.values())) as advance:
        for part in PARTS:
            for molecule in _molecules(archive, archive.ending(f"/{part}.pickle")[0], indices[part]):
                molecules.append(molecule)
                advance(1)
    xs, edges, bonds, ys = zip(*molecules, strict=True)
    counts = torch.tensor([len(x) for x in xs]), torch.tensor([len(rows) for rows in bonds])
    store = GraphStore.from_local_edges(torch.cat(xs), torch.cat(edges, 1), *counts, torch.cat(bonds), torch.cat(ys))
    return store, path


def _check_pickles(path: Path) -> None:
    archive = Archive(path)
    if any(len(archive.ending(f"/{part}.pickle")) != 1 for part in PARTS):
        raise HolderError("It does not hold one each of train.pickle, val.pickle and test.pickle.")
    archive.verify()


def _indices(path: Path, count: int) -> list[int]:
    cells = read_text(path).replace(",", " ").split()
    if not all(cell.isascii() and cell.isdigit() for cell in cells):
        raise HolderError("It is not a list of molecule numbers.")
    if len(cells) != count:
        raise HolderError(f"It lists {len(cells):,} molecules, and ZINC-12k has {count:,} in this part.")
    return [int(cell) for cell in cells]


def _molecules(archive: Archive, name: str, indices: list[int]) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """Atom types, edges, bond types and target of the listed molecules."""
    molecules = unpickle(archive.read(name), PACKED_TENSORS, archive.place(name))
    for index in indices:
        try:
            fields = (molecules[index][field] for field in ("atom_type", "bond_type", TARGET))
            atoms, bonds, y = (f.unpack() if isinstance(f, PackedTensor) else torch.as_tensor(f) for f in fields)
            bonds = bonds.reshape(len(atoms), len(atoms))
            edges = bonds.nonzero().T
            yield atoms.long().reshape(-1, 1), edges, bonds[*edges].long()[:, None], y.float().reshape(1, 1)
        except (LookupError, TypeError, AttributeError, RuntimeError, EOFError, pickle.UnpicklingError):
            raise _look_alike(archive.path, f"has no readable molecule {index} in {name}") from None


def _check(store: GraphStore, path: Path) -> None:
    if len(store) != (total := sum(SIZES.values())):
        raise _look_alike(path, f"has {len(store):,} graphs, not {total:,}")
    if store.y is None or store.y.shape[1] != 1 or not store.y.isfinite().all():
        raise _look_alike(path, "does not have one target for each graph")
    for what, types, low, features in (("atom", store.x, 0, ATOMS), ("bond", store.edge_attr, 1, BONDS)):
        high = features.cardinalities[0] - 1
        if types is None or not len(types) or types.min() < low or types.max() > high:
            raise _look_alike(path, f"has {what} types outside {low} to {high}")


def _look_alike(path: Path, reason: str) -> HolderError:
    return HolderError(f"{path} is not ZINC-12k: it {reason}. Remove it, and the publisher's files are fetched.")
