import csv
import json

import pandas as pd
import pytest
import torch
from rdkit import Chem
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from holder.data import parallel
from holder.data.molecules import smiles_store
from holder.data.schema import Features
from holder.data.user import corpus
from holder.data.user.dataset import from_graphs, load_file
from holder.data.user.in_memory import encode_inputs
from holder.data.user.inputs import InputSpec
from holder.support.errors import HolderError

# Twenty rings, each with three side chains.
SMILES = [f"{chain}C1{'C' * size}{atom}1" for size in range(1, 11) for atom in "CO" for chain in ("C", "NC", "OCC")]


def table(smiles=SMILES, label=lambda i: i / 8, more=""):
    return "smiles,y\n" + "".join(f"{text},{label(i)}\n" for i, text in enumerate(smiles)) + more


def parts(data):
    """The part of each graph."""
    names = {graph: name for name, part in data.dataset.split.items() for graph in part.tolist()}
    return [names[graph] for graph in range(len(data.rows))]


def sides_by(data, key):
    sides = {}
    for row, part in zip(data.rows, parts(data), strict=True):
        sides.setdefault(key(row.cells[0]), set()).add(part)
    return sides


@pytest.mark.parametrize("split", ["random", "scaffold"])
def test_repeats_of_a_molecule_stay_on_one_side(saved, split):
    respelled = [Chem.MolToSmiles(Chem.MolFromSmiles(text), rootedAtAtom=3) for text in SMILES]
    data = load_file(saved(table(SMILES + respelled, lambda i: i % 60 / 8 + (i == 61))), targets="y", split=split)
    sides = sides_by(data, Chem.CanonSmiles)
    assert len(sides) == 60
    assert all(len(parts) == 1 for parts in sides.values())
    assert [parts(data).count(part) for part in ("train", "val", "test")] == [96, 12, 12]
    assert any("conflicting labels: 1, at lines 3 and 63" in note for note in data.dataset.notes)


def test_a_scaffold_split_follows_rdkit_and_the_seed(saved):
    splits = [load_file(saved(table()), targets="y", split="scaffold", seed=seed) for seed in (0, 0, 1)]
    assert all(len(parts) == 1 for parts in sides_by(splits[0], MurckoScaffoldSmiles).values())
    assert len(splits[0].scaffolds.unique()) == 20
    assert parts(splits[0]) == parts(splits[1]) != parts(splits[2])
    with pytest.raises(HolderError, match="only 1 scaffolds"):
        load_file(saved(table(["C" * size for size in range(1, 21)])), targets="y", split="scaffold")


def test_classes_are_stratified_by_default(saved):
    dataset = load_file(saved(table(label=lambda i: "yes" if i < 10 else "no")), targets="y").dataset
    assert [int(dataset.store.y[part].sum()) for part in dataset.split.values()] == [8, 1, 1]


def test_a_column_gives_the_split_and_no_test_molecule_is_trained_on(saved):
    content = "smiles,y,Set\nCC,1.5,Train\nCCC,2,train\nCCO,3,train\nCCN,4, valid\nOCC,5,TEST\n"
    data = load_file(saved(content), targets="y", split_column="set")
    assert parts(data) == ["train", "train", "val", "test"]
    assert [(row.line, "held-out" in row.reason) for row in data.skipped] == [(4, True)]
    with pytest.raises(HolderError, match=r"line 5, column 'Set': ' ?fold 2' is no part"):
        load_file(saved(content.replace("valid", "fold 2")), targets="y", split_column="set")
    with pytest.raises(HolderError, match="in the test part"):
        load_file(saved(content.replace("TEST", "val")), targets="y", split_column="set")


def test_a_second_file_is_the_test_part_and_shares_the_classes(saved):
    train = saved(table(label=lambda i: "abc"[i % 3]))
    data = load_file(train, targets="y", test_path=saved("Y;SMILES\nc;CCCl\nb;CCBr\n", "test.csv"))
    test = data.dataset.split["test"]
    assert data.dataset.store.y[test].tolist() == [2, 1]
    assert [data.rows[i].cells for i in test] == [("CCCl", "c"), ("CCBr", "b")]
    assert [parts(data).count(part) for part in ("train", "val")] == [53, 7]


def test_a_part_with_a_single_class_is_named(saved):
    with pytest.raises(HolderError, match=r"test part.*single class in 'y'"):
        load_file(saved(table(label=lambda i: i % 2)), targets="y", test_path=saved("smiles,y\nCF,1\n", "test.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "scafold"}, "Did you mean 'scaffold'"),
        ({"split": "column"}, "needs dataset.split_column"),
        ({"split": "random", "test_path": "b.csv"}, "test_path is set"),
        ({"fractions": [80, 10, 10]}, "add up to 1"),
    ],
)
def test_options_are_checked_before_the_file_is_opened(options, message):
    with pytest.raises(HolderError, match=message):
        load_file("absent.csv", targets="y", **options)


