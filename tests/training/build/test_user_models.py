"""Layers, models and datasets from outside holder."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GATv2Conv, global_add_pool

import holder
from holder.config.compose import compose
from holder.training.build.datasets import load_data
from holder.training.build.models import build_model, count_parameters, make_data_spec

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_model"
CLOUDS = ("dataset=clouds:stretched", "trainer=cpu")
SMALL = (*CLOUDS, "dataset.options.graphs=40", "dataset.node_features=[x,pos]", "trainer.max_epochs=2")


@pytest.fixture
def example(own_module):
    for name in ("mine", "clouds"):
        own_module(name, (EXAMPLE / f"{name}.py").read_text())


def result(folder="run"):
    return json.loads(Path(folder, "result.json").read_text())


def graphs(count=24):
    generator = torch.Generator().manual_seed(0)
    edges = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    return [Data(x := torch.rand(3, 2, generator=generator), edges, y=x.sum().view(1)) for _ in range(count)]


@pytest.mark.parametrize(
    "overrides",
    [
        *(
            f"model=mpnn model.layer=torch_geometric.nn.{name}"
            for name in ("GCNConv", "TransformerConv", "GENConv", "ResGatedGraphConv", "CGConv", "MFConv", "SAGEConv")
        ),
        *(f"model=mpnn model.layer=torch_geometric.nn.{name}" for name in ("GINConv", "EdgeConv", "GPSConv")),
        "model=mpnn model.layer=torch_geometric.nn.GATv2Conv model.options.heads=2 model.options.concat=false",
        "model=mpnn model.layer=torch_geometric.nn.ChebConv model.options.K=2",
        "model=mpnn model.layer=torch_geometric.nn.PNAConv "
        "model.options.aggregators=[max] model.options.scalers=[linear]",
        "model=mpnn model.layer=holder.nn.SortConv",
        "model=mpnn model.layer=mine.DifferenceConv esan.policy=ego esan.set_layers=0",
        "model=mpnn model.layer=mine.DifferenceConv model.virtual_node=true",
        "model=mine.MaxNet",
        "model=mine:MaxNet encoding.kind=rwse encoding.size=4",
        *("model=pna", "model=gps", "model=sortmpnn model.virtual_node=true"),
    ],
)
def test_each_kind_of_model_fills_a_budget_and_gets_gradients(overrides, example):
    config = compose([*SMALL, "recipe=common", "model.budget=9000", *overrides.split()])
    dataset = load_data(config).dataset
    model = build_model(config, make_data_spec(config, dataset))
    assert 6500 < count_parameters(model) <= 9000
    outputs = dataset.store.cut(torch.arange(5)).feed(model)
    outputs.square().sum().backward()
    assert outputs.shape == (5, dataset.task.out_channels)
    assert sum(p.numel() for p in model.parameters() if p.grad is not None) > 4000


@pytest.mark.parametrize("name", ["GINEConv", "NNConv", "CGConv", "GeneralConv", "GATv2Conv"])
def test_pygs_layers_for_edge_features_read_them(name, tmp_path):
    data = graphs()
    for number, graph in enumerate(data):
        graph.edge_attr = torch.arange(12.0).view(4, 3) / (number + 1)
    layer = f"torch_geometric.nn.{name}"
    model = holder.fit(data, layer=layer, width=8, depth=1, fast_dev_run=True, accelerator="cpu")
    own = data[0].edge_attr  # attention hardly reacts to a change that all of a node's edges share, so swap them too
    others = [data[0].clone().update({"edge_attr": changed}) for changed in (-own, own.flip(0))]
    assert np.ptp(model.predict([data[0], *others])) > 1e-4


def test_an_outside_layer_takes_neither_the_recipe_nor_the_name_of_ours():
    layer = ("dataset=mutag", "model.layer=torch_geometric.nn.GATv2Conv")
    assert compose(layer) == compose([*layer, "model=mpnn"]) and compose(layer).recipe is None
    assert compose([*layer, "model=gin"]).model.name == "GATv2Conv"


def test_a_label_that_depends_only_on_pos_is_learned(example, holder_command):
    short = (*CLOUDS, "trainer.max_epochs=6", "model.width=16", "protocol.fractions=[0.5,0.1,0.4]")
    assert holder_command("train", *short, "dataset.node_features=[pos]", "run_dir=run")[0] == 0
    status, printed = holder_command("train", *short, "run_dir=blind")
    assert status == 1 and "dataset.radius" in printed and "dataset.node_features" in printed
    short = (*short, "dataset.node_features=[]", "run_dir=blind")
    status, printed = holder_command("train", *short)
    assert status == 1 and "repeat the first" in printed
    status, printed = holder_command("train", *short, "dataset.repeats=keep")
    assert status == 0 and "pos" in printed and "dataset.node_features" in printed
    assert result()["mean"] >= 0.95 and result("blind")["mean"] <= 0.6


@pytest.mark.parametrize(
    ("overrides", "path"),
    [("model=mine.MaxNet", "mine.MaxNet"), ("model=mpnn model.layer=mine.DifferenceConv", "mine.DifferenceConv")],
)
def test_an_export_imports_an_outside_class_only_when_trusted(overrides, path, example, holder_command):
    assert holder_command("train", *SMALL, *overrides.split(), "run_dir=run")[0] == 0
    assert holder_command("export", "run", "--out", "model.zip")[0] == 0
    torch.save(clouds := sys.modules["clouds"].stretched(6), "new.pt")
    expected = holder.load("run").predict_proba(clouds)

    del sys.modules["mine"]
    for command in (["predict", "model.zip", "new.pt", "--out", "out.csv"], ["evaluate", "model.zip", "new.pt"]):
        status, printed = holder_command(*command)
        assert status != 0 and f"--trust {path}" in " ".join(printed.split()) and "mine" not in sys.modules
    with pytest.raises(holder.HolderError, match="trust"):
        holder.load("model.zip", trust=["mine.Other"])
    assert holder_command("predict", "model.zip", "new.pt", "--out", "out.csv", "--trust", path)[0] == 0
    np.testing.assert_array_equal(holder.load("model.zip", trust=[path]).predict_proba(clouds), expected)


def test_fit_takes_a_class_that_has_no_module(tmp_path):
    class Net(torch.nn.Module):
        def __init__(self, in_channels, out_channels, scale):
            super().__init__()
            self.linear, self.scale = torch.nn.Linear(in_channels, out_channels), scale

        def forward(self, data):
            return self.scale * self.linear(global_add_pool(data.x, data.batch, data.num_graphs))

    def make(in_channels, out_channels, scale):
        return Net(in_channels, out_channels, scale)

    data = graphs()
    common = {"val": data[:4], "test": data[4:8], "max_epochs": 2, "accelerator": "cpu"}
    with pytest.raises(holder.HolderError, match="scale"):
        holder.fit(data[8:], model=Net, run_dir=tmp_path / "a", **common)
    model = holder.fit(data[8:], model=make, options={"scale": 2.0}, run_dir=tmp_path / "a", **common)
    assert model.result["parameters"] == 3 and model.embed(data).shape == (24, 2)
    assert model.evaluate(data[4:8])["mean"] == pytest.approx(model.result["mean"], rel=1e-5)

    holder.fit(data, layer=GATv2Conv, model="mpnn", run_dir=tmp_path / "b", max_epochs=1).export(tmp_path / "b.zip")
    assert holder.load(tmp_path / "b.zip").predict(data).shape == (24,)  # PyG's own layers need no trust
    assert compose(["dataset=mutag", f"init_from={tmp_path / 'b.zip'}"]).model.name == "GATv2Conv"


def test_a_model_that_pools_last_gets_a_new_head(tmp_path):
    class Net(torch.nn.Module):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.first, self.last = torch.nn.Linear(in_channels, 4), torch.nn.Linear(4, out_channels)

        def forward(self, x, batch):
            return global_add_pool(self.last(self.first(x)), batch)

    short = {"max_epochs": 1, "accelerator": "cpu"}
    holder.fit(graphs(), model=Net, run_dir=tmp_path / "a", **short)
    two_targets = [graph.update({"y": graph.x[:1]}) for graph in graphs()]
    model = holder.fit(two_targets, init_from=tmp_path / "a", run_dir=tmp_path / "b", **short)
    assert model.predict(two_targets).shape == (24, 2)


FAULTY = """
class NeedsSize(nn.Linear):
    def __init__(self, in_channels, out_channels, size):
        super().__init__(in_channels, out_channels)
    def forward(self, x, batch):
        return global_add_pool(super().forward(x), batch)

