"""Edge weights, and second derivatives, for every aggregation."""

import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.func import functional_call

from holder.nn import AdaptiveReLUAggregation, FSWAggregation, ReLUSumAggregation, SmoothSumAggregation, SortAggregation
from holder.nn.aggr import ProjectedAggregation
from holder.nn.edges import FactoredEdges
from holder.support.errors import HolderError

KINDS = {
    "sort": partial(SortAggregation, max_size=12, bias=True),
    "sort, blank not projected": partial(SortAggregation, max_size=12, bias=True, project_blank=False),
    "stretched": partial(SortAggregation, max_size=2, oversize="stretch", collapse="vector"),
    "adapt": partial(AdaptiveReLUAggregation, bias=True, add_sum=True),
    "adapt, summed": partial(AdaptiveReLUAggregation, reduce="sum", mix="vector"),
    "relu": ReLUSumAggregation,
    "smooth": SmoothSumAggregation,
    "fsw": FSWAggregation,
}
INDEX = torch.tensor([2, 0, 0, 3, 2, 0])
close = torch.testing.assert_close
groups = st.lists(st.integers(0, 3), max_size=12).map(lambda index: torch.tensor(index, dtype=torch.long))


@pytest.fixture(autouse=True)
def float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def build(kind):
    aggregation = KINDS[kind](3, 4, edge_dim=2)
    if isinstance(aggregation, SortAggregation):
        torch.nn.init.normal_(aggregation.blank)
    return aggregation


def run(aggregation, x, index, edge_attr, weight=None):
    return aggregation(x, index, dim_size=4, edge_attr=edge_attr, edge_weight=weight)


@pytest.mark.parametrize("kind", KINDS)
@given(index=groups, ties=st.booleans())
def test_weights_of_one_change_neither_values_nor_gradients(kind, index, ties):
    aggregation, x, edge_attr = build(kind), torch.randn(len(index), 3), torch.randn(len(index), 2)
    if ties:
        x, edge_attr = x[index * 0], edge_attr * 0
    inputs = [x.requires_grad_(), *aggregation.parameters()]
    results = [run(aggregation, x, index, edge_attr, weight) for weight in (None, torch.ones(len(index)))]
    close(*((out, *torch.autograd.grad(out.square().sum(), inputs, materialize_grads=True)) for out in results))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "stretched"])
@given(index=groups)
def test_a_weight_of_zero_removes_the_element(kind, index):
    aggregation, x, edge_attr = build(kind), torch.randn(len(index), 3), torch.randn(len(index), 2)
    kept = torch.rand(len(index)) < 0.5
    weight = (2 * torch.rand(len(index)) * kept).requires_grad_()
    out = run(aggregation, x, index, edge_attr, weight)
    close(out, run(aggregation, x[kept], index[kept], edge_attr[kept], weight[kept]))
    assert torch.autograd.grad(out.sum(), weight)[0].isfinite().all()


@pytest.mark.parametrize("kind", ["adapt", "adapt, summed", "relu", "smooth", "fsw"])
def test_a_whole_weight_repeats_the_element(kind):
    aggregation, x, edge_attr, times = build(kind), torch.randn(6, 3), torch.randn(6, 2), torch.arange(6)
    repeated = torch.repeat_interleave(times)
    close(
        run(aggregation, x, INDEX, edge_attr, times),
        run(aggregation, x[repeated], INDEX[repeated], edge_attr[repeated]),
    )


def test_sort_moves_an_element_toward_the_blank():
    aggregation, x, weight = SortAggregation(3, 4, 5, bias=True), torch.randn(6, 3), torch.randn(6, 1)
    z = torch.nn.init.normal_(aggregation.blank)
    close(aggregation(x, INDEX, edge_weight=weight), aggregation(z + weight * (x - z), INDEX))


