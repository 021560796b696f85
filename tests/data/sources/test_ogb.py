import csv
import gzip
import socket
import sys

import pytest

from holder.data.describe import describe
from holder.data.io.archive import Archive
from holder.data.molecules import ATOM_FEATURES, BOND_FEATURES, smiles_store
from holder.data.sources import ogb
from holder.data.sources.ogb import load_ogb, read_ogb
from holder.support.errors import HolderError

CLEAN = {
    "raw/num-node-list": "2\n3\n1\n",
    "raw/num-edge-list": "1\n2\n0\n",
    "raw/edge": "0,1\n0,1\n1,2\n",
    "raw/node-feat": "0.5,1\n" * 6,
    "raw/edge-feat": "1\n2\n3\n",
    "raw/graph-label": '""\n1\n0\n',
    "split/scaffold/train": "2\n",
    "split/scaffold/valid": "0\n",
    "split/scaffold/test": "1\n",
}


def members(changes, save=lambda text: text.encode()):
    return {f"{stem}.csv.gz": gzip.compress(save(text)) for stem, text in (CLEAN | changes).items() if text is not None}


@pytest.fixture
def folder(tmp_path):
    def write(changes, name="mine", **options):
        for member, content in members(changes, **options).items():
            (tmp_path / name / member).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / member).write_bytes(content)
        return tmp_path / name

    return write


def test_molesol_loads_twice_with_no_terminal_network_or_import_of_ogb(mirror, empty_cache, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setitem(sys.modules, "outdated", None)
    monkeypatch.delitem(sys.modules, "ogb", raising=False)
    dataset, again = load_ogb("ogbg-molesol"), load_ogb("ogbg-molesol")
    assert "ogb" not in sys.modules
    path = mirror / "molecules" / "ogbg_molesol.zip"
    assert dataset.store.digest() == again.store.digest() == read_ogb(path).store.digest()
    assert (dataset.task.metric, dataset.node_features, dataset.edge_features) == ("rmse", ATOM_FEATURES, BOND_FEATURES)
    assert dict(describe(dataset))["Split"] == "train 902, val 113, test 113"

    rows = list(csv.DictReader(Archive(path).read("ogbg_molesol/mapping/mol.csv.gz").decode().splitlines()))[:20]
    ours, theirs = smiles_store([row["smiles"] for row in rows]), dataset.store.subset(range(20))
    assert ours.edges.edge_index.equal(theirs.edges.edge_index) and ours.x[:, 0].equal(theirs.x[:, 0])
    assert theirs.y[:, 0].tolist() == pytest.approx([float(row[dataset.task.targets[0]]) for row in rows])


def test_a_download_gets_ogbs_task_and_metric(publisher, zipped, monkeypatch):
    entry = ogb.catalogue()["ogbg-molmuv"] | {"url": f"{publisher.url}/muv.zip"}
    monkeypatch.setattr(ogb, "catalogue", lambda: {"ogbg-molmuv": entry})
    files = members({"raw/graph-label": ("1" + "," * 16 + "\n") * 2 + "," * 16 + "0\n"})
    publisher.files["muv.zip"] = zipped({f"muv/{name}": content for name, content in files.items()})
    dataset = load_ogb("ogbg-molmuv")
    assert (dataset.task.kind, dataset.task.metric, dataset.store.y.isnan().sum()) == ("multilabel", "ap", 48)
    assert dict(describe(dataset))["Target task 1"] == "0 of '0', 2 of '1'; 1 missing"
    with pytest.raises(HolderError, match="Did you mean 'ogbg-molmuv'"):
        load_ogb("molmuv")


def test_a_users_own_folder(folder):
    dataset = read_ogb(folder({}))
    assert (dataset.task.kind, dataset.store.y.nan_to_num(9).tolist()) == ("binary", [[9], [1], [0]])
    assert dataset.store.graph(1).edge_attr.tolist() == [[2], [2], [3], [3]]
    assert {name: part.tolist() for name, part in dataset.split.items()} == {"train": [2], "val": [0], "test": [1]}
    windows = folder({}, "windows", save=lambda text: f"{text}\n".replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_ogb(windows).store.digest() == dataset.store.digest()
    assert read_ogb(folder({"raw/graph-label": None}, "new"), labelled=False).store.y is None


def test_edges_listed_both_ways_are_not_doubled(folder):
    changes = {"raw/num-edge-list": "2\n0\n0\n", "raw/edge": "0,1\n1,0\n", "raw/edge-feat": None, "raw/node-feat": None}
    store = read_ogb(folder(changes)).store
    assert (store.edge_ptr.tolist(), store.x.tolist()) == ([0, 2, 2, 2], [[1]] * 6)


@pytest.mark.parametrize(
    ("labels", "kind"), [("0\n2\n1\n", "multiclass"), ("0\n2\n7\n", "regression"), ("0,1\n1,\n,\n", "multilabel")]
)
def test_the_task_follows_from_the_labels(folder, labels, kind):
    assert read_ogb(folder({"raw/graph-label": labels})).task.kind == kind


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"raw/edge": "0,1\n0,1\n1,3\n"}, r"edge.csv.gz, line 3 holds 1, 3. That points outside its graph"),
        ({"raw/node-feat": "1,1\n1,\n" * 3}, "node-feat.csv.gz, line 2 holds 1, nan"),
        ({"raw/node-feat": "1\n"}, "has 1 lines, and there are 6 nodes"),
        ({"raw/num-node-list": "2\n-3\n1\n"}, "num-node-list.csv.gz, line 2"),
        ({"raw/graph-label": "1\n1\n1\n"}, "fewer than two different labels"),
        ({"raw/graph-label": "1,5\n2,25\n0,5\n"}, "a comma may be a decimal mark or divide two columns"),
        ({"raw/graph-label": None}, "graph-label.csv.gz is missing"),
        ({"split/scaffold/test": "2\n"}, "names graph 2 twice"),
        ({"split/random/train": "2\n"}, "several splits"),
        ({"raw/num-node-list": None}, "no OGB dataset"),
    ],
)
def test_errors_name_their_place(folder, changes, message):
    with pytest.raises(HolderError, match=message):
        read_ogb(folder(changes))
