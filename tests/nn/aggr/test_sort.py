import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import SortAggregation
from holder.nn.aggr.sort import stretch
from holder.support.errors import HolderError


def formula(layer, x, edge_attr, blank):
    """One multiset, as the paper writes it: project, pad with the blank, sort, collapse."""
    p = F.linear(torch.cat([x, edge_attr], dim=1), torch.cat([layer.weight, layer.edge_weight], dim=1), layer.bias)
    z = F.linear(blank, layer.weight, layer.bias) if layer.project_blank else blank
    ascending = torch.cat([p, z.expand(layer.max_size - len(x), -1)]).sort(dim=0).values
    return (layer.collapse_weight * ascending).sum(0) + (0 if layer.collapse_bias is None else layer.collapse_bias)


@pytest.mark.parametrize(
    ("blank", "project_blank", "collapse", "bias"),
    list(itertools.product(["learnable", "iterative", "zero"], [True, False], ["matrix", "vector"], [True, False])),
)
def test_every_option_equals_the_formula(blank, project_blank, collapse, bias):
    torch.manual_seed(0)
    layer = SortAggregation(3, 4, 5, blank=blank, project_blank=project_blank, collapse=collapse, bias=bias, edge_dim=2)
    layer, z = layer.double(), torch.zeros(3 if project_blank else 4, dtype=torch.float64, requires_grad=True)
    if blank != "zero":
        z = torch.nn.init.normal_(z if layer.blank is None else layer.blank)
    x, edge_attr = torch.randn(8, 3).double().requires_grad_(), torch.randn(8, 2).double()
    index = torch.tensor([3, 0, 3, 1, 3, 3, 0, 3])
    out = layer(x, index, edge_attr=edge_attr, blank=z if blank == "iterative" else None)
    expected = torch.stack([formula(layer, x[index == g], edge_attr[index == g], z) for g in range(4)])
    torch.testing.assert_close(out, expected)
    inputs = [x, *layer.parameters(), *[z] * (blank == "iterative")]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (out, expected)))


def test_an_unsorted_index_keeps_groups_apart():
    layer = SortAggregation(1, 1, 2)
    layer.weight.data.fill_(1)
    layer.collapse_weight.data = torch.tensor([[10.0], [1.0]])
    assert layer(torch.tensor([[1.0], [2.0], [3.0], [4.0]]), torch.tensor([0, 1, 1, 0])).tolist() == [[14], [23]]


def test_an_element_equal_to_the_blank_is_invisible():
    torch.manual_seed(0)
    layer, x = SortAggregation(3, 4, 5, bias=True), torch.randn(3, 3)
    torch.testing.assert_close(layer(x, blank=x[2]), layer(x[:2], blank=x[2]))


def test_a_group_past_the_maximum_is_refused_with_both_sizes():
    with pytest.raises(HolderError, match=r"has 5 elements.*at most 4.*oversize='stretch'"):
        SortAggregation(1, 1, 4)(torch.ones(5, 1))


def test_a_loose_bound_on_the_sizes_is_no_refusal():
    layer, x = SortAggregation(1, 1, 2), torch.ones(2, 1)
    assert torch.equal(layer(x, PreparedGraph(torch.tensor([0, 2]), torch.tensor([0, 0]), 2, max_size=9)), layer(x))


@given(n=st.integers(1, 9), extra=st.integers(0, 20))
def test_stretched_weights_are_means_of_the_step_function(n, extra):
    r, weights = n + extra, torch.randn(n, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(n))
    expected = weights.repeat_interleave(r, dim=0).view(r, n, 2).mean(1)
    torch.testing.assert_close(stretch(weights, torch.full((r,), r), torch.arange(r)), expected)


@pytest.mark.parametrize("collapse", ["matrix", "vector"])
def test_stretching_a_trained_layer_changes_only_larger_groups_and_uses_every_element(collapse):
    torch.manual_seed(0)
    layer = SortAggregation(3, 4, 4, bias=True, collapse=collapse)
    torch.nn.init.normal_(layer.blank)
    x, ptr = torch.randn(20, 3, requires_grad=True), torch.tensor([0, 2, 6, 6, 20])
    before = layer(x[:6], ptr=ptr[:4])
    layer.oversize = "stretch"
    out = layer(x, ptr=ptr)
    torch.testing.assert_close(out[:3], before)
    torch.testing.assert_close(layer(x[6:].flip(0))[0], out[3])
    assert torch.autograd.grad(out[3].sum(), x)[0][6:].ne(0).all()


def test_a_sum_stays_a_sum_when_stretched():
    layer, x = SortAggregation(3, 4, 5, init="sum", oversize="stretch").double(), torch.randn(13, 3).double()
    for size in (2, 13):
        torch.testing.assert_close(layer(x[:size])[0], layer.weight @ x[:size].sum(0))


@pytest.mark.parametrize(
    ("args", "options", "count"),
    [
        ((165, 165, 5), {"collapse": "vector", "bias": True}, 109584 // 4 + 165),
        ((165, 165, 444), {"collapse": "vector", "bias": True, "blank": "iterative"}, 27835),
        ((200, 200, 444), {"blank": "zero"}, 128800),
        ((52, 50, 4), {"bias": True, "project_blank": False, "edge_dim": 52}, 104 * 50 + 50 + 4 * 50 + 50),
    ],
)
def test_parameter_counts_of_the_published_models(args, options, count):
    assert sum(parameter.numel() for parameter in SortAggregation(*args, **options).parameters()) == count


@pytest.mark.parametrize(
    ("init", "collapse", "radius", "size"),
    [
        ("paper", "matrix", 1, 1),
        ("paper", "vector", 1, 1),
        ("tu", "matrix", 1, 30),
        ("tu", "vector", 1, 2**0.5),
        ("lrgb", "matrix", 1 / 8, 30),
        ("lrgb", "vector", 1 / 8, 1 / 900),
        ("esan", "matrix", 1, 30),
        ("scaled", "matrix", 1, 1),
    ],
)
def test_initial_norms(init, collapse, radius, size):
    torch.manual_seed(0)
    layer = SortAggregation(3, 8, 900, collapse=collapse, init=init, edge_dim=2)
    assert torch.cat([layer.weight, layer.edge_weight], dim=1).norm(dim=1).tolist() == pytest.approx([radius] * 8)
    assert layer.collapse_weight.norm(dim=0).mean().item() == pytest.approx(size, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"max_size": 0}, "at least 1; got 0"), ({"max_size": None}, "got None"), ({"blank": "learned"}, "'learnable'")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(HolderError, match=message):
        SortAggregation(2, 2, **{"max_size": 3} | options)
