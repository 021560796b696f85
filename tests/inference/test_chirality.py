"""Every command reads a molecule with the kind of chirality that the model was trained on."""

import json

import numpy as np
import pandas as pd
import pytest

import holder
from holder.data.user.inputs import InputSpec
from holder.inference.trained import load_models
from holder.studies.audits.graphs import graphs_of, open_graphs
from holder.studies.audits.request import Request, Runs
from holder.studies.distance_inputs import open_collections
from holder.training.build import datasets

SPELLINGS = ["C[C@H](O)CC", "O[C@@H](C)CC", "C[C@@H](O)CC"]  # (S)-butan-2-ol twice, and (R)
CODES = {"cip": [2, 2, 1], "ogb": [2, 1, 1]}


def codes(store):
    return [int(store.graph(number).x[1, 1]) for number in range(3)]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("chiral") / "table.csv"
    smiles = [*SPELLINGS, *("C" * length + "N" for length in range(1, 18))]
    pd.DataFrame({"smiles": smiles, "y": np.arange(20) / 7}).to_csv(path, index=False)
    return path


def train(table, name, *overrides):
    settings = ["dataset=file", f"dataset.path={table}", "dataset.targets=[y]", f"run_dir={table.parent / name}"]
    return holder.train(*settings, "model.width=8", "model.depth=1", "trainer.max_epochs=1", *overrides)


@pytest.fixture(scope="module")
def runs(table):
    return {"cip": train(table, "cip").run_dir, "ogb": train(table, "ogb", "dataset.chirality=ogb").run_dir}


@pytest.mark.parametrize("chirality", CODES)
def test_predictions_follow_the_spelling_only_with_ogbs_chirality_and_then_say_so(
    runs, table, chirality, holder_command, tmp_path
):
    _, printed = holder_command("predict", runs[chirality], table, "--out", tmp_path / "p.csv")
    first, respelled, mirrored = pd.read_csv(tmp_path / "p.csv")["predicted_y"][:3]
    assert (respelled == pytest.approx(first, abs=1e-6)) == (chirality == "cip")
    assert mirrored != pytest.approx(first, abs=1e-6)
    assert ("Chiral molecules: 3." in printed) == (chirality == "ogb")


@pytest.mark.parametrize("method", ["predict", "predict_table", "embed"])
def test_python_warns_of_the_spelling_too(runs, method, recwarn):
    def messages(chirality, smiles):
        recwarn.clear()
        getattr(holder.load(runs[chirality]), method)(smiles)
        return [(str(found.message)[:20], found.filename) for found in recwarn if "chirality" in str(found.message)]

    assert messages("ogb", [*SPELLINGS, "CCN"]) == [("Chiral molecules: 3.", __file__)]
    assert messages("ogb", ["CCN"]) == messages("cip", SPELLINGS) == []


def test_only_a_model_of_ogbs_chirality_reads_an_ogb_folder(runs, mirror, holder_command, tmp_path):
    folder = next(mirror.rglob("ogbg_molesol.zip"))
    status, printed = holder_command("predict", runs["cip"], folder, "--out", tmp_path / "p.csv")
    assert status == 1 and "OGB's chirality" in " ".join(printed.split()) and not (tmp_path / "p.csv").exists()
    assert holder_command("predict", runs["ogb"], folder, "--out", tmp_path / "p.csv")[0] == 0


def test_models_with_two_kinds_of_chirality_form_no_ensemble(runs):
    with pytest.raises(holder.HolderError, match=r"dataset\.chirality"):
        holder.load(*runs.values())


def test_a_run_of_the_first_release_keeps_ogbs_chirality_when_extended_and_when_moved(table):
    folder = train(table, "old", "dataset.first_reader=true", "dataset.repeats=null").run_dir
    identity = json.loads((folder / "run.json").read_text())
    del identity["reader"]
    (folder / "run.json").write_text(json.dumps(identity))
    (folder / "config.yaml").unlink()
    train(table, "old", "trainer.max_epochs=2")
    moved = folder.rename(folder.with_name("moved"))
    members = list(load_models(moved).members)
    assert members[0].data_spec.inputs.chirality == "ogb"
    assert codes(graphs_of(Runs([moved], members), Request(None)).dataset.store) == CODES["ogb"]


def test_a_moleculenet_table_is_read_like_the_model_or_the_file_that_it_meets(table, monkeypatch):
    named = table.with_name("named.csv")
    named.write_text(table.read_text().replace("smiles,y", "smiles,measured log solubility in mols per litre"))
    monkeypatch.setattr("holder.data.user.moleculenet.fetch_table", lambda _: named)
    monkeypatch.setattr(datasets, "_load", datasets._load.__wrapped__)
    for chirality, expected in CODES.items():
        like = InputSpec.of_molecules(chirality=chirality)
        assert codes(open_graphs(Request("esol"), like).dataset.store) == expected
    assert [codes(each.store) for each in open_collections([str(table), "esol"], None, False)] == [CODES["cip"]] * 2
    assert codes(open_collections(["esol"], None, False)[0].store) == CODES["cip"]
