"""QM7 (Blum and Reymond 2009; Rupp et al. 2012), as the tutorial of the QML toolkit publishes it."""

import zipfile
from pathlib import Path

import torch
from torch_geometric.data import Data

from holder.data.io.cache import RemoteFile, fetch
from holder.support.errors import HolderError

_URL = "https://github.com/qmlcode/tutorial/archive/da714b16201955b9d5ce2efaab824da55a0c2807.zip"
_MOLECULES = 7101
_ATOMIC_NUMBERS = {"H": 1, "C": 6, "N": 7, "O": 8, "S": 16}


def qm7() -> list[Data]:
    """Molecules with atomic numbers `z`, `pos` in Å, and PBE0's atomisation energy `y` in kcal/mol."""
    path = fetch(RemoteFile("qm7_qmlcode.zip", (_URL,), check=_read, read_again=True))
    return [Data(z=torch.tensor(z), pos=torch.tensor(pos), y=torch.tensor([y])) for z, pos, y in _read(path)]


def _read(path: Path) -> list[tuple[list[int], list[list[float]], float]]:
    molecules = []
    try:
        with zipfile.ZipFile(path) as archive:
            [table] = [name for name in archive.namelist() if name.endswith("hof_qm7.txt")]
            for name, energy, _ in map(str.split, archive.read(table).decode().splitlines()):
                lines = archive.read(table.removesuffix("hof_qm7.txt") + name).decode().splitlines()
                atoms = [line.split() for line in lines[2 : 2 + int(lines[0])]]
                pos = [list(map(float, atom[1:4])) for atom in atoms]
                molecules.append(([_ATOMIC_NUMBERS[atom[0]] for atom in atoms], pos, float(energy)))
    except (zipfile.BadZipFile, LookupError, ValueError) as error:
        raise HolderError(f"It is not the archive of QM7 ({error}).") from None
    if len(molecules) != _MOLECULES:
        raise HolderError(f"It has {len(molecules):,} molecules, and the published archive has {_MOLECULES:,}.")
    return molecules
