"""The measurements and figures of Table 1 and Figures 1 to 7."""

import csv

import pytest
import torch

from holder.config.study.file import read_study
from holder.studies.measurements.combines import combine_distortion
from holder.studies.measurements.exponents import exponent, gap_by_width, variance_by_width
from holder.studies.measurements.trees import relu_separations
from holder.studies.reproduction import Reproduction
from holder.studies.run.jobs import run_trial, trial_job


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("table1", {"row": ["FSW"], "column": ["multisets of 4"]}),
        ("figure1", {}),
        ("figure3", {"row": ["SmoothMPNN"], "column": ["depth 1"]}),
        ("figure4", {"column": ["input dimension 8"]}),
        ("figure5", {"row": ["2 layers"]}),
        ("figure6", {"row": ["T = 1"]}),
        ("figure7", {"row": ["sort"], "column": ["1 moment"]}),
    ],
)
def test_part_of_a_quick_study_is_drawn_and_labelled(name, only, tmp_path):
    reproduction = Reproduction(read_study(name), tmp_path, only=only, quick=True)
    for trial in reproduction.trials.values():
        run_trial(**trial_job(reproduction.folder, trial, []).arguments, report=lambda message: None)
    reproduction.render()
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        assert {row["scale"] for row in csv.DictReader(file) if row["ours"]} == {"quick smoke run"}
    assert (tmp_path / "plot.png").stat().st_size > 5000
    assert (tmp_path / "plot.pdf").exists()


def test_any_aggregation_is_measured_by_its_import_path(tmp_path):
    path = "torch_geometric.nn.aggr.MedianAggregation"
    assert exponent(tmp_path, 0, path, "plus_minus", max_draws=2)["mean"] == pytest.approx(1)


def test_figure_1_tends_to_the_expected_distances(tmp_path):
    relu, sigmoid = (gap_by_width(tmp_path, 0, name, 8, 0.1, [1], 20000) for name in ("relu_sum", "smooth_sum"))
    assert (relu["mean"], sigmoid["mean"]) == pytest.approx((4.6e-3, 2.6e-12), rel=0.1, abs=0)
    assert relu["data"]["w1"] == pytest.approx(0.336, abs=1e-3)


def test_variance_falls_with_width(tmp_path):
    assert variance_by_width(tmp_path, 0, "sort", 4, 0.5, [4, 256], 150)["mean"] == pytest.approx(-1, abs=0.2)


def test_concatenation_distorts_by_less_than_root_two(tmp_path):
    concat, ltsum = (combine_distortion(tmp_path, 0, name, 8, 1000, 8, "tu")["mean"] for name in ("concat", "ltsum"))
    assert 1 < concat < 2**0.5 < ltsum


def test_two_narrow_relu_layers_never_separate_the_pair_of_figure_5_and_three_do(tmp_path):
    two, three = (relu_separations(tmp_path, 0, layers, 0.25, 300) for layers in (2, 3))
    assert (two["mean"], two["data"]["tmd"]) == (0, 4)
    assert three["mean"] > 0
