"""From a user's file to a run folder, an export and predictions. A few tiny runs serve all of these tests."""

import csv
import gzip
import io
import json
import re
import shutil
import subprocess
import sys
import zipfile
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import holder
from holder.cli.main import app
from holder.config.compose import compose
from holder.runs.checkpoints import load_checkpoint, save_checkpoint
from holder.support.errors import HolderError
from holder.training.experiment import run_experiment

TINY = ["model.width=8", "model.depth=1", "trainer.max_epochs=2"]
SMILES = [f"{'C' * length}{end}" for length in range(1, 9) for end in ("O", "N", "C(=O)O", "c1ccccc1", "C1CC1")]
SECRET = "CCCCCCCC(=O)O"


def cli(*arguments):
    app([str(argument) for argument in arguments], standalone_mode=False)


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def numbers(rows, column):
    return np.array([float(row[column] or "nan") for row in rows])


def train(run_dir, *overrides):
    run_experiment(compose([*TINY, *overrides, f"run_dir={run_dir}"]))
    return run_dir


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "data (1).csv"
    rows = [f"{text},{1000 + 10 * len(text)},{'Active' if 'O' in text else 'Inactive'}" for text in SMILES]
    path.write_text("\n".join(["smiles,IC50 (nM),call", *rows[:3], "C1CC,1000,Active", *rows[3:]]))
    return path


@pytest.fixture(scope="module")
def run(data):
    return train(data.parent / "run", "dataset=file", f"dataset.path={data}", "dataset.targets=[IC50 (nM)]")


@pytest.fixture(scope="module")
def folds(data):
    settings = ["dataset.targets=[call]", "dataset.split=kfold", "protocol.folds=2", "protocol.inner_fraction=0.3"]
    return train(data.parent / "folds", "dataset=file", f"dataset.path={data}", *settings)


def test_the_report_has_every_row_and_gives_the_score_again(run):
    rows, result = table(run / "predictions.csv"), json.loads((run / "result.json").read_text())
    assert [int(row["line"]) for row in rows] == list(range(2, len(SMILES) + 3))
    assert [row["line"] for row in rows if row["error"]] == [row["line"] for row in table(run / "skipped.csv")] == ["5"]
    assert all(bool(row["predicted_IC50 (nM)"]) == (row["split"] in ("val", "test")) for row in rows)
    test, training = ([row for row in rows if row["split"] == part] for part in ("test", "train"))
    truth = numbers(test, "IC50 (nM)")
    assert np.sqrt(np.mean((numbers(test, "predicted_IC50 (nM)") - truth) ** 2)) == pytest.approx(result["mean"], 1e-4)
    trivial = np.sqrt(np.mean((numbers(training, "IC50 (nM)").mean() - truth) ** 2))
    assert result["trivial"] == {"score": pytest.approx(trivial), "rule": "the training mean"}
    assert (run / "parity.png").exists()


def test_kfold_predicts_each_row_once_in_the_users_words(folds):
    rows = [row for row in table(folds / "predictions.csv") if not row["error"]]
    assert {(row["split"], row["fold"]) for row in rows} == {("test", "0"), ("test", "1")}
    for row in rows:
        assert row["predicted_call"] == ("Active" if float(row["probability_call=Active"]) > 0.5 else "Inactive")
    assert (folds / "roc.png").exists()


def test_too_many_unreadable_rows_are_listed_and_the_folder_stays_usable(data, tmp_path):
    settings = ["dataset=file", f"dataset.path={data}", "dataset.targets=[IC50 (nM)]", "model=edge_free"]
    with pytest.raises(HolderError, match=r"1 of 41 rows(.|\n)*skipped\.csv"):
        train(tmp_path, *settings, "dataset.max_unreadable=0")
    assert [row["smiles"] for row in table(tmp_path / "skipped.csv")] == ["C1CC"]
    assert (train(tmp_path, *settings) / "result.json").exists()


