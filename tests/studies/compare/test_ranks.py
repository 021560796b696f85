"""The summary across datasets, and the best score in bold."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from holder.config.study.file import read_study
from holder.studies.compare.entries import Entry
from holder.studies.compare.ranks import datasets_needed, rank
from holder.studies.report.study import result_table
from holder.studies.report.summary import summarise
from holder.studies.reproduction import Reproduction
from holder.support.tables import Bold, Table


def test_the_tests_are_friedmans_and_nemenyis():
    scores = np.random.default_rng(0).normal(np.arange(4) / 2, size=(14, 4)).round(1)
    ranking = rank(scores)
    assert ranking.p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's example has this size
    gaps = abs(ranking.mean_ranks[:, None] - ranking.mean_ranks)
    assert (ranking.differ == (gaps > ranking.critical_difference)).all() and ranking.differ.any()
    assert rank(np.ones((5, 3))).p == 1
    assert rank(np.array([[1, 0]] * 5 + [[0, 0]])).p == 2 / 2**5


@pytest.mark.parametrize("models", [2, 3, 4, 7])
def test_the_fewest_datasets_that_can_reject(models):
    def unanimous(datasets):
        return rank(np.tile(np.arange(models), (datasets, 1)))

    for_any, for_pair = datasets_needed(models)
    assert unanimous(for_any).p < 0.05 <= unanimous(for_any - 1).p
    assert unanimous(for_pair).differ.any() and not unanimous(for_pair - 1).differ.any()


def entry(row, column, metric, score, data=None):
    record = {"data_hash": data or column, "metric": metric, "scores": [score], "seed": 0, "splits": ["a"]}
    return Entry(row, column, [record | {"settings": {}}])


def test_ranks_follow_each_metrics_direction_and_need_different_data():
    entries = [entry(*given) for given in [("b", "x", "mae", 2), ("a", "x", "mae", 1), ("c", "x", "mae", 0)]]
    entries += [entry("b", "y", "accuracy", 0.5), entry("a", "y", "accuracy", 0.9)]
    summary = summarise(entries)
    assert summary.names == ["a", "b"] and list(summary.ranking.wins) == [2, 0] and summary.notes[0].endswith(": c.")
    assert summarise([entry(row, column, "mae", 1, "same") for row in "ab" for column in "xy"]) is None


def test_the_lowest_error_is_bold(tmp_path):
    out = shutil.copytree(Path(__file__).parents[3] / "docs/results/zinc_common", tmp_path / "out")
    study = Reproduction(read_study("zinc_common"), out, as_before=True)
    bold = [row for row, cell in result_table(study.study, study.results()).rows if isinstance(cell, Bold)]
    assert bold == [min(study.results(), key=lambda result: result.ours).row]
    table = Table("t", ["<a>"], [[Bold("1 < 2")]])
    assert r"\textbf{1 $<$ 2}" in table.latex() and r"**1 \< 2**" in table.markdown()
    assert "<th>&lt;a&gt;</th></tr><tr><td><b>1 &lt; 2</b>" in table.html()
