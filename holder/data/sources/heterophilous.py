"""The node classification sets of Platonov et al. (2023), each with ten fixed splits."""

import numpy as np
import torch
from torch_geometric.utils import to_undirected

from holder.data.dataset import PARTS, GraphDataset
from holder.data.io.cache import RemoteFile, fetch
from holder.data.schema import Features, Task
from holder.data.store import GraphStore
from holder.support.errors import check_choice

_FOLDER = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
_MD5 = {
    "minesweeper": "8a1a79dc3ad99fcd948d95a2149191e1",
    "tolokers": "8d23e7819e472e2efb23ab6bab61bb1a",
    "chameleon_filtered": "c3ba22deb6ed69a3a427de25be215022",
    "squirrel_filtered": "28e3cffa2e503c435439b54dcaf9dbad",
}


def load_heterophilous(name: str) -> GraphDataset:
    """Two classes are scored by AUROC, and more by accuracy. The files list each edge once."""
    check_choice("heterophilous dataset", name, _MD5)
    with np.load(fetch(RemoteFile(f"{name}.npz", (f"{_FOLDER}/{name}.npz",), _MD5[name], read_again=True))) as file:
        arrays = {key: torch.from_numpy(file[key]) for key in file}
    x, y = arrays["node_features"].float(), arrays["node_labels"].long()
    classes = tuple(map(str, range(int(y.max()) + 1)))
    if len(classes) == 2:
        task, y = Task("binary", "auroc", ("y",), (classes,), on_nodes=True), y.float().unsqueeze(1)
    else:
        task = Task("multiclass", "accuracy", ("y",), (classes,), on_nodes=True)
    edges = to_undirected(arrays["edges"].T.long(), num_nodes=len(x))
    store = GraphStore.from_edges(x, edges, torch.tensor([0, len(x)])).with_columns("node", y=y)
    folds = tuple({part: arrays[f"{part}_masks"][fold].nonzero().flatten() for part in PARTS} for fold in range(10))
    return GraphDataset(name, store, task, Features("float", x.shape[1]), split=folds[0], folds=folds)
