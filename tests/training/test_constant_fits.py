"""A fit that gives every graph the same output is named, since a mean over folds would hide it."""

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool

import holder
from holder.runs.records import describe_constant_fits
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
    assert ("holdout gave the same output" in capsys.readouterr().out) == bool(constant)
    notes = notes_of_runs({("Rectified", "pairs"): [result]})
    assert any("the same output for all scored graphs:" in note for note in notes) == bool(constant)


def test_a_protocol_that_keeps_the_last_weights_says_that_its_score_may_be_earlier():
    assert "at the last epoch" in describe_constant_fits({"protocol": "xu"})
    assert "scored nodes:" in describe_constant_fits({"protocol": "holdout", "level": "node"})
