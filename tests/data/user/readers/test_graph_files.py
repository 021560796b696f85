import gzip
import json
import zipfile

import networkx as nx
import pandas as pd
import pytest
import torch
from rdkit import Chem

from holder.data.molecules import smiles_store
from holder.data.schema import Features
from holder.data.user.dataset import load_file, read_graphs
from holder.data.user.readers.rows import read_rows
from holder.support.errors import HolderError


def record(smiles, title="", **properties):
    block = Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles(smiles)))
    return title + block + "".join(f">  <{name}>  (1)\n{value}\n\n" for name, value in properties.items()) + "$$$$\n"


SDF = record("CCO", y="1.5") + record("c1ccccc1", "benzène", y="-2", note="two\nlines")


@pytest.mark.parametrize(
    "content",
    [
        SDF,
        gzip.compress(SDF.encode()),
        SDF.replace("\n", "\r\n").encode("latin-1"),
        SDF.encode("utf-16"),
        SDF.strip().removesuffix("$$$$"),
        SDF.replace("$$$$\n", "$$$$ \n\n"),
        SDF.replace("1.5", "1,5"),
    ],
    ids=["clean", "gzip", "windows", "utf-16", "trimmed", "blank lines", "decimal comma"],
)
def test_an_sdf_gives_the_graphs_of_its_smiles(saved, content):
    data = load_file(saved(content, "a.sdf"), targets=["Y"], split="none")
    assert data.columns == ("title", "y", "note")
    assert data.rows[1].cells == ("benzène", "-2", "two\nlines")
    assert data.dataset.store.y.flatten().tolist() == [1.5, -2]
    assert torch.equal(data.dataset.store.x, torch.cat([smiles_store([s]).graph(0).x for s in ("CCO", "c1ccccc1")]))


@pytest.mark.parametrize(
    ("header", "column"), [("> DT12", "DT12"), (">  7  DT3  (X-1)", "DT3"), ("> (X-1)", "column 3")]
)
def test_an_sdf_header_without_a_name_starts_a_property_too(saved, header, column):
    source = read_rows(saved(record("CCO", y="> 1.5").replace("$$$$", f"{header}\n88\n\n$$$$"), "a.sdf"))
    assert (source.columns, next(iter(source)).cells) == (("title", "y", column), ("", "> 1.5", "88"))


def test_a_bad_sdf_record_keeps_its_cells_and_line(saved):
    parts = [record("CC", y=1).replace("  1  2  1", "  1 99  1"), record("", y=2), SDF.replace("$$$$\n", "", 1)]
    rows = list(read_rows(saved("".join(parts), "a.sdf")))
    assert [row.cells[1] for row in rows[:2]] == ["1", "2"]
    assert rows[1].line == parts[0].count("\n") + 1
    for row, said in zip(rows, ("not a valid molfile", "0 atoms", "several molecules"), strict=True):
        assert said in row.reason


def jsonl(*graphs):
    return "".join(json.dumps(graph) + "\n" for graph in graphs)


PATH = {"nodes": 3, "edges": [[0, 1], [1, 2]]}


def test_json_lines_with_names_labels_and_features(saved):
    first = {"id": "a", "nodes": ["p", "q", "r"], "edges": [["p", "q"], ["r", "q"]], "target": [0.5, None]}
    first |= {"node_labels": ["C", "N", "C"], "edge_features": [[1, 2], [3, 4]]}
    second = {"id": "b", "node_labels": ["O"], "edges": [], "edge_features": [], "target": [2, 7]}
    third = {**second, "target": [1, 3]}
    data = load_file(saved(jsonl(first, second, third, {**second, "target": None}), "a.jsonl"), split="none")
    graph = data.dataset.store.graph(0)
    assert data.columns == ("id", "target[0]", "target[1]")
    assert (data.dataset.node_features, data.dataset.edge_features) == (
        Features("categorical", 1, (4,)),
        Features("float", 2),
    )
    assert data.dataset.store.x.flatten().tolist() == [0, 1, 0, 2, 2]
    edges = {
        tuple(edge): attr for edge, attr in zip(graph.edge_index.T.tolist(), graph.edge_attr.tolist(), strict=True)
    }
    assert edges == {(0, 1): [1, 2], (1, 0): [1, 2], (1, 2): [3, 4], (2, 1): [3, 4]}
    assert data.dataset.store.y.nan_to_num(-1).tolist() == [[0.5, -1], [2, 7], [1, 3]]
    assert [row.line for row in data.skipped] == [4]


