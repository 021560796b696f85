import csv

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from holder.config.study.file import Published, read_study
from holder.studies.compare.verdicts import seed_interval, verdict
from holder.studies.reproduction import Reproduction
from holder.support.errors import HolderError

ACCURACY = Published(0.9, 0.05, 10, tolerance=0.02)
BOUND = Published(2.5, lower_bound=True)


@pytest.mark.parametrize(
    ("scores", "published", "goal", "expected"),
    [
        ([0.895, 0.9, 0.902], ACCURACY, "max", "agrees"),
        ([0.8, 0.9, 1.0], ACCURACY, "max", "inconclusive"),
        ([0.86, 0.862, 0.864], ACCURACY, "max", "worse"),
        ([0.86, 0.862, 0.864], ACCURACY, "min", "better"),
        ([0.86, 0.862, 0.864], ACCURACY, "match", "differs"),
        ([0.9], ACCURACY, "max", "one seed: within"),
        ([0.87], ACCURACY, "max", "one seed: worse"),
        ([3.0, 3.01], BOUND, "min", "agrees"),
        ([2.0, 2.01], BOUND, "min", "differs"),
    ],
)
def test_verdicts(scores, published, goal, expected):
    assert verdict(scores, published, goal) == expected


@given(st.lists(st.integers(0, 100), min_size=2, max_size=6, unique=True))
def test_agreeing_is_passing_two_one_sided_t_tests(steps):
    scores = [0.87 + 0.0005 * step for step in steps]
    assert seed_interval(scores) == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval(0.9))
    sides = [stats.ttest_1samp(scores, end, alternative=side) for end, side in ((0.88, "greater"), (0.92, "less"))]
    assert (verdict(scores, ACCURACY, "max") == "agrees") == all(side.pvalue < 0.05 for side in sides)


def folds(folder, seed):
    """Two folds that lie far apart, and whose mean hardly depends on the seed."""
    mean = 0.7 + seed / 1000
    return {"metric": "accuracy", "mean": mean, "scores": [mean - 0.2, mean + 0.2]}


def study_file(tmp_path, **content):
    settings = {"rows": {"a": {"measure": f"{__name__}:folds"}}, "columns": {"wide": {}, "narrow": {}}, "percent": True}
    published = {"published": {"a": {"wide": 71, "narrow": 71}}, "figure": "builtins:slice"}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings | published | content, sort_keys=False))
    return str(tmp_path / "study.yaml")


@pytest.mark.parametrize(
    ("seeds", "expected"), [([0, 1, 2], ["agrees", "worse"]), ([0], ["one seed: within", "one seed: worse"])]
)
def test_a_study_is_judged_over_seeds_on_each_columns_tolerance(tmp_path, seeds, expected):
    study = read_study(study_file(tmp_path, seeds=seeds, tolerance={"wide": 2, "narrow": 0.5}))
    reproduction = Reproduction(study, tmp_path / "out")
    reproduction.run_here()
    assert "Tolerance: 2 for wide, 0.5 for narrow." in reproduction.render().notes
    rows = list(csv.DictReader((tmp_path / "out/verdicts.csv").read_text().splitlines()))
    assert [row["verdict"] for row in rows] == expected
    assert [(row["tolerance"], bool(row["low"])) for row in rows] == [(t, len(seeds) > 1) for t in ("0.02", "0.005")]


@pytest.mark.parametrize("tolerance", [-1, "small", {"absent": 1}, {"wide": True}])
def test_a_tolerance_that_is_none_is_refused(tmp_path, tolerance):
    with pytest.raises(HolderError, match=r"tolerance|absent"):
        read_study(study_file(tmp_path, tolerance=tolerance))
