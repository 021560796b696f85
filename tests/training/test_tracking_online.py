"""The real wandb client against a loopback server."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from wandb.cli.cli import cli

from holder.config.compose import compose
from holder.config.schema import LoggerConfig
from holder.config.study.lines import split_axes
from holder.support.errors import HolderError
from holder.training.experiment import run_experiment
from holder.training.logging import tracking
from holder.training.logging.tracking import announce, tracked
from tests.wandb_server import server as server

pytestmark = pytest.mark.usefixtures("server")
RECORD = {"metric": "accuracy", "mean": 0.5, "scores": [0.5]}


def log_a_run(folder="run", **keys):
    logger, folder = LoggerConfig("wandb", **keys), Path(folder).absolute()
    announce(logger, folder)
    with tracked(logger, folder.name, {}, folder) as tracker:
        tracker.finish(RECORD)


def wandb_command(server, *words):
    assert CliRunner().invoke(cli, words).exit_code == 0
    server.new_command()


@pytest.mark.parametrize(("mode", "offline_runs"), [("offline", 1), ("disabled", 0)])
def test_after_wandb_offline_or_disabled_the_server_receives_nothing(server, tiny, holder_command, mode, offline_runs):
    wandb_command(server, mode)
    status, printed = holder_command("train", *tiny, "logger=wandb", "run_dir=run")
    assert status == 0 and printed.count(f"wandb is {mode}") == 1
    assert len(list(Path("run").glob("wandb/offline-run-*"))) == offline_runs
    status, printed = holder_command("sweep", "table3")
    assert status == 1 and f"choose the mode {mode}" in printed
    server.new_command()
    assert server.requests == []


@pytest.mark.parametrize("root", ["my run", "scratch"])
def test_the_printed_command_uploads_an_offline_run(server, capsys, monkeypatch, root):
    if root == "scratch":
        Path(root).mkdir()
        os.environ["WANDB_DIR"] = str(Path(root).absolute())
    log_a_run("my run", offline=True)
    assert [path.parts[0] for path in Path().rglob("offline-run-*")] == [root]
    server.new_command()
    assert server.requests == []
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(capsys.readouterr().err.partition("To upload later: ")[2], shell=True, check=True)
    (run,) = server.runs.values()
    assert (run["displayName"], run["summary"]["score"]) == ("my run", 0.5)


def test_a_logger_key_comes_before_the_users_wandb_settings_and_those_before_our_defaults(server):
    log_a_run("a")
    server.new_command()
    os.environ.update(WANDB_PROJECT="mine", WANDB_NAME="my name", WANDB_TAGS="x,y", WANDB_RUN_GROUP="my group")
    os.environ.update(WANDB_RUN_ID="myid")
    log_a_run("b")
    log_a_run("c", project="p", run_name="n", group="g", tags=["y", "z"])
    assert [
        [run.get(key) for key in ("project", "displayName", "groupName", "tags")] for run in server.runs.values()
    ] == [
        ["holder", "a", None, None],
        ["mine", "my name", "my group", ["x", "y"]],
        ["p", "n", "g", ["x", "y", "z"]],
    ]
    assert list(server.runs)[1] == "myid"


def test_a_runs_name_and_tags_come_from_the_command_line(server, tiny, holder_command):
    keys = ["logger=wandb", "logger.run_name=2026, lr=0.1 (a)", "logger.tags=[${model.name},1e3,two words]"]
    assert holder_command("train", *tiny, *keys, "logger.project=007", "logger.entity=lab", "logger.group=1e-3")[0] == 0
    (run,) = server.runs.values()
    assert (run["displayName"], run["tags"]) == ("2026, lr=0.1 (a)", ["sortmpnn", "1e3", "two words"])
    assert (run["project"], run["entity"], run["groupName"]) == ("007", "lab", "1e-3")


def test_a_studys_tags_are_one_setting_and_no_axis_of_its_grid():
    assert split_axes({"logger.tags": ["a", "b"], "seed": [0, 1]}) == ({"logger.tags": ["a", "b"]}, {"seed": [0, 1]})


def test_a_run_that_is_given_more_epochs_continues_its_wandb_run(server, tiny):
    for epochs in 2, 4:
        result = run_experiment(compose([*tiny, "logger=wandb", "run_dir=run", f"trainer.max_epochs={epochs}"]))
    (run,) = server.runs.values()
    assert [row["epoch"] for row in run["history"] if "train_loss" in row] == [1, 2, 3, 4]
    assert json.loads(run["config"])["holder"]["value"]["trainer"]["max_epochs"] == 4
    assert run["summary"]["validation_score"] == result["validation"]


def test_a_name_that_wandb_refuses_gets_a_message():
    with pytest.raises(HolderError, match="Invalid project name 'a/b'"):
        log_a_run(project="a/b")


@pytest.mark.parametrize("protocol", [["protocol=holdout"], ["protocol=xu", "protocol.folds=2"]])
def test_an_interrupted_run_continues_its_wandb_run_with_each_epoch_once(server, tiny, protocol):
    config, rows = compose([*tiny, *protocol, "logger=wandb", "run_dir=run"]), []
    epochs = 3 * (1 if config.protocol.name == "holdout" else 2)

    def interrupt(message):
        rows.extend([message["row"]] if "row" in message else [])
        if len(rows) == epochs:
            raise KeyboardInterrupt

    with pytest.raises((KeyboardInterrupt, SystemExit)):
        run_experiment(config, report=interrupt)
    (run,) = server.runs.values()
    assert run["exit"] == 255 and len(run["history"]) == epochs - 1
    result = run_experiment(config)
    assert list(server.runs.values()) == [run] and run["exit"] == 0
    losses = [(row, key) for row in run["history"] for key in row if key.endswith("train_loss")]
    logged = [row[key.replace("train_loss", "epoch")] for row, key in losses]
    assert logged == [1, 2, 3] * (epochs // 3)
    scores = [row["validation_score"] for row in run["history"] if "validation_score" in row]
    assert scores[-2:] == pytest.approx([result["validation"]] * 2) and max(scores) == pytest.approx(scores[-1])


def test_a_trial_that_its_agent_stops_closes_its_run_and_ends_by_the_signal(server):
    program = """
