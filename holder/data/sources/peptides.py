"""Peptides-func and peptides-struct of the Long Range Graph Benchmark (Dwivedi et al. 2022)."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import PARTS, GraphDataset, cached_dataset, checked_split
from holder.data.io.cache import RemoteFile, cache_dir, fetch
from holder.data.io.unpickle import NUMPY_ARRAYS, unpickle
from holder.data.molecules import ATOM_FEATURES, BOND_FEATURES, smiles_store
from holder.data.schema import Task
from holder.support.console import say
from holder.support.errors import HolderError, MissingDataError, check_choice
from holder.support.text import read_text


def _published(name: str, dropbox_key: str, md5: str, other_md5: str | None = None) -> RemoteFile:
    dropbox = f"https://www.dropbox.com/s/{dropbox_key}/{name}?dl=1"
    zenodo = f"https://zenodo.org/records/6975830/files/{name}?download=1"
    return RemoteFile(name, (dropbox, zenodo), md5, other_md5=other_md5)


# The struct table was published twice: with standardised targets, and earlier in physical units. Either is read under
# either name.
_STANDARDISED, _PHYSICAL = "c240c1c15466b5c907c63e180fa8aa89", "9786061a34298a0684150f2e4ff13f47"
# The two datasets have the same molecules and the same split.
FILES = {
    "func": _published("peptide_multi_class_dataset.csv.gz", "ol2v01usvaxbsr8", "701eb743e899f4d793f0e13c8fa5a1b4"),
    "struct": _published("peptide_structure_normalized_dataset.csv.gz", "0d4aalmq4b4e2nh", _STANDARDISED, _PHYSICAL),
    "earlier struct": _published("peptide_structure_dataset.csv.gz", "464u3303eu2u4zp", _PHYSICAL, _STANDARDISED),
    "split": _published(
        "splits_random_stratified_peptide.pickle", "j4zcnx2eipuo0xz", "5a0114bdadc80b94fc7ae974f13ef061"
    ),
}

FUNCTIONS = (
    "antifungal",
    "cell_cell_communication",
    "anticancer",
    "drug_delivery_vehicle",
    "antimicrobial",
    "antiviral",
    "antihypertensive",
    "antibacterial",
    "antiparasitic",
    "toxic",
)
PROPERTIES = (
    *(f"{quantity}_{axis}" for quantity in ("Inertia_mass", "Inertia_valence", "length") for axis in "abc"),
    "Spherocity",
    "Plane_best_fit",
)
TASKS = {
    "func": Task("multilabel", "ap", FUNCTIONS, (("0", "1"),) * len(FUNCTIONS)),
    "struct": Task("regression", "mae", PROPERTIES),
}


def load_peptides(which: str) -> GraphDataset:
    """Peptides-"func" or "struct", with OGB's features and the official split."""
    check_choice("peptides dataset", which, TASKS)
    name, table, split = f"peptides_{which}", FILES[which], FILES["split"]

    def build() -> GraphDataset:
        table_path, split_path = _fetch_struct() if which == "struct" else fetch(table), fetch(split)
        smiles, y = _read_table(table_path, which)
        parts = _read_split(split_path, len(smiles))
        notes: tuple[str, ...] = ()
        if which == "struct" and not _is_standardised(y):
            y = _standardised(y)
            notes = (f"The targets of {table_path.name} are in physical units, and have been standardised.",)
        say(f"Preparing {name} ({len(smiles):,} molecules), once.")
        store = smiles_store(smiles).with_columns(y=y.float())
        return GraphDataset(name, store, TASKS[which], ATOM_FEATURES, BOND_FEATURES, parts, notes=notes)

    return cached_dataset({"name": name, "table": table.md5, "split": split.md5}, build)


def _fetch_struct() -> Path:
    """The standardised table, or else the earlier one."""
    standardised, earlier = FILES["struct"], FILES["earlier struct"]
    if (cache_dir() / "raw" / earlier.name).is_file() and not (cache_dir() / "raw" / standardised.name).is_file():
        return fetch(earlier)
    try:
        return fetch(standardised)
    except MissingDataError as first:
        try:
            return fetch(earlier)
        except MissingDataError as second:
            raise MissingDataError(f"{first}\nThe earlier form of that file would do as well. {second}") from None


def _read_table(path: Path, which: str) -> tuple[list[str], Tensor]:
    rows = list(csv.DictReader(io.StringIO(read_text(path))))
    try:
        smiles = [row["smiles"] for row in rows]
        if which == "func":
            return smiles, torch.tensor([json.loads(row["labels"]) for row in rows], dtype=torch.float32)
        y = [[float(row[name] or "nan") for name in PROPERTIES] for row in rows]
        return smiles, torch.tensor(y, dtype=torch.float64)
    except KeyError as error:
        raise HolderError(f"{path} has no column {error}. Replace it with {FILES[which].urls[0]}") from None


def _is_standardised(y: Tensor) -> bool:
    means, deviations = np.nanmean(y.numpy(), axis=0), np.nanstd(y.numpy(), axis=0)
    return np.allclose(means, 0, atol=0.1) and np.allclose(deviations, 1, atol=0.1)


def _standardised(y: Tensor) -> Tensor:
    """Each target with mean 0 and standard deviation 1 over all molecules, the scale of every published MAE."""
    values = y.numpy()
    return torch.from_numpy((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))


def _read_split(path: Path, count: int) -> dict[str, Tensor]:
    parts = unpickle(path.read_bytes(), NUMPY_ARRAYS, path)
    split = checked_split([parts[name] for name in PARTS], count, path)
    if (listed := sum(map(len, split.values()))) != count:
        raise HolderError(f"{path} divides {listed:,} molecules, and the table has {count:,}. They do not match.")
    return split
