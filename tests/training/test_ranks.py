"""DDP with two CPU processes, on loopback."""

import csv
import json
import subprocess
import sys
import time

import pytest
import torch

from holder.config.compose import compose
from holder.training.experiment import run_experiment

# 29 training graphs in batches of 7 leave a last batch with one graph for two ranks; 9 and 9 graphs are held out.
SETTINGS = ["dataset=file", "dataset.targets=[y]", "protocol.fractions=[0.6,0.2,0.2]", "batch_size=7", "trainer=cpu"]
SETTINGS += ["model.width=8", "model.depth=2", "model.dropout=0", "schedule.name=constant", "protocol.select=last"]
SETTINGS += ["trainer.max_epochs=3"]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    smiles = [f"{'C' * (1 + i % 12)}{['O', 'N', '(=O)O', 'c1ccccc1'][i // 12]}" for i in range(47)]
    (tmp_path / "data.csv").write_text("smiles,y\n" + "".join(f"{s},{len(s) % 7 / 3}\n" for s in smiles))
    return [*SETTINGS, f"dataset.path={tmp_path / 'data.csv'}"]


def assert_same_run(first, second):
    ours, theirs = (torch.load(run / "fits/holdout/last.ckpt", weights_only=True) for run in (first, second))
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=1e-3, atol=2e-4)
    rows = [list(csv.DictReader((run / "metrics.csv").read_text().splitlines())) for run in (first, second)]
    for one, other in zip(*rows, strict=True):
        for key in ("epoch", "train_loss", "val_loss", "val_rmse"):
            assert float(one[key]) == pytest.approx(float(other[key]), rel=1e-3)


def test_two_ranks_equal_one_process_and_resume_after_a_kill(settings, tmp_path):
    settings += ["model.norm=null", "trainer.max_epochs=30", "optimizer.lr=0.0002"]
    run_experiment(compose([*settings, f"run_dir={tmp_path / 'one'}"]))
    two = [*settings, "trainer.devices=2", f"run_dir={tmp_path / 'two'}"]
    with subprocess.Popen([sys.executable, "-m", "holder", "train", *two]) as runner:
        while not (tmp_path / "two/fits/holdout/last.ckpt").exists():
            assert runner.poll() is None
            time.sleep(0.005)
        runner.kill()
    assert not (tmp_path / "two" / "result.json").exists()
    epochs = []
    run_experiment(compose(two), report=lambda message: "row" in message and epochs.append(message["row"]["epoch"]))
    assert epochs[0] > 1 and epochs[-1] == 30
    assert_same_run(tmp_path / "one", tmp_path / "two")


def test_a_multirun_on_two_ranks_gives_one_result_a_seed_and_shares_batch_norm(settings, tmp_path):
    # A bias before a batch norm has a gradient of pure rounding, which Adam would blow up; this model has none.
    settings += ["model.norm=batch", "model.embed=true", "aggregation=sum", "trainer.max_epochs=1"]
    command = [sys.executable, "-m", "holder", "train", "-m", *settings, "seed=0,1", "trainer.devices=2"]
    subprocess.run([*command, "run_dir=runs"], cwd=tmp_path, check=True)
    results = {json.loads(path.read_text())["seed"]: path.parent for path in tmp_path.rglob("result.json")}
    assert sorted(results) == [0, 1] and len(list(tmp_path.rglob("result.json"))) == 2
    run_experiment(compose([*settings, "seed=1", f"run_dir={tmp_path / 'one'}"]))
    assert_same_run(tmp_path / "one", results[1])