class NoPooling(nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
    def forward(self, x, edge_index):
        return super().forward(x)

class TooWide(NoPooling):
    def forward(self, x, batch):
        return global_add_pool(x, batch)

class WantsAdjacency(NoPooling):
    def forward(self, x, adj):
        return x

class Breaks(NoPooling):
    def forward(self, x, batch):
        return 1 / 0 if self.training else global_add_pool(super().forward(x, None), batch)

class Squashed(NoPooling):
    def forward(self, x, batch):
        return global_add_pool(super().forward(x, None), batch).softmax(-1)

def node_labels():
    from torch_geometric.data import Data
    return [Data(torch.ones(n, 1), torch.tensor([[0], [1]]), y=torch.zeros(n).long()) for n in range(2, 22)]
"""


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("model=absent.Net", ["absent.Net", "PYTHONPATH"]),
        ("model=faulty.Absent", ["faulty.Absent"]),
        ("model=faulty.NeedsSize", ["faulty.NeedsSize", "size", "model.options"]),
        ("model=faulty.NoPooling", ["faulty.NoPooling", "global_add_pool"]),
        ("model=faulty.TooWide", ["faulty.TooWide", "out_channels"]),
        ("model=faulty.WantsAdjacency", ["faulty.WantsAdjacency", "adj", "edge_index"]),
        ("optimizer.name=SparseAdam", ["SparseAdam", "dense"]),
        ("model=faulty.Squashed", ["faulty.Squashed", "Softmax", "raw outputs"]),
        ("model.layer=torch_geometric.nn.GINEConv", ["GINEConv needs edge features"]),
        ("model.layer=torch_geometric.nn.GPSConv model.options.heads=3", ["GPSConv", "divisible", "model.options"]),
        ("+callbacks.a._target_=pytorch_lightning.callbacks.EarlyStopping +callbacks.a.monitor=loss", ["val_loss"]),
        ("model=mpnn model.layer=faulty.TooWide", ["faulty.TooWide", "model=…"]),
        ("model=mpnn model.layer=torch_geometric.nn.ChebConv", ["ChebConv", "K", "model.options"]),
        ("model=mpnn model.layer=torch_geometric.nn.GCNConv model.options.hads=2", ["GCNConv", "hads"]),
    ],
)
def test_a_faulty_class_gets_one_message_and_leaves_no_claim(overrides, words, tiny, own_module, holder_command):
    own_module("faulty", FAULTY)
    status, printed = holder_command("train", *tiny, *overrides.split(), "run_dir=run")
    assert status != 0 and "Traceback" not in printed and all(word in " ".join(printed.split()) for word in words)
    assert not Path("run/run.json").exists()


def test_an_error_in_the_users_code_keeps_its_traceback_and_frees_the_folder(tiny, own_module):
    own_module("faulty", FAULTY)
    with pytest.raises(ZeroDivisionError) as caught:
        holder.train(*tiny, "model=faulty.Breaks", "run_dir=run")
    assert caught.traceback[-1].path.name == "faulty.py"
    assert holder.train(*tiny, "model=faulty.NeedsSize", "model.options.size=1", "run_dir=run").result


def test_holder_data_describes_a_dataset_by_its_import_path(example, holder_command):
    status, printed = holder_command("data", "clouds:stretched", "dataset.options.graphs=46")
    assert status == 0 and "46" in printed


def test_settings_that_a_model_does_not_name_get_a_note(tiny, own_module, holder_command):
    own_module("faulty", FAULTY)
    printed = holder_command("train", *tiny, "model=faulty.NeedsSize", "model.options.size=1")[1]
    assert "ignores model.width and model.depth." in " ".join(printed.split())


def test_labels_on_nodes_are_named_as_such(own_module, holder_command):
    own_module("faulty", FAULTY)
    status, printed = holder_command("train", "dataset=faulty:node_labels")
    assert status != 0 and "node" in printed and "node_labels" in printed and "Traceback" not in printed


def test_an_edited_model_is_another_experiment(example, own_module, holder_command):
    command = ("train", *SMALL, "model=mine.MaxNet", "run_dir=run")
    assert holder_command(*command)[0] == 0
    shutil.copytree("run", "before")
    own_module("mine", (EXAMPLE / "mine.py").read_text().replace("torch.relu", "torch.tanh"))
    status, printed = holder_command(*command)
    assert status != 0 and "mine.MaxNet have changed" in " ".join(printed.split()) and result() == result("before")
    assert "another version of mine" in " ".join(holder_command("compare", "run", "before", "--out", "out")[1].split())
