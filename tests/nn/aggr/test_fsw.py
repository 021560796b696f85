import math

import pytest
import torch

from holder.nn.aggr import FSWAggregation
from holder.support.errors import HolderError


def column(*values):
    return torch.tensor(values, dtype=torch.float64).unsqueeze(1)


def formula(layer, x):
    r, xi = len(x), layer.frequency
    i = torch.arange(1, r + 1, dtype=x.dtype).unsqueeze(1)
    weights = 2 * (1 + xi) / r * torch.sinc(xi / r) * torch.cos(math.pi * xi * (2 * i - 1) / r)
    return torch.cat([(weights * (x @ layer.weight.T).sort(dim=0).values).sum(0), x.new_tensor([r])])


def test_known_values_and_the_size():
    layer = FSWAggregation(1, 4).double()
    layer.weight.data.fill_(1)
    layer.frequency.data = column(0, 0.5, 1).flatten()
    assert layer(column(3, 0, 1))[0].tolist() == pytest.approx([2.6667, -2.4810, 0.5513, 3], abs=1e-4)


@pytest.mark.parametrize("sizes", [[1, 2, 2, 2], [5, 1], [14, 3, 14]])
def test_values_and_gradients_equal_the_formula(sizes):
    torch.manual_seed(0)
    layer, x = FSWAggregation(3, 6).double(), torch.randn(sum(sizes), 3).double().requires_grad_()
    out = layer(x, torch.repeat_interleave(torch.tensor(sizes)))
    expected = torch.stack([formula(layer, rows) for rows in x.split(sizes)])
    torch.testing.assert_close(out, expected)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (out, expected)))


def test_the_mean_squared_difference_tends_to_the_sliced_wasserstein_distance():
    torch.manual_seed(0)
    layer = FSWAggregation(1, 4001).double()
    assert (layer(column(0, 1, 3)) - layer(column(0.5, 2, 2))).square().mean().item() == pytest.approx(0.75, rel=0.05)


def test_only_the_size_tells_a_multiset_from_its_double():
    layer = FSWAggregation(1, 8).double()
    difference = layer(column(1, 1, 4, 4)) - layer(column(1, 4))
    assert difference[0].tolist() == pytest.approx([0] * 7 + [2], abs=1e-12)


def test_frequencies_start_at_the_quantiles():
    assert FSWAggregation(1, 3).frequency.tolist() == pytest.approx([1 / 3, 3])
    with pytest.raises(HolderError, match="at least 2"):
        FSWAggregation(1, 1)
