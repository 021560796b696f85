import csv
import re
import subprocess
import sys

import networkx as nx
import pytest

from holder.alignment import clock
from holder.cli import align as command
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


def test_graphs_of_two_sizes_are_not_called_isomorphic(align, tmp_path, capsys):
    nx.write_graphml(nx.union(GRAPH, nx.empty_graph("xy")), tmp_path / "b.graphml")
    assert {row["source"]: row["target"] for row in align("a.csv", "b.graphml", "--no-chance")} == RENAMED
    assert "isomorphic but for isolated nodes" in capsys.readouterr().out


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
    with pytest.raises(SystemExit):
        main(["export", "run", "--out", "model.zip"])
    assert align("a.csv", "b.graphml", "--model", "model.zip", "--no-chance") == rows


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


def test_chance_is_far_below_a_real_match_and_can_be_skipped(align, tmp_path, capsys):
    nx.write_edgelist(nx.gnm_random_graph(40, 120, 0), tmp_path / "random.txt")
    align("random.txt", "random.txt")
    real, chance = re.findall(r"(?:Kept|keeps) (\d+)", capsys.readouterr().out)
    assert int(real) == 120 and 20 < int(chance) < 80
    align("random.txt", "random.txt", "--no-chance")
    assert "rewired" not in "".join(capsys.readouterr())


def test_a_time_limit_still_gives_a_whole_mapping(align, tmp_path, capsys):
    for seed in (0, 1):
        nx.write_edgelist(nx.gnm_random_graph(40, 120, seed), tmp_path / f"{seed}.txt")
    assert len({row["target"] for row in align("0.txt", "1.txt", "--time-limit", "1e-9")}) == 40
    assert "The time limit stopped this search" in capsys.readouterr().err


def test_a_time_limit_that_cannot_be_kept_is_refused(align, tmp_path, capsys):
    nx.write_edgelist(nx.circulant_graph(5000, [1, 2]), tmp_path / "large.txt")
    align("large.txt", "large.txt", "--time-limit", "2", status=1)
    assert "--time-limit 2 cannot be kept" in (said := capsys.readouterr().err) and "about 12 s" in said


def test_loading_counts_against_the_time_limit_and_both_searches_get_the_same_share(align, monkeypatch):
    now, deadlines, read = [0], [], command._read
    monkeypatch.setattr(clock, "monotonic", lambda: sum(now))
    monkeypatch.setattr(command, "_read", lambda *file: now.append(10) or read(*file))
    monkeypatch.setattr(clock.Clock, "is_up", lambda self: deadlines.append(self.deadline))
    align("a.csv", "b.graphml", "--time-limit", "100")
    assert {round(deadline) for deadline in deadlines} == {20 + 40}


def test_each_file_may_have_its_own_format_and_columns(align, tmp_path):
    (tmp_path / "rows.txt").write_text("p q r s\nr s\ns t\nt u\n")
    rows = align("a.csv", "rows.txt", "--format", "auto", "--format", "adjlist")
    assert {row["source"]: row["target"] for row in rows} == RENAMED
    (tmp_path / "wide.csv").write_text("kind,x,y\n" + "".join(f"binds,{u},{v}\n" for u, v in GRAPH.edges))
    assert {row["source"] for row in align("wide.csv", "wide.csv", "--columns", "x,y")} == set(GRAPH)
    assert align("a.csv", "wide.csv", "--columns", "auto", "--columns", "2,3") == rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--time-limit 0", "seconds above 0"),
        ("--time-limit nan", "seconds above 0"),
        ("--method beleif", "belief"),
        ("--method convex --model run", "only one"),
        ("--format gml --format gml --format gml", "once for both files"),
    ],
)
def test_bad_options_are_refused(align, capsys, options, message):
    align("a.csv", "b.graphml", *options.split(), status=1)
    assert message in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory and processor time")
def test_a_huge_graph_is_refused_in_little_memory_and_time_without_loading_torch(tmp_path):
    (tmp_path / "huge.txt").write_text("".join(f"{node} {node + 1}\n" for node in range(3_000_000)))
    script = """
import atexit, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (6, 6))
atexit.register(lambda: print("torch" in sys.modules))
from holder.cli.main import main
main(sys.argv[1:])
"""
    files = [tmp_path / "huge.txt", tmp_path / "not read.txt", "--out", tmp_path / "map.csv"]
    ended = subprocess.run([sys.executable, "-c", script, "align", *files], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "False\n"), ended.stderr
    assert "limited to 5,000 nodes" in ended.stderr


def test_an_export_with_an_outside_class_needs_trust(align, tmp_path, monkeypatch, capsys):
    source = "from torch_geometric.nn import GraphConv\n\nclass Conv(GraphConv):\n    pass\n"
    (tmp_path / "aligning_layers.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    layer = "aligning_layers.Conv"
    small = ["dataset.nodes=10", "dataset.train_pairs=8", "dataset.val_pairs=4", "dataset.test_pairs=4"]
    model = ["model=mpnn", f"model.layer={layer}", "dataset=alignment", "trainer.max_epochs=1", "run_dir=run"]
    run_experiment(compose([*model, *small]))
    with pytest.raises(SystemExit):
        main(["export", "run", "--out", "model.zip"])
    align("a.csv", "b.graphml", "--model", "model.zip", status=1)
    assert f"--trust {layer}" in capsys.readouterr().err
    assert len(align("a.csv", "b.graphml", "--model", "model.zip", "--trust", layer, "--no-chance")) == 6
