"""Labels on nodes, from the data to the record."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, GraphSAGE
from torch_geometric.utils import to_undirected

import holder
from holder.config.compose import compose
from holder.data.user.dataset import from_graphs
from holder.nn.models.baselines import GCNLinear
from holder.runs.checkpoints import load_checkpoint
from holder.runs.fits import fits_of, within_budget
from holder.support.errors import HolderError
from holder.training.build.datasets import load_data
from holder.training.experiment import new_fit

MASKS = ("train_mask", "val_mask", "test_mask")
SMALL = {"width": 16, "depth": 2, "max_epochs": 3, "enable_progress_bar": False}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def graph(nodes=90, kind="multiclass", splits=1, seed=0):
    """A node's label follows from the sum of its neighbours' features."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(nodes, 3, generator=generator)
    edges = to_undirected(torch.randint(nodes, (2, nodes), generator=generator))
    sums = torch.zeros_like(x).index_add(0, edges[1], x[edges[0]])
    y = {"multiclass": sums.argmax(1), "binary": (sums[:, 0] > 0).long(), "regression": 100 + 10 * sums[:, :2]}[kind]
    data = Data(x, edges, y=y)
    if splits:
        parts = torch.stack([torch.randperm(nodes, generator=generator) % 4 for _ in range(splits)], 1).squeeze(1)
        data.train_mask, data.val_mask, data.test_mask = parts < 2, parts == 2, parts == 3
    return data


def predictions(model):
    with (model.run_dir / "predictions.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def last_weights(model):
    return load_checkpoint(model.run_dir / "fits" / "holdout" / "model.ckpt")["state_dict"]


@pytest.mark.parametrize("kind", ["multiclass", "regression"])
def test_only_training_labels_reach_the_weights(kind):
    def weights(changed):
        data = graph(kind=kind)
        for name in changed:
            data.y[data[name]] = 7 * data.y[data[name]] if kind == "regression" else data.y[data[name]].roll(1)
        return last_weights(holder.fit(data, select="last", **SMALL))

    first, held_out, trained = weights([]), weights(MASKS[1:]), weights(MASKS[:1])
    assert all(torch.equal(first[key], held_out[key]) for key in first)
    assert not all(torch.equal(first[key], trained[key]) for key in first)


def test_one_graph_is_learned_and_its_test_nodes_are_scored():
    data = graph(400, "binary")
    model = holder.fit(data, model="gin", width=16, depth=1, lr=0.02, max_epochs=40)
    assert model.result["metric"] == "auroc" and model.result["mean"] > 0.95
    rows = predictions(model)
    assert [int(row["node"]) for row in rows if row["split"] == "test"] == data.test_mask.nonzero().flatten().tolist()
    assert [int(row["y"]) for row in rows] == data.y.tolist()


def test_many_graphs_stay_whole_and_repeats_on_one_side():
    graphs = [graph(10 + seed % 10, "regression", 0, seed % 10) for seed in range(14)]
    rows = predictions(holder.fit(graphs, batch_size=4, **SMALL))
    assert len(rows) == sum(one.num_nodes for one in graphs)
    assert len({(int(row["graph"]) % 10, row["split"]) for row in rows}) == 10
    dataset = from_graphs(graphs[:8], val=graphs[8:10], test=graphs[10:12], repeats="group").dataset
    assert dataset.store.graphs_of(dataset.split["train"]).unique().tolist() == [2, 3, 4, 5, 6, 7]


def test_a_graph_without_masks_is_split_by_seed_and_unlabelled_nodes_are_in_no_part():
    data = graph(splits=0)
    data.y[:30] = -1
    with pytest.raises(HolderError, match=r"dataset.missing=\[-1\]"):
        from_graphs([data])
    first, again, other = (from_graphs([data], missing=[-1], seed=seed).dataset.split for seed in (0, 0, 1))
    assert torch.cat(list(first.values())).sort().values.tolist() == list(range(30, 90))
    assert torch.equal(first["test"], again["test"]) and not torch.equal(first["test"], other["test"])


def test_masks_are_kept_and_lacking_ones_are_drawn():
    data = graph(splits=3)
    data.test_mask = data.test_mask[:, 0].clone()
    data.train_mask[data.test_mask], data.val_mask[data.test_mask] = False, False
    for column, fold in enumerate(from_graphs([data]).dataset.folds):
        assert fold["val"].tolist() == data.val_mask[:, column].nonzero().flatten().tolist()
        assert fold["test"].tolist() == data.test_mask.nonzero().flatten().tolist()
    assert column == 2
    data = graph()
    del data.val_mask, data.test_mask
    split = from_graphs([data]).dataset.split
    assert split["train"].tolist() == data.train_mask.nonzero().flatten().tolist()
    assert len(split["val"]) == len(split["test"]) == 22


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: {"test_mask": data.test_mask | data.train_mask}, "in both train_mask and test_mask"),
        (lambda data: {"val_mask": data.test_mask}, "in both val_mask and test_mask"),
        (lambda data: {"val_mask": torch.arange(90)}, "index_to_mask"),
        (lambda data: {"train_mask": data.train_mask[:-1]}, "each of 90 nodes"),
        (lambda data: {"train_mask": data.train_mask & False}, "train part"),
    ],
)
def test_bad_masks_are_refused(change, message):
    data = graph()
    with pytest.raises(HolderError, match=message):
        from_graphs([data.update(change(data))])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"readout": "sum"}, "on the nodes, and model.readout"),
        ({"policy": "ego"}, "on the nodes, and esan.policy"),
        ({"stability.every": 1}, "on the nodes, and stability.every"),
        ({"replay": True}, "on the nodes"),
        ({"share_trees": True}, "with a readout"),
        ({"protocol": "masks"}, "masks for 1 splits, not 10"),
    ],
)
def test_what_needs_whole_graphs_is_refused(settings, message):
    with pytest.raises(HolderError, match=message):
        holder.fit(graph(), **SMALL, **settings)


