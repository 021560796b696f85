"""How many pairs of hard graphs a Weisfeiler-Leman test or an untrained model separates."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from holder.data.io.cache import fetch
from holder.data.sources.wl_sets import FILES, HardSet, hard_set
from holder.data.store import GraphStore
from holder.distances.separation import Separation, count_pairs
from holder.distances.wl import TESTS, wl_classes
from holder.nn import SortMPNN, aggregation_factory
from holder.nn.aggr.sort import SortAggregation
from holder.nn.models.dense.fgnn import FGNN
from holder.nn.models.dense.lgnn import LGNN
from holder.nn.models.dense.mgnn import MGNN
from holder.nn.models.esan import ESAN
from holder.nn.models.mpnn import multiset_conv
from holder.support.errors import check_choice

_DENSE_MODELS = {"mgnn": MGNN, "lgnn": LGNN, "fgnn": FGNN}
_BATCH_COST = 10**5  # edges × nodes in one batch, which is what the subgraphs of ESAN amount to


def separated_pairs(
    folder: Path, seed: int, graphs: str, method: str, width: int = 16, depth: int = 4, policy: str = "node_deleted"
) -> dict[str, Any]:
    """Count the separated pairs of the set `graphs`: in all, and among those that 1-WL and 3-WL cannot separate."""
    check_choice("method", method, [*TESTS, "sortmpnn", "esan", *_DENSE_MODELS])
    hard, classes = _classified(graphs)
    among = {"all": [hard.groups], **{f"beyond_{test[0]}wl": [hard.groups, classes[test]] for test in TESTS}}
    data: dict[str, Any] = {"pairs": {name: count_pairs(*labels) for name, labels in among.items()}}
    if method in TESTS:
        data |= {name: count_pairs(*labels) - count_pairs(*labels, classes[method]) for name, labels in among.items()}
    else:
        torch.manual_seed(seed)
        model = _untrained(method, hard.graphs, width, depth, policy).double().eval()
        separation = Separation.measure(lambda some: _embed(model, some), hard.graphs, hard.groups, seed)
        data |= {name: separation.separated(*labels) for name, labels in among.items()}
        data |= {"noise": separation.noise, "threshold": separation.threshold}
    return {"metric": "pairs separated", "mean": data["all"], "data": data}


def fetch_sets() -> None:
    for files in FILES.values():
        for file in files:
            fetch(file)


@cache
def _classified(name: str) -> tuple[HardSet, dict[str, np.ndarray]]:
    hard = hard_set(name)
    return hard, {test: wl_classes(hard.graphs, test=test) for test in TESTS}


def _untrained(method: str, graphs: Sequence[Data], width: int, depth: int, policy: str) -> nn.Module:
    if method in _DENSE_MODELS:
        return _DENSE_MODELS[method](1, width, depth, readout="sum")
    store = GraphStore.from_graphs(list(graphs))
    if method == "sortmpnn":
        return SortMPNN(1, width, depth, max_degree=store.max_degree, max_nodes=store.max_nodes)
    conv = multiset_conv(aggregation_factory(SortAggregation, store.max_degree))
    readout = aggregation_factory(SortAggregation, store.max_nodes)
    return ESAN(1, width, depth, conv=conv, readout=readout, policy=policy, hops=2, set_channels=width)


@torch.no_grad()
def _embed(model: nn.Module, graphs: Sequence[Data]) -> Tensor:
    store = GraphStore.from_graphs(list(graphs))
    cost = torch.tensor([graph.num_nodes * graph.num_edges for graph in graphs]).cumsum(0)
    counts = (cost // _BATCH_COST).unique_consecutive(return_counts=True)[1]
    batches = map(store.cut, torch.arange(len(graphs)).split(counts.tolist()))
    return torch.cat([model(batch.x.double(), batch.edges, batch.nodes) for batch in batches])
