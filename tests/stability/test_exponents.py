from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.nn import global_add_pool
from torch_geometric.nn.aggr import SumAggregation

from holder import nn
from holder.stability import Family, eps_trees, equal_moments, estimate_exponent, plus_minus
from holder.stability.embedding import embed_batch
from holder.stability.relu_readout import bias_moment
from holder.support.errors import HolderError

LINEAR = {"combine": "linear_combination"}


@pytest.mark.parametrize(
    ("aggregation", "outliers", "expected"),
    [
        (partial(nn.SortAggregation, max_size=10), True, 1),
        (nn.FSWAggregation, True, 1),
        (nn.ReLUSumAggregation, False, 1.5),
        (nn.AdaptiveReLUAggregation, False, 1),
        (nn.AdaptiveReLUAggregation, True, 1.5),
    ],
)
def test_multiset_exponents(aggregation, outliers, expected):
    exponent = estimate_exponent(partial(aggregation, 1, 512), equal_moments(8, outliers=outliers))
    assert exponent.slope == pytest.approx(expected, abs=0.1)
    assert exponent.interval[0] <= exponent.slope <= exponent.interval[1]
    assert (exponent.width, exponent.left_out) == (512, 0)


@pytest.mark.parametrize("n", [2, 4, 8])
def test_the_sigmoids_exponent_is_the_size(n):
    exponent = estimate_exponent(partial(nn.SmoothSumAggregation, 1, 128), equal_moments(n))
    assert exponent.slope == pytest.approx(n, rel=0.1)


@pytest.mark.parametrize("depth", [1, 2])
def test_sort_and_adapt_are_linear_on_eps_trees(depth):
    sort = partial(nn.SortMPNN, 1, 32, depth, max_degree=5, max_nodes=43, **LINEAR)
    for factory in (sort, partial(nn.AdaptMPNN, 1, 32, depth, add_sum=True, **LINEAR)):
        assert estimate_exponent(factory, eps_trees(depth)).slope == pytest.approx(1, abs=0.1)


def test_points_at_rounding_noise_are_left_out_and_counted():
    exponent = estimate_exponent(partial(nn.SmoothMPNN, 1, 128, 2, **LINEAR), eps_trees(2))
    with_noise = np.polyfit(np.log(exponent.distances), np.log(exponent.gaps), 1)[0]
    assert exponent.slope == pytest.approx(8, abs=0.4)
    assert with_noise < 7.4
    assert 0 < exponent.left_out < 7
    assert f"{exponent.left_out} of 10 points at rounding noise" in str(exponent)


def test_too_few_points_give_no_slope():
    exponent = estimate_exponent(partial(nn.SmoothSumAggregation, 1, 64), equal_moments(16), max_draws=16)
    assert (exponent.slope, exponent.interval) == (None, None)
    assert "no slope" in str(exponent)
    assert "no pair separated" in str(estimate_exponent(SumAggregation, equal_moments(4), max_draws=16))


def test_a_float32_function_is_judged_by_its_own_rounding():
    def factory():
        aggregation = nn.SmoothSumAggregation(1, 64)
        return lambda batch: aggregation(batch.x.float(), batch.batch)

    exponent = estimate_exponent(factory, equal_moments(4))
    assert exponent.left_out > 0
    assert exponent.slope == pytest.approx(4, abs=0.2)


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3.5]))
def test_the_bias_integral_equals_a_fine_sum(seed, p):
    generator = torch.Generator().manual_seed(seed)
    values = (4 * torch.randn(7, 3, generator=generator, dtype=torch.float64)).round() / 2  # ties, and past the range
    signs = 2.0 * torch.randint(2, (7,), generator=generator, dtype=torch.float64) - 1
    biases = (torch.arange(4000.0).double() + 0.5) / 1000 - 2
    expected = ((values - biases[:, None, None]).relu() * signs[:, None]).sum(dim=1).abs().pow(p).mean(dim=0)
    torch.testing.assert_close(bias_moment(values, signs, 2.0, p), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("p", [1, 2, 4])
def test_relus_exponent_depends_on_the_norm(p):
    exponent = estimate_exponent(partial(nn.ReLUSumAggregation, 1, 4), plus_minus(), p=p, exact_readout=True)
    assert exponent.slope == pytest.approx((p + 1) / p, abs=1e-6)


def test_relumpnn_meets_its_lower_bound():
    exponent = estimate_exponent(
        partial(nn.ReluMPNN, 1, 64, 1, **LINEAR), eps_trees(1), exact_readout=True, max_draws=64
    )
    assert exponent.interval[0] >= 2


def test_your_own_family_and_a_repeatable_seed():
    family = Family.of("mine", [(torch.tensor([1.0, 5]), torch.tensor([1 + 2.0**-k, 5])) for k in range(1, 6)])
    np.testing.assert_allclose(family.distances, [2.0**-k for k in range(1, 6)])
    state = torch.get_rng_state()
    first, second = (estimate_exponent(partial(nn.SortAggregation, 1, 8, 2), family) for _ in range(2))
    assert first == second
    assert first.slope == pytest.approx(1)
    assert torch.equal(state, torch.get_rng_state())


def test_bad_input():
    with pytest.raises(HolderError, match=r"Pair 0 .* TMD of 0 at depth 1"):
        Family.of("shallow", [eps_trees(2).graphs[:2]], depth=1)
    with pytest.raises(HolderError, match="builds a new model"):
        estimate_exponent(SumAggregation(), plus_minus())
    with pytest.raises(HolderError, match="4 or more different distances"):
        estimate_exponent(SumAggregation, plus_minus([0.1, 0.2]))
    with pytest.raises(HolderError, match="ReLUSumAggregation"):
        estimate_exponent(SumAggregation, plus_minus(), exact_readout=True)


def test_a_model_cannot_change_the_family():
    batch = Batch.from_data_list(list(plus_minus().graphs))
    embed_batch(lambda batch: global_add_pool(batch.x.zero_(), batch.batch), batch)
    assert batch.x.abs().min() > 0


def test_a_label_on_one_side_of_a_pair_is_no_obstacle():
    x = torch.tensor([[1.0], [5.0]])
    pairs = [(Data(x, y=torch.tensor(1)), Data(x + 2.0**-k)) for k in range(1, 6)]
    assert estimate_exponent(SumAggregation, Family.of("mine", pairs)).slope == pytest.approx(1)
    with pytest.raises(HolderError, match=r"Only some graphs .* have pos"):
        Family.of("mine", [(Data(x, pos=x), Data(x + 1))])
