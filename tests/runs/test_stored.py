"""What released versions stored still opens. tests/stored has a folder for each version of the format."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import holder
from holder.runs.folder import RunFolder
from holder.training.experiment import run_experiment

STORED = Path(__file__).parents[1] / "stored"
formats = pytest.mark.parametrize("stored", sorted(STORED.glob("format*")), ids=lambda path: path.name)


@formats
@pytest.mark.parametrize("name", ["holdout", "kfold"])
def test_a_run_folder_opens_and_resumes(stored, name, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)  # where its data file is
    folder = RunFolder(shutil.copytree(stored / name, tmp_path / "run"))
    config, then = replace(folder.config(), run_dir=str(folder.path)), folder.result()
    assert holder.load(folder.path).result == then
    for path in (folder.path / "result.json", *folder.path.glob("fits/*/fit.json")):
        path.unlink()
    now = run_experiment(config)  # refused, if a default of the schema has changed
    assert all(now[key] == then[key] for key in ("settings", "parameters", "seconds", "epochs", "splits"))
    assert now["scores"] == pytest.approx(then["scores"], abs=1e-6)


@formats
@pytest.mark.filterwarnings("ignore:.*oversize")
def test_stored_models_predict_as_they_did(stored):
    then = json.loads((stored / "predictions.json").read_text())
    assert holder.load(stored / "export.zip").predict(then["smiles"]) == pytest.approx(then["export"], abs=1e-5)
    assert holder.load(stored / "kfold").predict_proba(then["smiles"])[:, 1] == pytest.approx(then["kfold"], abs=1e-5)


@formats
def test_stored_models_and_their_new_exports_stretch_to_any_size(stored, tmp_path):
    holder.load(stored / "export.zip").export(tmp_path / "again.zip")
    (row,) = holder.load(tmp_path / "again.zip").predict_table(["C" * 100]).itertuples()
    assert "oversize" in row.warning and not row.error


SECOND = STORED / "format2"
THEN = json.loads((SECOND / "predictions.json").read_text())


def test_a_model_of_real_features_keeps_its_scale(tmp_path, holder_command):
    assert holder_command("predict", SECOND / "graphs", STORED / "graphs.jsonl", "--out", tmp_path / "out.csv")[0] == 0
    assert pd.read_csv(tmp_path / "out.csv")["predicted_target"][:5].tolist() == pytest.approx(THEN["graphs"], abs=1e-4)


@pytest.mark.parametrize("name", ["own", "own.zip"])
@pytest.mark.filterwarnings("ignore:.*oversize")
def test_a_model_with_a_users_layer_predicts_as_it_did(name, monkeypatch):
    monkeypatch.chdir(STORED)
    model = holder.load(SECOND / name, trust=["own_layer.MeanConv"])
    assert model.predict(THEN["smiles"]) == pytest.approx(THEN["own"], abs=1e-5)


def test_esans_adapt_with_no_bias_in_its_mixing_predicts_as_it_did():
    edges = torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])
    graph = Data(torch.tensor([[0], [1], [0], [2]]), edges, torch.tensor([[1], [1], [2], [2], [1], [1]]))
    assert holder.load(SECOND / "zinc_esan.zip").predict([graph]) == pytest.approx(THEN["zinc_esan"], abs=1e-5)


def test_an_interrupted_run_ends_as_the_unbroken_one_did(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    folder = RunFolder(shutil.copytree(SECOND / "interrupted", tmp_path / "run"))
    run_experiment(replace(folder.config(), run_dir=str(folder.path)))
    losses = [row["val_loss"] for row in folder.summary("holdout")["history"]]
    assert losses == pytest.approx(THEN["interrupted"], rel=1e-4)
    assert folder.result()["code"].startswith("unknown and ")  # its checkpoint does not say what trained it


def test_a_record_of_table_5_with_small_initial_embeddings_fills_no_cell_and_is_kept(tmp_path, holder_command):
    out = shutil.copytree(SECOND / "table5", tmp_path / "out")
    records = list(out.glob("records/*.json"))
    holder_command("reproduce", "table5", "--merge", out, "--out", tmp_path / "merged")
    assert pd.read_csv(tmp_path / "merged" / "results.csv")["ours"].isna().all()
    assert holder_command("reproduce", "table5", "--render", "--out", out)[0] == 0
    assert pd.read_csv(out / "results.csv")["ours"].isna().all() and records and all(map(Path.exists, records))


def test_a_fit_with_repeats_in_its_own_test_part_finds_its_earlier_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graphs = [Data(torch.tensor([[n / 3]]), y=torch.tensor([n / 7])) for n in range(20)]
    fit = partial(holder.fit, graphs[:16], test=graphs[14:], width=4, depth=1, max_epochs=1)
    earlier = fit(repeats=None, scale_features=False, mask_unseen=False, sum_norm=False).run_dir
    (earlier / "run.json").write_text(json.dumps(RunFolder(earlier).identity() | {"reader": 2}))
    assert fit().run_dir == earlier
