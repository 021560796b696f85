"""Batching and molecule features, against PyG and OGB."""

import csv
import gzip
import sys
from collections.abc import Iterator

import torch
from torch_geometric.data import Batch

from benchmarks.timing import Options, Row, Step, median_seconds
from holder.data.io.cache import fetch
from holder.data.molecules import molecule_arrays
from holder.data.sources.peptides import FILES
from holder.data.sources.tu import load_tu


def compare(work: str, ours: Step, peer_name: str, peer: Step, options: Options) -> Row:
    seconds = median_seconds({"ours": ours, "peer": peer}, options, 1)
    return {"Work": work, "holder, ms": 1e3 * seconds["ours"], "Peer": peer_name, "Peer, ms": 1e3 * seconds["peer"]}


def batching(name: str, options: Options) -> Row:
    store = load_tu(name).store
    chosen = torch.randperm(len(store))[:64]
    graphs = [store.graph(number) for number in chosen.tolist()]
    work = f"A batch of 64 {name} graphs"
    return compare(work, lambda: store.cut(chosen), "PyG's `Batch`", lambda: Batch.from_data_list(graphs), options)


def features(options: Options) -> Row:
    sys.modules["outdated"] = None  # or ogb asks the network for its version
    from ogb.utils import smiles2graph

    with gzip.open(fetch(FILES["func"]), "rt") as file:
        smiles = [row["smiles"] for row in csv.DictReader(file)][::156]
    ours, peer = (lambda: list(map(molecule_arrays, smiles))), (lambda: list(map(smiles2graph, smiles)))
    return compare(f"Features of {len(smiles)} peptides", ours, "OGB's `smiles2graph`", peer, options)


def measure(options: Options) -> Iterator[Row]:
    yield batching("MUTAG", options)
    yield batching("NCI1", options)
    yield features(options)
