"""The paper's hard pairs of trees: their shape, their TMD, and what narrow ReLU networks see of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Batch, Data

from holder.data.sources.synthetic import eps_tree_pair, relu_blind_pair
from holder.distances import tmd
from holder.nn import ReluMPNN

_BLANK = 10.0  # no node has this feature


def eps_tree_distances(folder: Path, seed: int, depth: int, eps: float) -> dict[str, Any]:
    """The ε-trees of step `depth`, and their TMD over ε at that depth, one less and one more."""
    pair = eps_tree_pair(depth + 2, eps, torch.float64)
    depths = {"shallower": max(depth - 1, 0), "enough": depth, "deeper": depth + 1}
    data: dict[str, Any] = {name: tmd(*pair, depth=k, blank=_BLANK) / eps for name, k in depths.items()}
    return {"metric": "TMD / ε", "mean": data["enough"], "data": data | {"trees": _described(pair), "eps": eps}}


@torch.no_grad()
def relu_separations(folder: Path, seed: int, layers: int, eps: float, draws: int) -> dict[str, Any]:
    """How many ReluMPNNs of width 1 give the two trees different multisets of node states, which any readout needs."""
    pair = relu_blind_pair(eps, torch.float64)
    batch, separated = Batch.from_data_list(list(pair)), 0
    for _ in range(draws):
        model = ReluMPNN(1, 1, layers, bias_range=3.0, combine="linear_combination", readout=None).double()
        first, second = model(batch.x, batch.edge_index).view(2, -1).sort().values
        separated += not torch.allclose(first, second, rtol=0, atol=1e-12)
    data = {"tmd": tmd(*pair, depth=layers, blank=_BLANK) / eps, "trees": _described(pair), "eps": eps, "draws": draws}
    return {"metric": "draws that separate", "mean": separated, "data": data}


def _described(trees: Sequence[Data]) -> list[dict[str, list]]:
    """Each node's parent (None for the root, node 0) and feature. A parent has a lower number than its children."""
    described = []
    for tree in trees:
        parents = {child: parent for parent, child in tree.edge_index.T.tolist() if parent < child}
        features = tree.x.flatten().tolist()
        described.append({"parents": [parents.get(node) for node in range(len(features))], "features": features})
    return described