def test_labels_beside_features_are_one_hot_and_edges_listed_both_ways_count_once(saved):
    graph = {"edges": [[0, 1], [1, 0], [1.0, "1"]], "node_labels": [7, 9], "x": [0.5, 2]}
    store = read_graphs(saved(jsonl(graph), "a.jsonl")).store
    assert store.x.tolist() == [[1, 0, 0.5], [0, 1, 2]]
    assert sorted(store.graph(0).edge_index.T.tolist()) == [[0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [[0, 1], [1, 3]]}, r"edges\[1\], \[1, 3\], points outside"),
        ({"edges": [[0, -1]]}, "points outside"),
        ({"edges": [[0, 1, 0.5]]}, "not a pair"),
        ({"edges": None}, 'needs "edges"'),
        ({"nodes": 10**12}, "the limit is 1,000,000"),
        ({"nodes": 0}, "a count from 1"),
        ({"nodes": ["a", "a"]}, "distinct names"),
        ({"node_features": [1, float("nan"), 2]}, r"node_features\[1\], \[NaN\]"),
        ({"node_features": [1, 2, None]}, r"node_features\[2\]"),
        ({"node_features": [[1], [1, 2], [1]]}, r"node_features\[1\] has 2 values"),
        ({"node_features": [1, 2]}, "each of the 3 nodes"),
        ({"node_features": [1, 2, 3]}, "where those of most graphs"),
        ({"edges": [[0, 1], [1, 0]], "edge_labels": ["a", "b"]}, "different data"),
    ],
)
def test_a_faulty_graph_is_named_with_its_place(saved, change, message):
    with pytest.raises(HolderError, match=f"line 3: .*{message}"):
        read_graphs(saved(jsonl(PATH, PATH, PATH | change), "a.jsonl"))


def test_what_is_not_json_lines_is_said(saved):
    rows = list(read_rows(saved(jsonl(PATH) + '{"nodes": 3,\n7\n', "a.jsonl")))
    assert [row.reason and row.reason[:22] for row in rows] == [
        None,
        "The line is not valid ",
        "The line is not a JSON",
    ]
    with pytest.raises(HolderError, match=r"not valid JSON.*line 1"):
        read_rows(saved(json.dumps([PATH])[:-1], "a.json"))
    assert "'node_feats'" in read_rows(saved(jsonl(PATH | {"node_feats": [1, 2, 3]}), "a.jsonl")).notes[0]


def test_graph6_keeps_every_row_and_has_no_labels(saved):
    path = saved(nx.to_graph6_bytes(nx.path_graph(4)) + b"ICZJv\r\n\r\nBw\r\n", "a.g6")
    found = read_graphs(path, max_unreadable=0.5)
    assert [(row.line, row.reason is None) for row in found.rows] == [(1, True), (2, False), (4, True)]
    assert (found.store.edge_ptr.diff().tolist(), found.store.x.unique().tolist()) == ([6, 6], [1])
    assert "at line 2" in found.notes[0]
    with pytest.raises(HolderError, match="graph6 has no labels"):
        load_file(path)


def tu_zip(path, node_labels, folder="toy"):
    files = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n", "graph_indicator": "1\n1\n2\n2\n", "graph_labels": "-1\n1\n"}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"node_labels": node_labels}).items():
            archive.writestr(f"{folder}/toy_{name}.txt", content)
    return path


