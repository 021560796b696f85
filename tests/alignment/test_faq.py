import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holder.alignment.decoding import decode, kept_edges
from holder.alignment.faq import BASELINES, convex_relaxation, degree_profiles, refine
from holder.data.sources.pairs import alignment_pairs
from holder.support.errors import HolderError


def pair(seed=0, **options):
    store = alignment_pairs(train=1, val=0, test=0, seed=seed, **options).store
    return *store.adjacency[:, 0].double().numpy(), store.y[0].numpy()


@given(st.integers(1, 4), st.integers(0, 999))
def test_decoding_finds_the_best_one_to_one_mapping(n, seed):
    scores = np.random.default_rng(seed).normal(size=(n, n))
    best = max(itertools.permutations(range(n)), key=lambda p: sum(scores[i, j] for i, j in enumerate(p)))
    assert decode(scores).tolist() == list(best)


def test_scores_that_are_not_finite_are_refused():
    with pytest.raises(HolderError, match="not finite"):
        decode(np.full((2, 2), np.nan))


@pytest.mark.parametrize("baseline", BASELINES.values(), ids=BASELINES)
def test_a_graph_aligned_with_itself_keeps_every_edge(baseline):
    a, _, _ = pair()
    assert kept_edges(a, a, baseline(a, a)).sum() == a.sum()


@pytest.mark.parametrize("name", ["degree_profiles", "convex"])
def test_good_starts_recover_a_noisy_pair(name):
    a, b, truth = pair(noise=0.03)
    assert BASELINES[name](a, b).tolist() == truth.tolist()


def test_refinement_completes_a_half_right_mapping_of_regular_graphs():
    a, b, truth = pair(family="regular")
    start = np.hstack([truth[:25], np.roll(truth[25:], 1)])
    assert refine(a, b, start).tolist() == truth.tolist()


@given(st.integers(0, 999))
def test_refinement_never_loses_edges(seed):
    a, b, start = pair(seed, nodes=12, density=0.4, noise=0.5)
    assert kept_edges(a, b, refine(a, b, start)).sum() >= kept_edges(a, b, start).sum()


@pytest.mark.parametrize(("nodes", "density"), [(20, 0.3), (210, 0.02)])
def test_the_relaxation_descends_and_stays_doubly_stochastic(nodes, density):
    a, b, _ = pair(nodes=nodes, density=density)
    plans = [convex_relaxation(a, b, steps) for steps in (0, 1, 3, 10)]
    assert (np.diff([np.square(a @ plan - plan @ b).sum() for plan in plans]) < 0).all()
    np.testing.assert_allclose([plans[-1].sum(0), plans[-1].sum(1)], 1)
    assert plans[-1].min() >= 0


@given(st.integers(0, 999))
def test_degree_profiles_are_quantiles_of_the_neighbours_degrees(seed):
    a, _, _ = pair(seed, nodes=12)
    degrees = a.sum(1)
    plain = [[row.sum(), *np.quantile(degrees[row > 0] if row.any() else [0], np.linspace(0, 1, 11))] for row in a]
    np.testing.assert_allclose(degree_profiles(a), np.log1p(plain))
