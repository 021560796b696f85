"""Positions and other attributes on their way to a model, and random transforms."""

import json
import random
import re
import shlex
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem
from torch import nn
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import global_add_pool

import holder
from holder.data.user.dataset import from_graphs
from holder.data.user.in_memory import as_graphs
from holder.studies.compare.entries import Entry, mismatch
from holder.support.errors import HolderError
from holder.training.fit import Fit

SMALL = {"max_epochs": 2, "width": 8, "depth": 1}
PAGE = Path(__file__).parents[2] / "docs" / "reference/geometry.md"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def clouds(count=30, seed=0, **more):
    draw, graphs = torch.Generator().manual_seed(seed), []
    for number in range(count):
        pos = torch.rand(4 + number % 3, 3, generator=draw)
        made = {name: make(pos) for name, make in more.items()}
        graphs.append(Data(pos=pos, z=torch.arange(len(pos)) % 2 + 1, y=torch.pdist(pos).mean()[None], **made))
    return graphs


def moved(graph):
    """Turned, shifted and renumbered."""
    draw = torch.Generator().manual_seed(1)
    order, turn = torch.randperm(len(graph.z), generator=draw), torch.linalg.qr(torch.randn(3, 3, generator=draw))[0]
    return Data(z=graph.z[order], pos=graph.pos[order] @ turn + 5)


class Points(nn.Module):
    def __init__(self, out_channels):
        super().__init__()
        self.embed, self.head = nn.Embedding(20, 3), nn.Linear(3, out_channels)

    def forward(self, z, pos, batch):
        return self.head(global_add_pool(self.embed(z) * pos, batch))


def points(out_channels):
    return Points(out_channels)


class Whole(Points):
    keys: ClassVar = set()

    def forward(self, data):
        Whole.keys |= set(data.keys())
        return super().forward(data.z, data.pos, data.batch) + data.heat[:, None]


class Typed(nn.Linear):
    checked = 0

    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, edge_index, pos, edge_type):
        if edge_index.size(1) > 6:  # past the first call, on made-up graphs
            assert torch.equal(edge_type, (pos[edge_index[0], 0] * 1000).long())
            Typed.checked += 1
        return super().forward(x)


@pytest.mark.parametrize("rule", [{"radius": 0.7}, {"neighbours": 2}])
def test_an_export_builds_edges_as_training_did(rule):
    graphs = clouds()
    trained = holder.fit(graphs[5:], test=graphs[:5], node_features=["z"], metric="mae", **rule, **SMALL)
    trained.export("model.zip")
    model = holder.load("model.zip")
    assert model.evaluate(graphs[:5])["mean"] == pytest.approx(trained.result["mean"], rel=1e-5)
    predicted = model.predict(graphs)
    np.testing.assert_allclose(model.predict(map(moved, graphs)), predicted, atol=1e-4)
    np.testing.assert_allclose(model.modules[0](Batch.from_data_list(graphs)).detach()[:, 0], predicted, atol=1e-5)
    assert len(set(predicted.round(5))) > 20
    with pytest.raises(HolderError, match="Graph 0: It has no pos"):
        model.predict([Data(z=graphs[0].z)])
    Path("new.jsonl").write_text(json.dumps({"z": [1, 2], "edges": []}))
    with pytest.raises(HolderError, match="cannot give pos"):
        model.evaluate("new.jsonl")


def test_positions_that_nothing_would_read_stop_the_run():
    with pytest.raises(HolderError, match=r"dataset.radius=R or dataset.neighbours=K.*node_features=\[pos\]"):
        from_graphs(clouds())
    with pytest.raises(HolderError, match="No two nodes are near enough"):
        from_graphs(clouds(), radius=1e-4)
    assert len(from_graphs(clouds(), node_features=[], repeats="keep").dataset) == 30


@pytest.mark.parametrize("kind", [Points, points])
def test_a_model_of_z_and_pos_trains_exports_and_predicts(kind):
    graphs = clouds(unread=torch.clone)
    holder.fit(graphs, model=kind, max_epochs=2).export("model.zip")
    model, new = holder.load("model.zip", trust=[kind]), clouds(3, seed=1)
    batch, module = Batch.from_data_list(new), model.modules[0]
    expected = module.network.module(batch.z, batch.pos, batch.batch) * module.scale + module.shift
    np.testing.assert_allclose(model.predict(new), expected.detach()[:, 0], atol=1e-5)
    torch.testing.assert_close(module(batch), expected)
    assert model.evaluate(new)["of"] == "unseen" and model.evaluate(graphs)["seen"]["scored_rows"] == 24
    with pytest.raises(HolderError, match=r"Its pos is float32 \[4, 2\], not float32 \[4, 3\]"):
        model.predict([Data(z=new[0].z, pos=new[0].pos[:, :2])])