def test_an_export_and_a_moved_folder_predict_what_the_run_held_out(run, data, tmp_path):
    cli("export", run, "--out", tmp_path / "model.zip")
    held_out = numbers(table(run / "predictions.csv"), "predicted_IC50 (nM)")
    for model in (tmp_path / "model.zip", shutil.copytree(run, tmp_path / "moved")):
        cli("predict", model, data, "--out", tmp_path / "out.csv")
        predicted = numbers(table(tmp_path / "out.csv"), "predicted_IC50 (nM)")
        np.testing.assert_allclose(predicted[~np.isnan(held_out)], held_out[~np.isnan(held_out)], rtol=1e-6)


def test_an_export_holds_no_rows_and_no_paths(run, data, tmp_path):
    holder.load(run).export(tmp_path / "model.zip")
    contents = (tmp_path / "model.zip").read_bytes()
    assert SECRET in data.read_text()
    assert not any(text.encode() in contents for text in (SECRET, data.parent.name, data.name, str(tmp_path)))
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        assert json.loads(archive.read("model.json"))["format"] == 1
        assert "state_dict" in torch.load(io.BytesIO(archive.read("models/0.pt")), weights_only=True)


def saved(value):
    torch.save(value, stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("model.json", '{"format": 99}', "format 99"),
        ("model.json", '{"format": 1, "models": 3}', "damaged"),
        ("model.json", "{", "damaged"),
        ("models/0.pt", "cfractions\nFraction\n(tR.", "damaged"),
        pytest.param("models/0.pt", saved(Fraction(1, 2)), "more than tensors", id="an object"),
    ],
)
def test_a_faulty_export_is_refused(run, tmp_path, name, contents, message):
    holder.load(run).export(tmp_path / "good.zip")
    with zipfile.ZipFile(tmp_path / "good.zip") as good, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        for entry in good.namelist():
            bad.writestr(entry, contents if entry == name else good.read(entry))
    with pytest.raises(HolderError, match=message):
        holder.load(tmp_path / "bad.zip")


def test_every_row_is_kept_in_order_and_doubts_are_marked(run, tmp_path):
    molecules = ["CCO", "C1CC", "C" * 40, "CC[Se]C", "", "CC(C)(C)C", "FS(F)(F)(F)(F)F", "C" * 43]
    (tmp_path / "new.csv").write_text("id,smiles,error\n" + "".join(f"=A{i},{m},x\n" for i, m in enumerate(molecules)))
    cli("predict", run, tmp_path / "new.csv", "--out", tmp_path / "out.csv", "--embeddings", tmp_path / "out.npy")
    rows, vectors = table(tmp_path / "out.csv"), np.load(tmp_path / "out.npy")
    assert [(row["id"], row["smiles"], row["error"]) for row in rows] == [
        (f"'=A{i}", molecule, "x") for i, molecule in enumerate(molecules)
    ]
    bad = [False, True, False, False, True, False, True, True]
    assert [bool(row["error (copy 2)"]) for row in rows] == [not row["predicted_IC50 (nM)"] for row in rows] == bad
    assert vectors.shape == (8, 8)
    assert np.isnan(vectors).any(1).tolist() == bad
    assert rows[0]["warning"] == ""
    assert rows[2]["warning"] == "oversize: 40 nodes, where the model was built for 14"
    assert rows[3]["warning"] == "atom types unseen in training: Se"
    assert "a node with 4 neighbours" in rows[5]["warning"]
    assert "6 neighbours, where the model was built for 3. Train on such graphs" in rows[6]["error (copy 2)"]
    assert "43 nodes, where the model was built for 14" in rows[7]["error (copy 2)"]


