"""Adding a candidate trains only its fits, and gives the result of a search that had it from the start."""

import json
import sys
import threading

import pytest
import yaml

import holder
from holder.config.compose import compose
from holder.runs.folder import RunFolder
from holder.support import console
from holder.support.errors import HolderError
from holder.training import experiment

FOLDS = ["protocol=nested", "protocol.folds=2", "protocol.inner_fraction=0.3", "trainer.max_epochs=2"]
SMALL, LARGE = [0.001, 0.1], [0.001, 0.01, 0.1]  # the new rate renumbers the last
NEW = ["fold0-candidate1", "fold1-candidate1"]


@pytest.fixture
def trained(monkeypatch):
    """The names of the fits that are built."""
    names, new_fit = [], experiment.new_fit

    def counted(run, plan, *rest):
        names.append(plan.name)
        return new_fit(run, plan, *rest)

    monkeypatch.setattr(experiment, "new_fit", counted)
    monkeypatch.setattr("holder.training.results.run_record.plot_curves", lambda *arguments: None)
    return names


def outcome(folder):
    """All that a run found, without its times."""
    result = json.loads((folder / "result.json").read_text())
    fits = {path.parent.name: json.loads(path.read_text()) for path in folder.glob("fits/*/fit.json")}
    losses = {name: [row["val_loss"] for row in fit["history"]] for name, fit in fits.items()}
    untimed = {key: value for key, value in result.items() if "seconds" not in key}
    return untimed, losses, (folder / "predictions.csv").read_text()


def test_in_a_run_folder(tiny, tmp_path, trained):
    def run(rates, name):
        sweep = tmp_path / "sweep.yaml"
        sweep.write_text(yaml.safe_dump({"method": "grid", "parameters": {"optimizer.lr": {"values": rates}}}))
        trained.clear()
        experiment.run_experiment(compose([*tiny, *FOLDS, f"protocol.search={sweep}", f"run_dir={tmp_path / name}"]))
        return outcome(tmp_path / name)

    before, grown = run(SMALL, "grown"), run(LARGE, "grown")
    assert trained == NEW and outcome(*tmp_path.glob("grown/earlier/search-*")) == before
    assert run(LARGE, "whole") == grown and len(trained) == 6
    with pytest.raises(HolderError, match="different experiment"):
        run(SMALL, "grown")


def test_in_a_study(tiny, tmp_path, trained, no_workers, holder_command):
    def run(rates, *options):
        study = {"settings": [*tiny, *FOLDS], "rows": ["gin"], "search": {"optimizer.lr": rates}}
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(study))
        trained.clear()
        status, printed = holder_command("reproduce", tmp_path / "s.yaml", "--out", tmp_path / "out", *options)
        assert status == 0, printed
        (key,) = json.loads((tmp_path / "out/cells.json").read_text())["cells"][0]["trials"]
        return outcome(next(tmp_path.glob(f"out/trials/*-{key}")))

    run(SMALL)
    grown = run(LARGE)
    assert trained == NEW
    assert run(LARGE, "--rerun") == grown and len(trained) == 6
    run(LARGE, "batch_size=4")
    assert len(trained) == 6


def test_a_class_that_only_a_candidate_names_is_a_source(tiny, tmp_path, trained, no_workers, monkeypatch):
    def run(*layers):
        study = {"settings": tiny, "rows": ["gcn"], "search": {"model.layer": list(layers)}}
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(study))
        trained.clear()
        holder.reproduce(tmp_path / "s.yaml", tmp_path / "out")
        (key,) = json.loads((tmp_path / "out/cells.json").read_text())["cells"][0]["trials"]
        return next(tmp_path.glob(f"out/trials/*-{key}"))

    monkeypatch.setattr(sys, "path", [*sys.path])
    module = tmp_path / "searched.py"
    module.write_text("from torch_geometric.nn import SAGEConv\nclass A(SAGEConv): ...\nclass B(SAGEConv): ...\n")
    assert holder.load(run("searched.A")).modules
    config = RunFolder(run("searched.A", "searched.B")).config()
    assert trained == ["holdout-candidate1"]
    module.write_text(module.read_text() + "EDITED = True\n")
    with pytest.raises(HolderError, match=r"contents of searched\.A have changed"):
        RunFolder.of(config)
    run("searched.A", "searched.B")
    assert len(trained) == 2
    for name in ("run.json", "result.json"):  # earlier releases kept no such hash
        path = RunFolder(config.run_dir).path / name
        path.write_text(json.dumps(json.loads(path.read_text()) | {"sources": {}}))
    assert holder.load(RunFolder.of(config).path).modules


@pytest.mark.parametrize("search", ["3", "{optimizer.lr: [0.1, 0.2]}"])
def test_a_search_inside_a_row_is_sent_to_the_top(search, tmp_path, holder_command):
    (tmp_path / "s.yaml").write_text(f"rows:\n  A: {{model: gin, search: {search}}}")
    status, printed = holder_command("reproduce", tmp_path / "s.yaml", "--dry-run")
    assert status == 1 and "Move it to the top of the file" in printed


def test_with_no_terminal_progress_comes_in_lines(monkeypatch):
    said = threading.Event()
    monkeypatch.setattr(console, "LINE_SECONDS", 0.01)
    monkeypatch.setattr(console, "say", lambda line: line.startswith("Trials: 3 of 8 done after") and said.set())
    with console.progress("Trials", 8) as advance:
        advance(3)
        assert said.wait(60)
