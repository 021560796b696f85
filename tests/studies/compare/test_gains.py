from dataclasses import replace

import numpy as np
import pytest

from holder.config.study.file import read_study
from holder.studies.compare.gains import above, above_zero, gains, rises_with
from holder.studies.figures.gains import draw, draw_distortion
from holder.studies.report.study import write_results_csv
from holder.studies.results import Result


def test_the_tests_are_exact_and_one_sided():
    six = np.arange(1.0, 7)
    assert (above_zero(six), above_zero(-six), above_zero(0 * six)) == (1 / 64, 1, 1)
    assert above(six, -six[:3]) == pytest.approx(1 / 84) and above(-six, six[:3]) == 1
    assert rises_with(six, np.array([1, 2, 3, 4, 5, np.inf])) == pytest.approx((1, 1 / 720))
    assert gains({"a": {"x": 0.75}, "b": {"x": 0.5}}, "a", "b", ["x", "y"]) is None


def test_a_row_is_tested_only_when_all_its_datasets_have_run(tmp_path):
    def results(study, value):
        places = {name: place for place, name in enumerate(study.columns)}
        cells = [cell for cell in study.all_cells() if cell.row in ("GIN", "Sort") or cell.name == "FSW/BZR"]
        return [Result(c, [{}], value(c.row != "GIN", 9 - places[c.column]), None, 1, "full", "") for c in cells]

    study, out = read_study("continuous"), tmp_path / "continuous"
    accuracies = results(study, lambda sorts, rank: 0.5 + sorts * rank / 100)
    draw(study, accuracies, out)
    table = (out / "gains.md").read_text()
    assert "| Sort | +6.5 (+6.5) | +2.0 (+2.0) | 0.016 | 0.012 |" in table and "| FSW | not run |" in table
    assert "seeds" not in table
    draw(study, [replace(r, records=[{}, {}]) if r.cell.name == "Sort/BZR" else r for r in accuracies], out)
    assert "2 seeds, not 1, in Sort/BZR." in (out / "gains.md").read_text()

    write_results_csv(accuracies, out)
    study = read_study("continuous_distortion")
    *distortions, last = results(study, lambda sorts, rank: 2 if sorts else rank)
    draw_distortion(study, [*distortions, replace(last, scale="ten graphs")], tmp_path / "other")
    table = (tmp_path / "other" / "prediction.md").read_text()
    assert "| Sort | 1.000 | 0.000 |" in table and "Not full scale: ten graphs." in table