CLEAN = "name,smiles,IC50 (nM)\nméthanol,CO,1.5\nbroken,C1CC,2.5\nphenol,Oc1ccccc1,NA\n"
SAVED = {
    "bom.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "european.csv": CLEAN.replace(",", ";").replace(".", ",").encode("latin-1"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "titled.csv": ("Screen of May,,\n\n" + CLEAN.replace("\nphenol", "\n,,\nphenol")).encode(),
    "SPACED.CSV": CLEAN.replace("smiles", "SMILES").replace(",", " , ").encode(),
    "mac.csv": CLEAN.replace("\n", "\r").encode(),
    "packed (1).csv.gz": gzip.compress(CLEAN.encode()),
    "book.xlsx": None,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_predicts_like_the_clean_one(run, tmp_path, name, capsys):
    if SAVED[name] is None:
        pd.read_csv(io.StringIO(CLEAN)).to_excel(tmp_path / name, index=False)
    else:
        (tmp_path / name).write_bytes(SAVED[name])
    cli("predict", run, tmp_path / name, "--out", tmp_path / "out.csv")
    rows, clean = table(tmp_path / "out.csv"), holder.load(run).predict(["CO", "Oc1ccccc1"])
    assert [row["name"].strip() for row in rows] == ["méthanol", "broken", "phenol"]
    np.testing.assert_allclose(numbers(rows, "predicted_IC50 (nM)"), [clean[0], np.nan, clean[1]], rtol=1e-7)
    cli("data", tmp_path / name)
    assert re.search(r"Graphs\W+2\s", capsys.readouterr().out)


def test_a_prediction_depends_on_neither_its_neighbours_nor_the_atom_order(run):
    model = holder.load(run)
    with pytest.warns(UserWarning, match="2 of 3 inputs have a doubtful prediction"):
        together = model.predict(["CCO", "N" + "C" * 30 + "O", "O" + "C" * 30 + "N"])
    assert together[0] == pytest.approx(model.predict(["CCO"])[0], rel=1e-6)
    assert together[1] == pytest.approx(together[2], rel=1e-6)


@pytest.mark.parametrize("way", ["same", "link", "training data", "report"])
def test_no_input_is_overwritten(run, data, tmp_path, way):
    source = tmp_path / "new.csv"
    source.write_text("smiles\nCCO\n")
    (tmp_path / "link.csv").symlink_to(source)
    out = {"same": source, "link": tmp_path / "link.csv", "training data": data, "report": run / "predictions.csv"}[way]
    before = out.read_bytes()
    with pytest.raises(HolderError, match="would overwrite"):
        cli("predict", run, source, "--out", out)
    assert out.read_bytes() == before


def test_a_refused_input_leaves_earlier_results_alone(run, tmp_path):
    (tmp_path / "graphs.g6").write_text("Bw\n")
    (tmp_path / "bad.csv").write_text("smiles\nC1CC\n")
    (tmp_path / "out.csv").write_text("earlier")
    for name, message in (("graphs.g6", "trained on molecules"), ("bad.csv", "No row can be predicted")):
        with pytest.raises(HolderError, match=message):
            cli("predict", run, tmp_path / name, "--out", tmp_path / "out.csv", "--embeddings", tmp_path / "out.npy")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "graphs.g6", "out.csv"]


def test_folds_are_an_ensemble_with_their_spread(folds, run, tmp_path):
    alone = []
    for name in ("fold0", "fold1"):
        copy = shutil.copytree(folds, tmp_path / name)
        (copy / "result.json").write_text(json.dumps({**holder.load(folds).result, "fits": [name]}))
        alone.append(holder.load(copy).predict_proba(SMILES[:5])[:, 1])
    found = holder.load(folds).predict_table(SMILES[:5])
    np.testing.assert_allclose(found["probability_call=Active"], np.mean(alone, axis=0))
    np.testing.assert_allclose(found["spread_call"], np.std(alone, axis=0))
    with pytest.warns(UserWarning, match="1 of 2 inputs have no prediction"):
        assert holder.load(folds).predict(["CCO", "C1CC"]).tolist() in (["Active", None], ["Inactive", None])
    with pytest.raises(HolderError, match="their targets differ"):
        holder.load(folds, run)


def test_a_checkpoint_with_no_description_of_its_input_still_loads(run, tmp_path):
    path = shutil.copytree(run, tmp_path / "old") / "fits" / "holdout" / "model.ckpt"
    saved = load_checkpoint(path)
    del saved["blueprint"]["inputs"]
    save_checkpoint(path, saved)
    np.testing.assert_array_equal(holder.load(tmp_path / "old").predict(SMILES), holder.load(run).predict(SMILES))


