from functools import partial

import pytest
import torch

from holder.nn.aggr import ReLUSumAggregation, SmoothSumAggregation


@pytest.mark.parametrize(
    ("make", "activation"),
    [
        (ReLUSumAggregation, torch.relu),
        (SmoothSumAggregation, torch.sigmoid),
        (partial(SmoothSumAggregation, activation="tanh"), torch.tanh),
        (partial(SmoothSumAggregation, activation="silu"), torch.nn.functional.silu),
    ],
)
def test_equals_the_formula(make, activation):
    torch.manual_seed(0)
    layer, x, edge_attr = make(3, 200, bias_range=3.0, edge_dim=2), torch.randn(5, 3), torch.randn(5, 2)
    expected = activation(x @ layer.weight.T + edge_attr @ layer.edge_weight.T - layer.threshold).sum(0)
    torch.testing.assert_close(layer(x, edge_attr=edge_attr)[0], expected)
    assert 2.8 < layer.threshold.abs().max() <= 3