def test_a_model_reads_a_new_tu_zip_with_its_own_labels(tmp_path):
    data = load_file(tu_zip(tmp_path / "a.zip", "3\n5\n7\n7\n"), split="none")
    assert (data.dataset.task.kind, data.dataset.task.classes) == ("binary", (("-1", "1"),))
    (chunk,) = data.spec.chunks(data.spec.open(tu_zip(tmp_path / "b.zip", "7\n5\n5\n9\n")))
    assert chunk.store.x.tolist() == [[0, 0, 1], [0, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert chunk.flags == ["", "node labels unseen in training"]


def test_reading_an_archive_writes_nothing(tmp_path):
    (tmp_path / "inner").mkdir()
    path = tu_zip(tmp_path / "inner" / "a.zip", "1\n1\n1\n2\n", folder="..")
    assert len(read_graphs(path).store) == 2
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_an_ogb_zip_keeps_its_split_and_its_model_reads_smiles(mirror, saved):
    data = load_file(mirror / "molecules" / "ogbg_molesol.zip")
    assert [len(part) for part in data.dataset.split.values()] == [902, 113, 113]
    (chunk,) = data.spec.chunks(data.spec.open(saved("smiles\nCCO\n")))
    assert torch.equal(chunk.store.x, smiles_store(["CCO"]).graph(0).x)


def test_a_property_given_twice_matters_only_if_it_is_the_target(saved):
    twice = record("CCN", y=3, link="a").replace("$$$$", "> <link>\nb\n\n$$$$")
    assert load_file(saved(SDF + twice, "a.sdf"), targets="y", split="none").rows[2].cells[3] == "a\nb"
    data = load_file(saved(SDF + twice.replace("link", "y"), "a.sdf"), targets="y", split="none", max_unreadable=1)
    assert [row.reason for row in data.skipped] == ["The record has two values of 'y'."]


def star(size):
    graph = nx.star_graph(size - 1)
    nx.set_node_attributes(graph, {node: {"x": [node, 0.5], "kind": "ab"[node % 2]} for node in graph})
    nx.set_edge_attributes(graph, 2.5, "weight")
    graph.graph["y"] = size / 2
    return graph


def own_keys(graph):
    return {"edges": list(graph.edges), "x": [x for _, x in graph.nodes(data="x")], "y": graph.graph["y"]}


def pyg_keys(graph):
    edge_index = list(zip(*graph.to_directed().edges, strict=True))
    return {"edge_index": edge_index, "node_feat": own_keys(graph)["x"], "num_nodes": len(graph), "y": [len(graph) / 2]}


STARS = [star(size) for size in (2, 3, 5)]
NODE_LINK = [nx.node_link_data(graph, edges="links") for graph in STARS]
LAYOUTS = {
    "node-link lines": jsonl(*NODE_LINK),
    "node-link list": json.dumps(NODE_LINK, indent=2),
    "named nodes": jsonl(*(nx.node_link_data(nx.relabel_nodes(g, lambda n: (n, "n")), edges="edges") for g in STARS)),
    "PyG's keys": jsonl(*map(pyg_keys, STARS)),
    "one line": json.dumps(list(map(own_keys, STARS))),
    "under a key": json.dumps({"graphs": list(map(own_keys, STARS))}, indent=1),
    "parquet": pd.DataFrame(map(pyg_keys, STARS)).to_parquet(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts_give_the_same_graphs(saved, layout):
    clean = load_file(saved(jsonl(*map(own_keys, STARS)), "clean.jsonl"), split="none").dataset
    dataset = load_file(saved(LAYOUTS[layout], "a.parquet" if layout == "parquet" else "a.json"), split="none").dataset
    assert dataset.store.digest() == clean.store.digest()
    assert dataset.store.node_ptr.diff().tolist() == [2, 3, 5]


def test_node_link_attributes_are_chosen_or_named_as_unused(saved):
    path = saved(LAYOUTS["node-link lines"], "a.jsonl")
    assert "not used: kind, weight." in " ".join(load_file(path, split="none").dataset.notes)
    data = load_file(path, split="none", node_features=["x", "kind"], edge_features=["weight"])
    flat = {"edge_index": [[0], [1]], "x": [[0, 0.5], [1, 0.5]], "kind": ["a", "b"], "weight": [2.5]}
    (chunk,) = data.spec.chunks(data.spec.open(saved(jsonl(flat, flat | {"kind": None}), "new.jsonl")))
    for graph in (data.dataset.store.graph(0), chunk.store.graph(0)):
        assert (graph.x.tolist(), graph.edge_attr.tolist()) == ([[1, 0, 0, 0.5], [0, 1, 1, 0.5]], [[2.5], [2.5]])
    assert chunk.rows[1].reason == "Every node needs a value of 'kind'."
    with pytest.raises(HolderError, match="no named attributes"):
        load_file(saved("smiles,y\nC,1\nCC,2\n", "a.csv"), targets="y", node_features=["kind"])
