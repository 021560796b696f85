import itertools

import pytest
import torch
import torch.nn.functional as F

from holder.nn.aggr import AdaptiveReLUAggregation


def formula(layer, x):
    p = F.linear(x, layer.weight, layer.bias)
    low, high = p.amin(0), p.amax(0)
    relu = (p - (1 - layer.t) * low - layer.t * high).relu()
    entries = [torch.full_like(low, len(x)), low, high, getattr(relu, layer.reduction)(0), p.sum(0)]
    out = (layer.mix_weight * torch.stack(entries[: 5 if layer.add_sum else 4])).sum(0)
    return out if layer.mix_bias is None else out + layer.mix_bias


@pytest.mark.parametrize(
    ("add_sum", "bias", "reduce", "mix"),
    list(itertools.product([True, False], [True, False], ["mean", "sum"], ["matrix", "vector"])),
)
def test_every_option_equals_the_formula(add_sum, bias, reduce, mix):
    torch.manual_seed(0)
    layer = AdaptiveReLUAggregation(3, 4, add_sum=add_sum, bias=bias, reduce=reduce, mix=mix).double()
    x, index = torch.randn(8, 3).double().requires_grad_(), torch.tensor([2, 0, 2, 1, 2, 2, 0, 2])
    out, expected = layer(x, index), torch.stack([formula(layer, x[index == g]) for g in range(3)])
    torch.testing.assert_close(out, expected)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (out, expected)))


@pytest.mark.parametrize(("clamp", "after"), [(True, [0, 0.5, 1]), (False, [-1, 0.5, 2])])
def test_clamping_overwrites_t_and_allows_two_calls_before_backward(clamp, after):
    layer, x = AdaptiveReLUAggregation(2, 3, clamp=clamp), torch.randn(4, 2)
    layer.t.data = torch.tensor([-1, 0.5, 2])
    (layer(x) + layer(2 * x)).sum().backward()
    assert layer.t.tolist() == after


@pytest.mark.parametrize("options", [{"t_init": "linspace"}, {"init": "lrgb"}, {"init": "esan"}])
def test_t_can_start_evenly_spaced(options):
    assert AdaptiveReLUAggregation(2, 5, **options).t.tolist() == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("width", "options", "count"),
    [(220, {"bias": True}, 48846), (220, {}, 48625), (45, {"bias": True, "mix_bias": False}, 45 * 47 + 5)],
)
def test_parameter_counts_of_the_published_models(width, options, count):
    layer = AdaptiveReLUAggregation(width, width, add_sum=True, mix="vector", **options)
    assert sum(parameter.numel() for parameter in layer.parameters()) == count
