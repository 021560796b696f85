import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import holder
from holder.runs.folder import RunFolder
from holder.training.build.datasets import load_data
from holder.training.experiment import run_experiment


@pytest.mark.parametrize("stored", sorted((Path(__file__).parents[1] / "stored").iterdir()), ids=lambda path: path.name)
def test_a_run_folder_of_each_format_opens_predicts_and_resumes(stored, tmp_path):
    folder = RunFolder(shutil.copytree(stored, tmp_path / "run"))
    config, then = replace(folder.config(), run_dir=str(folder.path)), folder.result()
    assert len(holder.load(folder.path).predict([load_data(config).dataset.store.graph(0)])) == 1
    for path in (folder.path / "result.json", folder.fit_dir("holdout") / "fit.json"):
        path.unlink()
    now = run_experiment(config)  # refused, if a default of the schema has changed
    assert all(now[key] == then[key] for key in ("settings", "scores", "parameters", "seconds"))