import pathlib, signal
from holder.cli.main import app, main
from holder.config.schema import LoggerConfig
from holder.training.logging.tracking import tracked
@app.command()
def trial():
    with tracked(LoggerConfig("wandb"), "trial", {}, pathlib.Path("run").absolute()) as tracker:
        tracker.log("holdout", {"epoch": 1, "val_loss": 0.5})
        signal.raise_signal(signal.SIGTERM)
main(["trial"])
"""
    os.environ.update(WANDB_SWEEP_ID="sweep1", WANDB_RUN_ID="trial0", WANDB_PROJECT="p")
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert (server.runs["trial0"]["exit"], server.runs["trial0"]["summary"]["val_loss"]) == (255, 0.5)


def test_of_two_runners_in_one_folder_the_first_logs(server, tmp_path):
    logger = LoggerConfig("wandb")
    with tracked(logger, "a", {}, tmp_path) as first, tracked(logger, "a", {}, tmp_path) as second:
        assert first.run is not None and second.run is None
    assert list(server.runs) == [json.loads(Path("wandb/holder.json").read_text())["run_id"]]


@pytest.mark.parametrize(("agent", "slow_replies"), [(False, 1), (True, 3)])
def test_slow_replies_leave_a_run_online(server, agent, slow_replies):
    os.environ.update({"WANDB_SWEEP_ID": "sweep1", "WANDB_RUN_ID": "trial0", "WANDB_PROJECT": "p"} if agent else {})
    server.delays = [0.7] * slow_replies
    log_a_run()
    ((name, run),) = server.runs.items()
    assert run["summary"]["score"] == 0.5 and "scores" in run["summary"] and (name == "trial0") == agent


def test_a_refused_key_sends_a_run_offline_but_fails_an_agents_trial(server, capsys):
    server.status = 401
    log_a_run()
    assert "wandb is offline: Failed to authenticate" in capsys.readouterr().err
    assert len(list(Path("run").glob("wandb/offline-run-*"))) == 1
    server.new_command()
    os.environ.update(WANDB_SWEEP_ID="sweep1", WANDB_RUN_ID="trial0")
    with pytest.raises(HolderError, match="could not start the sweep's run"):
        log_a_run("trial")


@pytest.mark.parametrize("lacking", ["key", "answer", "connection"])
def test_a_node_with_no_key_or_no_network_logs_to_disk(server, capsys, lacking):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if lacking == "key":
            del os.environ["WANDB_API_KEY"]
        else:
            os.environ.update(WANDB_BASE_URL=f"http://127.0.0.1:{silent.getsockname()[1]}", WANDB_HTTP_TIMEOUT="1")
        if lacking == "answer":
            silent.listen()
        with tracked(LoggerConfig("wandb"), "job", {}, Path("run").absolute()) as tracker:  # as a Slurm job does
            tracker.finish(RECORD)
    assert capsys.readouterr().err.count("wandb is offline") == 1 and not server.runs
    assert len(list(Path("run").glob("wandb/offline-run-*/*.wandb"))) == 1


def test_a_login_to_a_server_with_a_port_counts_as_an_account(server):
    wandb_command(server, "login", os.environ.pop("WANDB_API_KEY"))
    assert tracking.offline_reason() is None
