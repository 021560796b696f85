"""No test score counts a graph that the model, or one that it started from, has trained on."""

import shutil
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import torch
from torch_geometric.utils import from_networkx

import holder
from holder.config.compose import compose
from holder.data.user.dataset import from_graphs
from holder.runs.records import describe_overlap
from holder.training.build.seen import describe_splits

STORED = Path(__file__).parents[2] / "stored"
DATA = ["dataset=file", f"dataset.path={STORED / 'molecules.csv'}", "dataset.targets=[size]"]


def train(folder, *overrides):
    sizes = ["model.width=4", "model.depth=1", "trainer.max_epochs=1", "protocol.fractions=[0.3,0.1,0.6]"]
    return holder.train(*DATA, *sizes, f"run_dir={folder}", *overrides)


def rows(folder, part):
    table = pd.read_csv(folder / "predictions.csv")
    return set(table.index[table["split"] == part])


def labelled(graphs, labels):
    return [from_networkx(graph).update({"y": torch.tensor([y])}) for graph, y in zip(graphs, labels, strict=True)]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return train(tmp_path_factory.mktemp("seen") / "first")


def test_a_chain_of_starts_scores_no_graph_that_any_of_them_trained_on(first, tmp_path):
    second = train(tmp_path / "second", "seed=1", f"init_from={first.run_dir}")
    second.export(tmp_path / "second.zip")
    third = train(tmp_path / "third", "seed=2", f"init_from={tmp_path / 'second.zip'}")
    leaky = train(tmp_path / "leaky", "seed=2", f"init_from={second.run_dir}", "protocol.exclude_seen=false")
    seen, whole = rows(first.run_dir, "train") | rows(second.run_dir, "train"), rows(leaky.run_dir, "test")
    assert rows(third.run_dir, "test") == whole - seen and whole & seen - rows(second.run_dir, "train")
    assert rows(third.run_dir, "val") == rows(leaky.run_dir, "val") - seen != rows(leaky.run_dir, "val")
    assert f"{len(whole & seen)} graphs that it trained on are not scored" in describe_overlap([third.result])[0]
    assert "may have trained on the scored graphs" in describe_overlap([leaky.result])[0]


def test_a_start_that_trained_on_every_test_graph_is_refused(first, tmp_path):
    pd.read_csv(STORED / "molecules.csv").iloc[sorted(rows(first.run_dir, "train"))].to_csv(tmp_path / "same.csv")
    with pytest.raises(holder.HolderError, match="too few are left for a score"):
        train(tmp_path / "run", f"dataset.path={tmp_path / 'same.csv'}", f"init_from={first.run_dir}")


def test_a_start_with_no_hashes_is_checked_against_its_data_or_refused(tmp_path, monkeypatch):
    old = shutil.copytree(STORED / "format2/study/trials/gine-molecules-9a32130f4ac1", tmp_path / "old")
    start = [*DATA, "trainer.max_epochs=1", "protocol.fractions=[0.3,0.1,0.6]", "seed=1", f"run_dir={tmp_path / 'new'}"]
    with pytest.raises(holder.HolderError, match=r"no record .* protocol\.exclude_seen=false"):
        holder.train(*start, f"init_from={STORED / 'format1' / 'export.zip'}")
    monkeypatch.chdir(STORED)  # where its data file is
    new = holder.train(*start, f"init_from={old}")
    assert new.result["seen"] > 0 and not rows(new.run_dir, "test") & rows(old, "train")


@pytest.mark.filterwarnings("ignore:.*doubtful prediction")
def test_evaluate_scores_seen_and_unseen_rows_apart(first, tmp_path, holder_command):
    table = pd.read_csv(STORED / "molecules.csv")
    table["smiles"] += ".Cl"  # a salt is no new molecule
    table.to_csv(tmp_path / "salts.csv")
    errors, seen = first.predict(table["smiles"]) - table["size"], table.index.isin(rows(first.run_dir, "train"))
    result = first.evaluate(tmp_path / "salts.csv")
    for side, own in ((result, ~seen), (result["seen"], seen)):
        assert side["scored_rows"] == own.sum() and side["mean"] == pytest.approx((errors[own] ** 2).mean() ** 0.5)
    printed = holder_command("evaluate", first.run_dir, tmp_path / "salts.csv")[1]
    assert "28 of 40 rows, unseen in training" in printed and "12 rows, seen in training" in printed
    table[seen].to_csv(tmp_path / "seen.csv")
    with pytest.warns(UserWarning, match="no test score"):
        assert first.evaluate(tmp_path / "seen.csv")["of"] == "seen"


def test_a_result_has_the_share_of_test_graphs_that_repeat_training_graphs():
    graphs = labelled(map(nx.path_graph, [2, 3, 4, 5, 6, 3, 7, 8, 9]), torch.linspace(0, 1, 9))
    dataset = from_graphs(graphs[:4], val=graphs[4:5], test=graphs[5:], repeats="keep").dataset
    found = describe_splits(compose(["dataset=zinc"], reuse=True), replace(dataset, units=None))
    assert found["repeated"] == 0.25
    assert describe_overlap([found | {"dataset": "D"}]) == ["Scored graphs that repeat a training graph: 25% in D."]


def test_classes_that_are_copies_of_one_graph_are_refused(tmp_path):
    skips = [2, 3, 4, 5, 6, 9, 11, 12, 13, 16]
    graphs = labelled([nx.circulant_graph(41, [1, skip]) for skip in skips] * 5, [*range(10)] * 5)
    with pytest.raises(holder.HolderError, match=r"no test graph's class .* dataset\.repeats=keep"):
        holder.fit(graphs, run_dir=tmp_path / "run")


@pytest.mark.parametrize(
    ("overrides", "protocol"),
    [
        ("dataset=tu dataset.name=ENZYMES", "nested"),
        ("dataset=mutag recipe=common", "nested"),
        ("dataset=mutag model=pna", "nested"),
        ("dataset=mutag model=adaptmpnn", "xu"),
        ("dataset=nci1 model=gin", "xu"),
    ],
)
def test_only_the_papers_recipes_have_no_test_set(overrides, protocol):
    assert compose(overrides.split(), reuse=True).protocol.name == protocol