def test_other_positions_are_other_data_and_no_other_split():
    graphs = clouds()
    other = [graph.clone().update({"pos": graph.pos.flip(1)}) for graph in graphs]
    first = holder.fit(graphs, model=Points, radius=0.7, max_epochs=1, run_dir="first")
    with pytest.raises(HolderError, match="first"):
        holder.fit(other, model=Points, radius=0.7, max_epochs=1, run_dir="first")
    ours = holder.fit(graphs, radius=0.7, **SMALL)
    assert first.result["data_hash"] != ours.result["data_hash"]
    assert mismatch(Entry("own", "", [first.result]), Entry("ours", "", [ours.result])) is None


def test_repeats_follow_what_the_model_is_given():
    graphs = [graph.clone().update({"number": torch.tensor([i])}) for i, graph in enumerate(2 * clouds(15))]
    assert from_graphs(graphs, extras=["*"], repeats="group").dataset.units.tolist() == 2 * list(range(15))


def test_a_batch_holds_every_attribute_but_the_answers():
    hidden = dict.fromkeys(("y_raw", "label", "node_mask", "is_train", "cycle_index"), lambda pos: pos[:, 0] > 0.5)
    holder.fit(clouds(heat=torch.sum, name=lambda _: "text", **hidden), model=Whole, max_epochs=1)
    assert Whole.keys == {"x", "edge_index", "batch", "ptr", "z", "pos", "heat"}


def test_modules_convert_attributes_as_training_did():
    graphs = [graph.update({"pos": graph.pos.double(), "heat": 0.5}) for graph in clouds()]
    model = holder.fit(graphs, model=Whole, max_epochs=1)
    assert model.modules[0](graphs[0]).item() == pytest.approx(model.predict(graphs[0])[0], abs=1e-5)
    model = holder.fit(graphs, model=Points, max_epochs=1)
    graphs[0].pos.requires_grad_()
    model.modules[0](graphs[0]).backward()
    assert graphs[0].pos.grad.any()


def test_a_layers_edge_attributes_follow_their_edges():
    graphs = clouds(edge_index=lambda pos: torch.randint(len(pos), (2, 9), generator=torch.Generator()))
    for graph in graphs:
        graph.edge_type = (graph.pos[graph.edge_index[0], 0] * 1000).long()
    holder.fit(graphs, model="mpnn", layer=Typed, **SMALL).predict(graphs)
    assert Typed.checked >= 5
    with pytest.raises(HolderError, match="needs 'edge_type'"):
        holder.fit(clouds(), model="mpnn", layer=Typed, **SMALL)


def test_an_sdfs_coordinates_are_pos():
    molecules = []
    for number in range(24):  # two conformers of each
        molecule = Chem.AddHs(Chem.MolFromSmiles("C" * (2 + number % 4) + "ONF"[number % 3]))
        AllChem.EmbedMolecule(molecule, randomSeed=number + 1)
        molecule.SetDoubleProp("energy", number / 7)
        molecules.append(molecule)
    with Chem.SDWriter("set.sdf") as writer:
        for molecule in molecules:
            writer.write(molecule)
    file = {"dataset": "file", "path": "set.sdf", "targets": ["energy"], "fractions": [0.6, 0.2, 0.2], "max_epochs": 1}
    for settings in ({"radius": 3, "width": 8}, {"model": Points}):
        model = holder.train(**file, **settings)
        predicted = model.predict(molecules)
        assert predicted[0] != predicted[12] and model.result["repeated"] == 0
        scores = model.evaluate("set.sdf")
        assert scores["scored_rows"] + scores["seen"]["scored_rows"] == 24 and scores["seen"]["scored_rows"] % 2 == 0
        by_module = model.modules[0](Batch.from_data_list(model.graphs(molecules)))
        np.testing.assert_allclose(by_module.detach()[:, 0], predicted, atol=1e-4)
        assert "has no pos" in model.predict_table(["CCO"])["error"][0]
    Path("flat.sdf").write_text(Chem.MolToMolBlock(Chem.MolFromSmiles("CCO")) + "> <energy>\n1\n\n$$$$\n")
    with pytest.raises(HolderError, match="line 1: The molecule is a 2D drawing"):
        holder.train(**file | {"path": "flat.sdf"}, radius=3)


