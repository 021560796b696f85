import csv
import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from holder.config.locations import CONFIGS, options
from holder.config.study.file import read_study
from holder.studies.reproduction import Reproduction
from holder.studies.results import summarise
from holder.studies.spec.trials import plan
from holder.support.errors import HolderError
from holder.support.tables import Table
from scripts.make_sweeps import generated_sweeps

ROOT = Path(__file__).parents[2]


@pytest.fixture
def study(tiny, tmp_path):
    content = {
        "settings": [*tiny, "protocol=xu", "protocol.folds=2", "model.dropout=0.1", "trainer.max_epochs=12"],
        "rows": {"Sort": {"model": "sortmpnn"}, "=GCN": {"model": "gcn"}},
        "seeds": [0, 1],
        "published": {"Sort": {"score": 0.1}},
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(content))
    return tmp_path / "study.yaml"


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", "holder", *map(str, arguments)], stdout=subprocess.DEVNULL)


def results(folder):
    return {row["row"]: row for row in csv.DictReader((folder / "results.csv").read_text().splitlines())}


def test_kills_and_a_second_runner_change_nothing(study, tmp_path, holder_command, no_workers):
    whole = Reproduction(read_study(str(study)), tmp_path / "whole")
    whole.run_here()
    whole.render()
    assert [(row["runs"], row["scale"], row["verdict"]) for row in results(tmp_path / "whole").values()] == [
        ("4", "full", ""),
        ("4", "full", "inconclusive"),  # two seeds give a wide interval
    ]

    out, finished = tmp_path / "broken", {}

    def wait_for(fits, runner):
        while len(list(out.glob("trials/*/fits/*/last.ckpt"))) < fits:
            assert runner.poll() is None
            time.sleep(0.005)

    for fits in (1, 3):
        with start("reproduce", study, "--out", out) as runner:
            wait_for(fits, runner)
            time.sleep(random.Random(fits).uniform(0, 0.1))
            runner.kill()
        finished |= {
            path: path.stat().st_mtime_ns for path in out.glob("trials/*/fits/*/fit.json") if path not in finished
        }
    assert finished and not (out / "results.csv").exists()
    with start("reproduce", study, "--out", out) as runner:
        wait_for(5, runner)
        assert (holder_command("reproduce", study, "--out", out)[0], runner.wait()) == (0, 0)
    assert (out / "results.csv").read_bytes() == (tmp_path / "whole" / "results.csv").read_bytes()
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert "4 done, 0 running" in holder_command("reproduce", study, "--out", out, "--status")[1]


@pytest.mark.parametrize(("seeds", "is_cut"), [([0, 1, 2], False), ([0, 1, 7], True), ([1, 2, 3], True), ([0], True)])
def test_the_next_seeds_in_turn_keep_the_verdict_and_chosen_ones_lose_it(study, tmp_path, seeds, is_cut):
    reproduction = Reproduction(read_study(str(study)), tmp_path, only={"row": ["Sort"]}, overrides={"seed": seeds})
    reproduction.run_here()
    reproduction.render()
    row = results(tmp_path)["Sort"]
    assert (row["runs"], row["scale"] != "full", row["verdict"] == "") == (str(2 * len(seeds)), is_cut, is_cut)
    assert ("3 seeds, not 2, in every cell." in (tmp_path / "table.md").read_text()) == (len(seeds) == 3)


@pytest.mark.parametrize(("quick", "seeds"), [(True, [0, 1]), (False, [0, 1, 2, 3])])
def test_one_row_of_a_comparison_may_have_further_seeds(tmp_path, quick, seeds):
    rows = {"GIN": {"model": "gin"}, "Sort": {"model": "sortmpnn"}}
    (tmp_path / "s.yaml").write_text(
        yaml.safe_dump({"settings": {"dataset": "eps_trees"}, "rows": rows, "seeds": [0, 1, 2]})
    )
    study = read_study(str(tmp_path / "s.yaml"))
    first = Reproduction(study, tmp_path / "out", quick=quick)
    first.folder.remember(study.name, first.choices)
    more = Reproduction(study, tmp_path / "out", quick=quick, only={"row": ["Sort"]}, overrides={"seed": seeds})
    assert [len(plan.trials) for plan in more.plans] == [len(seeds) - 1, len(seeds)]


def test_a_measurement_with_no_value_is_no_cut_run():
    study = read_study("continuous_distortion")
    first = plan(study, study.all_cells()[0], {})
    record = {"kind": "measure", "metric": "distortion", "mean": None, "scores": [None]}
    result = summarise(study, first, dict.fromkeys((trial.key for trial in first.trials), record), {})
    assert (result.ours, result.scale) == (None, "full")