@pytest.mark.parametrize("weight", [[0.5, 2.0, 0.25], [0.1, 0.3, 0.2]])
def test_adaptive_relu_follows_the_documented_formula(weight):
    aggregation, x, w = AdaptiveReLUAggregation(3, 4, add_sum=True), torch.randn(3, 3), torch.tensor(weight)[:, None]
    p, r, t = x @ aggregation.weight.T, w.sum(), aggregation.t
    mean = (w * p).sum(0) / r
    q = mean + w.clamp(max=1) * (p - mean)
    m, top, s = q.amin(0), q.amax(0), min(r, 1)
    relu = (w * (q - (1 - t) * m - t * top).relu()).sum(0) / r
    statistics = torch.stack([r.expand(4), s * m, s * top, s * relu, r * mean])
    close(aggregation(x, edge_weight=w)[0], (aggregation.mix_weight * statistics).sum(0))


def test_fsw_follows_the_documented_formula():
    aggregation, x, w = FSWAggregation(3, 5), torch.randn(4, 3), torch.rand(4)
    aggregation.frequency.data[0] = 0
    ascending, order = (x @ aggregation.weight.T).sort(dim=0)
    c, xi = torch.cat([torch.zeros(1, 4), w[order].cumsum(0) / w.sum()]), aggregation.frequency + 1e-12
    g = torch.sin(2 * math.pi * xi * c) / (math.pi * xi)
    expected = (1 + xi) * (ascending * g.diff(dim=0)).sum(0)
    close(aggregation(x, edge_weight=w)[0], torch.cat([expected, w.sum()[None]]))


def test_fsw_keeps_its_digits_in_the_last_of_many_groups():
    aggregation, x, w = FSWAggregation(3, 33).float(), torch.randn(30_000, 3).float(), torch.rand(30_000).float()
    out = aggregation(x, torch.arange(30_000) // 3, edge_weight=w)
    close(out[-1:], aggregation(x[-3:], edge_weight=w[-3:]))


@pytest.mark.parametrize("kind", KINDS)
def test_weights_with_heads_vmap_and_factored_edges(kind):
    aggregation, x, weight = build(kind), torch.randn(2, 6, 3), torch.rand(2, 6)
    factored = FactoredEdges(torch.randn(6, 5), torch.randn(5, 2))
    expected = run(aggregation, x[1], INDEX, factored.codes @ factored.table, weight[1])
    close(run(aggregation, x, INDEX, factored, weight[1])[1], expected)
    close(torch.vmap(lambda x, weight: run(aggregation, x, INDEX, factored, weight))(x, weight)[1], expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_first_and_second_derivatives(kind, weighted):
    aggregation = build(kind)
    names, values = zip(*aggregation.named_parameters(), strict=True)

    def function(x, edge_attr, weight, *values):
        options = {"edge_attr": edge_attr, "edge_weight": weight if weighted else None}
        return functional_call(aggregation, dict(zip(names, values, strict=True)), (x, INDEX), options).sin()

    inputs = [value.requires_grad_() for value in (torch.randn(6, 3), torch.randn(6, 2), 2 * torch.rand(6), *values)]
    assert gradcheck(function, inputs, fast_mode=True) and gradgradcheck(function, inputs, fast_mode=True)
    # gradgradcheck compares the differentiable backward pass only with itself.
    gradients = partial(torch.autograd.grad, function(*inputs).sum(), inputs, materialize_grads=True)
    close(gradients(create_graph=True), gradients())


@pytest.mark.parametrize("kind", [AdaptiveReLUAggregation, FSWAggregation])
@pytest.mark.parametrize("bad", [-0.1, math.nan, math.inf])
def test_a_mass_must_be_finite_and_not_negative(kind, bad):
    with pytest.raises(HolderError, match="edge_weight as mass"):
        kind(3, 4)(torch.ones(2, 3), edge_weight=torch.tensor([1, bad]))


def test_weights_that_cannot_be_used_are_refused():
    class Outside(ProjectedAggregation):
        def aggregate(self, x, graph, edge_attr, blank):
            return edge_attr.sum(0, keepdim=True)

    outside, x, factored = Outside(3, 2, 2), torch.ones(6, 3), FactoredEdges(torch.ones(6, 1), torch.ones(1, 2))
    assert outside(x, edge_attr=factored).tolist() == [[6, 6]]
    with pytest.raises(HolderError, match="Outside takes no edge_weight"):
        outside(x, edge_attr=factored, edge_weight=torch.ones(6))
    with pytest.raises(HolderError, match=r"each of 6 edges; got \[6, 2\]"):
        FSWAggregation(3, 4)(x, edge_weight=torch.ones(6, 2))
