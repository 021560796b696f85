import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holder.alignment import assignment, relaxation
from holder.alignment import clock as clocks
from holder.alignment.belief import NoiseModel, log_sum_of_others, propagate
from holder.alignment.climbing import anneal, combine, sparse_faq
from holder.alignment.clock import Clock
from holder.alignment.decoding import decode
from holder.alignment.faq import BASELINES, convex_relaxation, faq
from holder.alignment.limits import METHODS
from holder.alignment.pair import Pair
from holder.alignment.relaxation import relax
from holder.alignment.search import STARTS, search, suitable_starts
from holder.data.sources.pairs import alignment_pairs

seeds = st.integers(0, 999)


def noisy_pair(nodes, degree, noise, seed=0):
    store = alignment_pairs(nodes=nodes, density=degree / nodes, noise=noise, train=1, val=0, test=0, seed=seed).store
    return Pair(*store.adjacency[:, 0].numpy()), store.y[0].numpy()


@pytest.mark.parametrize("degree", [4, 12, 50])
def test_one_step_rule_solves_the_relaxation_at_any_degree(degree):
    pair, truth = noisy_pair(100, degree, 0.05)
    a, b, plan = pair.a.dense * 1.0, pair.b.dense * 1.0, relax(pair, Clock())
    ours, frank_wolfe = (np.square(a @ each - each @ b).sum() for each in (plan, convex_relaxation(a, b)))
    assert ours < frank_wolfe
    np.testing.assert_allclose([plan.sum(0), plan.sum(1)], 1, atol=0.02)
    assert (decode(plan) == truth).mean() > 0.9


def test_sparse_and_dense_products_give_one_relaxation(monkeypatch):
    pair, _ = noisy_pair(60, 4, 0.1)
    sparse = relax(pair, Clock(), 20)
    monkeypatch.setattr(relaxation, "_DENSE", 0)
    np.testing.assert_allclose(sparse, relax(pair, Clock(), 20), atol=1e-4)


def test_sparse_faq_is_scipys_but_for_ties():
    """Rounding decides between permutations that are equally good, and the two may then part."""
    kept = []
    for seed in range(40):
        pair, _ = noisy_pair(20, 8, 0.3, seed)
        start = np.random.default_rng(seed).random((20, 20))
        for _ in range(30):
            start /= start.sum(0)
            start /= start.sum(1, keepdims=True)
        ours, scipys = sparse_faq(pair, start, Clock()), faq(pair.a.dense * 1.0, pair.b.dense * 1.0, start)
        kept.append((pair.kept(ours), pair.kept(scipys), (ours == scipys).all()))
    ours, scipys, same = np.mean(kept, axis=0)
    assert ours == pytest.approx(scipys, rel=0.01)
    assert same > 0.7


@given(seeds)
def test_a_combination_is_a_mapping_as_good_as_both(seed):
    (pair, truth), rng = noisy_pair(40, 2, 0.1, seed), np.random.default_rng(seed)
    first, second = truth.copy(), truth.copy()
    for mapping in (first, second, first, second):
        nodes = rng.choice(40, 3, replace=False)
        mapping[nodes] = mapping[np.roll(nodes, 1)]
    both = combine(pair, first, second)
    assert sorted(both) == list(range(40))
    assert pair.kept(both) >= max(pair.kept(first), pair.kept(second))


def test_a_combination_takes_the_better_parts_and_no_change_that_gains_nothing():
    paths = nx.to_numpy_array(nx.disjoint_union_all([nx.path_graph(3)] * 3))
    first, second = np.array([1, 0, 2, 3, 4, 5, 6, 7, 8]), np.array([0, 1, 2, 4, 3, 5, 8, 7, 6])
    assert combine(Pair(paths, paths), first, second).tolist() == list(range(9))


def test_annealing_repairs_a_mapping():
    pair, truth = noisy_pair(60, 6, 0.05)
    start = np.hstack([truth[:40], np.roll(truth[40:], 1)])
    assert pair.kept(anneal(pair, start, Clock(), np.random.default_rng(0))) >= pair.kept(truth) > pair.kept(start)


def test_belief_aligns_sparse_graphs_on_which_faq_fails():
    pair, truth = noisy_pair(200, 4, 0.22)
    assert (propagate(pair, Clock()) == truth).mean() > 0.8
    assert (BASELINES["degree_profiles"](pair.a.dense * 1.0, pair.b.dense * 1.0) == truth).mean() < 0.3


