"""A fit that gives every graph the same output is named, since a mean over folds would hide it."""

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool

import holder
from holder.studies.report.notes import notes_of_runs


class Rectified(torch.nn.Linear):
    def __init__(self, in_channels, out_channels, threshold):
        super().__init__(in_channels, out_channels)
        self.threshold = threshold

    def forward(self, x, batch):
        return super().forward((global_add_pool(x, batch) - self.threshold).relu())


@pytest.mark.parametrize(("threshold", "constant"), [(-1000.0, None), (1000.0, ["holdout"])])
def test_a_dead_network_is_named_in_the_result_the_closing_table_and_a_study(threshold, constant, tmp_path, capsys):
    edges = torch.tensor([[0, 1], [1, 0]])
    graphs = [Data(torch.full((2, 1), k / 7), edges, y=torch.tensor([k % 2])) for k in range(30)]
    short = {"max_epochs": 1, "accelerator": "cpu", "verbose": True}
    result = holder.fit(graphs, model=Rectified, options={"threshold": threshold}, run_dir=tmp_path, **short).result
    assert result.get("constant_fits") == constant
    assert ("holdout ended with one output" in capsys.readouterr().out) == bool(constant)
    notes = notes_of_runs({("Rectified", "pairs"): [result]})
    assert any("one output for every scored graph" in note for note in notes) == bool(constant)
