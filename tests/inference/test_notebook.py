"""What a notebook does with `holder.fit`: sets, callbacks, and the trained network itself."""

import numpy as np
import pytest
import torch
from pytorch_lightning.callbacks import EarlyStopping
from torch_geometric.data import Batch, Data
from torch_geometric.explain import Explainer, GNNExplainer

import holder
from holder.nn import SortMPNN
from holder.stability import audit

SMALL = {"width": 8, "depth": 1, "max_epochs": 1, "verbose": False}
SMILES = [f"{'C' * length}{end}" for length in range(1, 8) for end in ("O", "N", "Cl")]


@pytest.fixture(autouse=True)
def seeded_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def graph(labelled):
    """A path with shuffled edges. Its features are far from standard, and its labels are not numbered from 0."""
    nodes = int(torch.randint(3, 7, ()))
    steps = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    edges = torch.cat([steps, steps.flip(0)], dim=1)[:, torch.randperm(2 * nodes - 2)]
    pos, shape = 50 + 10 * torch.randn(nodes, 2), (edges.size(1), 2)
    x, edge_attr = 5 * torch.randint(1, 4, (nodes, 1)), torch.randint(7, 9, shape) if labelled else torch.rand(shape)
    return Data(x if labelled else x.float(), edges, edge_attr, y=100 + pos[:, 0].mean(), pos=pos)


@pytest.mark.parametrize(
    ("labelled", "settings"),
    [
        (False, {"model": SortMPNN}),
        (True, {"model": "gine", "encoding": {"kind": "rwse", "width": 4}}),
        (True, {"node_features": ["x", "pos"]}),
    ],
)
def test_modules_and_audits_read_graphs_as_predict_does(labelled, settings):
    graphs = [graph(labelled) for _ in range(20)]
    model = holder.fit(graphs, **settings, **SMALL)
    (module,), batch, predicted = model.modules, Batch.from_data_list(graphs), model.predict(graphs)
    assert model.result["reads_edge_features"]
    assert module(batch).detach().numpy()[:, 0] == pytest.approx(predicted, abs=1e-3)

    config = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    explainer, one = Explainer(module, GNNExplainer(epochs=2), "model", config, edge_mask_type="object"), graphs[0]
    found = explainer(one.x, one.edge_index, edge_attr=one.edge_attr, pos=one.pos)
    assert found.target.item() == pytest.approx(predicted[0], abs=1e-3) and found.edge_mask.std() > 0

    subject = model.audit_subject(graphs)
    embedded = subject.models[0](Batch.from_data_list(subject.graphs))
    assert embedded.detach().numpy() == pytest.approx(model.embed(graphs), abs=1e-4)
    report = audit(model, graphs)
    assert report.depth == 1 and report.edge_features and bool(report.encodings) == ("encoding" in settings)


def test_a_module_has_gradients_in_the_units_of_the_data_and_trains_on_its_own():
    graphs = [graph(True) for _ in range(20)]
    model = holder.fit(graphs, node_features=["x", "pos"], **SMALL)
    module, batch, before = model.modules[0].double(), Batch.from_data_list(graphs[:2]), model.predict(graphs)

    def of_positions(pos):
        return module(batch.x, batch.edge_index, batch.batch, pos=pos, edge_attr=batch.edge_attr)

    assert torch.autograd.gradcheck(of_positions, batch.pos.double().requires_grad_())
    with pytest.raises(holder.HolderError, match="reads pos of width 2, and was given 0"):
        of_positions(None)
    with pytest.raises(holder.HolderError, match="categories, which have no gradient"):
        module(batch.x.float().requires_grad_(), batch.edge_index, batch.batch, pos=batch.pos)

    optimizer, losses = torch.optim.Adam(module.train().parameters(), 0.003), []
    for _ in range(10):
        optimizer.zero_grad()
        losses.append((module(batch)[:, 0] - batch.y).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] and np.array_equal(model.predict(graphs), before)


def test_molecules_reach_a_module_as_graphs(tmp_path):
    rows = [f"{smiles},{number % 2}" for number, smiles in enumerate(SMILES)]
    (tmp_path / "own.csv").write_text("\n".join(["smiles,active", *rows]))
    model = holder.train(dataset="file", path="own.csv", targets=["active"], **SMALL)
    logits = model.modules[0](Batch.from_data_list(model.graphs(["C", *SMILES])))
    assert logits.sigmoid().detach().numpy() == pytest.approx(model.predict_proba(["C", *SMILES])[:, 1:], abs=1e-5)
    with pytest.raises(holder.HolderError, match="Leave it out"):
        model.graphs(["CC", "C("])
    with pytest.raises(holder.HolderError, match="It is a Tensor"):
        model.predict([torch.ones(3, 9)])


def test_sets_train_as_graphs_with_no_edges_do_and_quietly(capsys):
    sets = [torch.randn(2 + number % 4, 3) for number in range(30)]
    y = torch.stack([one.max() for one in sets])
    model = holder.fit(sets[:24], y[:24], test=(sets[24:], y[24:]), **SMALL)
    assert capsys.readouterr() == ("", "")
    graphs = [Data(one, y=label) for one, label in zip(sets, y, strict=True)]
    assert holder.fit(graphs[:24], test=graphs[24:], **SMALL).run_dir == model.run_dir
    assert model.evaluate(sets[24:], y[24:])["mean"] == pytest.approx(model.result["mean"], abs=1e-5)
    assert np.array_equal(model.predict(sets), model.predict(graphs))

    named = holder.fit(np.random.default_rng(0).random((30, 4, 2)), y=["oak", "elm", "ash"] * 10, **SMALL)
    assert {*named.predict(torch.rand(5, 4, 2))} <= {"oak", "elm", "ash"}


def test_a_callback_object_starts_each_fold_afresh_and_each_call_trains():
    sets, y, stop = torch.randn(30, 4, 2), torch.randn(30), EarlyStopping("val_loss", min_delta=1e9, patience=2)
    settings = SMALL | {"max_epochs": 9, "protocol": "nested", "folds": 2}
    model = holder.fit(sets, y, callbacks=[stop], **settings)
    assert stop.stopped_epoch == 2 and len((model.run_dir / "metrics.csv").read_text().splitlines()) == 1 + 2 * 3
    assert len(holder.load(model.run_dir).modules) == 2
    assert holder.fit(sets, y, callbacks=EarlyStopping("val_loss", 1e9, 1), **settings).run_dir != model.run_dir


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sets: holder.fit(sets, labels=torch.ones(9)), "labels is given data.*labels are y"),
        (lambda sets: holder.fit(sets, torch.ones(8)), "y has 8 rows for 9 inputs"),
        (lambda sets: holder.fit(sets[:, 0], torch.ones(9)), r"\[sets, elements, features\], not \[9, 2\]"),
        (lambda sets: holder.fit(sets, torch.ones(9), test=sets), r"test=\(sets, y\)"),
        (lambda sets: holder.fit(sets, torch.ones(9), callbacks=[print]), "pytorch_lightning.Callback"),
        (lambda _: SortMPNN(2, 8, 1, max_degree=2, max_nodes=3, out_channels=2), "no out_channels.*add a head"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(holder.HolderError, match=message):
        call(torch.ones(9, 3, 2))
