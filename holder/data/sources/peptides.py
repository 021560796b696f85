"""Peptides-func and peptides-struct of the Long Range Graph Benchmark (Dwivedi et al. 2022)."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import PARTS, GraphDataset, cached_dataset, checked_split
from holder.data.io.archive import gunzipped
from holder.data.io.cache import RemoteFile, fetch
from holder.data.io.unpickle import NUMPY_ARRAYS, unpickle
from holder.data.molecules import ATOM_FEATURES, BOND_FEATURES, smiles_store
from holder.data.schema import Task
from holder.support.console import say
from holder.support.errors import HolderError, check_choice


def _published(name: str, key: str, md5: str) -> RemoteFile:
    return RemoteFile(name, (f"https://www.dropbox.com/s/{key}/{name}?dl=1",), md5)


# The two datasets have the same molecules and the same split.
FILES = {
    "func": _published("peptide_multi_class_dataset.csv.gz", "ol2v01usvaxbsr8", "701eb743e899f4d793f0e13c8fa5a1b4"),
    "struct": _published(
        "peptide_structure_normalized_dataset.csv.gz", "0d4aalmq4b4e2nh", "c240c1c15466b5c907c63e180fa8aa89"
    ),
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
        table_path, split_path = fetch(table), fetch(split)
        smiles, y = _read_table(table_path, which)
        parts = _read_split(split_path, len(smiles))
        say(f"Preparing {name} ({len(smiles):,} molecules), once.")
        store = replace(smiles_store(smiles), y=y)
        return GraphDataset(name, store, TASKS[which], ATOM_FEATURES, BOND_FEATURES, parts)

    return cached_dataset({"name": name, "table": table.md5, "split": split.md5}, build)


def _read_table(path: Path, which: str) -> tuple[list[str], Tensor]:
    rows = list(csv.DictReader(io.StringIO(gunzipped(path.read_bytes(), path).decode("utf-8-sig"))))
    try:
        smiles = [row["smiles"] for row in rows]
        if which == "func":
            return smiles, torch.tensor([json.loads(row["labels"]) for row in rows], dtype=torch.float32)
        y = np.array([[float(row[name] or "nan") for name in PROPERTIES] for row in rows])
    except KeyError as error:
        raise HolderError(f"{path} has no column {error}. Replace it with {FILES[which].urls[0]}") from None
    for name, mean, std in zip(PROPERTIES, np.nanmean(y, axis=0), np.nanstd(y, axis=0), strict=True):
        if not (abs(mean) < 0.1 and abs(std - 1) < 0.1):
            raise HolderError(
                f"In {path}, {name} has mean {mean:.3g} and standard deviation {std:.3g}. Published scores are on "
                f"standardised targets. Replace the file with {FILES[which].urls[0]}"
            )
    return smiles, torch.from_numpy(y).float()


def _read_split(path: Path, count: int) -> dict[str, Tensor]:
    parts = unpickle(path.read_bytes(), NUMPY_ARRAYS, path)
    split = checked_split([parts[name] for name in PARTS], count, path)
    if (listed := sum(map(len, split.values()))) != count:
        raise HolderError(f"{path} divides {listed:,} molecules, and the table has {count:,}. They do not match.")
    return split
