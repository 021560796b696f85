"""`holder sweep` with wandb's real agent, against a loopback server."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import yaml

from holder.config.locations import CONFIGS
from holder.runs.scores import sign
from holder.studies.sweeps import for_agents
from holder.support.errors import HolderError
from tests.test_docs import ROOT, blocks
from tests.wandb_server import server as server

# A command of holder's that loads no torch.
SCRIPT = """
import os, pathlib, sys, time
from holder.cli.main import app, main

@app.command()
def trial(act: str = ""):
    if act == "wait":
        pathlib.Path("pid.tmp").write_text(str(os.getpid()))
        os.rename("pid.tmp", "pid")
        time.sleep(100)
    if act == "die":
        os.kill(os.getpid(), 9)
    sys.exit(act == "fail")

main(["trial", *sys.argv[1:]])
"""


@pytest.fixture(autouse=True)
def quick_agents(tmp_path_factory, monkeypatch):
    """wandb's agent waits 5 s between its questions to the server, and has no setting for that."""
    folder = tmp_path_factory.mktemp("startup")
    (folder / "sitecustomize.py").write_text(
        "import sys\nif 'agent' in sys.orig_argv:\n"
        "    from wandb.wandb_agent import Agent\n    Agent.POLL_INTERVAL = 0.2"
    )
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def sweep_of(*acts):
    Path("trial.py").write_text(SCRIPT)
    sweep = {"program": "trial.py", "method": "grid", "parameters": {"act": {"values": list(acts)}}}
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    return "sweep.yaml"


def test_an_agent_runs_table_3_and_the_server_gets_the_recorded_score(server, mirror, holder_command):
    os.environ["WANDB_PROJECT"] = "mine"
    status, printed = holder_command("sweep", "table3", "--count", 1, "trainer.max_epochs=2", "protocol.folds=2")
    assert status == 0 and "1 finished, 0 stopped early, 0 failed" in printed and "someone/mine/sweep1" in printed
    (record,) = (json.loads(path.read_text()) for path in Path("outputs/table3/records").iterdir())
    run = server.runs["trial0"]
    assert (run["project"], run["sweep"], run["exit"]) == ("mine", "sweep1", 0)
    assert run["summary"][server.sweep["metric"]["name"]] == record["mean"] and record["dataset"] == "MUTAG"
    assert sum("validation_score" in row for row in run["history"]) == 2 * 2 + 1


def test_wandbs_own_commands_run_the_manuals_sweep_through_train_py(server, mirror, monkeypatch):
    (text,) = blocks(ROOT / "docs" / "reference/wandb.md", "yaml")
    sweep = yaml.safe_load(text)
    assert "command" not in sweep  # so the agent passes --key=value
    sweep["parameters"] |= {"trainer.max_epochs": {"value": 2}, "protocol.folds": {"value": 2}}
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep | {"run_cap": 1}))
    Path("train.py").symlink_to(ROOT / "train.py")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run("wandb sweep --project mine sweep.yaml && wandb agent someone/mine/sweep1", shell=True, check=True)
    (result,) = (json.loads(path.read_text()) for path in Path("outputs").rglob("result.json"))
    run = server.runs["trial0"]
    assert (run["exit"], run["summary"]["validation_score"], result["width"]) == (0, result["validation"], 16)


def test_failed_trials_fail_the_command_and_stopped_ones_do_not_count(server, holder_command):
    server.should_stop = lambda run: Path("pid").exists() and run is server.runs["trial0"]
    status, printed = holder_command("sweep", sweep_of("wait", "fail", "die", "pass"), "--jobs", 2)
    assert status == 1 and "1 finished, 1 stopped early, 2 failed" in printed and "2 of 4 trials failed" in printed


def test_ctrl_c_ends_the_running_trial(server, holder_command):
    def press_ctrl_c():
        for _ in range(1200):
            if Path("pid").exists():
                break
            time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    try:
        status, _ = holder_command("sweep", sweep_of("wait", "pass"))
    finally:
        signal.signal(signal.SIGINT, handler)
    assert status == 130 and not psutil.pid_exists(int(Path("pid").read_text())) and len(server.points) == 1


def test_a_sweep_with_no_command_runs_holder_train():
    sweep = for_agents({"metric": {"name": "validation_score", "goal": "maximize"}}, ["seed=1"])
    assert sweep["program"] == "holder"
    assert sweep["command"][2:] == ["-m", "${program}", "train", "logger=wandb", "${args_no_hyphens}", "seed=1"]


def test_a_sweep_with_no_goal_gets_the_better_direction_of_its_metric_or_is_refused(tiny, tmp_path):
    def goal(name, overrides, **axes):
        parameters = {"optimizer.lr": {"min": 0.1, "max": 0.2}} | {f"dataset.{k}": v for k, v in axes.items()}
        return for_agents({"metric": {"name": name}, "parameters": parameters}, overrides)["metric"]["goal"]

    (tmp_path / "m.csv").write_text("smiles,y,odd\n" + "".join(f"{'C' * n},{n / 3},{n % 2}\n" for n in range(1, 41)))
    table = ["dataset=file", f"dataset.path={tmp_path / 'm.csv'}"]
    assert goal("validation_score", tiny) == "maximize" and goal("score_std", tiny) == "minimize"
    assert goal("validation_score", table, targets={"value": ["y"]}) == "minimize"
    with pytest.raises(HolderError, match="Add `goal: maximize`"):
        goal("validation_score", table, targets={"values": [["y"], ["odd"]]})
    with pytest.raises(HolderError, match="Add `goal: maximize`"):
        goal("val_accuracy", tiny)


def test_every_sweep_file_has_the_goal_of_its_recorded_metric_and_leaves_the_project_to_the_user():
    compared = 0
    for path in (CONFIGS / "sweep").iterdir():
        sweep = yaml.safe_load(path.read_text(encoding="utf-8"))
        assert sweep["metric"]["goal"] in ("maximize", "minimize") and "project" not in sweep
        records = (CONFIGS.parent / "docs" / "results" / path.stem / "records").glob("*.json")
        metrics = {json.loads(record.read_bytes())["metric"] for record in records}
        if len(metrics) == 1 and metrics <= {"accuracy", "ap", "auroc", "mae", "rmse", "seconds", "exponent"}:
            assert sweep["metric"]["goal"] == ("maximize" if sign(*metrics) > 0 else "minimize"), path.name
            compared += 1
    assert compared > 10
