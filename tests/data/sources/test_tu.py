import shutil

import pytest
import torch
from torch_geometric.io import read_tu_data

from holder.data.describe import describe
from holder.data.sources import tu
from holder.data.sources.tu import load_tu, read_tu
from holder.data.store import GraphStore
from holder.support.errors import HolderError, MissingDataError

CLEAN = {
    "A": "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n2\n2\n2\n",
    "graph_labels": "10\n-1\n",
    "node_labels": "7\n3\n3\n9\n7\n",
    "edge_labels": "0\n0\n2\n2\n0\n0\n",
    "node_attributes": "0.5\n1.5\n2\n-3.25\n4\n",
}


@pytest.fixture
def folder(tmp_path):
    def write(save=str.encode, **changes):
        path = tmp_path / f"set {len(list(tmp_path.iterdir()))}"
        path.mkdir()
        for part, text in (CLEAN | changes).items():
            if text is not None:
                (path / f"toy_{part}.txt").write_bytes(save(text))
        return path

    return write


def test_labels_become_one_hot_and_classes_keep_their_names(folder):
    dataset = read_tu(folder())
    assert dataset.store.x.argmax(1).tolist() == [1, 0, 0, 2, 1] and dataset.node_features.kind == "one_hot"
    assert dataset.store.graph(1).edge_index.tolist() == [[1, 0, 2, 1], [0, 1, 1, 2]]
    assert dataset.store.graph(1).edge_attr.tolist() == [[0, 1], [0, 1], [1, 0], [1, 0]]
    assert (dataset.name, dataset.task.classes, dataset.store.y.tolist()) == ("toy", (("-1", "10"),), [1, 0])
    assert read_tu(folder(graph_labels="10\n−1\n")).store.y.tolist() == [1, 0]
    assert read_tu(folder(graph_labels="toxic\nbénin\n")).task.classes == (("bénin", "toxic"),)


def test_attributes_are_used_on_request_or_for_want_of_labels(folder):
    assert read_tu(folder(), attributes=True).store.x[0].tolist() == [0.5, 0, 1, 0]
    assert read_tu(folder(node_labels=None)).store.x[:, 0].tolist() == [0.5, 1.5, 2, -3.25, 4]
    assert read_tu(folder(node_labels=None), attributes=False).store.x.equal(torch.ones(5, 1))
    with pytest.raises(HolderError, match="no node or edge attributes"):
        read_tu(folder(node_attributes=None), attributes=True)


def test_graph_attributes_are_regression_targets(folder):
    dataset = read_tu(folder(graph_labels=None, graph_attributes="1.5, NA\n,2\n"))
    assert dataset.task.kind == "regression" and dataset.store.y.nan_to_num(9).tolist() == [[1.5, 9], [9, 2]]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"{text}\n \n\t\n".encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(", ", "\t").encode(),
        lambda text: text.replace(", ", ";").replace(".", ",").encode(),
        lambda text: text.replace("\n", " \n ").encode(),
        lambda text: text.encode("utf-32"),
        lambda text: f"\n{text}".replace("\n", "\r\r\n").encode(),
        lambda text: f"{text},\n,,\n".replace("\n", ",\n", 3).encode(),
        lambda text: f";\n{text}".replace(", ", ";").replace(".", ",").replace("\n", ";\n").encode(),
        lambda text: "".join(f'"{line}"\n' for line in text.replace(", ", '","').splitlines()).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(folder, save):
    clean, saved = read_tu(folder(), attributes=True), read_tu(folder(save), attributes=True)
    assert (saved.store.digest(), saved.task) == (clean.store.digest(), clean.task)


