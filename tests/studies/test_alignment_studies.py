"""The studies `wl`, `alignment` and `alignment_benchmarks`."""

from dataclasses import asdict

import pytest

from holder.config.compose import compose
from holder.config.study.file import read_study
from holder.studies.measurements.wl import separated_pairs
from holder.studies.reproduction import Reproduction
from holder.studies.run.jobs import run_trial
from holder.support.workers import ignore


def reproduce(name, out, only, overrides):
    """Run the picked cells in this process, draw the result, and return our values by cell."""
    reproduction = Reproduction(read_study(name), out, only=only, overrides=overrides)
    for trial in {trial.key: trial for trial in reproduction.trials.values()}.values():
        run_trial(str(out), asdict(trial), [], None, ignore)
    reproduction.render()
    return {result.cell.name: result.ours for result in reproduction.results() if result.records}


def test_on_csl_only_models_beyond_1_wl_separate_pairs(tmp_path):
    ours = reproduce("wl", tmp_path, {"column": ["CSL"]}, {})
    assert [ours[f"{row}/CSL"] for row in ("1-WL", "SortMPNN", "MGNN", "LGNN")] == [0] * 4
    assert [ours[f"{row}/CSL"] for row in ("3-WL", "FGNN", "ESAN, node_deleted")] == [45] * 3
    assert (tmp_path / "plot.png").exists()


@pytest.mark.parametrize(
    ("method", "policy", "separated"),
    [("fgnn", "", 0), ("esan", "node_deleted", 0), ("esan", "ego_plus", 0), ("esan", "edge_deleted", 1)],
)
def test_only_edge_deleted_subgraphs_go_beyond_3_wl(mirror, tmp_path, method, policy, separated):
    data = separated_pairs(tmp_path, 0, "sr16", method, policy=policy)["data"]
    assert (data["pairs"]["beyond_3wl"], data["beyond_3wl"]) == (1, separated)


def test_on_regular_graphs_fgnn_aligns_copies_and_mgnn_stays_at_chance(tmp_path):
    rows = ["Regular: FGNN", "Regular: FGNN + FAQ", "Regular: MGNN", "Regular: FAQ from the centre"]
    small = {"dataset.train_pairs": 4, "dataset.val_pairs": 2, "dataset.test_pairs": 2, "trainer.max_epochs": 1}
    ours = reproduce("alignment", tmp_path, {"row": rows}, {"pairs": 4, "model.width": 8, **small})
    assert ours["Regular: FGNN/0"] == ours["Regular: FGNN + FAQ/0"] == 1
    assert max(ours["Regular: MGNN/0"], ours["Regular: FAQ from the centre/0"]) < 0.1
    assert (tmp_path / "plot.png").exists()
    assert (tmp_path / "pair.png").exists()


def test_the_benchmarks_score_a_real_network_against_its_true_mapping(mirror, tmp_path):
    row, small = "netscience, noise 0.1", {"pairs": 1, "method": "convex", "baselines": ["degree_profiles"]}
    ours = reproduce("alignment_benchmarks", tmp_path, {"row": [row]}, small)
    assert 800 < ours[f"{row}/edges kept by the true mapping"] < 850  # nine in ten of 914
    assert ours[f"{row}/edges kept"] > ours[f"{row}/edges kept by SciPy's FAQ"]
    assert ours[f"{row}/nodes right, %"] > 50


def test_a_gpu_gets_the_published_recipe_and_a_cpu_a_labelled_budget(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    gpu, cpu = (compose(["model=fgnn", "dataset=alignment", *more]) for more in ([], ["trainer=cpu"]))
    assert (gpu.dataset.train_pairs, gpu.trainer.max_epochs, gpu.batch_size, gpu.scale) == (20000, 100, 256, None)
    assert cpu.scale.startswith(f"CPU budget, {cpu.trainer.max_epochs} epochs of {cpu.dataset.train_pairs} pairs")
