"""What released versions stored still opens. tests/stored has a folder for each version of the format."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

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