def test_a_graph_that_cannot_fit_is_refused_before_a_folder_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("holder.support.resources.available_memory", lambda: 2_000_000)
    with pytest.raises(HolderError, match="full-batch, and a step on a graph of 2,000 nodes"):
        holder.fit(graph(2000), width=64, run_dir="run")
    Path("search.yaml").write_text("{method: grid, parameters: {model.width: {values: [2, 64]}}}")
    with pytest.raises(HolderError, match="full-batch"):
        holder.fit(graph(2000), search="search.yaml", run_dir="run")
    assert not (tmp_path / "run").exists()


def test_a_benchmarks_splits_are_the_folds_and_a_step_copies_nothing(mirror):
    config = compose(["dataset=heterophilous", "dataset.name=minesweeper", "model=gcn"])
    dataset, plans = load_data(config).dataset, list(fits_of(config).values())
    assert len(plans) == 10 and len(dataset.store.edges.index) == 2 * 39_402 and dataset.task.metric == "auroc"
    fit = new_fit(config, plans[3], dataset)
    fit.start(torch.device("cpu"))
    (own,) = fit.training
    assert own.batch.x is dataset.store.x and own.batch.edges is dataset.store.edges and own.labels == 5000
    assert torch.equal(own.batch.scored(torch.arange(10_000)), dataset.folds[3]["train"])


@pytest.mark.parametrize("seed", range(3))
def test_gcn_linear_is_pygs_convolution_plus_a_linear_map(seed):
    torch.manual_seed(seed)
    edges, x = torch.randint(30, (2, 50)), torch.randn(30, 4, requires_grad=True)
    edges, ours, stock = edges[:, edges[0] != edges[1]], GCNLinear(4, 5), GCNConv(4, 5, bias=False)
    stock.lin = ours.conv.neighbours
    found, expected = ours(x, edges)[0], stock(x, edges) + ours.conv.own(x)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (found, expected)))


def test_the_columns_of_masks_are_the_folds_unless_a_protocol_is_chosen(own_module, holder_command):
    data = graph(splits=3)
    result = holder.fit(data, **SMALL).result
    assert result["protocol"] == "masks" and len(set(result["splits"])) == 3 and result["overlap"] == 22 / 68
    assert len(holder.fit(data, protocol="holdout", **SMALL).result["scores"]) == 1
    torch.save([data], "graph.pt")
    own_module("mine", "def make():\n    return torch.load('graph.pt', weights_only=False)\n")
    for source in 2 * [["dataset=mine:make", "run_dir=run"], ["dataset=file", "dataset.path=graph.pt", "run_dir=file"]]:
        status, printed = holder_command("train", *source, "trainer.max_epochs=1")  # the second time, it resumes
        assert status == 0 and "3 folds" in printed, printed