def test_unreadable_rows_are_listed_and_too_many_stop_the_run(saved, tmp_path):
    path, report = saved(table(more="=cmd|x,1\n,2\n")), tmp_path / "skipped.csv"
    data = load_file(path, targets="y", report=report)
    assert [row.line for row in data.skipped] == [62, 63]
    assert any("2, at lines 62, 63" in note for note in data.dataset.notes)
    report.unlink()
    with pytest.raises(HolderError, match=r"2 of 62 rows.*\n.*line 62"):
        load_file(path, targets="y", max_unreadable=0.01, report=report)
    assert [(row["line"], row["smiles"]) for row in csv.DictReader(report.read_text().splitlines())] == [
        ("62", "'=cmd|x"),
        ("63", ""),
    ]


def test_a_file_with_no_readable_row_is_not_told_of_a_limit(saved):
    with pytest.raises(HolderError, match="None of the 2 rows can be read"):
        load_file(saved(table(["xx", "yy"])), targets="y", max_unreadable=1)


def test_molecules_are_cached_by_their_content(saved, monkeypatch):
    path = saved(table(SMILES[:7], more="C(,1\n"))
    first = load_file(path, targets="y", split="none", max_unreadable=1)
    with monkeypatch.context() as patch:
        patch.setattr(corpus, "_featurise_all", None)
        again = load_file(path.rename(path.with_name("moved.csv")), targets="y", split="none", max_unreadable=1)
    assert again.dataset.store.digest() == first.dataset.store.digest()
    assert again.skipped[0].reason == first.skipped[0].reason
    assert torch.equal(load_file(saved(table(SMILES[1:8])), targets="y").dataset.store.x, smiles_store(SMILES[1:8]).x)


def test_a_stream_is_encoded_as_the_training_data_was(saved):
    data = load_file(saved(table().replace("smiles", "drug")), targets="y", smiles_column="drug")
    spec = InputSpec.from_state(json.loads(json.dumps(data.spec.state())))
    assert spec == data.spec
    chunks = list(spec.chunks(spec.open(saved("solvent_smiles,Drug\nO,C(\nO,\nO,CC[Si]\nO,CCO\nO,C\n", "new.csv")), 2))
    assert [[row.reason is None for row in chunk.rows] for chunk in chunks] == [[False, False], [True, True], [True]]
    assert chunks[0].store is None
    assert chunks[1].store.digest() == smiles_store(["CC[Si]", "CCO"]).digest()
    assert chunks[2].store.edge_attr.shape == (0, 3)
    with pytest.raises(HolderError, match=r"trained on molecules, and .* holds graphs"):
        spec.open(saved("Bw\n", "a.g6"))
    with pytest.raises(HolderError, match="format 99"):
        InputSpec.from_state(spec.state() | {"format": 99})


def test_a_model_of_molecules_takes_smiles_rdkit_and_pyg():
    beyond = smiles_store(["CCO"]).graph(0)
    beyond.x[0, 1] = 5
    inputs = ["CCO", Chem.MolFromSmiles("CCO"), smiles_store(["CCO"]).graph(0), None, "C(", beyond]
    (chunk,) = encode_inputs(inputs, InputSpec.of_molecules())
    assert chunk.store.digest() == smiles_store(["CCO"] * 3).digest()
    assert [row.reason is None for row in chunk.rows] == [True] * 3 + [False] * 3
    assert "no room for these node labels: 5" in chunk.rows[5].reason


def pair(y=0.5, **fields):
    return Data(**{"edge_index": torch.tensor([[0, 1], [1, 0]]), "y": y, **fields})


@pytest.mark.parametrize(
    ("x", "features", "rows"),
    [
        (None, Features("float", 1, columns=("constant",)), [[1], [1]]),
        (torch.tensor([0.5, 2], dtype=torch.float64), Features("float", 1), [[0.5], [2]]),
        (torch.tensor([[0.5], [2]], dtype=torch.bfloat16, requires_grad=True), Features("float", 1), [[0.5], [2]]),
        (torch.eye(2, dtype=torch.bool), Features("float", 2), [[1, 0], [0, 1]]),
        (torch.eye(2).to_sparse(), Features("float", 2), [[1, 0], [0, 1]]),
        (
            torch.tensor([[-1, 10**6], [4, 10**6]], dtype=torch.int32),
            Features("categorical", 2, (3, 2)),
            [[0, 0], [1, 0]],
        ),
    ],
)
def test_graphs_in_memory_may_have_any_reasonable_x(x, features, rows):
    dataset = from_graphs([pair(0.5, x=x), pair(2.0, x=x)], split="none").dataset
    assert dataset.node_features == features
    assert dataset.store.graph(1).x.tolist() == rows
    assert dataset.store.x.dtype == (torch.int64 if features.kind == "categorical" else torch.float32)