def test_belief_takes_hubs():
    a = nx.to_numpy_array(nx.barabasi_albert_graph(120, 3, 0))
    lost = np.triu(np.random.default_rng(0).random(a.shape) < 0.1)
    truth = np.arange(120)[::-1]
    assert a.sum(1).max() > 30
    assert (propagate(Pair(a, (a * ~(lost | lost.T))[::-1, ::-1]), Clock()) == truth).mean() > 0.9


@pytest.mark.parametrize("noise", [0.1, 0.3])
def test_the_noise_is_estimated_from_the_edges_kept(noise):
    pair, truth = noisy_pair(300, 20, noise)
    model = NoiseModel.estimated(pair, pair.kept(truth))
    p = 20 / 300
    gained = noise * p / (1 - p)
    assert model.noise == pytest.approx(noise / (1 - p), abs=0.02)
    assert 1 + model.reward == pytest.approx((1 - noise) * (1 - gained) / (noise * gained), rel=0.3)


@given(seeds)
def test_the_sum_of_the_others(seed):
    logs = np.random.default_rng(seed).normal(900, 2, (3, 4))
    plain = [[np.logaddexp.reduce(np.delete(row, column)) for column in range(4)] for row in logs]
    np.testing.assert_allclose(log_sum_of_others(logs, axis=1), plain)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_empty_complete_and_lopsided_graphs(method):
    graphs = [nx.empty_graph(12), nx.complete_graph(12), nx.star_graph(11), nx.path_graph(12)]
    for first, second in [*itertools.product(graphs, repeat=2), [nx.empty_graph(1)] * 2]:
        pair = Pair(nx.to_numpy_array(first), nx.to_numpy_array(second))
        mapping = search(pair, method, Clock())[1]
        assert sorted(mapping) == list(range(pair.n))
        assert pair.kept(mapping) == (2 if {first, second} == set(graphs[2:]) else pair.most_kept)


def test_auto_tries_what_it_can_afford_and_keeps_the_best():
    assert suitable_starts(noisy_pair(600, 20, 0)[0]) == ["degree_profiles", "convex"]
    pair, kept = noisy_pair(60, 4, 0.3)[0], {}
    name, mapping = search(pair, "auto", Clock(), kept.__setitem__)
    assert list(kept) == list(STARTS) == list(METHODS[1:])
    assert pair.kept(mapping) >= kept[name] == max(kept.values())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [0.5, 10, 60])
def test_no_step_begins_after_the_time_limit(monkeypatch, method, limit):
    """Here each step takes one second."""
    steps = []
    monkeypatch.setattr(clocks, "monotonic", lambda: len(steps))
    pair, clock = noisy_pair(40, 4, 0.3)[0], Clock(limit, lambda *step: steps.append(step))
    mapping = search(pair, method, clock)[1]
    assert (len(steps), clock.stopped) == (int(limit) + 1, True)
    assert sorted(mapping) == list(range(40))


def test_a_search_that_is_stopped_gives_what_it_has_found(monkeypatch):
    steps = []
    monkeypatch.setattr(clocks, "monotonic", lambda: len(steps))
    pair, truth = noisy_pair(60, 12, 0.02)
    assert (search(pair, "convex", Clock(150, lambda *step: steps.append(step)))[1] == truth).all()
    assert steps[-1] == ("Convex relaxation", 150, 400)


@pytest.mark.parametrize("seed", range(3))
def test_an_assignment_is_exact_if_there_is_time_and_else_made_in_blocks(monkeypatch, seed):
    rng, blocks = np.random.default_rng(seed), []
    truth, noise = rng.permutation(50), rng.random((50, 50))
    monkeypatch.setattr(assignment, "_SECONDS_A_STEP", 1e-4)  # so 50 nodes take 12.5 s
    assert (assignment.assign(noise, clock := Clock(100)) == decode(noise)).all() and not clock.stopped
    monkeypatch.setattr(assignment, "decode", lambda scores: blocks.append(len(scores)) or decode(scores))
    assert sorted(assignment.assign(noise, clock := Clock(1))) == list(range(50)) and clock.stopped
    assert max(blocks) == 4
    assert (assignment.assign(noise + np.eye(50)[truth], Clock(1)) == truth).all()
