"""Real networks on which alignment is measured, as Skitsas et al. (EDBT 2023) packaged them."""

from functools import partial
from pathlib import Path

import numpy as np

from holder.data.io.cache import RemoteFile, fetch
from holder.support.errors import HolderError, check_choice

_FOLDER = "https://raw.githubusercontent.com/idea-iitd/Fugal/14e614be2221dcdce3859c2157d47b22e7f9cac9/data"
_YEAST_EDGES = {0: 8323, 5: 8739, 10: 9155, 15: 9571, 20: 9987, 25: 10403}  # by the percentage of added edges


def _read(path: Path, nodes: int, edges: int) -> np.ndarray:
    adjacency = np.zeros((nodes, nodes), bool)
    try:
        first, second = np.loadtxt(path, np.int64, ndmin=2).T
        adjacency[first, second] = adjacency[second, first] = True
    except (ValueError, IndexError):
        raise HolderError(f"It is no list of edges between the nodes 0 to {nodes - 1}.") from None
    if (found := np.count_nonzero(np.triu(adjacency))) != edges:
        raise HolderError(f"It has {found:,} edges, and the published file has {edges:,}.")
    return adjacency


def _file(folder: str, name: str, nodes: int, edges: int) -> RemoteFile:
    """Published copies differ in their line ends, so a file is known by its counts and not by a checksum."""
    read = partial(_read, nodes=nodes, edges=edges)
    return RemoteFile(name, (f"{_FOLDER}/{folder}/{name}",), check=read, read_again=True)


FILES = {
    **{
        f"yeast{added}": _file("real%20noise/MultiMagna", f"yeast{added}_Y2H1.txt", 1004, edges)
        for added, edges in _YEAST_EDGES.items()
    },
    "netscience": _file("real/ca-netscience", "ca-netscience.txt", 379, 914),
    "euroroad": _file("real/inf-euroroad", "inf-euroroad.txt", 1174, 1417),
}


def real_network(name: str) -> np.ndarray:
    """The adjacency matrix of one of FILES. The yeast networks number their nodes alike."""
    check_choice("network", name, FILES)
    file = FILES[name]
    assert file.check is not None
    return np.asarray(file.check(fetch(file)))
