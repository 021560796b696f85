import pickle

import pytest
import torch

from holder.data.sources import zinc
from holder.data.sources.zinc import load_zinc
from holder.support.errors import HolderError, MissingDataError

LISTED = {"train": [4, 0, 2], "val": [1], "test": [3, 0]}
FIRST = {"train": 0, "val": 10_000, "test": 11_000}


@pytest.fixture(autouse=True)
def loopback_only(publisher, monkeypatch):
    monkeypatch.setattr(zinc, "MOLECULES_URL", f"{publisher.url}/molecules.zip")
    monkeypatch.setattr(zinc, "INDEX_URL", publisher.url + "/{part}.index")


def record(atoms, edges, bonds, y):
    matrix = torch.zeros(len(atoms), len(atoms), dtype=torch.int8)
    matrix[*edges] = bonds.to(torch.int8)
    return {"num_atom": len(atoms), "atom_type": atoms.to(torch.int8), "bond_type": matrix, zinc.TARGET: y}


@pytest.fixture
def publish(publisher, zipped, monkeypatch):
    """Serve five molecules a part in the publisher's layout, of which the index files list a few."""

    def serve(molecule):
        monkeypatch.delenv("HOLDER_MIRROR", raising=False)
        monkeypatch.setattr(zinc, "SIZES", {part: len(listed) for part, listed in LISTED.items()})
        pickles = {part: pickle.dumps([molecule(first + i) for i in range(5)], 3) for part, first in FIRST.items()}
        publisher.files["molecules.zip"] = zipped({f"molecules/{part}.pickle": pickles[part] for part in FIRST})
        for part, listed in LISTED.items():
            publisher.files[f"{part}.index"] = (",".join(map(str, listed)) + "\r\n").encode()

    return serve


def test_both_routes_give_the_same_graphs(mirror, publish):
    whole = load_zinc()
    store = whole.store
    assert (len(store.x) / 12_000, int(store.edge_ptr[-1]) / 12_000) == pytest.approx((23.16, 49.83), abs=0.005)
    assert (store.x.max(), store.edge_attr.unique().tolist(), store.max_nodes) == (20, [1, 2, 3], 37)
    assert {part: int(graphs[0]) for part, graphs in whole.split.items()} == FIRST

    def molecule(number):
        graph = store.graph(number)
        return record(graph.x[:, 0], graph.edge_index, graph.edge_attr[:, 0], graph.y[0])

    publish(molecule)
    downloaded = load_zinc()
    expected = store.subset([FIRST[part] + i for part, listed in LISTED.items() for i in listed])
    assert downloaded.store.digest() == expected.digest()
    assert [part.tolist() for part in downloaded.split.values()] == [[0, 1, 2], [3], [4, 5]]


def two_atoms(atom=0, bond=1):
    return record(torch.tensor([0, atom]), torch.tensor([[0, 1], [1, 0]]), torch.tensor([bond] * 2), torch.ones(1))


@pytest.mark.parametrize(
    ("molecule", "message"),
    [(two_atoms(atom=27), "atom types outside 0 to 20"), (two_atoms(bond=4), "bond types"), ({}, "no readable")],
)
def test_other_molecules_are_refused(publish, molecule, message):
    publish(lambda _: molecule)
    with pytest.raises(HolderError, match=message):
        load_zinc()


def test_the_full_test_set_is_refused(publish, publisher):
    publish(lambda _: two_atoms())
    publisher.files["test.index"] = ",".join(map(str, range(5000))).encode()
    with pytest.raises(MissingDataError, match="It lists 5,000 molecules"):
        load_zinc()


def test_a_tu_file_of_another_size_is_refused(publisher, zipped, monkeypatch):
    monkeypatch.setenv("HOLDER_MIRROR", publisher.url)
    parts = {"A": "1, 2", "graph_indicator": "1\n1", "node_labels": "0\n1", "edge_labels": "1", "graph_attributes": "2"}
    publisher.files["ZINC12k.zip"] = zipped({f"ZINC12k_{part}.txt": text for part, text in parts.items()})
    with pytest.raises(HolderError, match="is not ZINC-12k: it has 1 graphs, not 12,000"):
        load_zinc()