@pytest.mark.parametrize(
    ("ys", "kind", "expected"),
    [
        ([0, 1], "binary", [[0], [1]]),
        ([torch.tensor([True]), torch.tensor([False])], "binary", [[1], [0]]),
        ([torch.tensor([[1.0]]), torch.tensor([[0.0]])], "binary", [[1], [0]]),
        ([torch.tensor(c) for c in (2, 5, 9) * 2], "multiclass", [0, 1, 2] * 2),
        ([torch.tensor([float(c)]) for c in (0, 1, 2) * 2], "regression", [[0], [1], [2]] * 2),
        ([torch.tensor([[0, 1.0]]), torch.tensor([1.0, 0])], "multilabel", [[0, 1], [1, 0]]),
        ([torch.tensor(1.234), torch.tensor(1e-9)], "regression", torch.tensor([[1.234], [1e-9]]).tolist()),
    ],
)
def test_graphs_in_memory_may_have_any_reasonable_y(ys, kind, expected):
    dataset = from_graphs([pair(y) for y in ys], split="none").dataset
    assert (dataset.task.kind, dataset.store.y.tolist()) == (kind, expected)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (pair(x=torch.ones(1, 1)), r"Graph 2: Edge 0, \(0, 1\), points outside its 1 nodes"),
        (pair(x=torch.tensor([1, torch.nan])), "Graph 2: x is nan at node 1"),
        (pair(x=torch.ones(2, 3)), "Graph 2: Its nodes have 0 labels and 3 features"),
        (pair(edge_attr=torch.ones(3)), "Graph 2: edge_attr .* each of 2 edges"),
        (pair(torch.ones(2)), "graph 2 has 2 entries"),
        (pair(torch.inf), "graph 2.*'inf' is not a number"),
        ("CCO", "Graph 2: It is a str"),
    ],
)
def test_a_faulty_graph_in_memory_is_named(graph, message):
    with pytest.raises(HolderError, match=message):
        from_graphs([pair(0.5), pair(1.5), graph], split="none")


def test_new_graphs_get_the_training_categories_and_others_are_flagged(saved):
    spec = from_graphs([pair(0, x=torch.tensor([3, 8])), pair(1, x=torch.tensor([8, 8]))], split="none").spec
    (chunk,) = encode_inputs(
        Batch.from_data_list([pair(x=torch.tensor([8.0, 3])), pair(x=torch.tensor([5.0, 3]))]), spec
    )
    assert chunk.store.x.flatten().tolist() == [1, 0, 2, 0]
    assert chunk.flags == ["", "node labels unseen in training: 5"]
    for inputs, message in (
        ([pair(x=torch.ones(2, 4))], "width 1, and this graph's have width 4"),
        ("CCO", "trained on graphs"),
    ):
        with pytest.raises(HolderError, match=message):
            list(encode_inputs(inputs, spec))
    with pytest.raises(HolderError, match="line 1: The model reads node labels of width 1"):
        list(spec.chunks(spec.open(saved("Bw\n", "a.g6"))))


def test_a_loader_gives_its_graphs_and_a_whole_table_is_refused():
    graphs = [pair(x=torch.tensor([i, 1.0]), y=torch.tensor([i / 2])) for i in range(10)]
    data = from_graphs(DataLoader(graphs, batch_size=5))
    assert data.dataset.store.digest() == from_graphs(graphs).dataset.store.digest()
    assert [len(chunk.rows) for chunk in encode_inputs(DataLoader(graphs, batch_size=5), data.spec)] == [10]
    with pytest.raises(HolderError, match="a whole table"):
        encode_inputs(pd.DataFrame({"smiles": SMILES}), InputSpec.of_molecules())


def test_other_processes_read_a_file_as_this_one_does(saved, monkeypatch):
    blocks = [Chem.MolToMolBlock(Chem.MolFromSmiles(text)) for text in SMILES] + ["no molecule\nM  END\n"]
    path = saved("".join(f"{block}> <y>\n{i / 8}\n\n$$$$\n" for i, block in enumerate(blocks * 9)), "data.sdf")
    monkeypatch.setattr(corpus, "cached", lambda _, build: build())
    here = load_file(path, targets="y")
    monkeypatch.setattr(corpus, "PROCESSES_FROM", 0)
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    there = load_file(path, targets="y")
    assert there.dataset.store.digest() == here.dataset.store.digest() and there.scaffolds.equal(here.scaffolds)
    assert (parts(there), there.dataset.notes, len(there.skipped)) == (parts(here), here.dataset.notes, 9)
