import json
import shutil
from pathlib import Path

import pytest
import yaml
from wandb.proto import wandb_internal_pb2
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from holder.config.compose import compose
from holder.config.search import read_sweep
from holder.config.study.file import read_study
from holder.support.errors import HolderError
from holder.training.experiment import run_experiment
from scripts.make_sweeps import study_sweep


def records(path):
    """The records of a .wandb file, which is a LevelDB log: blocks of 32 KiB, and 7 bytes before each chunk."""
    data, place, whole = path.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if -place % 32768 < 7 and place % 32768:
            place += -place % 32768
        size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
        whole, place = whole + data[place + 7 : place + 7 + size], place + 7 + size
        if kind in (1, 4):
            yield wandb_internal_pb2.Record.FromString(whole)
            whole = b""


def offline_run(folder):
    (path,) = folder.glob("**/offline-run-*/*.wandb")
    run = {"summary": {}, "history": [], "config": set()}
    for record in records(path):
        if record.HasField("run"):
            run["id"] = record.run.run_id
            run["config"] |= {item.key for item in record.run.config.update} - {"_wandb"}
        run["summary"] |= {
            item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.summary.update
        }
        run["history"] += [item.key or item.nested_key[0] for item in record.history.item]
        if record.HasField("exit"):
            run["status"] = record.exit.exit_code
    return run


def test_each_trial_has_its_own_run_and_it_is_closed(tiny, tmp_path):
    configs = [
        compose([*tiny, "logger=wandb", change, f"run_dir={tmp_path / str(number)}"])
        for number, change in enumerate(["seed=0", "optimizer.lr=1e30", "protocol=xu"])
    ]
    configs[2].protocol.folds = 2
    result = run_experiment(configs[0])
    with pytest.raises(HolderError):
        run_experiment(configs[1])
    run_experiment(configs[2])
    runs = [offline_run(Path(config.run_dir)) for config in configs]
    assert len({run["id"] for run in runs}) == 3 and [run["status"] for run in runs] == [0, 1, 0]
    assert runs[0]["config"] == {"holder"} and runs[0]["history"].count("val_accuracy") == 3
    assert runs[0]["summary"][read_sweep("table3_search_sortmpnn_mutag")[1]["metric"]["name"]] == result["validation"]
    assert {"fold0/train_loss", "fold1/train_loss", "scores"} <= set(runs[2]["history"])


def test_an_agents_trial_leaves_the_record_that_reproduce_draws(tiny, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text(yaml.safe_dump({"settings": tiny, "rows": {"Sort (a)": {}, "GIN": {"model": "gin"}}}))
    sweep = study_sweep(read_study("mine.yaml"))
    point = {key: {"value": entry["values"][0]} for key, entry in sweep["parameters"].items()}
    arguments = create_sweep_command_args({"args": point})["args_no_hyphens"]
    assert sweep["command"][4:] == ["reproduce", "mine", "--trial", "${args_no_hyphens}"]
    status, printed = holder_command("reproduce", "mine.yaml", "--trial", *arguments)
    assert status == 0 and printed.count("wandb is offline") == 1 and "wandb sync" in printed
    (record,) = Path("outputs/mine/records").iterdir()
    assert offline_run(tmp_path)["summary"][sweep["metric"]["name"]] == json.loads(record.read_text())["mean"]
    assert "1 done, 0 running, 0 failed, 1 left" in holder_command("reproduce", "mine.yaml", "--status")[1]
    assert not [path for path in tmp_path.rglob("*") if "=" in path.name]


def test_an_agent_logs_a_finished_measurement_and_repeats_it_only_with_rerun(tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    Path("counting.py").write_text(
        "N = iter(range(1, 9))\ndef count(folder, seed): return dict(metric='n', mean=next(N))"
    )
    Path("mine.yaml").write_text("rows: {A: {measure: 'counting:count'}}")
    for flags, count in ([], 1), ([], 1), (["--rerun"], 2):
        assert holder_command("reproduce", "mine.yaml", "--trial", "cell=A/score", "seed=0", *flags)[0] == 0
        (logged,) = Path("outputs/mine/trials").glob("*/wandb")
        assert offline_run(logged)["summary"]["score"] == count
        shutil.rmtree(logged)