OUTSIDE = """
from torch_geometric.nn.aggr import SumAggregation

class Bounded(SumAggregation):
    def __init__(self, max_size):
        super().__init__()
"""


def test_a_model_with_an_outside_class_and_an_encoding(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "bounded_sum.py").write_text(OUTSIDE)
    settings = ["aggregation=bounded_sum.Bounded", "encoding.kind=rwse", "encoding.width=4", "dataset.targets=[call]"]
    run = train(tmp_path / "run", "dataset=file", f"dataset.path={data}", *settings)
    cli("export", run, "--out", "model.zip")
    assert tmp_path.name.encode() not in (tmp_path / "model.zip").read_bytes()
    test = [row for row in table(run / "predictions.csv") if row["split"] == "test"]
    trust = ["bounded_sum.Bounded"]
    found = holder.load("model.zip", trust=trust).predict_table([*(row["smiles"] for row in test), "C" * 40])
    np.testing.assert_allclose(found["probability_call=Active"][:-1], numbers(test, "probability_call=Active"), 1e-5)
    assert found["error"].iloc[-1].startswith("The graph is too large")

    (tmp_path / "bounded_sum.py").unlink()
    with pytest.raises(HolderError, match=r"needs a class from outside holder.*bounded_sum"):
        holder.load("model.zip", trust=trust)


def paths(labels):
    """Paths of 2 to 6 nodes, whose class follows from their length."""
    edges = [torch.stack([torch.arange(n), torch.arange(n) + 1]) for n in [1, 3, 5] * 10]
    return [
        Data(x=torch.ones(e.shape[1] + 1, 1), edge_index=torch.cat([e, e.flip(0)], 1), y=torch.tensor(labels[i % 3]))
        for i, e in enumerate(edges)
    ]


def test_fit_learns_and_never_takes_another_fits_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"model": "fswmpnn", "width": 8, "lr": 0.03, "model.depth": 1, "trainer": {"max_epochs": 30}}
    settings |= {"norm": None, "repeats": "keep"}
    random_state = torch.get_rng_state()
    model = holder.fit(paths([3, 5, 7]), **settings)
    assert torch.equal(random_state, torch.get_rng_state())
    assert model.predict(paths([0, 0, 0])).tolist() == [3, 5, 7] * 10
    assert model.predict_proba(paths([0, 0, 0])).shape == (30, 3)
    assert model.result["trivial"]["score"] == pytest.approx(1 / 3)
    perfect = [row for row in table(model.run_dir / "metrics.csv") if float(row["val_accuracy"]) == 1]
    assert len(perfect) > 1
    assert model.result["epochs"] == [int(min(perfect, key=lambda row: float(row["val_loss"]))["epoch"])]
    assert (model.run_dir / "confusion.png").exists()
    assert holder.fit(paths([3, 5, 7]), **settings).run_dir == model.run_dir
    with pytest.raises(HolderError, match="holds a different experiment"):
        holder.fit(paths([4, 6, 8]), run_dir=model.run_dir, **settings)  # the same class numbers, under other names
    with pytest.raises(HolderError, match="trained on graphs"):
        model.predict(["CCO"])


def test_importing_holder_loads_no_torch():
    code = "import holder, holder.cli.main, sys; assert 'fit' in dir(holder) and 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(holder, name) for name in holder.__all__)


def test_a_tu_model_reads_tu_folders_and_refuses_molecules(mirror, data, tmp_path):
    run = train(tmp_path / "run", "dataset=mutag", "protocol=holdout", "model=gin")
    cli("predict", run, mirror / "MUTAG.zip", "--out", tmp_path / "out.csv")
    held_out, predicted = table(run / "predictions.csv"), table(tmp_path / "out.csv")
    column = next(name for name in predicted[0] if name.startswith("probability"))
    known = ~np.isnan(numbers(held_out, column))
    assert known.sum() == 38
    np.testing.assert_allclose(numbers(predicted, column)[known], numbers(held_out, column)[known], rtol=1e-4)
    with pytest.raises(HolderError, match="trained on graphs"):
        cli("predict", run, data, "--out", tmp_path / "out.csv")


