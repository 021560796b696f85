"""Repeats are isomorphic graphs with equal features, and molecules with one parent."""

import json
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from torch_geometric.data import Data

from holder.data.molecules import ATOM_FEATURES, smiles_store
from holder.data.repeats import parent_scaffolds, repeat_groups, repeat_hashes
from holder.data.schema import Features
from holder.data.store import GraphStore
from holder.data.user.dataset import from_graphs, load_file
from holder.support.errors import HolderError

FLOATS = Features("float", 1)


def as_data(graph, rng, y=0.0):
    """With its nodes and edges in a random order."""
    graph = graph.to_directed()
    nodes, edges = list(graph), list(graph.edges(data="colour", default=0))
    nodes, edges = [nodes[i] for i in rng.permutation(len(nodes))], [edges[i] for i in rng.permutation(len(edges))]
    x = torch.tensor([[float(graph.nodes[node].get("colour", 0))] for node in nodes])
    ends = torch.tensor([[nodes.index(u), nodes.index(v)] for u, v, _ in edges]).reshape(-1, 2).long().T
    return Data(x, ends, torch.tensor([float(colour) for *_, colour in edges]).reshape(-1, 1), torch.tensor([y]))


def store_of(graphs):
    rng = np.random.default_rng(0)
    return GraphStore.from_graphs([as_data(graph, rng) for graph in graphs])


@pytest.mark.parametrize("directed", [False, True])
def test_groups_are_those_of_networkx(directed):
    rng, graphs = np.random.default_rng(0), []
    for seed in range(150):
        graph = nx.gnm_random_graph(int(rng.integers(1, 6)), int(rng.integers(5)), seed, directed)
        for attributes in (*graph.nodes.values(), *graph.edges.values()):
            attributes["colour"] = int(rng.random() < 0.15)
        graphs.append(graph)
    groups, hashes = (function(store_of(graphs), FLOATS).tolist() for function in (repeat_groups, repeat_hashes))
    assert 20 < len(set(groups)) < 140
    for i, j in combinations(range(len(graphs)), 2):
        same = nx.is_isomorphic(graphs[i], graphs[j], node_match=dict.__eq__, edge_match=dict.__eq__)
        assert (groups[i] == groups[j]) == (hashes[i] == hashes[j]) == same


def test_regular_graphs_that_refinement_cannot_tell_apart_stay_apart():
    skips = [nx.circulant_graph(41, [1, skip]) for skip in (2, 3, 4, 5, 6, 9, 11, 12, 13, 16)]
    assert len(repeat_hashes(store_of(skips * 2), FLOATS).unique()) == 10
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    steps = product(range(4), range(4), [(0, 1), (1, 0), (1, 1)])
    shrikhande = nx.Graph(((i, j), ((i + a) % 4, (j + b) % 4)) for i, j, (a, b) in steps)
    assert repeat_groups(store_of([*skips, rook, shrikhande] * 3), FLOATS).tolist() == [*range(12)] * 3


def test_copies_too_symmetric_for_the_search_still_stay_together():
    store = store_of([nx.star_graph(2500), nx.path_graph(3), nx.star_graph(2500)])
    assert repeat_groups(store, FLOATS).tolist() == [0, 1, 0]


def test_the_hashes_that_stored_models_hold_do_not_change():
    assert repeat_hashes(store_of([nx.cycle_graph(5)]), FLOATS).tolist() == [5818849273204384057]
    assert repeat_hashes(smiles_store(["CC(=O)Nc1ccccc1"]), ATOM_FEATURES).tolist() == [-6390582662906056569]


FAMILIES = [
    ["CC(N)CO", "C[C@H](N)CO", "OC[C@H](N)C", "C[C@H]([NH3+])CO.[Cl-]", "Cc1ccc(cc1)S(=O)(=O)[O-].CC([NH3+])CO"],
    ["CC=CC", "C/C=C/C", r"C/C=C\C", "[2H]C([2H])C=CC"],
    ["CCCC"],
    ["CC(=O)O", "CC(=O)[O-].[Na+]", "CC(=O)O[Na]", "O.CC(=O)[O-].CC(=O)[O-].[Ca+2]"],
    ["Cc1ccc(cc1)S(=O)(=O)O"],
    ["NCCCO", "NCCCO.OC(=O)CC(O)(CC(=O)O)C(=O)O"],
]


