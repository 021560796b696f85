"""init_from, and holder evaluate."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import holder

SHORT = ("trainer.max_epochs=1", "trainer=cpu")
FROZEN = ("optimizer.name=sgd", "optimizer.lr=1e-12", "optimizer.weight_decay=0")


def weights(folder):
    return torch.load(Path(folder, "fits/holdout/model.ckpt"), weights_only=True)["state_dict"]


def test_esol_starts_bbbp_and_the_test_rows_give_the_test_score(mirror, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    assert holder_command("train", "dataset=esol", "model.width=12", *SHORT, "run_dir=esol")[0] == 0
    assert holder_command("export", "esol", "--out", "esol.zip")[0] == 0
    status, printed = holder_command("train", "dataset=bbbp", "init_from=esol.zip", *SHORT, *FROZEN, "run_dir=bbbp")
    assert status == 0 and "new head" in " ".join(printed.split())
    old, new = weights("esol"), weights("bbbp")
    copied = [key for key in old if "weight" in key and old[key].shape == new[key].shape and "head." not in key]
    assert len(copied) > 10 and all(torch.allclose(old[key], new[key], atol=1e-6) for key in copied)
    assert not any(torch.allclose(old[key], new[key]) for key in old if key.startswith("head."))

    for run in ("esol", "bbbp"):
        lines = Path(run, "predictions.csv").read_text().splitlines()
        rows = [row for row in csv.DictReader(lines) if row["split"] == "test"]
        with Path("test.csv").open("w", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        assert holder_command("evaluate", run, "test.csv", "--out", f"{run}.json")[0] == 0
        scored, trained = (json.loads(Path(name).read_text()) for name in (f"{run}.json", f"{run}/result.json"))
        assert scored["metric"] == trained["metric"] and scored["mean"] == pytest.approx(trained["mean"], abs=1e-5)


def paths(classes, width=2, nodes=3):
    generator = torch.Generator().manual_seed(0)
    edges = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    features = torch.rand(30, nodes, width, generator=generator)
    return [Data(x + i % classes, edges, y=torch.tensor([i % classes])) for i, x in enumerate(features)]


def test_the_same_task_keeps_its_head_and_other_features_are_refused(tmp_path):
    first = holder.fit(paths(3), max_epochs=2, width=8, run_dir=tmp_path / "first")
    frozen = {"optimizer": {"name": "sgd", "lr": 1e-12}, "max_epochs": 1, "init_from": first.run_dir}
    second = holder.fit(paths(3, nodes=6), run_dir=tmp_path / "second", **frozen)
    old, new = weights(first.run_dir), weights(second.run_dir)
    assert all(torch.allclose(old[key], new[key]) for key in old if key.startswith("head."))
    with pytest.raises(holder.HolderError, match="other node features"):
        holder.fit(paths(3, width=4), run_dir=tmp_path / "third", **frozen)
    with pytest.raises(holder.HolderError, match="do not fit"):
        holder.fit(paths(3), width=9, run_dir=tmp_path / "third", **frozen)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_ensemble_is_scored_on_its_own_predictions(classes, tmp_path):
    graphs = paths(classes)
    model = holder.fit(graphs, protocol="nested", folds=2, inner_fraction=0.3, max_epochs=1, run_dir=tmp_path)
    graphs = paths(classes, nodes=2)
    scored, y = model.evaluate(graphs), np.array([int(graph.y) for graph in graphs])
    if scored["metric"] == "accuracy":
        expected = (model.predict(graphs) == y).mean()
    else:
        p = model.predict_proba(graphs)[:, 1]
        expected = (p[y == 1, None] > p[y == 0]).mean()
    assert len(scored["scores"]) == 2 and scored["ensemble"] == pytest.approx(expected)
