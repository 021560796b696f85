"""Labels from a user's file to a score."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import holder
from holder.data.user.dataset import from_graphs, load_file

TINY = {"dataset": "file", "targets": ["y"], "width": 8, "depth": 1, "max_epochs": 2, "accelerator": "cpu"}
SMILES = ["C" * length + end for length in range(1, 16) for end in "ON"]
STEPS = np.arange(30) % 7 / 8


def table(path, y):
    pd.DataFrame({"smiles": SMILES, "y": y}).to_csv(path, index=False)
    return path


def test_an_offset_of_the_labels_changes_no_score(tmp_path):
    near = holder.train(path=table(tmp_path / "near.csv", STEPS), run_dir=tmp_path / "near", **TINY)
    far = holder.train(path=table(tmp_path / "far.csv", STEPS + 1e9), run_dir=tmp_path / "far", **TINY)
    assert far.result["trivial"]["score"] == pytest.approx(near.result["trivial"]["score"], rel=1e-4)
    assert far.result["mean"] == pytest.approx(near.result["mean"], rel=1e-2)
    rows = pd.read_csv(far.run_dir / "predictions.csv").query("split == 'test'")
    assert ((rows["predicted_y"] - rows["y"]) ** 2).mean() ** 0.5 == pytest.approx(far.result["mean"], rel=1e-3)
    rows.to_csv(tmp_path / "test.csv")
    assert far.evaluate(tmp_path / "test.csv")["mean"] == pytest.approx(far.result["mean"], rel=1e-4)


def test_evaluate_leaves_out_the_codes_of_training_and_gives_the_flags_of_predict(tmp_path, holder_command):
    data = table(tmp_path / "data.csv", [-999, *STEPS[1:]])
    model = holder.train(path=data, missing=[-999], run_dir=tmp_path / "run", **TINY)
    (new := tmp_path / "new.csv").write_text(f"smiles,y\nCC[Se]C,0.5\nNCCO,-999\n{'C' * 40},0.25\nOCCO,-5\n")
    assert model.predict_table(["CC[Se]C", "C" * 40])["warning"].str.contains("unseen|oversize").all()
    status, printed = holder_command("evaluate", model.run_dir, new, "--out", tmp_path / "score.json")
    scored = json.loads((tmp_path / "score.json").read_text())
    assert status == 0 and scored["scored_rows"] == 3
    assert scored["warnings"]["atom types unseen in training"] == scored["warnings"]["oversize"] == 1
    assert 'Rows with the warning "oversize": 1.' in printed
    assert "on 2 of 4 rows" in holder_command("evaluate", model.run_dir, new, "--missing=-999,-5")[1]
    with pytest.warns(UserWarning, match="oversize"):
        model.evaluate(new, missing=[])


def test_a_tu_folders_labels_keep_their_digits(tmp_path):
    y = (STEPS + 1e9).tolist()
    for name, lines in {
        "A": [],
        "graph_indicator": range(1, 31),
        "node_attributes": range(30),
        "graph_attributes": y,
    }.items():
        (tmp_path / f"own_{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    assert load_file(tmp_path).dataset.store.y[:, 0].tolist() == y


def features_as_graphs(x, _):
    return partial(from_graphs, [Data(torch.tensor([[v]], dtype=torch.float64), y=i / 7) for i, v in enumerate(x)])


def features_as_json(x, folder):
    records = [{"nodes": 2, "edges": [[0, 1]], "edge_features": [v], "target": i / 7} for i, v in enumerate(x)]
    (folder / "own.jsonl").write_text("\n".join(map(json.dumps, records)))
    return partial(load_file, folder / "own.jsonl")


def features_as_tu(x, folder):
    files = {"A": [], "graph_indicator": range(1, 31), "node_attributes": x, "graph_attributes": STEPS}
    for name, lines in files.items():
        (folder / f"own_{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    return partial(load_file, folder)


@pytest.mark.parametrize("reader", [features_as_graphs, features_as_json, features_as_tu])
def test_a_feature_that_float32_would_flatten_stops_a_new_run(reader, tmp_path):
    load = reader(STEPS + 1e9, tmp_path)
    with pytest.raises(holder.HolderError, match=r"Column 1 of the .* Subtract 1000000000 from it"):
        load()
    assert len(load(as_released=True).dataset) == 30
    for harmless in (100 * STEPS + 1000.1, 1e6 * STEPS + 1e9, np.full(30, 1e9 + 0.1)):
        assert reader(harmless, tmp_path)().dataset.store.x.dtype == torch.float32


def test_kept_bounds_are_values(tmp_path):
    data = table(tmp_path / "data.csv", ["<-3.7", ">= 2", *STEPS[2:]])
    y = load_file(data, targets="y", mixed_values="keep").dataset.store.y
    assert len(y) == 30 and y[:2, 0].tolist() == pytest.approx([-3.7, 2])


@pytest.mark.parametrize(("first", "step", "kind"), [(0, 1, "multiclass"), (5, 1, "regression"), (0, 2, "regression")])
def test_many_integers_are_classes_only_if_they_are_numbered_as_classes_are(first, step, kind):
    graphs = [Data(torch.full((1, 1), i / 3), y=torch.tensor([first + i % 30 * step])) for i in range(90)]
    assert from_graphs(graphs).dataset.task.kind == kind
    assert from_graphs(graphs, as_released=True).dataset.task.kind == "multiclass"
