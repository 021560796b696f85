"""Chosen attributes, given splits, dataset classes, .pt files, and labels for a trained model."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.datasets import FakeDataset

from holder.data.schema import Features, Task
from holder.data.user.dataset import from_graphs, load_file
from holder.data.user.factory import from_factory
from holder.data.user.in_memory import encode_inputs
from holder.data.user.inputs import InputSpec
from holder.data.user.labelled import read_labelled
from holder.support.errors import HolderError


def graph(number, **changes):
    fields = {
        "x": torch.tensor([3, 8]),
        "pos": torch.tensor([[number, 0], [0, 1]]),
        "edge_index": torch.tensor([[1, 0], [0, 1]]),
        "edge_attr": torch.tensor([4, 4]),
        "edge_weight": torch.tensor([0.5, 2.0]),
        "y": torch.tensor([number / 4]),
    }
    return Data(**fields | changes)


GRAPHS = [graph(number) for number in range(20)]
ALL = {"node_features": ["x", "pos"], "edge_features": ["edge_attr", "edge_weight"]}


def sizes(data):
    return [len(part) for part in data.dataset.split.values()]


def test_chosen_attributes_become_features_in_training_and_in_prediction():
    data = from_graphs(GRAPHS, **ALL)
    spec = InputSpec.from_state(json.loads(json.dumps(data.spec.state())))
    assert spec == data.spec == InputSpec.from_state(data.spec.state())
    (chunk,) = encode_inputs([graph(7, x=torch.tensor([3.0, 8.0]))], spec)
    for read in (data.dataset.store.graph(7), chunk.store.graph(0)):
        assert read.x.tolist() == [[1, 0, 7, 0], [0, 1, 0, 1]]
        assert read.edge_attr.tolist() == [[1, 0.5], [1, 2]]
    assert "not used" not in " ".join(data.dataset.notes)
    for changed, message in (
        ({"pos": None}, "has no pos"),
        ({"pos": torch.ones(2, 3)}, "pos has width 3, and needs 2"),
    ):
        with pytest.raises(HolderError, match=f"Graph 0: .*{message}"):
            list(encode_inputs([graph(0, **changed)], spec))


def test_unused_attributes_are_named_and_absent_ones_refused():
    assert "not used: edge_weight, pos." in " ".join(from_graphs(GRAPHS).dataset.notes)
    bare = from_graphs(GRAPHS, node_features=[], edge_features=[]).dataset
    assert (bare.store.x.unique().tolist(), bare.edge_features) == ([1], None)
    for name in ("position", "y"):
        with pytest.raises(HolderError, match=f"no feature '{name}'.*edge_attr, edge_weight, pos, x"):
            from_graphs(GRAPHS, node_features=[name])


def test_a_spec_of_the_first_format_reads_as_it_did():
    spec = from_graphs(GRAPHS).spec
    state = {key: value for key, value in spec.state().items() if key not in ("selection", "chirality")}
    assert InputSpec.from_state(state | {"format": 1}) == spec
    assert repr(spec).endswith("smiles_column=None, elements=())")  # it names the folders of holder.fit


@pytest.mark.parametrize(
    "graphs",
    [
        [Data(x=torch.ones(size, 1), y=torch.arange(size) % 2) for size in range(3, 9)],
        [Data(x=torch.ones(9, 1), y=torch.arange(9) % 2)],
        [Data(x=torch.ones(3, 1), y=torch.eye(3))] * 10,
    ],
)
def test_a_row_of_y_for_each_node_is_a_label_on_the_nodes(graphs):
    dataset = from_graphs(graphs).dataset
    assert dataset.task.level == "node" and len(dataset.store.y) == len(dataset.store.x)


def test_given_parts_are_the_split():
    data = from_graphs(GRAPHS[:12], val=GRAPHS[12:15], test=GRAPHS[15:])
    assert [data.dataset.store.y[part].flatten().mul(4).tolist() for part in data.dataset.split.values()] == [
        list(range(12)),
        [12, 13, 14],
        list(range(15, 20)),
    ]
    assert sizes(from_graphs(GRAPHS[:18], val=GRAPHS[18:] * 2)) == [16, 4, 2]
    assert sizes(from_graphs(GRAPHS[:18], test=GRAPHS[18:] * 2)) == [16, 2, 4]
    with pytest.raises(HolderError, match="fixes the split"):
        from_graphs(GRAPHS, test=GRAPHS, split="none")
    with pytest.raises(HolderError, match="val, graph 1: x is nan"):
        from_graphs(GRAPHS, val=[graph(0), graph(1, x=torch.tensor([0, torch.nan]))])


class Parts(InMemoryDataset):
    def __init__(self, root, count, split="train"):
        self.count = count
        super().__init__(root, log=False)
        self.load(self.processed_paths[("train", "val", "test").index(split)])

    processed_file_names = ["train.pt", "val.pt", "test.pt"]  # noqa: RUF012

    def process(self):
        for path, graphs in zip(self.processed_paths, (GRAPHS[: self.count], GRAPHS[15:18], GRAPHS[18:]), strict=True):
            self.save(graphs, path)


def test_a_class_gets_a_root_for_its_options_and_gives_its_splits():
    assert [sizes(from_factory(Parts, {"count": count})) for count in (10, 15)] == [[10, 3, 2], [15, 3, 2]]
    pooled = from_factory(Parts, {"count": 15}, split="random", node_features=["pos"])
    assert (sizes(pooled), pooled.dataset.name, pooled.dataset.node_features) == (
        [16, 2, 2],
        "Parts",
        Features("float", 2),
    )
    assert sizes(from_factory(lambda: {"test": GRAPHS[:5], "valid": GRAPHS[5:8], "train": GRAPHS[8:]})) == [12, 3, 5]


def test_a_train_flag_gives_the_test_part():
    def flagged(train=True):
        return GRAPHS[:15] if train else GRAPHS[15:]

    data = from_factory(flagged).dataset
    assert data.store.y[data.split["test"]].flatten().mul(4).tolist() == list(range(15, 20)) and len(data) == 20
    assert len(from_factory(flagged, {"train": True}).dataset) == 15
    assert len(from_factory(lambda train=12: GRAPHS[:train]).dataset) == 12


def test_edges_in_one_direction_get_a_note():
    both = [graph(number, edge_index=torch.tensor([[0, 1], [1, 0]])) for number in range(20)]
    assert "one direction" not in " ".join(from_graphs(both).dataset.notes)
    both[3].edge_index, both[4].edge_index = torch.tensor([[0, 0], [1, 1]]), torch.tensor([[1, 1], [0, 1]])
    assert "in one direction only: 2." in " ".join(from_graphs(both).dataset.notes)


def test_random_graphs_are_the_same_each_time_and_leave_the_random_state():
    options, before = {"num_graphs": 30, "avg_num_nodes": 8, "task": "graph", "num_classes": 3}, torch.get_rng_state()
    first = from_factory(FakeDataset, options).dataset.store.digest()
    assert torch.get_rng_state().equal(before)
    torch.rand(1)
    assert from_factory(FakeDataset, options).dataset.store.digest() == first


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (Parts, {}, "Parts needs a value for count. Add dataset.options.count="),
        (Parts, {"cuont": 1}, "Parts does not take dataset.options.cuont.*Did you mean 'count'"),
        (lambda: None, {}, "gave a NoneType"),
        (lambda: {"a": GRAPHS}, {}, "has the keys a"),
    ],
)
def test_a_factory_that_cannot_be_used_is_named(make, options, message):
    with pytest.raises(HolderError, match=message):
        from_factory(make, options)


def test_an_error_in_the_users_code_is_left_as_it_is():
    with pytest.raises(TypeError, match="has no len"):
        from_factory(lambda count: len(count), {"count": 3})


@pytest.mark.parametrize("way", ["list", "arrays", "processed", "old zip-less"])
def test_a_pt_file_reads_like_its_graphs(tmp_path, way):
    path = tmp_path / ("graphs.pth" if way == "arrays" else "graphs.pt")
    if way == "processed":
        InMemoryDataset.save(GRAPHS, path)
    elif way == "arrays":
        torch.save([graph(i, y=np.float32(i / 4), x=np.array([3, 8])) for i in range(20)], path)
    else:
        torch.save(GRAPHS, path, _use_new_zipfile_serialization=way == "list")
    data = load_file(path, **ALL)
    assert data.dataset.store.digest() == from_graphs(GRAPHS, **ALL).dataset.store.digest()
    (chunk,) = data.spec.chunks(data.spec.open(path))
    assert chunk.store.digest() == data.dataset.store.with_columns(y=None).digest()


def test_a_pt_file_runs_nothing(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content, message in (
        ([graph(0, note=Call())], "asks to run .*mkdir"),
        ({"w": torch.ones(1)}, "must hold a list"),
    ):
        torch.save(content, tmp_path / "a.pt")
        with pytest.raises(HolderError, match=message):
            load_file(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "a.pt").write_bytes((tmp_path / "a.pt").read_bytes()[:200])
    with pytest.raises(HolderError, match="is damaged"):
        load_file(tmp_path / "a.pt")


def test_labels_get_the_numbers_of_the_models_classes(saved):
    task, spec = Task("binary", "auroc", ("Active",), (("yes", "No"),)), InputSpec.of_molecules()
    found = read_labelled(saved("active,smiles\nno,CC\nYES,C(\n,CCO\nno,C,C\n"), spec, task)
    assert np.nan_to_num(found.y, nan=9).tolist() == [[1], [0], [9], [9]]
    assert [row.reason is None for chunk in found.chunks for row in chunk.rows] == [True, False, True, False]
    for content, message in (
        ("smiles,active\nCC,no\nCCC,maybe\n", "line 3, column 'active'.*class 'maybe'.*'yes', 'No'"),
        ("smiles,y\nCC,no\n", "no column 'Active'"),
        ("smiles,active\nCC,\n", "no readable row has a label"),
    ):
        with pytest.raises(HolderError, match=message):
            read_labelled(saved(content), spec, task)
    numbered = replace(task, classes=(("-1", "1"),))
    assert read_labelled(saved("smiles;y\nCC;1,0\nC;-1\n"), spec, numbered, targets="y").y.tolist() == [[1], [0]]


def test_labelled_graphs_in_python_are_read_as_in_training():
    data = from_graphs(GRAPHS, **ALL)
    found = read_labelled(GRAPHS[2:4], data.spec, replace(data.dataset.task, targets=("energy",)))
    assert found.y.tolist() == [[0.5], [0.75]]
    assert next(found.chunks).store.x.equal(data.dataset.store.subset([2, 3]).x)