@pytest.mark.parametrize(
    ("separator", "written", "values"),
    [
        (";", "0.5, 1\n2, 3\n", [[0.5, 1], [2, 3]]),
        (";", "1,5\n2\n", [[1.5], [2]]),
        (",", "-0,5\n2,25\n", [[-0.5], [2.25]]),
        (",", '"1,5",1\n2,3\n', [[1.5, 1], [2, 3]]),
        (",", "1,5\t1\n2\t3\n", [[1.5, 1], [2, 3]]),
        (",", "1\t\n\t2\n", [[1, 9], [9, 2]]),
        (",", "1\t\t3\n4\t5\t\n", [[1, 9, 3], [4, 5, 9]]),
        (",", "1,5\t1\n2\t\n", [[1.5, 1], [2, 9]]),
        (",", "\t1\t\t2\n\t3\t\t4\n", [[1, 2], [3, 4]]),
        (",", "1\t\t2\n30000\t4\t\t\n", [[1, 2], [30000, 4]]),
        (",", "0,05\t\n\t2,5\n", [[pytest.approx(0.05), 9], [9, 2.5]]),
        (",", "1,5\tNA\nNA\t2,5\n", [[1.5, 9], [9, 2.5]]),
        (",", "1 2\t\n3\t4\n", [[1, 2], [3, 4]]),
        (",", "1.5,\t2\n3,\t\n", [[1.5, 2], [3, 9]]),
        (",", "1\t2\n\t\n", [[1, 2], [9, 9]]),
        (",", "2\n\n", [[2], [9]]),
        (",", "2\n3\n\n\n", [[2], [3]]),
        (",", "#N/A\n2\n", [[9], [2]]),
        (",", "\n2\n", [[9], [2]]),
        (",", "1,2\n,\n,\n", [[1, 2], [9, 9]]),
    ],
)
def test_each_file_decides_what_its_commas_and_blanks_mean(folder, separator, written, values):
    dataset = read_tu(folder(A=CLEAN["A"].replace(", ", separator), graph_attributes=written))
    assert dataset.store.y.nan_to_num(9).tolist() == values


def test_nodes_may_be_listed_in_any_order(folder):
    mixed = folder(
        A="1, 3\n3, 1\n2, 4\n4, 2\n4, 5\n5, 4\n", graph_indicator="1\n2\n1\n2\n2\n", node_labels="7\n3\n3\n9\n7\n"
    )
    assert read_tu(mixed).store.digest() == read_tu(folder()).store.digest()


def test_odd_edges_are_reported_and_only_exact_repeats_dropped(folder):
    dataset = read_tu(folder(A="1, 2\n1, 2\n1, 2\n3, 3\n", edge_labels="0\n0\n1\n0\n"))
    assert dataset.store.edge_ptr.tolist() == [0, 2, 3]
    for note in ("repeat an edge: 1.", "to itself: 1.", "in one direction only: 1."):
        assert note in " ".join(dataset.notes)
    bare = read_tu(folder(A="", edge_labels=""))
    assert bare.store.max_degree == 0 and "toy_A.txt is empty, so no graph has an edge" in bare.notes[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n0, 1\n"}, r"toy_A.txt, line 2 holds 0, 1. Nodes are numbered from 1 to 5"),
        ({"A": "1, 2\n2, 3\n"}, "toy_A.txt, line 2 .* different graphs"),
        ({"A": "from, to\n1, 2\n"}, "toy_A.txt, line 1 holds 'from, to'"),
        ({"A": "1, 2\n\n2\n"}, "toy_A.txt, line 3 has 1 value"),
        ({"A": "1, 2\n\n2, 9\n"}, "toy_A.txt, line 3 holds 2, 9"),
        ({"A": ""}, "toy_edge_labels.txt has 6 lines, and there are 0 edges"),
        ({"graph_attributes": "1,234;1\n2.5;1\n"}, "both points and commas"),
        ({"graph_labels": ""}, "line 1 has no class"),
        ({"A": "1, 2, 1\n"}, "toy_A.txt, line 1 .* must hold 2"),
        ({"A": None}, "toy_A.txt is missing"),
        ({"graph_indicator": "0\n0\n1\n1\n1\n"}, "toy_graph_indicator.txt, line 1 .* numbered from 1"),
        ({"graph_indicator": "1\n1\n2\n2\n99999999999\n"}, "toy_graph_indicator.txt, line 5"),
        ({"graph_indicator": ""}, "is empty"),
        ({"graph_indicator": None}, "holds no TU dataset"),
        ({"node_labels": "1\n2\n"}, "toy_node_labels.txt has 2 lines, and there are 5 nodes"),
        ({"node_labels": "1\n2\n2.5\n1\n1\n"}, "toy_node_labels.txt, line 3 .* Whole numbers"),
        ({"node_labels": None, "node_attributes": "1\n\n1\n1\n1\n"}, "toy_node_attributes.txt, line 2 holds nan"),
        ({"node_labels": None, "node_attributes": "1\n1\n1e99\n1\n1\n"}, "line 3 .* Finite numbers"),
        ({"graph_attributes": "1\n>10000\n"}, "toy_graph_attributes.txt, line 2 holds '>10000'"),
        ({"A": "1\t2\n", "graph_attributes": "1,5\n2,5\n"}, "a comma may be a decimal mark"),
        ({"graph_labels": "1\n1.0\n"}, "At least two classes"),
        ({"graph_labels": "1\n0.37\n"}, "line 2 .* For regression"),
        ({"graph_labels": "1\nabout 0\n"}, "line 2 holds 'about 0'. Classes are all numbers or all"),
        ({"graph_labels": "cat\ndog\n7\n"}, "line 3 holds '7'"),
        ({"graph_labels": "".join(f"g{i},a\n" for i in range(30))}, "30 different texts in 30 lines"),
        ({"graph_labels": "toxic\n<NA>\n"}, "line 2 has no class"),
        ({"graph_labels": "toxic\n#¡DIV/0!\n"}, "a spreadsheet's error"),
        ({"graph_labels": "toxic\n#DIV/0!\n"}, "line 2 holds '#DIV/0!', a spreadsheet's error"),
        ({"graph_labels": "toxic\n#N/A\n"}, "line 2 has no class"),
        ({"graph_labels": "NA\n1\n"}, "line 1 has no class"),
        ({"graph_labels": "1\n0\n1\n"}, "has 3 lines, and there are 2 graphs"),
        ({"graph_labels": None}, "has no targets"),
    ],
)
def test_errors_name_the_file_and_line(folder, changes, message):
    with pytest.raises(HolderError, match=message):
        read_tu(folder(**changes))


