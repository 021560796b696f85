import networkx as nx
import pytest
import torch

from holder.data.sources.synthetic import eps_tree_pair, eps_trees, equal_moment_pair, equal_moments, relu_blind_pair
from holder.distances import tmd
from holder.support.errors import HolderError


@pytest.mark.parametrize(("height", "nodes"), [(2, 3), (3, 11), (4, 43), (5, 171)])
def test_eps_trees_are_trees_of_the_papers_size(height, nodes):
    for label, tree in enumerate(eps_tree_pair(height, 1e-12, torch.float64)):
        assert (len(tree.x), tree.y.item(), tree.x[0].item()) == (nodes, label, 1)
        assert tree.is_undirected() and nx.is_tree(nx.Graph(tree.edge_index.T.tolist()))
        assert (tree.x != 1).sum() == 2 * 4 ** (height - 2)


def test_the_pairs_first_differ_at_the_stated_depth():
    trees, blind = eps_tree_pair(4, 0.125, torch.float64), relu_blind_pair(0.125, torch.float64)
    assert [tmd(*trees, depth=depth) for depth in (1, 2, 3)] == pytest.approx([0, 8 * 0.125, 48 * 0.125])
    assert [tmd(*blind, depth=depth, blank=0) for depth in (1, 2)] == pytest.approx([0, 4 * 0.125])


@pytest.mark.parametrize(("n", "w1"), [(2, 2), (4, 2.8284), (8, 3.3636), (16, 3.6680)])
def test_all_moments_below_n_are_equal(n, w1):
    x, y = equal_moment_pair(n, dtype=torch.float64)
    gaps = [abs((x**k).sum() - (y**k).sum()).item() for k in range(1, n + 1)]
    assert gaps == pytest.approx([0] * (n - 1) + [n], abs=1e-7)
    assert (x.sort(0).values - y.sort(0).values).abs().sum() == pytest.approx(w1, abs=1e-4)


def test_datasets_keep_each_pair_adjacent_in_one_unit():
    trees, sets = eps_trees(pairs=3), equal_moments(4, outliers=True, pairs=3)
    for dataset in (trees, sets):
        assert dataset.units.tolist() == [0, 0, 1, 1, 2, 2] and dataset.store.y.tolist() == [0, 1] * 3
    assert [trees.store.graph(i).x.max().item() for i in (0, 2, 4)] == pytest.approx([1.2, 2.1, 3])
    assert sets.store.max_degree == 0
    assert sorted(sets.store.graph(5).x[:, 0].tolist()) == pytest.approx([-2, -0.1, -0.1, 0.1, 0.1, 2])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: eps_trees(height=1), "from 2 to 10"),
        (lambda: eps_trees(height=40), "from 2 to 10"),
        (lambda: eps_trees(pairs=0), "at least 1"),
        (lambda: eps_trees(pairs=10**12), "GB of memory"),
        (lambda: equal_moments(6), "power of 2"),
        (lambda: relu_blind_pair(0.5), "eps < 0.5"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(HolderError, match=message):
        make()
