import csv

import networkx as nx
import pytest

from holder.cli.main import main
from holder.config.compose import compose
from holder.training.experiment import run_experiment

PROTEINS = (
    "# interactions\r\nsource,target\r\nTP53,MDM2\r\nTP53,ATM\r\nATM,CHEK2\r\nCHEK2,TP53\r\nCHEK2,é 1\r\né 1,007\r\n"
)
RENAMED = {"TP53": "p", "MDM2": "q", "ATM": "r", "CHEK2": "s", "é 1": "t", "007": "u"}
GRAPH = nx.Graph(["tu", "st", "ps", "rs", "pr", "pq"])


@pytest.fixture
def align(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_bytes(PROTEINS.encode("utf-8-sig"))
    nx.write_graphml(GRAPH, tmp_path / "b.graphml")

    def run(*arguments, out="map.csv", status=0):
        with pytest.raises(SystemExit) as stop:
            main(["align", *arguments, "--out", out])
        assert stop.value.code == status
        return list(csv.DictReader((tmp_path / out).read_text("utf-8").splitlines())) if status == 0 else None

    return run


def test_the_mapping_is_written_under_the_users_names(align, capsys):
    rows = align("a.csv", "b.graphml")
    assert list(rows[0])[:2] == ["source", "target"]
    assert {row["source"]: row["target"] for row in rows} == RENAMED
    assert {row["ambiguous"] for row in rows} == {"False"}
    assert "Kept 6 of the 6 edges of a.csv (100%)" in capsys.readouterr().out


def test_a_smaller_target_leaves_nodes_without_a_partner(align, tmp_path, capsys):
    nx.write_graph6(nx.complete_graph(3), tmp_path / "triangle.g6")
    rows = align("a.csv", "triangle.g6")
    assert {row["source"] for row in rows if row["target"]} == {"TP53", "ATM", "CHEK2"}
    assert all((row["ambiguous"] == "True") == bool(row["target"]) for row in rows)
    assert "Nodes of a.csv that have no partner: 3." in capsys.readouterr().out


def test_the_output_never_replaces_an_input(align, tmp_path, capsys):
    align("a.csv", "b.graphml", out="./a.csv", status=1)
    assert "would overwrite a.csv" in capsys.readouterr().err
    assert (tmp_path / "a.csv").read_bytes() == PROTEINS.encode("utf-8-sig")


def test_a_trained_run_aligns_graphs_of_another_size(align, tmp_path, capsys):
    small = ["dataset.nodes=10", "dataset.train_pairs=8", "dataset.val_pairs=4", "dataset.test_pairs=4"]
    run_experiment(compose(["model=fgnn", "dataset=alignment", "trainer.max_epochs=1", "run_dir=run", *small]))
    rows = align("a.csv", "b.graphml", "--model", "run")
    assert {row["source"]: row["target"] for row in rows} == RENAMED
    assert "the model's answer" in capsys.readouterr().out


def test_a_classifier_is_refused(align, capsys):
    run_experiment(compose(["model=mgnn", "dataset.pairs=10", "trainer.max_epochs=1", "run_dir=run"]))
    align("a.csv", "b.graphml", "--model", "run", status=1)
    assert "not trained to align" in capsys.readouterr().err


def test_a_sort_model_takes_a_hub_beyond_its_training_degrees(align, tmp_path, capsys):
    small = ["dataset.nodes=10", "dataset.train_pairs=8", "dataset.val_pairs=4", "dataset.test_pairs=4"]
    run_experiment(compose(["model=sortmpnn", "dataset=alignment", "trainer.max_epochs=1", "run_dir=run", *small]))
    nx.write_graphml(nx.star_graph(30), tmp_path / "star.graphml")
    assert align("star.graphml", "star.graphml", "--model", "run")[0]["target"] == "0"
    assert "30 neighbours" in capsys.readouterr().err
