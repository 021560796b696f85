"""Merging, exporting and drawing again lose no result, and mislabel none."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from holder.config.compose import compose
from holder.config.study.file import read_study
from holder.runs.folder import RunFolder
from holder.studies.report import study as report
from holder.studies.reproduction import Reproduction

TABLE = "smiles,y\n" + "".join(f"{'C' * n}{end},{n + len(end)}\n" for n in range(1, 9) for end in ("O", "N", "=O"))
OPTIMIZER = "import torch\n\nclass Steps(torch.optim.Adam):\n    pass\n"
SETTINGS = ["dataset=file", "dataset.path=data.csv", "dataset.targets=[y]", "model.width=4", "model.depth=1"]
SETTINGS += ["trainer.max_epochs=3", "trainer.accelerator=cpu"]
STUDY = {"settings": SETTINGS, "rows": {"own": ["optimizer.name=own_steps.Steps"], "plain": []}, "seeds": [0, 1]}
STORED = Path(__file__).parents[1] / "stored"


def write_data(line_end, table=TABLE):
    Path("data.csv").write_text(table, newline=line_end)


def opened(folder, **options):
    return Reproduction(read_study("study.yaml"), Path(folder), **options)


def shown(folder):
    return [(result.ours, result.scale) for result in opened(folder, as_before=True).results()]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.*") if path.is_file()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The study in `full`, from a file with Unix line ends, and in `smoke`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("study"))
        patch.setattr(sys, "path", [*sys.path])
        write_data("\n")
        Path("own_steps.py").write_text(OPTIMIZER)
        Path("study.yaml").write_text(yaml.safe_dump(STUDY))
        opened("full").run_here()
        opened("smoke", quick=True).run_here()
    del sys.modules["own_steps"]
    return folder


@pytest.fixture
def reproduce(trained, tmp_path, monkeypatch, holder_command):
    """Gives what the command printed. Plots take most of the time, so only the comparison's are drawn."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "_draw", lambda *arguments: None)

    def run(*arguments, status=0, compared=False):
        Path("study.yaml").write_text(yaml.safe_dump(STUDY | {"baseline": compared and "plain"}))
        ended, printed = holder_command("reproduce", "study.yaml", *arguments)
        assert ended == status, printed
        return " ".join(printed.split())

    return run


@pytest.mark.parametrize(("out", "source"), [("smoke", "full"), ("full", "smoke")])
def test_a_merge_shows_the_fuller_run(reproduce, out, source):
    full = shown("full")
    printed = reproduce("--out", out, "--merge", source)
    assert shown(out) == full and list(pd.read_csv(f"{out}/results.csv")["scale"]) == ["full", "full"]
    assert ("keep this folder's run" in printed) == (out == "full") and len(list(Path(out, "records").iterdir())) == 6


def test_an_export_replaces_a_smoke_run_and_a_smoke_run_no_export(reproduce):
    for out in ("smoke", "full"):
        reproduce("--out", out, "--export", "public")
        assert shown("public") == shown(out)
    before = contents("public")
    assert "fuller run of own/score than this one (quick smoke run)" in reproduce(
        "--out", "smoke", "--export", "public", status=1
    )
    assert contents("public") == before


def test_docs_results_takes_no_new_record_from_an_edited_tree(reproduce):
    def made_at(commit, folder):
        for path in Path(folder, "records").iterdir():
            path.write_text(json.dumps(json.loads(path.read_text()) | {"commit": commit}))

    target = "docs/results/study"
    made_at("abc-edited and def", "full")
    for arguments in (["--out", "full", "--export", target], ["--out", target, "--merge", "full"]):
        assert "uncommitted edits" in reproduce(*arguments, status=1) and not Path("docs").exists()
    reproduce("--out", "full", "--export", "elsewhere")
    shutil.copytree("elsewhere", target)
    reproduce("--out", "full", "--export", target)  # those that are there stay
    made_at("abc", "full")
    reproduce("--out", "full", "--export", target)
    assert {json.loads(path.read_text())["commit"] for path in Path(target, "records").iterdir()} == {"abc"}


def test_line_ends_do_not_make_other_data(reproduce):
    full = shown("full")
    write_data("\r\n")
    assert shown("full") == full and "4 done" in reproduce("--out", "full", "--status")
    windows = opened("windows", only={"row": ["plain"], "seed": ["1"]})
    windows.run_here()
    ((run,), (trial,)) = Path("windows/trials").glob("*/run.json"), windows.trials.values()
    opened("full").folder.record_path(opened("full").trials["plain/score seed 1"]).unlink()
    write_data("\n")
    reproduce("--out", "full", "--merge", "windows")
    assert shown("full") == full
    assert RunFolder.of(compose([*SETTINGS, "seed=1", f"run_dir={run.parent}"])).path.name == trial.name


def test_the_result_is_drawn_without_the_data_and_nothing_runs_without_them(reproduce):
    full = shown("full")
    Path("data.csv").unlink()
    reproduce("--out", "full", "--export", "public")
    reproduce("--out", "smoke", "--merge", "public")
    assert shown("full") == shown("public") == shown("smoke") == full
    for arguments in ([], ["--dry-run"]):
        assert "data.csv. Check dataset.path" in reproduce("--out", "full", *arguments, status=1)


@pytest.mark.parametrize("stored", ["format1", "format2"])
def test_a_study_of_an_earlier_release_is_drawn_without_its_data(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "study.yaml", tmp_path)
    then = pd.read_csv(STORED / stored / "study" / "results.csv")["ours"]
    assert [ours for ours, _ in shown(STORED / stored / "study")] == pytest.approx(list(then), rel=1e-5)


def test_an_edit_makes_rows_stale_and_deletes_nothing(reproduce):
    reproduce("--out", "full", "--render", compared=True)
    (own, _), (plain, _) = full = shown("full")
    files = contents("full").keys()
    Path("own_steps.py").write_text(OPTIMIZER.replace("Adam", "AdamW"))
    reproduce("--out", "full", "--render", compared=True)
    mark = "stale, made with another version of own_steps.Steps"
    assert shown("full") == [(own, mark), (plain, "full")] and contents("full").keys() == files
    assert mark in Path("full/comparison.md").read_text() and "2 done" in reproduce("--out", "full", "--status")
    Path("own_steps.py").write_text(OPTIMIZER)
    assert shown("full") == full
    write_data("\n", TABLE + "CCCl,1\n")
    assert {scale for _, scale in shown("full")} == {"stale, made with another version of data.csv"}
