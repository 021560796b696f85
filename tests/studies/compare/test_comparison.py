"""`holder compare` on made-up results, whose right table is known."""

import csv
import json

import pytest
from scipy import stats

from holder.studies.report import comparison as comparison_report


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    for name in ("draw_heat_map", "draw_cost"):
        monkeypatch.setattr(comparison_report, name, lambda *arguments: None)


@pytest.fixture
def run(tmp_path):
    def run(folder, model, scores, seed=0, settings=(), **changes):
        record = {"format": 1, "kind": "train", "model": model, "dataset": "D", "data_hash": "d", "metric": "mae"}
        record |= {"protocol": "holdout", "scores": scores, "splits": [*"abcde"][: len(scores)], "seed": seed}
        record |= {"settings": {"model.layer": model, "seed": seed, **dict(settings)}, "sources": {}, "code": "c"}
        record |= {"parameters": 10, "seconds_per_epoch": 1.0, "device": "CPU", "threads": 1, **changes}
        (tmp_path / "runs" / folder).mkdir(parents=True)
        (tmp_path / "runs" / folder / "result.json").write_text(json.dumps(record))
        return tmp_path / "runs" / folder

    return run


@pytest.fixture
def compare(holder_command, tmp_path):
    return lambda *arguments: holder_command("compare", *(arguments or [tmp_path / "runs"]), "--out", tmp_path / "out")


def rows(tmp_path, name="comparison"):
    return list(csv.DictReader((tmp_path / "out" / f"{name}.csv").read_text().splitlines()))


def test_seeds_become_one_row_with_scipys_p_value_and_holms(run, compare, tmp_path):
    scores = {"gcn": [5.0, 6.0, 7.0], "gin": [2.0, 3.1, 3.9], "sort": [5.5, 5.0, 7.2]}
    for model, values in scores.items():
        for seed, value in enumerate(values):
            run(f"{model}{seed}", model, [value], seed)
    status, printed = compare()
    gcn, gin, sort = rows(tmp_path)
    assert status == 0 and gcn["p"] == "" and gin["baseline"] == "gcn" and "over seeds" in printed
    assert float(gin["p"]) == pytest.approx(stats.ttest_rel(scores["gin"], scores["gcn"]).pvalue)
    assert (float(gin["p_holm"]), sort["p_holm"]) == (pytest.approx(2 * float(gin["p"])), sort["p"])
    table = (tmp_path / "out" / "comparison.md").read_text()
    assert "| gin | 3.000 ± 0.779 | 3 | 10 | 1 | -3.000 | -3.248 to -2.752 |" in table and "| better |" in table
    assert len(rows(tmp_path, "folds")) == 9 and "Holm p" in (tmp_path / "out" / "comparison.tex").read_text()
    for name in ("SORT", "sort1", tmp_path / "runs" / "sort1"):
        assert compare(tmp_path / "runs", "--baseline", name)[0] == 0 and rows(tmp_path)[0]["baseline"] == "sort"
    assert "Unknown baseline 'srot'. Did you mean 'sort'?" in compare(tmp_path / "runs", "--baseline", "srot")[1]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"data_hash": "e", "dataset": "E"}, "different data (D and E)"),
        ({"data_hash": "e"}, "different data (two versions of D)"),
        ({"settings": {"protocol.name": "nested"}}, "different protocols (protocol.name is holdout and nested)"),
        ({"settings": {"trainer.limit_test_batches": 2}}, "different protocols"),
        ({"splits": ["z"]}, "different splits"),
        ({"metric": "rmse"}, "different metrics"),
    ],
)
def test_it_refuses_to_mix(run, compare, tmp_path, other, reason):
    run("a", "gcn", [1.0]), run("b", "gin", [2.0], **other)
    status, printed = compare()
    assert status == 1 and reason in " ".join(printed.split()) and not (tmp_path / "out").exists()


def test_folders_that_hold_no_usable_run(run, compare, tmp_path):
    good, unfinished = run("a", "gcn", [1.0]), run("b", "gin", [2.0])
    (unfinished / "result.json").rename(unfinished / "run.json")
    assert "has not finished. Run its command" in compare(good, unfinished)[1]
    assert "is left out" in compare()[1] and len(rows(tmp_path)) == 1
    assert "is not a folder" in compare(tmp_path / "absent")[1]
    assert "holds no finished run" in compare(tmp_path / "out")[1]
    assert "is incomplete" in compare(run("c", "gat", [float("nan")]))[1]


def test_a_copy_counts_once_and_an_edited_class_is_another_row(run, compare, tmp_path):
    run("a", "own", [1.0], sources={"m.C": "old"}), run("copy", "own", [1.0], sources={"m.C": "old"})
    run("b", "own", [2.0], seed=1, sources={"m.C": "new"})
    assert "no seed in common" in compare()[1]
    assert [(row["row"][:11], row["runs"]) for row in rows(tmp_path)] == [("own source=", "1")] * 2


def test_an_unequal_search_and_unshared_seeds_are_said(run, compare):
    for seed in range(3):
        run(f"a{seed}", "gcn", [1.0 + seed], seed)
    for seed in range(2):
        run(f"b{seed}", "gin", [1.0], seed, {"protocol.candidates": [{"model.depth": 1}, {"model.depth": 2}]})
    printed = compare()[1]
    assert "Unequal search: gin tried 2 settings, and gcn 1." in printed and "only on the 2 runs" in printed


def test_a_grid_gives_the_effect_of_each_setting(run, compare, tmp_path):
    for depth in (1, 2):
        for dropout in (0.1, 0.2):
            scores = [10 * depth + dropout + fold for fold in range(3)]
            run(f"{depth}-{dropout}", "gin", scores, 0, {"model.depth": depth, "model.dropout": dropout})
    assert compare()[0] == 0 and rows(tmp_path)[1]["row"] == "gin depth=1 dropout=0.2"
    found = [(row["setting"], row["value"], row["cells"], row["difference"]) for row in rows(tmp_path, "effects")]
    assert found == [("model.depth", "2", "2", "10.0"), ("model.dropout", "0.2", "2", "0.1")]


def test_names_stay_text(run, compare, tmp_path):
    run("a", "=cmd|x", [1.0])
    assert compare()[0] == 0 and rows(tmp_path)[0]["row"] == rows(tmp_path, "folds")[0]["row"] == "'=cmd|x"
    assert r"=cmd\|x" in (tmp_path / "out" / "comparison.md").read_text()