def test_other_masks_are_another_run():
    data = graph()
    first = holder.fit(data, **SMALL)
    data.train_mask, data.val_mask = data.val_mask, data.train_mask
    assert holder.fit(data, **SMALL).run_dir != first.run_dir


@pytest.mark.filterwarnings("ignore:.*are not scored")
@pytest.mark.parametrize("model", ["sortmpnn", "gps", "mgnn", GraphSAGE])
def test_a_model_predicts_and_scores_nodes_as_its_run_did(model):
    data = graph(40, "regression")
    trained = holder.fit(data, model=model, budget=3000, depth=2, max_epochs=2)
    written = [float(row["predicted_y[1]"]) for row in predictions(trained) if row["split"] == "test"]
    found = trained.predict([graph(7, splits=0), data])
    assert found.shape == (47, 2) and len(trained.embed(data)) == 40
    assert found[7:, 1][data.test_mask] == pytest.approx(written, rel=1e-4)
    scored = trained.evaluate(data)
    assert scored["of"] == "unseen" and scored["scored_rows"] == 10
    assert scored["mean"] == pytest.approx(trained.result["mean"], rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*are not scored")
def test_nodes_that_training_has_seen_are_scored_apart_in_any_numbering():
    data = graph(splits=0)
    trained, order = holder.fit(data, **SMALL), torch.arange(90).roll(7)
    scored = trained.evaluate(Data(data.x[order], order.argsort()[data.edge_index], y=data.y[order]))
    assert (scored["scored_rows"], scored["seen"]["scored_rows"]) == (9, 81)
    assert scored["mean"] == pytest.approx(trained.result["mean"])
    with pytest.raises(HolderError, match="predicts for nodes"):
        trained.evaluate(Data(data.x, data.edge_index, y=data.y[:1]))


def test_the_commands_train_resume_export_and_predict_a_row_a_node(holder_command):
    torch.save([graph()], "graph.pt")
    torch.save([graph(5, splits=0), graph(12, splits=0)], "new.pt")
    train = "train", "dataset=file", "dataset.path=graph.pt", "schedule.name=constant", "model.dropout=0.2"
    for epochs, folder in ((2, "resumed"), (4, "resumed"), (4, "whole")):
        assert (
            holder_command(*train, f"trainer.max_epochs={epochs}", "protocol.select=last", f"run_dir={folder}")[0] == 0
        )
    torch.testing.assert_close(*(last_weights(holder.load(name)) for name in ("resumed", "whole")), rtol=0, atol=0)
    assert holder_command("export", "whole", "--out", "model.zip")[0] == 0
    assert holder_command("predict", "model.zip", "new.pt", "--out", "new.csv", "--embeddings", "new.npy")[0] == 0
    table = pd.read_csv("new.csv")
    assert table["graph"].tolist() == [0] * 5 + [1] * 12 and table["node"].tolist() == [*range(5), *range(12)]
    assert table["predicted_y"].notna().all() and np.load("new.npy").shape == (17, 64)
    assert "on 22 of 90 rows, unseen" in holder_command("evaluate", "model.zip", "graph.pt")[1]
    status, printed = holder_command("audit", "whole", "--out", "audit")
    assert status and "compares whole graphs" in printed


def test_a_second_training_scores_no_node_that_the_first_has_seen():
    data = graph(splits=2)
    first, second = (data.clone().update({name: data[name][:, column] for name in MASKS}) for column in (0, 1))
    start = holder.fit(first, **SMALL).run_dir
    assert holder.fit(first, init_from=str(start), max_epochs=1).result["seen"] == 0
    rows = predictions(holder.fit(second, init_from=str(start), max_epochs=1))
    assert [row["split"] == "test" for row in rows] == data.test_mask.all(1).tolist()


def test_a_single_graph_gets_more_epochs_unless_their_number_is_given():
    default, given = (
        within_budget(compose(["dataset=torch_geometric.datasets.KarateClub", *more]), 1)
        for more in ([], ["trainer.max_epochs=7"])
    )
    assert (default.trainer.max_epochs, default.protocol.patience, given.trainer.max_epochs) == (500, 100, 7)


def test_the_manuals_commands_run(mirror, holder_command):
    page = (Path(__file__).parents[2] / "docs" / "guides" / "node-tasks.md").read_text(encoding="utf-8")
    commands = [line.split()[1:] for line in page.splitlines() if line.startswith("holder train")]
    assert [holder_command(*words, "trainer.max_epochs=1")[0] for words in commands] == [0, 0]
