import subprocess
import sys

import torch

from benchmarks.replay import ReplayableGCN
from benchmarks.workloads import WORKLOADS, StockGCN
from scripts import gpu_check


def test_the_check_rehearses_its_timings_of_replayed_steps(tmp_path):
    parts, report = gpu_check.parts("cpu", quick=True), tmp_path / "report.md"
    assert all((gpu_check.ROOT / word).exists() for part in parts.values() for word in part if word.endswith(".py"))
    options = ["--device", "cpu", "--quick", "--only", "Replayed steps", "--out", report]
    done = subprocess.run([sys.executable, gpu_check.__file__, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    text = report.read_text()
    assert "nothing here was measured on a GPU" in text and "| ms |" not in text
    assert "| PyG GCN 6×235 | replayed |" in text and text.count("| replayed |") == 7


def test_the_replayed_peer_is_stock_gcn():
    workload = WORKLOADS["peptides-func"]
    graphs, models = workload.graphs(2), []
    for kind in (StockGCN, ReplayableGCN):
        torch.manual_seed(0)
        models.append(kind().eval())
    expected = models[0](workload.collate(graphs))
    torch.testing.assert_close(workload.store(graphs).cut([0, 1]).feed(models[1]), expected)
