import pytest
import torch
from torch_geometric.nn import aggr

from holder import nn
from holder.support.errors import HolderError
from holder.testing import AggregationError, check_aggregation


class ByPosition(aggr.Aggregation):
    def __init__(self, in_channels, out_channels, max_size):
        super().__init__()
        self.linear, self.max_size = torch.nn.Linear(max_size * in_channels, out_channels), max_size

    def forward(self, x, index=None, ptr=None, dim_size=None, dim=-2):
        dense, _ = self.to_dense_batch(x, index, ptr, dim_size, dim, max_num_elements=self.max_size)
        return self.linear(dense.flatten(1))


def written_with(formula):
    """An aggregation from a function of the rows, their groups and the sum over each group."""

    class Mine(aggr.Aggregation):
        def forward(self, x, index=None, ptr=None, dim_size=None, dim=-2):
            return formula(x, index, lambda rows: self.reduce(rows, index, ptr, dim_size, dim))

    return Mine


def spread(x, index, total):
    count = total(torch.ones_like(x))
    centred = x - (total(x) / count.clamp(min=1))[index]
    return (total(centred**2) + (count < 2)).sqrt()


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (nn.AdaptiveReLUAggregation, {}),
        (nn.FSWAggregation, {"in_channels": 2}),
        (nn.ReLUSumAggregation, {}),
        (aggr.SoftmaxAggregation, {"learn": True}),
    ],
)
def test_sound_aggregations_pass(cls, options):
    assert check_aggregation(cls, **options)[0].slope > 0.9


def test_exponents_are_printed_beside_the_published_ones(capsys):
    assert [exponent.slope for exponent in check_aggregation(nn.SortAggregation)] == pytest.approx([1] * 4, abs=0.01)
    printed = capsys.readouterr().out
    assert "with outliers" in printed
    assert "1.00 [1.00, 1.00]" in printed
    assert "as published: sort 1" in printed


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (ByPosition, "ByPosition fails the check of invariance: .* another order"),
        (written_with(lambda x, index, total: total(x).sum(dim=1)), r"shape: .* gave \[4\]"),
        (written_with(lambda x, index, total: total(x.relu_())), "shape: it wrote to its input"),
        (written_with(lambda x, index, total: total(x) / total(torch.ones_like(x))), "empty groups: .* 0 elements"),
        (written_with(lambda x, index, total: total(x - x.mean(dim=0))), "independence: .* depend on its batch"),
        (written_with(spread), "ties: its gradient is NaN"),
        (written_with(lambda x, index, total: total(x * x.detach())), "gradients: .* the input"),
        (written_with(lambda x, index, total: total(x @ torch.ones(3, 3))), "float64 input it raised RuntimeError"),
    ],
)
def test_each_fault_is_named(cls, message):
    with pytest.raises(AggregationError, match=message):
        check_aggregation(cls)


def test_bad_input():
    with pytest.raises(HolderError, match="not an instance"):
        check_aggregation(aggr.SumAggregation())
    with pytest.raises(HolderError, match=r"Cannot build QuantileAggregation: .*'q'"):
        check_aggregation(aggr.QuantileAggregation)
