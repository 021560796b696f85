import csv
import json

import numpy as np
import pytest

from holder.cli.main import main

FACTORIES = """
from torch_geometric.nn import GIN, global_add_pool

def nodes(in_channels):
    return GIN(in_channels, 16, 2)

def pooled(in_channels):
    model = nodes(in_channels)
    return lambda batch: global_add_pool(model(batch.x, batch.edge_index), batch.batch)

def embed(batch):
    return batch.x
"""
MOLECULES = [*("C" * n + end for n in range(1, 11) for end in ("O", "N")), "CCO"]


@pytest.fixture
def factories(tmp_path, monkeypatch):
    (tmp_path / "audited_models.py").write_text(FACTORIES)
    monkeypatch.syspath_prepend(tmp_path)


def refused(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 1
    return capsys.readouterr().err


def succeed(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 0


def test_distance_names_the_row_of_each_input(tmp_path):
    (tmp_path / "in.csv").write_text("\n".join(["smiles", "OCC", "not(a molecule", *MOLECULES]))
    succeed("distance", tmp_path / "in.csv", "--depth", 2, "--out", tmp_path / "new" / "d.npy", "--jobs", 2)
    matrix = np.load(tmp_path / "new" / "d.npy")
    assert matrix.shape == (22, 22)
    assert np.flatnonzero(matrix[0] == 0).tolist() == [0, 3, 21]  # ethanol, written in two ways
    with (tmp_path / "new" / "d.rows.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["line"], row["matrix_row"], bool(row["reason"])) for row in rows[:3]] == [
        ("2", "0", False),
        ("3", "", True),
        ("4", "1", False),
    ]


def test_distance_of_a_named_dataset_with_weights(tmp_path, capsys):
    succeed("distance", "eps_trees", "--depth", 2, "--out", tmp_path / "d.npy", "--weight", 0.5)
    assert np.load(tmp_path / "d.npy")[0, 1] == pytest.approx(8 * 0.1 * 0.5**2, rel=1e-5)
    assert "set --blank" in capsys.readouterr().err
    (listed := tmp_path / "d.rows.csv").write_text("smiles\nCCO\n")
    assert "would overwrite" in refused(capsys, "distance", listed, "--depth", 1, "--out", tmp_path / "d.npy")
    assert ".npy" in refused(capsys, "distance", "eps_trees", "--depth", 1, "--out", tmp_path / "d.csv")


def test_audit_of_a_factory(factories, tmp_path, capsys):
    arguments = ["--data", "eps_trees", "--out", tmp_path, "--max-pairs", 500]
    succeed("audit", "audited_models:pooled", "--depth", 2, *arguments)
    assert json.loads((tmp_path / "audit.json").read_text())["collapsed"]["count"] > 50
    assert "global_add_pool" in refused(capsys, "audit", "audited_models:nodes", *arguments)
    assert "--depth" in refused(capsys, "audit", "audited_models:pooled", *arguments)
    assert "returns the model" in refused(capsys, "audit", "audited_models:embed", *arguments)
    assert "There is no" in refused(capsys, "audit", tmp_path / "absent", *arguments)


def test_audit_of_a_run_on_molecules(tmp_path, capsys):
    data, run = tmp_path / "in.csv", tmp_path / "run"
    data.write_text("\n".join(["smiles,size", *(f"{smiles},{len(smiles) / 3}" for smiles in MOLECULES)]))
    succeed(
        "train",
        "dataset=file",
        f"dataset.path={data}",
        "dataset.targets=[size]",
        "trainer.max_epochs=1",
        f"run_dir={run}",
    )
    succeed("audit", run, "--data", data, "--out", tmp_path)
    report = json.loads((tmp_path / "audit.json").read_text())
    assert report["lower"] > 0
    assert report["upper"] is None
    assert set(report["withheld"]) == {"exponents", "upper constant and distortion"}
    assert report["ceilings"][0]["metric"] == "mae"
    assert [found["count"] for found in report["duplicates"]] == [0, 0, 0]
    assert "other features" in refused(capsys, "audit", run, "--data", "eps_trees", "--out", tmp_path)


def test_a_small_file_with_two_columns_of_smiles(factories, tmp_path):
    (data := tmp_path / "in.csv").write_text("smiles_a,smiles_b,y\nC,CCO,0\nC,CCN,1\n")
    succeed("distance", data, "--smiles-column", "smiles_b", "--depth", 1, "--out", tmp_path / "d.NPY")
    assert np.load(tmp_path / "d.NPY").shape == (2, 2)
    arguments = ["--data", data, "--smiles-column", "smiles_b", "--target", "y", "--depth", 1, "--out", tmp_path]
    succeed("audit", "audited_models:pooled", *arguments)
    report = json.loads((tmp_path / "audit.json").read_text())
    assert (report["graphs"], report["ceilings"][0]["best"]) == (2, 1)
