import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from holder.cli.main import main
from holder.data.user.readers.rows import read_rows
from holder.studies import distance_inputs

MOLECULES = [*("C" * n + end for n in range(1, 11) for end in ("O", "N")), "CCO"]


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
    command = ("distance", "eps_trees", "--depth", 2, "--out", tmp_path / "d.npy", "--weight", 0.5)
    assert "--blank" in refused(capsys, *command)
    succeed(*command, "--blank", -1)
    assert np.load(tmp_path / "d.npy")[0, 1] == pytest.approx(8 * 0.1 * 0.5**2, rel=1e-5)
    (listed := tmp_path / "d.rows.csv").write_text("smiles\nCCO\n")
    assert "would overwrite" in refused(capsys, "distance", listed, "--depth", 1, "--out", tmp_path / "d.npy")
    assert ".npy" in refused(capsys, "distance", "eps_trees", "--depth", 1, "--out", tmp_path / "d.csv")


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_nearest_of_a_library_are_those_of_the_matrix(tmp_path, capsys):
    (queries := tmp_path / "q.csv").write_text("\n".join(["name,smiles", "=a,C=CO", "b,no(", *["c,CCN"] * 20]))
    (library := tmp_path / "l.smi").write_text("\n".join([*MOLECULES, "OC=C"]))
    arguments = ["distance", queries, "--to", library, "--edge-features"]
    succeed(*arguments, "--out", tmp_path / "d.npy")
    succeed(*arguments, "--nearest", 3, "--out", tmp_path / "n.csv")
    matrix, rows = np.load(tmp_path / "d.npy"), table(tmp_path / "n.csv")
    assert matrix.shape == (21, len(table(tmp_path / "d.columns.csv")))
    assert [int(row["neighbour"]) for row in rows if row["rank"]] == matrix.argsort(kind="stable")[
        :, :3
    ].ravel().tolist()
    assert [rows[0][key] for key in ("query_name", "neighbour_smiles", "distance")] == ["'=a", "OC=C", "0.0"]
    assert (rows[3]["query_line"], rows[3]["neighbour"], bool(rows[3]["error"])) == ("3", "", True)
    capsys.readouterr()
    succeed(*arguments, "--nearest", 3)
    assert capsys.readouterr().out == (tmp_path / "n.csv").read_text()
    assert "would overwrite" in refused(capsys, "distance", library, "--to", queries, "--nearest", 1, "--out", queries)
    assert "22 graphs to choose from" in refused(capsys, *arguments, "--nearest", 23)
    assert "different node features" in refused(capsys, "distance", queries, "--to", "eps_trees", "--nearest", 1)
    assert "no edge features" in refused(capsys, "distance", "eps_trees", "--edge-features", "--nearest", 1)
    assert "--out" in refused(capsys, *arguments)


@pytest.mark.parametrize("form", ["jsonl", "tu"])
def test_a_label_means_the_same_in_the_queries_and_the_library(tmp_path, form):
    def saved(name, labels):
        if form == "jsonl":
            lines = [json.dumps({"edges": [[0, 1]], "node_labels": [label, label]}) for label in labels]
            (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
            return tmp_path / f"{name}.jsonl"
        (folder := tmp_path / name).mkdir()
        nodes = range(2 * len(labels))
        (folder / f"{name}_A.txt").write_text("".join(f"{n + 1}, {(n ^ 1) + 1}\n" for n in nodes))
        (folder / f"{name}_graph_indicator.txt").write_text("".join(f"{n // 2 + 1}\n" for n in nodes))
        (folder / f"{name}_node_labels.txt").write_text("".join(f"{labels[n // 2]}\n" for n in nodes))
        return folder

    succeed("distance", saved("q", [2, 9]), "--to", saved("l", [1, 2]), "--depth", 0, "--out", tmp_path / "d.npy")
    np.testing.assert_allclose(np.load(tmp_path / "d.npy"), 2 * 2**0.5 * np.array([[1, 0], [1, 1]]))


def test_a_molecule_is_at_distance_0_from_itself_in_a_library_with_ogbs_chirality(tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text("smiles\nC[C@H](N)O\nC[C@@H](O)N\n")  # one molecule, written in two ways
    (library,) = distance_inputs._read([read_rows(tmp_path / "in.csv")], "ogb")
    assert len(library.store.x.unique(dim=0)) == 5
    monkeypatch.setattr(distance_inputs, "_named", lambda *_: library)
    succeed("distance", tmp_path / "in.csv", "--to", "peptides_func", "--out", tmp_path / "d.npy")
    assert np.load(tmp_path / "d.npy").tolist() == [[0, 0], [0, 0]]


def test_a_small_file_with_two_columns_of_smiles(tmp_path):
    (data := tmp_path / "in.csv").write_text("smiles_a,smiles_b,y\nC,CCO,0\nC,CCN,1\n")
    succeed("distance", data, "--smiles-column", "smiles_b", "--depth", 1, "--out", tmp_path / "d.NPY")
    assert np.load(tmp_path / "d.NPY")[0, 1] > 0


def test_a_named_table_gives_its_columns_and_imports_neither_pyg_nor_scikit_learn(mirror, tmp_path):
    (tmp_path / "in.csv").write_text("smiles\nOCC\n")
    program = (
        "import sys\nsys.modules.update(torch_geometric=None, sklearn=None)\nfrom holder.cli.main import main\nmain()"
    )
    arguments = ["distance", tmp_path / "in.csv", "--to", "esol", "--nearest", "1"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert (row["neighbour_smiles"], row["distance"]) == ("CCO", "0.0")