def test_an_ogb_run_uses_ogbs_split_and_scores_as_its_evaluator(mirror, tmp_path):
    run = train(tmp_path, "dataset=ogb", "dataset.name=ogbg-molesol", "trainer.limit_train_batches=2")
    rows = table(run / "predictions.csv")
    assert [sum(row["split"] == part for row in rows) for part in ("train", "val", "test")] == [902, 113, 113]
    test, target = [row for row in rows if row["split"] == "test"], list(rows[0])[1]
    given = {"y_true": numbers(test, target)[:, None], "y_pred": numbers(test, f"predicted_{target}")[:, None]}
    assert holder.load(run).result["mean"] == pytest.approx(evaluator("ogbg-molesol").eval(given)["rmse"], rel=1e-6)


@pytest.mark.parametrize(("name", "metric", "key"), [("ogbg-moltox21", "auroc", "rocauc"), ("ogbg-molmuv", "ap", "ap")])
def test_scores_with_missing_labels_equal_ogbs(name, metric, key):
    from holder.data.schema import Task
    from holder.training.tasks.base import objective_of

    judge, random = evaluator(name), np.random.default_rng(0)
    y = random.choice([0, 1, np.nan], (50, judge.num_tasks))
    y[y[:, 0] == 1, 0] = 0  # a target with one class counts in neither score
    logits = random.normal(size=y.shape).round(1)
    objective = objective_of(Task("multilabel", metric, ("",) * judge.num_tasks))
    ours = objective.score(torch.tensor(logits), torch.tensor(y))
    assert ours == pytest.approx(judge.eval({"y_true": y, "y_pred": logits})[key], abs=1e-12)


def evaluator(name):
    """OGB's own, from its file alone: importing the package would ask the network for a newer version."""
    import importlib.util
    import runpy

    folder = importlib.util.find_spec("ogb").submodule_search_locations[0]
    return runpy.run_path(f"{folder}/graphproppred/evaluate.py")["Evaluator"](name)


@pytest.mark.parametrize("protocol", ["holdout", "xu"])
def test_the_unit_of_one_target_decides_no_choice(tmp_path, protocol):
    noise, results = np.random.default_rng(0).normal(size=len(SMILES)), []
    (tmp_path / "search.yaml").write_text("method: grid\nparameters: {optimizer.lr: {values: [0.003, 0.1]}}")
    more = [f"protocol={protocol}", f"protocol.search={tmp_path / 'search.yaml'}", "trainer.max_epochs=6"]
    more += ["protocol.folds=2"] * (protocol == "xu")
    for units in ((1, 1024), (1024, 1)):  # powers of two, so that the standardised targets are the same
        rows = [f"{s},{len(s) * units[0]},{round(16 * n) * units[1]}" for s, n in zip(SMILES, noise, strict=True)]
        (tmp_path / "two.csv").write_text("\n".join(["smiles,size,noise", *rows]))
        data = ["dataset=file", f"dataset.path={tmp_path / 'two.csv'}", "dataset.targets=[size,noise]"]
        results.append(run_experiment(compose([*TINY, *data, *more, f"run_dir={tmp_path / str(units[0])}"])))
    first, second = results
    assert (first["fits"], first["epochs"]) == (second["fits"], second["epochs"])
    if protocol == "holdout":
        assert second["by_target"]["size"] == pytest.approx(1024 * first["by_target"]["size"])
        assert first["mean"] == pytest.approx(sum(first["by_target"].values()) / 2)


def test_fit_points_a_file_to_the_command():
    with pytest.raises(HolderError, match=r"not a file.*holder train dataset=file"):
        holder.fit("solubility.csv", targets=["logS"])