def test_new_graphs_get_the_columns_of_training(folder):
    trained = read_tu(folder())
    like = trained.node_features, trained.edge_features
    new = read_tu(folder(node_labels="9\n9\n9\n9\n5\n", graph_labels=None), labelled=False, like=like)
    assert new.store.x.tolist() == [[0, 0, 1]] * 4 + [[0, 0, 0]] and new.store.y is None
    assert "never saw the node label 1 = 5 (found 1×)" in new.notes[0]
    with pytest.raises(HolderError, match="The model reads these edge features: label 1"):
        read_tu(folder(edge_labels=None), like=like)


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "width", "classes"),
    [
        ("MUTAG", 17.93, 19.79, 7, 2),
        ("PTC_MR", 14.29, 14.69, 18, 2),
        ("PROTEINS", 39.06, 72.82, 3, 2),
        ("NCI1", 29.87, 32.30, 37, 2),
        ("IMDB-BINARY", 19.77, 96.53, 1, 2),
        ("Letter-high", 4.67, 4.50, 2, 15),
    ],
)
def test_real_sets_have_their_published_sizes(mirror, name, nodes, edges, width, classes):
    dataset = load_tu(name)
    store = dataset.store
    assert (len(store.x) / len(store), store.edge_ptr[-1].item() / len(store) / 2) == pytest.approx(
        (nodes, edges), abs=0.005
    )
    assert (store.x.shape[1], dataset.task.out_channels) == (width, classes)


def test_mutag_equals_pygs(mirror, tmp_path):
    shutil.unpack_archive(mirror / "MUTAG.zip", tmp_path)
    theirs, slices, _ = read_tu_data(str(tmp_path / "MUTAG"), "MUTAG")
    expected = GraphStore.from_local_edges(
        theirs.x, theirs.edge_index, slices["x"].diff(), slices["edge_index"].diff(), theirs.edge_attr, theirs.y
    )
    assert load_tu("MUTAG").store.digest() == expected.digest()
    rows = dict(describe(load_tu("MUTAG")))
    assert rows["Nodes a graph"] == "mean 17.93, from 10 to 28" and rows["Target label"] == "63 of '-1', 125 of '1'"


def test_downloads_by_name(publisher, zipped, monkeypatch):
    monkeypatch.setattr(tu, "URL", publisher.url + "/{name}.zip")
    content = zipped({f"toy/toy_{part}.txt": text for part, text in CLEAN.items()})
    publisher.files.update({"toy.zip": content, "MUTAG.zip": content})
    assert [load_tu("toy", attributes=used).store.x.shape[1] for used in (False, True, False)] == [3, 4, 3]
    assert publisher.requests == ["toy.zip"]
    with pytest.raises(MissingDataError, match="It has 2 graphs and 5 nodes; MUTAG has 188"):
        load_tu("MUTAG")
    with pytest.raises(MissingDataError, match=r"no TU dataset named 'proteins'\. Did you mean 'PROTEINS'"):
        load_tu("proteins")
    with pytest.raises(HolderError, match="not the name of a TU dataset"):
        load_tu("../toy")
