"""Folds, epochs, descriptions and notes of a user's data."""

import numpy as np
import pytest
import torch

from holder.cli.main import app
from holder.config.compose import compose
from holder.data.sources.zinc import ATOMS, BONDS
from holder.data.user.inputs import InputSpec
from holder.runs.fits import within_budget
from holder.studies.measurements.fingerprints import random_forest
from holder.support.errors import HolderError
from holder.training.build.by_name import description
from holder.training.build.datasets import load_data, parts_of
from holder.training.experiment import run_experiment

RINGS = [f"C1{'C' * size}1" for size in range(2, 14)]


@pytest.fixture
def rings(tmp_path):
    """Twelve scaffolds of six molecules each, and one bad row."""
    rows = [f"{'C' * n}{end}{ring},{int(end == 'O')}" for ring in RINGS for n in (1, 2, 3) for end in "ON"]
    (tmp_path / "rings.csv").write_text("\n".join(["smiles,ether", *rows, "C1CC,0"]))
    return tmp_path / "rings.csv"


def settings(path, *more):
    return compose(["dataset=file", f"dataset.path={path}", "dataset.targets=[ether]", *more])


@pytest.mark.parametrize("protocol", [["protocol=nested", "protocol.inner_fraction=0.25"], ["protocol=xu"]])
def test_scaffold_folds_are_even_and_share_no_scaffold(rings, protocol):
    config = settings(rings, "dataset.split=scaffold", "protocol.folds=3", *protocol)
    dataset = load_data(config).dataset
    folds = [parts_of(config, dataset, fold) for fold in range(3)]
    for parts in folds:
        assert sorted(torch.cat(list(parts.values())).tolist()) == list(range(72))
        assert sum(len((part // 6).unique()) for part in parts.values()) == len(RINGS)
    held_out = [parts.get("test", parts["val"]) for parts in folds]
    assert [len(part) for part in held_out] == [24] * 3
    assert len(torch.cat(held_out).unique()) == 72


def test_large_data_get_fewer_epochs_unless_the_user_asks(rings):
    epochs = [within_budget(settings(rings), graphs).trainer.max_epochs for graphs in (100, 2000, 10**6)]
    assert epochs == [60, 35, 15]
    assert within_budget(settings(rings, "trainer.max_epochs=200"), 10**6).trainer.max_epochs == 200


def test_a_file_is_described_with_or_without_targets(rings):
    plain, labelled = dict(description(str(rings))), dict(description(str(rings), ["dataset.targets=[ether]"]))
    assert plain["Graphs"] == labelled["Graphs"] == "72"
    assert plain["Columns"] == "smiles, ether"
    assert "Not used: line 74" in plain.keys() & labelled.keys()
    assert "dataset.targets" in plain["Task"]
    assert labelled["Target ether"] == "36 of '0', 36 of '1'"


def test_graphs_too_few_to_train_on_are_still_described(tmp_path):
    (tmp_path / "two.jsonl").write_text("".join(f'{{"nodes": 2, "edges": [], "target": {y}}}\n' for y in (0.5, 1.5)))
    rows = dict(description(str(tmp_path / "two.jsonl")))
    assert rows["Graphs"] == "2"
    assert "too few" in rows["Task"]


def test_a_missing_file_is_not_taken_for_a_dataset_to_download():
    with pytest.raises(HolderError, match=r"There is no file molecules\.csv"):
        description("molecules.csv")


def test_a_model_of_zinc_reads_its_categories_from_a_tu_folder(tmp_path):
    files = {"A": "1, 2\n2, 1\n", "graph_indicator": "1\n1\n2\n", "node_labels": "20\n3\n21\n", "edge_labels": "2\n2\n"}
    for part, text in files.items():
        (tmp_path / f"NEW_{part}.txt").write_text(text)
    spec = InputSpec.of_features(ATOMS, BONDS)
    (chunk,) = spec.chunks(spec.open(tmp_path))
    assert (chunk.store.x.tolist(), chunk.store.edge_attr.tolist()) == ([[20], [3]], [[2], [2]])
    assert "no room for these node labels: 21" in chunk.rows[1].reason


def test_the_forest_learns_what_a_fingerprint_shows(rings, tmp_path):
    assert random_forest(tmp_path, 0, settings(rings), trees=10) == {"metric": "auroc", "mean": 1.0}


def test_fetching_for_a_study_goes_on_past_missing_data(mirror, tmp_path, monkeypatch, capsys):
    (tmp_path / "mirror").mkdir()
    (tmp_path / "mirror" / "MUTAG.zip").write_bytes((mirror / "MUTAG.zip").read_bytes())
    monkeypatch.setenv("HOLDER_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("HOLDER_DATA", str(tmp_path / "cache"))
    rows = "{absent: {dataset: file, dataset.path: absent.csv}, there: {dataset: mutag, encoding.kind: rwse}}"
    (tmp_path / "study.yaml").write_text(f"rows: {rows}\n")
    with pytest.raises(HolderError, match="Missing, as shown above: 1"):
        app(["data", "--for", str(tmp_path / "study.yaml")], standalone_mode=False)
    printed = capsys.readouterr().out
    assert "absent.csv" in printed
    assert "MUTAG with rwse of size 20: 188 graphs" in printed
    (tmp_path / "mirror" / "MUTAG.zip").unlink()
    assert len(load_data(compose(["dataset=mutag", "encoding.kind=rwse", "encoding.size=3"])).dataset) == 188


def test_esol_by_name_is_read_like_a_file(mirror):
    data = load_data(compose(["dataset=esol"]))
    assert (data.dataset.name, len(data.dataset), data.dataset.task.metric) == ("ESOL", 1128, "rmse")
    assert np.isclose(data.dataset.store.y.mean(), -3.05, atol=0.005)


def test_a_records_notes_name_files_within_the_run_folder(rings, tmp_path):
    result = run_experiment(settings(rings, "trainer.max_epochs=1", "model.width=4", f"run_dir={tmp_path / 'run'}"))
    assert any("listed in skipped.csv." in note for note in result["notes"]) and str(tmp_path) not in str(result)
