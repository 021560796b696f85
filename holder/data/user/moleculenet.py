"""Three tables of MoleculeNet (Wu et al. 2018). Once fetched, they are read like a user's own file."""

from functools import partial
from pathlib import Path

from holder.data.io.cache import RemoteFile, fetch
from holder.data.user.readers.rows import read_rows
from holder.support.errors import HolderError, unknown

_HOME = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"
# The publisher's file and its rows.
_TABLES = {"ESOL": ("delaney-processed.csv", 1128), "BBBP": ("BBBP.csv", 2050), "Tox21": ("tox21.csv.gz", 7831)}


def fetch_table(name: str) -> Path:
    if name not in _TABLES:
        raise HolderError(f"{unknown('MoleculeNet table', name, _TABLES)} For a file of your own, set dataset.path.")
    file, rows = _TABLES[name]
    # The readers know gzip by its contents, so a packed copy and an unpacked one share a name.
    name, check = file.removesuffix(".gz"), partial(_check, rows=rows)
    return fetch(RemoteFile(name, (f"{_HOME}/{file}",), check=check, read_again=True))


def _check(path: Path, rows: int) -> None:
    if (found := len(read_rows(path, smiles_column="smiles"))) != rows:
        raise HolderError(f"It has {found:,} rows, and the published table has {rows:,}.")