class Transformed(InMemoryDataset):
    def __init__(self, transform):
        super().__init__(None, transform)
        self.data, self.slices = self.collate(clouds())


def shaken(graph):
    graph.pos = graph.pos * random.uniform(0.2, 1) + np.random.rand() + torch.rand(graph.pos.shape) / 9  # noqa: NPY002
    return graph


def test_a_random_transform_is_drawn_for_each_epoch_and_resumes_exactly(monkeypatch):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    def fit(run_dir):
        return holder.fit(Transformed(shaken), radius=0.4, run_dir=run_dir, **SMALL | {"max_epochs": 3})

    def begin(fit):
        if len(draws) == 5:
            draws.append(None)
            raise RuntimeError("The power failed.")
        begin_epoch(fit)
        draws.append((fit.training.store.digest(), fit.validation.store.digest()))
        assert torch.equal(fit.training.store.y, fit.store.y[fit.parts["train"]])

    draws, begin_epoch, before = [], Fit.begin_epoch, generators()
    monkeypatch.setattr(Fit, "begin_epoch", begin)
    whole = fit("whole")
    assert generators() == before
    assert [len(set(side)) for side in zip(*draws, strict=True)] == [3, 1]
    random.random(), np.random.rand(), torch.rand(1)  # noqa: NPY002
    with pytest.raises(RuntimeError, match="power"):
        fit("broken")
    assert fit("broken").predict(clouds(5)).tolist() == whole.predict(clouds(5)).tolist()
    assert draws[-1] == draws[2]


def test_only_a_random_transform_is_drawn_again():
    assert from_graphs(Transformed(lambda graph: graph), radius=1).dataset.redraw is None
    assert from_graphs(Transformed(shaken), radius=1, as_released=True).dataset.redraw is None
    assert from_graphs(torch.utils.data.Subset(Transformed(shaken), range(20)), radius=1).dataset.redraw is not None
    with pytest.raises(HolderError, match="changes y"):
        holder.fit(Transformed(lambda graph: graph.update({"y": graph.y + torch.rand(1)})), radius=1, **SMALL)


def test_a_random_transform_is_not_frozen_by_other_labels_or_a_loader():
    graphs = as_graphs(Transformed(shaken), torch.arange(len(clouds())) / 2)
    redraw = from_graphs(graphs, radius=1).dataset.redraw
    assert redraw(torch.arange(3), 0).digest() != redraw(torch.arange(3), 1).digest()
    with pytest.raises(HolderError, match=r"Give loader\.dataset"):
        holder.fit(DataLoader(Transformed(shaken)), radius=1, **SMALL)


def test_the_manuals_python():
    names = {"__name__": __name__}
    for block in re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8")):
        exec(block, names)
    assert names["predicted"].shape == (5,)


def test_qm7_by_the_manuals_command(mirror, holder_command):
    [line] = re.findall(r"(?m)^holder (train .*)", PAGE.read_text(encoding="utf-8"))
    status, printed = holder_command(*shlex.split(line), "trainer.max_epochs=1", "trainer.limit_train_batches=2")
    assert status == 0 and "7,101" in printed, printed
    methane = Data(
        z=torch.tensor([6, 1, 1, 1, 1]), pos=torch.cat([torch.zeros(1, 3), 1 - 2 * torch.eye(4)[:, :3]]) * 0.63
    )
    first, second = holder.load("outputs/qm7").predict([methane, moved(methane)])
    assert first == pytest.approx(second, abs=0.01)


def test_by_default_a_sum_readout_is_centred():
    graphs = clouds()
    assert isinstance(holder.fit(graphs, radius=0.7, **SMALL).modules[0].network.head[0], nn.Linear)
    model = holder.fit(graphs, radius=0.7, readout="sum", **SMALL)
    network, sums = model.modules[0].network.train(), torch.from_numpy(model.embed(graphs))
    centred = network.head[0](sums) - network.head[0].bias
    assert network.head[0].rows == "graphs" and centred.mean(0).abs().max() < 1e-4 < sums.mean(0).abs().max()