def test_records_from_two_machines_merge_and_draw_without_training(study, tmp_path, holder_command):
    for name, only in {"a": {"model": ["sortmpnn"], "seed": ["0"]}, "b": {"row": ["=GCN"]}}.items():
        overrides = {"trainer.max_epochs": 1} if name == "b" else {}
        Reproduction(read_study(str(study)), tmp_path / name, only=only, overrides=overrides).run_here()
        assert holder_command("reproduce", study, "--out", tmp_path / name, "--export", tmp_path / f"{name}2")[0] == 0
        shutil.rmtree(tmp_path / name)
    (record,) = (tmp_path / "a2" / "records").iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"code": "older"}))
    merges = ["--merge", tmp_path / "a2", "--merge", tmp_path / "b2"]
    status, printed = holder_command("reproduce", study, "--out", tmp_path / "c", *merges)
    rows = results(tmp_path / "c")
    assert status == 0 and "1 of the 3 records came from other holder code" in printed
    assert (rows["Sort"]["scale"], rows["Sort"]["verdict"]) == ("1 of 2 seeds", "")
    assert rows["'=GCN"]["scale"] == "trainer.max_epochs=1 (not 12)"
    assert all((tmp_path / "c" / name).exists() for name in ("table.md", "table.tex", "plot.png"))


def test_a_failure_and_missing_data_stop_no_other_cell_and_rerun_loses_nothing(
    tiny, tmp_path, holder_command, no_workers
):
    rows = {"diverges": [*tiny, "optimizer.lr=1e30"], "absent": ["dataset=peptides_struct"], "fine": tiny}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"rows": rows}, sort_keys=False))
    command = ["reproduce", tmp_path / "study.yaml", "--out", tmp_path / "out"]
    status, printed = holder_command(*command)
    assert status == 1 and "NaN" in printed and "peptide_structure_normalized_dataset.csv.gz" in printed
    assert [row["scale"] for row in results(tmp_path / "out").values()] == ["failed", "lacks data", "full"]
    assert "1 done, 0 running, 1 failed, 1 left" in holder_command(*command, "--status")[1]
    assert holder_command(*command, "--only", "row=fine", "--rerun")[0] == 0
    (old,), (new,) = tmp_path.glob("out/previous/*/*.json"), tmp_path.glob("out/records/*.json")
    assert json.loads(old.read_text())["scores"] == json.loads(new.read_text())["scores"]


def test_a_local_sweep_ends_with_a_ranking(tiny, tmp_path, holder_command, no_workers):
    parameters = {"model": {"values": ["smoothmpnn", "sortmpnn"]}, "optimizer.lr": {"values": [1e-9, 0.03]}}
    parameters["model.width"] = {"values": [4, 16]}  # the command line pins it
    sweep = {"method": "grid", "metric": {"name": "validation_score", "goal": "maximize"}, "parameters": parameters}
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    command = ["sweep", tmp_path / "sweep.yaml", "--local", "--out", tmp_path / "out"]
    status, printed = holder_command(*command, *tiny, "trainer.max_epochs=10")
    ranking = list(csv.DictReader((tmp_path / "out" / "ranking.csv").read_text().splitlines()))
    assert status == 0 and len(ranking) == 4 and ranking[0]["settings"] == "model=sortmpnn optimizer.lr=0.03"
    assert "Best: holder train model=sortmpnn optimizer.lr=0.03" in printed
    assert "Add --local" in holder_command(*command[:2])[1]


def test_a_local_sweep_ranks_different_data_apart(tiny, tmp_path, holder_command, no_workers):
    parameters = {"dataset.pairs": {"values": [20, 30]}, "optimizer.lr": {"values": [0.01, 0.03]}}
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump({"method": "grid", "parameters": parameters}))
    others = [word for word in tiny if not word.startswith("dataset.pairs")]
    printed = holder_command("sweep", tmp_path / "sweep.yaml", "--local", "--out", tmp_path / "out", *others)[1]
    ranking = csv.DictReader((tmp_path / "out" / "ranking.csv").read_text().splitlines())
    assert [row["rank"] + row["settings"][13:16] for row in ranking] == ["1=20", "2=20", "1=30", "2=30"]
    assert printed.count("Best of its kind") == 2


