"""DDP with two CPU processes, on loopback."""

import csv
import json
import os
import socket
import subprocess
import sys
import time
from copy import deepcopy
from pathlib import Path

import pytest
import torch

from holder.config.compose import compose
from holder.config.schema import Config, TrainerConfig
from holder.nn.norm import BatchNorm, weighted_rows
from holder.runs.folder import RunFolder
from holder.support.errors import HolderError
from holder.support.workers import child_environment
from holder.training.distributed.collectives import synchronise_norms
from holder.training.distributed.ranks import Launch, find_launch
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


def assert_same_run(first, second, fit="holdout"):
    ours, theirs = (torch.load(run / "fits" / fit / "last.ckpt", weights_only=True) for run in (first, second))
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


def test_each_run_of_two_ranks_under_one_torchrun_gives_one_ranks_result(settings, tmp_path):
    settings = [each for each in settings if not each.startswith("protocol.")]
    settings += ["model.norm=null", "protocol=xu", "protocol.folds=2", "optimizer.lr=0.0002"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--master_addr=127.0.0.1", f"--master_port={free.getsockname()[1]}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", *meeting]
    command = [*torchrun, Path(__file__).parents[2] / "train.py", "-m", *settings, "seed=1,0", "run_dir=runs"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("seconds an epoch") == 2
    runs = {json.loads(path.read_text())["seed"]: path.parent for path in tmp_path.rglob("result.json")}
    assert [RunFolder(runs[seed]).config().trainer.devices for seed in (0, 1)] == [2, 2]
    one = run_experiment(compose([*settings, f"run_dir={tmp_path / 'one'}"]))
    assert json.loads((runs[0] / "result.json").read_text())["scores"] == pytest.approx(one["scores"], rel=1e-4)
    assert_same_run(tmp_path / "one", runs[0], "fold1")


@pytest.mark.parametrize(
    ("kind", "shape", "weights"),
    [
        (BatchNorm, (4, 3), [2.0, 0.0, 1.0, 3.0]),
        (BatchNorm, (1, 3), None),
        (torch.nn.BatchNorm1d, (4, 3), [2.0, 0.0, 1.0, 3.0]),
        (torch.nn.BatchNorm1d, (4, 3, 2), None),
    ],
)
def test_a_synchronised_norm_on_one_rank_is_the_plain_one(kind, shape, weights, monkeypatch):
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda total: None)
    torch.manual_seed(0)
    x, plain = torch.randn(shape, requires_grad=True), kind(3)
    (synced,) = synchronise_norms(deepcopy(plain))
    with weighted_rows(nodes=weights and torch.tensor(weights)):
        outputs = [norm(x) for norm in (plain, synced)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), x) for out in outputs))
    torch.testing.assert_close(plain.state_dict(), synced.state_dict())
    torch.testing.assert_close(plain.eval()(x), synced.eval()(x))


# The sixth of eight ranks on two nodes.
TORCHRUN = {"WORLD_SIZE": 8, "LOCAL_WORLD_SIZE": 4, "GROUP_WORLD_SIZE": 2, "GROUP_RANK": 1, "LOCAL_RANK": 1}
TORCHRUN |= {"MASTER_ADDR": "node07", "MASTER_PORT": 15709}
SRUN = {"STEP_NUM_TASKS": 8, "STEP_NUM_NODES": 2, "STEP_TASKS_PER_NODE": "4(x2)", "STEP_NODELIST": "node[07-08]"}
SRUN |= {"PROCID": 5, "NODEID": 1, "LOCALID": 1, "JOB_ID": 7, "STEP_ID": 2}
SRUN = {f"SLURM_{name}": value for name, value in SRUN.items()}


@pytest.fixture
def started(monkeypatch):
    def launch_and_config(variables, jobs=1, **trainer):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        config = Config(jobs=jobs, trainer=TrainerConfig(**trainer))
        launch = find_launch(config)
        return launch, launch.applied_to(config) if launch else config

    return launch_and_config


@pytest.mark.parametrize(
    ("launcher", "variables", "given"),
    [("torchrun", TORCHRUN, {}), ("torchrun", SRUN | TORCHRUN, {"num_nodes": 2}), ("srun", SRUN, {"devices": 4})],
)
def test_a_rank_takes_its_place_from_the_launcher_and_its_children_do_not(
    launcher, variables, given, started, monkeypatch
):
    launch, config = started(variables, **given)
    assert launch == Launch(launcher, 2, 4, 1, 1, "node07", "15709") and launch.rank == 5
    assert (config.trainer.devices, config.trainer.num_nodes) == (4, 2)
    monkeypatch.setattr(os, "environ", child_environment({}))
    assert started({}, devices=4)[0] is None


@pytest.mark.parametrize(
    ("variables", "given"),
    [(SRUN, {}), (SRUN | {"SLURM_PTY_PORT": 1}, {"devices": 4}), ({"SLURM_NTASKS": 4}, {"devices": 4})],
    ids=["unrelated tasks", "a shell", "a batch script"],
)
def test_other_slurm_processes_are_not_ranks(variables, given, started):
    assert started(variables, **given)[0] is None


@pytest.mark.parametrize(
    ("variables", "given", "message"),
    [
        ({}, {"num_nodes": 2, "devices": 4}, "srun --nodes=2 --ntasks-per-node=4"),
        (TORCHRUN, {"devices": [2, 3]}, "--nproc_per_node=2"),
        (TORCHRUN, {"num_nodes": 3}, "num_nodes is 3, and torchrun started 4 on each of 2"),
        (TORCHRUN, {"jobs": 2}, "Leave out jobs"),
        (TORCHRUN | {"WORLD_SIZE": 7}, {}, "the same number of ranks"),
        (SRUN, {"devices": 8}, "--ntasks-per-node=8"),
        (SRUN | {"SLURM_STEP_TASKS_PER_NODE": "5,3"}, {"devices": 4}, "the same number of ranks"),
    ],
)
def test_counts_that_would_leave_ranks_waiting_are_refused(variables, given, message, started):
    with pytest.raises(HolderError, match=message):
        started(variables, **given)
