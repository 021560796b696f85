"""The example's class and config folder, copied out of the checkout, reach every part of holder."""

import csv
import json
import pkgutil
import runpy
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from holder.config.compose import compose
from holder.config.study.file import read_study
from holder.studies import sweeps
from holder.studies.reproduction import Reproduction
from holder.studies.run import runner
from holder.support.workers import ignore
from holder.training.build.datasets import load_data
from holder.training.build.models import build_model, make_data_spec

SHORT = ("trainer.max_epochs=1", "trainer.accelerator=cpu")


class ThisProcess:
    """A pool that saves starting a worker."""

    def run(self, jobs, report=ignore):
        for number, job in enumerate(jobs):
            yield number, pkgutil.resolve_name(job.function)(**job.arguments, report=report)


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The example's folder, beside the current one."""
    shutil.copytree(Path(__file__).parents[2] / "examples" / "own_aggregation", tmp_path / "own")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for module in (runner, sweeps):
        monkeypatch.setattr(module, "local_pool", lambda *arguments: nullcontext(ThisProcess()))
    yield tmp_path / "own"
    sys.modules.pop("deviation", None)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_it_passes_its_check(own, capsys):
    runpy.run_path(str(own / "deviation.py"), run_name="__main__")
    assert "DeviationAggregation passes" in capsys.readouterr().out


@pytest.mark.parametrize("extra", [[], ["esan.policy=ego", "esan.architecture=dss"]])
def test_it_is_every_layer_and_the_readout(own, extra):
    overrides = ["model=mpnn", "aggregation=deviation", "aggregation.options.with_max=false", "recipe=common"]
    config = compose([*overrides, "model.budget=5000", *extra], [own / "configs"])
    model = build_model(config, make_data_spec(config, load_data(config).dataset))
    found = [module for module in model.modules() if type(module).__name__ == "DeviationAggregation"]
    assert len(found) == config.model.depth * (2 if extra else 1) + 1 and not any(each.with_max for each in found)
    model(torch.randn(3, 1), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])).square().sum().backward()
    assert all(each.mix.grad.abs().sum() > 0 for each in found)


def test_its_study_ends_in_p_values_and_an_edit_makes_its_records_stale(own, mirror, holder_command):
    command = ["reproduce", own / "study.yaml", "--out", "out", "--only", "row=Deviation,GIN", "protocol.folds=2"]
    status, printed = holder_command(*command, *SHORT)
    deviation, gin = rows("out/comparison.csv")
    assert status == 0 and "Nadeau and Bengio" in printed and 0 < float(gin["p_holm"]) <= 1
    assert 9000 < int(deviation["parameters"]) <= 10000 and len({row["split"] for row in rows("out/folds.csv")}) == 2
    assert all(Path("out", name).exists() for name in ("comparison.md", "comparison.tex", "heatmap.png", "cost.png"))

    (run,) = Path("out/trials").glob("mpnn-*")
    graphs = mirror / "MUTAG.zip"
    assert holder_command("predict", run, graphs, "--out", "answers.csv")[0] == 0 and len(rows("answers.csv")) == 188
    assert holder_command("compare", "out", run, "--baseline", "GIN", "--out", "both")[0] == 0
    assert [(row["row"], row["baseline"]) for row in rows("both/comparison.csv")] == [
        ("Deviation", "GIN/MUTAG"),
        ("GIN", ""),
        ("DeviationAggregation", "GIN/MUTAG"),
    ]

    source = own / "deviation.py"
    source.write_text(source.read_text().replace(".abs()", ".square()"))
    assert "1 done, 0 running, 0 failed, 1 left" in holder_command(*command, *SHORT, "--status")[1]
    assert "has changed" in holder_command("predict", run, graphs, "--out", "answers.csv")[1]
    assert "made with another version of deviation" in holder_command("compare", "out", "--out", "both")[1]
    assert holder_command(*command, *SHORT, "--render")[0] == 0
    assert ["stale" in row["scale"] for row in rows("out/results.csv") if row["ours"]] == [True, False]
    assert all(Path("out", name).exists() for name in ("comparison.md", "folds.csv", "heatmap.png"))


def test_a_submitit_job_finds_it(own, holder_command):
    study = own / "one.yaml"
    study.write_text("rows: [aggregation=deviation model=mpnn dataset.pairs=10]")
    assert holder_command("reproduce", study, "--out", "out", "--launcher", "submitit_local", *SHORT)[0] == 0
    (record,) = Path("out/records").iterdir()
    assert list(json.loads(record.read_text())["sources"]) == ["deviation.DeviationAggregation"]


def test_its_sweep_varies_its_option(own, mirror, holder_command, monkeypatch):
    monkeypatch.chdir(own)
    assert holder_command("sweep", "sweep.yaml", "--local", "--count", 3, "--out", "out", *SHORT)[0] == 0
    assert len({json.loads(path.read_text())["parameters"] for path in Path("out/records").iterdir()}) == 2


def test_it_is_a_row_of_table_1(own):
    only, overrides = {"row": ["Deviation"]}, {"width": 16, "max_draws": 2}
    table = Reproduction(read_study(str(own / "exponents.yaml")), Path("out"), only=only, overrides=overrides)
    table.run_here()
    table.render()
    assert [0.9 < float(row["ours"]) < 3 for row in rows("out/results.csv")[:3]] == [True] * 3
    assert all("deviation.DeviationAggregation" in trial.sources for trial in table.trials.values())