@pytest.mark.parametrize(("launcher", "wanted"), [("joblib", "adaptmpnn,sortmpnn"), ("submitit_local", "adaptmpnn")])
def test_hydras_launchers(launcher, wanted, tiny, tmp_path):
    command = [sys.executable, ROOT / "train.py", "-m", *tiny, f"model={wanted}", f"hydra/launcher={launcher}"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    models = [json.loads(path.read_text())["model"] for path in tmp_path.glob("outputs/*/result.json")]
    assert sorted(models) == wanted.split(",")


def test_the_sweep_files_are_those_that_the_studies_generate():
    files = {path.stem: path.read_text(encoding="utf-8") for path in (CONFIGS / "sweep").iterdir()}
    assert files == generated_sweeps(), "run `make sweeps`"


@pytest.mark.parametrize("name", options("paper"))
def test_every_study_lists_its_trials(name, tmp_path, holder_command):
    status, printed = holder_command("reproduce", name, "--dry-run", "--out", tmp_path / "out")
    assert status == 0 and "Estimate" in printed and not (tmp_path / "out").exists()


@pytest.mark.parametrize("records", sorted(ROOT.glob("docs/results/*/records")), ids=lambda path: path.parent.name)
def test_the_tables_in_the_docs_are_what_their_records_give(records, tmp_path):
    from holder.studies.report.study import write_results_csv

    reproduction = Reproduction(read_study(records.parent.name), records.parent, as_before=True)
    write_results_csv(reproduction.results(), tmp_path)
    assert (tmp_path / "results.csv").read_text() == (records.parent / "results.csv").read_text()


def test_quoted_baselines_run_only_when_asked_for(tmp_path):
    def rows(**only):
        return {label.split("/")[0] for label in Reproduction(read_study("table3"), tmp_path, only=only).trials}

    assert rows(dataset=["mutag"]) == {"SortMPNN", "AdaptMPNN"} and rows(model=["gin"]) == {"GIN"}


def test_users_text_stays_text_in_tables():
    table = Table("t", ["a|b"], [[r"<b>\input{x}_1 100%"]])
    assert r"a\|b" in table.markdown() and r"\<b\>" in table.markdown()
    assert r"\textbackslash{}input\{x\}\_1 100\%" in table.latex()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only column=MUTAG,PTCC", "column=PTCC"),
        ("--only seed=0,7", "seed=7"),
        ("--only dataset=mutag --only column=PTC", "No trial"),
        ("--only protocol=xu --only dataset=ptc", "2 trials"),
        ("jobs=2 --jobs 3", "--jobs N once"),
        ("--slurm timeout_min=5", "--launcher slurm"),
    ],
)
def test_no_part_of_a_command_goes_unread(arguments, message, tmp_path, holder_command):
    assert message in holder_command("reproduce", "table3", "--dry-run", "--out", tmp_path, *arguments.split())[1]


def test_a_count_on_a_studys_sweep_runs_that_many_trials(tmp_path, monkeypatch, holder_command):
    planned = []
    monkeypatch.setattr("holder.cli.reproduce._run", lambda studies, jobs, *rest: planned.extend([*studies, jobs]))
    assert holder_command("sweep", "zinc_common", "--local", "--count", 4, "--out", tmp_path, "jobs=3")[0] == 0
    assert planned[1] == 3
    assert list(planned[0].trials) == [*(f"GINE/ZINC seed {seed}" for seed in range(3)), "SortMPNN/ZINC seed 0"]


def test_a_study_overwrites_no_table_of_the_users(tmp_path, holder_command):
    command = ["reproduce", "zinc_common", "--render", "--out"]
    assert [holder_command(*command, tmp_path / "ours")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "results.csv").write_text("mine")
    assert "Choose another folder" in holder_command(*command, tmp_path)[1]
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_trial_whose_worker_was_killed_shows_as_failed(tmp_path):
    class Killing:
        def run(self, jobs):
            return ((number, HolderError("status -9")) for number in range(len(jobs)))

    reproduction = Reproduction(read_study("figure5"), tmp_path)
    reproduction.run(Killing())
    assert {(row[1], row[3]) for row in reproduction.status().rows} == {("failed", "status -9")}


def test_a_quick_run_still_names_the_overrides(tmp_path):
    reproduction = Reproduction(read_study("table2"), tmp_path, overrides={"optimizer.lr": 0.5}, quick=True)
    assert reproduction.plans[0].cuts == ["quick smoke run", "optimizer.lr=0.5 (not 0.01)"]


def test_notes_on_protocols_that_differ_name_their_rows(tmp_path, holder_command):
    shutil.copytree(ROOT / "docs/results/table3_nested", tmp_path / "out")
    assert holder_command("reproduce", "table3_nested", "--render", "--out", str(tmp_path / "out"))[0] == 0
    table = (tmp_path / "out/table.md").read_text(encoding="utf-8")
    assert "settings tuned on these data (SortMPNN, AdaptMPNN)." in table and "flatter it (GIN, No edges)." in table


def test_a_folder_remembers_whether_its_trials_were_planned_for_a_gpu(tmp_path):
    class Idle:
        def run(self, jobs):
            return iter(())

    def planned(**options):
        return Reproduction(read_study("alignment"), tmp_path, only={"cell": ["ER: FGNN/0"]}, **options)

    def pairs(reproduction):
        return [trial.config.dataset.train_pairs for trial in reproduction.trials.values()]

    planned(on_gpu=True).run(Idle())
    assert pairs(planned(read_only=True)) == pairs(planned(as_before=True)) == [20000]
    assert planned(as_before=True).plans[0].cuts == [] and pairs(planned(on_gpu=False)) == [1000]
