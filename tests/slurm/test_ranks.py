"""`python train.py` as the tasks of a real srun, on the CPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from holder.config.compose import compose
from holder.training.experiment import run_experiment

pytestmark = pytest.mark.slurm

TRAIN = str(Path(__file__).parents[2] / "train.py")


@pytest.fixture
def srun(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def run(*command):
        tasks = ["srun", "--ntasks=2", "--mem=4G"]
        return subprocess.run([*tasks, *command], cwd=tmp_path, capture_output=True, text=True, timeout=900)

    return run


def assert_like_one_process(run, settings, tmp_path):
    run_experiment(compose([*settings, f"run_dir={tmp_path / 'one'}"]))
    ranks, one = (json.loads((each / "fits/holdout/fit.json").read_text()) for each in (run, tmp_path / "one"))
    assert ranks["scores"] == pytest.approx(one["scores"])
    for key in ("train_loss", "val_loss"):
        assert [row[key] for row in ranks["history"]] == pytest.approx([row[key] for row in one["history"]], rel=1e-3)


def test_sruns_tasks_are_the_ranks_of_each_run_of_a_multirun(srun, tiny, tmp_path):
    ended = srun(sys.executable, TRAIN, "-m", *tiny, "trainer.devices=2", "seed=0,1", "run_dir=runs")
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("seconds an epoch") == 2
    runs = {json.loads(path.read_text())["seed"]: path.parent for path in tmp_path.glob("runs/*/result.json")}
    assert_like_one_process(runs[1], [*tiny, "seed=1"], tmp_path)


def test_two_torchruns_are_two_nodes(srun, tiny, tmp_path):
    torchrun = '"$0" -m torch.distributed.run --nnodes=2 --node_rank=$SLURM_PROCID --master_addr=127.0.0.1 "$@"'
    ended = srun("sh", "-c", torchrun, sys.executable, TRAIN, *tiny, "trainer.num_nodes=2", "run_dir=two")
    assert ended.returncode == 0, ended.stderr
    assert_like_one_process(tmp_path / "two", tiny, tmp_path)


def test_when_rank_0_refuses_a_setting_no_rank_is_left_waiting(srun, tiny, tmp_path):
    ended = srun(sys.executable, TRAIN, *tiny, "trainer.devices=2", "+callbacks.mine._target_=collections.Counter")
    assert ended.returncode == 1 and "Traceback" not in ended.stderr, ended.stderr
    assert "is not a callback" in ended.stderr and "Rank 1 lost the other ranks" in ended.stderr
    assert not list(tmp_path.rglob("run.json"))
