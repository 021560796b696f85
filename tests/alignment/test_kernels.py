"""Each kernel equals its reference."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holder.alignment.kernels import matchings
from holder.alignment.kernels.commutator import commutator
from holder.alignment.kernels.neighbours import Neighbours
from holder.alignment.kernels.swaps import swap_partners
from holder.alignment.pair import Pair
from tests.alignment import reference

seeds = st.integers(0, 999)


def random_pair(rng, n, density):
    upper = np.triu(rng.random((2, n, n)) < density, 1)
    return Pair(*(upper | upper.swapaxes(1, 2)))


def assert_rounds_are_equal(a, b, rng, reward):
    ratios = rng.random((len(a.end), len(b.end)), np.float32)
    odds = np.exp(rng.normal(0, 4, (len(a.degrees), len(b.degrees))))
    fast, plain = (twin.matching_round(a, b, ratios, odds, reward) for twin in (matchings, reference))
    np.testing.assert_allclose(fast.ratios, plain.ratios, rtol=1e-5)
    np.testing.assert_allclose(fast.log_sums, plain.log_sums, rtol=1e-7, atol=1e-12)


@given(seeds, st.integers(1, 40))
def test_the_commutator(seed, n):
    rng = np.random.default_rng(seed)
    pair, x = random_pair(rng, n, rng.random()), rng.random((n, n), np.float32)
    fast = commutator(pair.a.neighbours, pair.b.neighbours, x)
    np.testing.assert_allclose(fast, pair.a.dense @ x - x @ pair.b.dense, atol=1e-4)


@given(seeds, st.integers(1, 7), st.sampled_from([0.5, 1e3, 1e8]))
def test_a_round_of_belief_propagation(seed, n, reward):
    rng = np.random.default_rng(seed)
    pair = random_pair(rng, n, 0.35)
    assert_rounds_are_equal(pair.a.neighbours, pair.b.neighbours, rng, reward)


@pytest.mark.parametrize("leaves", [(2, 18), (18, 2), (8, 9), (30, 17)])
def test_a_round_on_hubs_and_on_more_nodes_of_one_degree_than_a_vector_holds(leaves):
    a, b = (Neighbours.of(nx.to_numpy_array(nx.star_graph(count))) for count in leaves)
    assert_rounds_are_equal(a, b, np.random.default_rng(0), 100.0)


def test_the_largest_exact_sum_counts_the_matchings_of_a_complete_bipartite_graph():
    star = Neighbours.of(nx.to_numpy_array(nx.star_graph(7)))
    out = matchings.matching_round(star, star, np.ones((14, 14), np.float32), np.ones((8, 8)), 2.0)
    assert np.exp(out.log_sums[0, 0]) == pytest.approx(130922)  # Σ_k C(7, k)²·k!
    np.testing.assert_allclose(out.ratios[:7, :7], 13327 / 130922, rtol=1e-6)


@given(seeds)
def test_the_approximation_is_exact_for_one_row_and_close_for_small_weights(seed):
    rng = np.random.default_rng(seed)
    for weights, tolerance in ((10 * rng.random((1, 5)), 1e-9), (0.2 * rng.random((4, 4)), 0.01)):
        for close, exact in zip(reference.bethe_sums(weights), reference.exact_sums(weights), strict=True):
            np.testing.assert_allclose(close, exact, rtol=tolerance)


@given(seeds, st.integers(1, 12))
def test_swaps(seed, n):
    rng = np.random.default_rng(seed)
    pair, start = random_pair(rng, n, 0.3), rng.permutation(n)
    steps, mapping, inverse = (rng.random((60, 3)), -rng.standard_exponential(60)), start.copy(), start.argsort()
    change = swap_partners(pair.a.neighbours, pair.b.neighbours, pair.b.dense, mapping, inverse, *steps)
    assert mapping.tolist() == reference.swap_partners(pair.a.dense, pair.b.dense, start, *steps).tolist()
    assert inverse.tolist() == mapping.argsort().tolist()
    assert change == pair.kept(mapping) - pair.kept(start)
