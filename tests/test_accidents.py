"""Each accident gives one clear message and, where work stopped, the exit status 1. Nothing is lost.

Damaged caches are in data/io/test_cache.py, and names that look like references in config/test_verbatim.py.
"""

import csv
import json
import shutil
import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import pytest
import torch
import yaml

from holder.config.compose import compose
from holder.runs.checkpoints import load_checkpoint
from holder.support.errors import HolderError
from holder.support.workers import ignore
from holder.training import callbacks
from holder.training.experiment import run_experiment
from tests.full_disk import room_for

SMILES = [f"{'C' * length}{end}" for length in range(1, 7) for end in ("O", "N", "C(=O)O", "c1ccccc1", "C1CC1")]
TABLE = "smiles,y\n" + "".join(f"{text},{len(text)}\n" for text in SMILES)
SMALL = ["model.width=8", "model.depth=1", "trainer.max_epochs=2", "trainer.accelerator=cpu"]
TRAIN = ["train", *SMALL, "dataset=file", "dataset.path=data.csv", "dataset.targets=[y]"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and "lock" not in str(path)}


def damage(path):
    """Flip one bit of the first weights in a checkpoint."""
    data = bytearray(path.read_bytes())
    weights = max(load_checkpoint(path)["state_dict"].values(), key=torch.numel)
    data[data.index(weights.numpy().tobytes())] ^= 1
    path.write_bytes(data)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "data.csv").write_text(TABLE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run_experiment(compose([*TRAIN[1:], "run_dir=run"]))
    return folder


@pytest.fixture
def here(trained, tmp_path, monkeypatch):
    """The working folder, with data.csv, a finished run and its copy `other`."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    shutil.copytree(trained / "run", tmp_path / "other")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def refused(holder_command, here):
    """Run a command that must end in one message and change no file. Gives the message."""

    def run(*arguments):
        before = contents(here)
        status, printed = holder_command(*arguments)
        assert status == 1 and printed.count("error: ") == 1 and "Traceback" not in printed, printed
        assert contents(here) == before
        return " ".join(printed.split())

    return run


@pytest.mark.parametrize(
    "command",
    [
        "predict run data.csv --out other/predictions.csv",
        "predict run data.csv --out data.csv",
        "predict run data.csv --out new.csv --embeddings other/fits/holdout/x.npy",
        "evaluate run data.csv --out other/result.json",
        "evaluate run data.csv --out run/fits/holdout/fit.json",
        "evaluate run graph.json --out graph.json",
        "export run --out other/fits/model.zip",
        "export model.zip --out model.zip",
        "distance data.csv --nearest 1 --out other/metrics.csv",
        "distance data.csv --nearest 1 --out data.csv",
        "align data.csv data.csv --out other/predictions.csv",
        "audit run --out other/fits/holdout",
        "compare run --out other/fits",
        "reproduce table2 --render --out other/fits",
    ],
)
def test_no_command_overwrites_an_input_or_a_file_of_a_run(refused, here, command):
    for name in ("graph.json", "model.zip"):
        (here / name).write_text("{}")
    assert "would overwrite" in refused(*command.split())


def test_the_data_that_a_model_was_trained_on_are_kept(refused, trained):
    assert "would overwrite" in refused("predict", "run", "data.csv", "--out", trained / "data.csv")
    assert (trained / "data.csv").read_text() == TABLE


@pytest.mark.parametrize(
    "command", ["predict run data.csv --out x.csv", "evaluate run data.csv --out x.json", "export run --out x.zip"]
)
def test_an_earlier_output_outlasts_a_full_disk_and_is_replaced_with_a_word(refused, holder_command, command):
    (out := Path(command.split()[-1])).write_text("earlier")
    holder_command(*command.split()[:-1], f"first{out.suffix}")  # loads the kernels, which have a cache of their own
    with room_for(100):
        message = refused(*command.split())
    assert f"'{out}'" in message and "free space" in message
    status, printed = holder_command(*command.split())
    assert status == 0 and "will be replaced" in printed and out.read_bytes() != b"earlier"


def test_a_run_that_meets_a_full_disk_goes_on_once_there_is_room(holder_command, here):
    with room_for(5000):
        status, printed = holder_command(*TRAIN, "run_dir=new")
    assert status == 1 and printed.count("error: ") == 1 and "last.ckpt" in printed and "free space" in printed
    assert not list(here.rglob(".partial-*"))
    assert holder_command(*TRAIN, "run_dir=new")[0] == 0
    assert (here / "new/predictions.csv").read_bytes() == (here / "run/predictions.csv").read_bytes()


@pytest.mark.parametrize(("accident", "word"), [(damage, "is damaged"), (Path.unlink, "is missing")])
def test_a_bad_model_ckpt_is_refused_and_the_way_out_works(refused, holder_command, here, accident, word):
    model = here / "run/fits/holdout/model.ckpt"
    whole = model.read_bytes()
    accident(model)
    for command in (["predict", "run", "data.csv", "--out", "x.csv"], ["evaluate", "run", "data.csv"]):
        assert f"model.ckpt {word}" in refused(*command)
    assert "remove the fit.json beside it and the run's result.json" in refused(*TRAIN, "init_from=run")
    for path in (model.with_name("fit.json"), here / "run/result.json"):
        path.unlink()
    assert holder_command(*TRAIN, "run_dir=run")[0] == 0 and model.read_bytes() == whole


@pytest.mark.parametrize(("accident", "word"), [(damage, "is damaged"), (Path.unlink, "is missing")])
def test_a_run_without_its_last_ckpt_is_not_extended(refused, here, accident, word):
    accident(here / "run/fits/holdout/last.ckpt")
    message = refused(*TRAIN, "run_dir=run", "trainer.max_epochs=4")
    assert "cannot be extended" in message and f"last.ckpt {word}" in message


@pytest.mark.parametrize("original_first", [True, False])
def test_a_mistyped_extension_that_was_killed_bars_no_shorter_run(here, monkeypatch, original_first):
    def train(epochs, folder="run", killed_after=None):
        def report(message):
            if "row" in message:
                trained.append(message["epochs"])
                if message["epochs"] == killed_after:
                    raise KeyboardInterrupt

        trained = []
        with pytest.raises(KeyboardInterrupt) if killed_after else nullcontext():
            run_experiment(compose([*TRAIN[1:], f"run_dir={folder}", f"trainer.max_epochs={epochs}"]), report=report)
        return trained

    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    original = contents("run")
    assert train(80000, killed_after=6) == [3, 4, 5, 6]
    if original_first:
        assert train(2) == [] and original.items() <= contents("run").items()
    assert train(4) == train(4, "other") == [3, 4]
    mistaken, direct = (Path(name, "predictions.csv").read_text() for name in ("run", "other"))
    assert mistaken == direct
    assert Path("run/earlier/2/result.json").read_bytes() == original[Path("run/result.json")]
    assert train(80000, killed_after=7) == [7]  # it may have been meant


def test_a_run_resumes_from_its_last_good_checkpoint(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    epochs = []

    def stop_once(message):
        if "row" in message:
            epochs.append(message["row"]["epoch"])
            if epochs == [1, 2]:
                raise InterruptedError

    run_experiment(compose([*tiny, f"run_dir={tmp_path / 'whole'}"]))
    config = compose([*tiny, f"run_dir={tmp_path / 'broken'}"])
    with pytest.raises(InterruptedError):
        run_experiment(config, report=stop_once)
    damage(tmp_path / "broken/fits/holdout/last.ckpt")
    run_experiment(config, report=stop_once)
    assert epochs == [1, 2, 2, 3] and "resumes from the checkpoint before it" in capsys.readouterr().err
    ends = [load_checkpoint(tmp_path / name / "fits/holdout/last.ckpt")["state_dict"] for name in ("whole", "broken")]
    torch.testing.assert_close(*ends, rtol=0, atol=0)


@pytest.mark.parametrize(
    "command",
    ["predict run data.csv --out x.csv", "evaluate run data.csv", "export run --out x.zip", "audit run --out audit"],
)
def test_an_edited_config_is_refused(refused, here, command):
    config = yaml.safe_load((here / "run/config.yaml").read_text())
    config["model"]["dropout"] = 0.25  # the weights would still fit
    (here / "run/config.yaml").write_text(yaml.safe_dump(config))
    for words in (command.split(), [*TRAIN, "run_dir=run"]):
        assert "config.yaml was edited after the run began: model.dropout was" in refused(*words)


@pytest.mark.parametrize("name", ["result.json", "run.json", "fits/holdout/fit.json"])
def test_a_record_that_lacks_any_one_key_gives_no_traceback(holder_command, here, monkeypatch, name):
    for drawing in ("report.comparison.draw_heat_map", "report.comparison.draw_cost"):
        monkeypatch.setattr(f"holder.studies.{drawing}", lambda *arguments: None)
    monkeypatch.setattr("holder.training.results.run_record.plot_curves", lambda *arguments: None)
    monkeypatch.setattr("holder.training.results.run_record.report_held_out", lambda *arguments: {})
    path, named = here / "run" / name, set()
    record = json.loads(path.read_text())
    commands = [[*TRAIN, "run_dir=run"]]
    commands += [["compare", "run"]] if name == "result.json" else []
    for key in record:
        path.write_text(json.dumps({other: value for other, value in record.items() if other != key}))
        if name != "result.json":
            (here / "run/result.json").unlink(missing_ok=True)  # so that it is made from the other records
        for command in commands:
            status, printed = holder_command(*command)
            assert status == 0 or (status == 1 and key in printed), (key, printed)
            named |= {key} if status else set()
    assert {"format", "settings" if name == "run.json" else "scores"} <= named


def test_a_data_file_that_changes_during_a_study_stays_out_of_its_table(holder_command, here, monkeypatch):
    def run_and_edit(pool, jobs):
        """The workers' jobs in this process. The file changes after the first trial."""
        for number, job in enumerate(jobs):
            module, function = job.function.split(":")
            try:
                yield number, getattr(import_module(module), function)(**job.arguments, report=ignore)
            except HolderError as error:
                yield number, error
            if function == "run_trial":
                (here / "data.csv").write_text(TABLE.replace(",2\n", ",20\n"))

    def table():
        rows = csv.DictReader((here / "out/results.csv").read_text().splitlines())
        return [(row["scale"], row["ours"]) for row in rows]

    monkeypatch.setattr("holder.support.workers.Pool.run", run_and_edit)
    rows = {"first": {"optimizer.lr": 0.01}, "second": {"optimizer.lr": 0.02}}
    (here / "study.yaml").write_text(yaml.safe_dump({"settings": TRAIN[1:], "rows": rows, "baseline": False}))
    status, printed = holder_command("reproduce", "study.yaml", "--out", "out")
    assert status == 1 and "data.csv has changed since the study began" in " ".join(printed.split())
    assert [scale for scale, _ in table()] == ["full", "failed"]
    (old,) = here.glob("out/records/*.json")
    assert holder_command("reproduce", "study.yaml", "--out", "out")[0] == 0
    assert [scale for scale, _ in table()] == ["full", "full"]
    assert len(list(here.glob("out/records/*.json"))) == 3 and old.exists()
    assert float(table()[0][1]) != pytest.approx(json.loads(old.read_text())["mean"], rel=1e-4)


def test_a_row_that_claims_ten_million_nodes_is_refused_within_caps_on_memory_and_time(tmp_path, holder_command):
    graphs = [{"nodes": size, "edges": [[0, 1]], "y": size / 2} for size in range(2, 22)]
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, graphs)))
    data = ["dataset=file", f"dataset.path={tmp_path / 'train.jsonl'}", "dataset.targets=[y]"]
    assert holder_command("train", *SMALL, *data, "model.width=64", f"run_dir={tmp_path / 'run'}")[0] == 0
    rows = [graphs[0], {"nodes": 10**7, "edges": []}, {"nodes": 10**12, "edges": []}, graphs[1]]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))
    caps = f"ulimit -d {2 * 2**20} -t 60"  # KiB, and seconds of CPU
    command = ["bash", "-c", f'{caps} && exec "$@"', "bash", sys.executable, "-m", "holder", "predict", "run"]
    subprocess.run([*command, "new.jsonl", "--out", "out.csv"], cwd=tmp_path, check=True)
    errors = [row["error"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    assert errors[0] == errors[3] == "" and all("the limit is 1,000,000" in error for error in errors[1:3])
