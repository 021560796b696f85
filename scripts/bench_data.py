"""Time batching and molecule features against PyG and OGB, in CPU time on one thread.

python scripts/bench_data.py
"""

import csv
import gzip
import sys
import time
import timeit
from collections.abc import Callable

import torch
from torch_geometric.data import Batch

from holder.data.io.cache import fetch
from holder.data.molecules import molecule_arrays
from holder.data.sources.peptides import FILES
from holder.data.sources.tu import load_tu


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object], calls: int) -> None:
    """Print the best of seven rounds. The two take turns, so that both meet the same load."""
    rounds = [[timeit.timeit(f, timer=time.process_time, number=calls) for f in (ours, peer)] for _ in range(7)]
    our_ms, peer_ms = (min(times) / calls * 1e3 for times in zip(*rounds, strict=True))
    print(f"{name:50} {our_ms:9.2f} {peer_ms:9.2f} {our_ms / peer_ms:6.2f}")


def batching(name: str) -> None:
    store = load_tu(name).store
    chosen = torch.randperm(len(store))[:64]
    graphs = [store.graph(number) for number in chosen.tolist()]
    compare(
        f"64 graphs of {name}, against PyG's Batch", lambda: store.cut(chosen), lambda: Batch.from_data_list(graphs), 50
    )


def features() -> None:
    sys.modules["outdated"] = None  # or ogb asks the network for its version
    from ogb.utils import smiles2graph

    with gzip.open(fetch(FILES["func"]), "rt") as file:
        smiles = [row["smiles"] for row in csv.DictReader(file)][::156]
    ours, peer = (lambda: list(map(molecule_arrays, smiles))), (lambda: list(map(smiles2graph, smiles)))
    compare(f"{len(smiles)} peptides, against OGB's smiles2graph", ours, peer, 1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{'':50} {'ours, ms':>9} {'peer, ms':>9} {'ratio':>6}")
    batching("MUTAG")
    batching("NCI1")
    features()