def test_stereo_variants_and_salts_have_one_parent():
    store = smiles_store([smiles for family in FAMILIES for smiles in family])
    assert repeat_groups(store, ATOM_FEATURES).tolist() == [n for n, family in enumerate(FAMILIES) for _ in family]


@pytest.mark.parametrize("split", ["random", "scaffold"])
def test_a_base_and_its_salts_are_in_one_part(split, tmp_path):
    forms = ["CN1CCC({})CC1", "C[NH+]1CCC({})CC1.[Cl-]", "CN1CCC({})CC1.OS(=O)(=O)c1ccccc1"]
    rows = [f"{form.format('C2' + 'C' * size + 'C2')},{size / 7}" for size in range(1, 25) for form in forms]
    (path := tmp_path / "salts.csv").write_text("\n".join(["smiles,y", *rows]))

    def parted(repeats):
        parts = load_file(path, targets="y", split=split, fractions=(0.6, 0.2, 0.2), repeats=repeats).dataset.split
        return sum(len((part // 3).unique()) for part in parts.values()) - 24

    assert parted("group") == 0 and parted("keep") > 0


def test_a_salt_has_the_scaffold_of_its_base_even_if_that_is_absent(tmp_path):
    families = [
        ["CN1CCCCC1", "CC[NH+]1CCCCC1.[Cl-]", "CCCN1CCCCC1.OS(=O)(=O)c1ccc(C)cc1"],
        ["CCCC", "CCN.OS(=O)(=O)c1ccccc1", "O"],
        ["Cc1ccccc1", "[O-]c1ccccc1.[Na+]"],
        ["O=C1CCCCN1"],
    ]
    rows = [f"{smiles},{len(smiles) / 7}" for family in families for smiles in family]
    (path := tmp_path / "salts.csv").write_text("\n".join(["smiles,y", *rows]))
    found = load_file(path, targets="y", split="none", repeats="group").scaffolds
    assert found.tolist() == [number for number, family in enumerate(families) for _ in family]


def test_the_scaffolds_of_neutral_molecules_are_rdkits():
    rng = np.random.default_rng(0)
    links = ["C", "N", "C(=O)", "C(C)", "S(=O)(=O)", "C=C", "C(=CC)", "C(C=O)", "c1ccc(cc1)", "C1CC1", "C1C(=O)CC1"]
    smiles = ["".join(["C", *rng.choice(links, rng.integers(6)), "C"]) for _ in range(300)]
    theirs = pd.factorize(np.array([MurckoScaffoldSmiles(text) for text in smiles]))[0]
    assert parent_scaffolds(smiles_store(smiles)).tolist() == theirs.tolist()


def test_a_given_test_part_stays_and_its_repeats_leave_training():
    rng = np.random.default_rng(0)
    train, test = ([as_data(nx.path_graph(n), rng, n / 7) for n in sizes] for sizes in (range(2, 22), range(18, 25)))
    data = from_graphs(train, test=test, repeats="group")
    assert len(data.dataset.split["test"]) == 7 and len(data.skipped) == 4
    assert not from_graphs(train, test=test, repeats="keep").skipped


def test_a_test_file_that_repeats_the_training_file_is_refused(tmp_path):
    lines = [json.dumps({"nodes": n, "edges": [[0, 1]], "target": n / 7}) for n in range(2, 14)]
    (path := tmp_path / "graphs.jsonl").write_text("\n".join(lines))
    with pytest.raises(HolderError, match=r"12 of the 12 training rows .* dataset\.repeats=keep"):
        load_file(path, test_path=path, repeats="group")


def test_too_few_distinct_graphs_name_the_way_out():
    rng = np.random.default_rng(0)
    graphs = [as_data(nx.path_graph(2 + n % 2), rng, n / 7) for n in range(40)]
    with pytest.raises(HolderError, match=r"in 2 groups .* dataset\.repeats=keep"):
        from_graphs(graphs, repeats="group")
