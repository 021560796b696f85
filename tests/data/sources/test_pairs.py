import networkx as nx
import numpy as np
import pytest
import torch

from holder.data.sources.pairs import FAMILIES, alignment_pairs
from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError


def pairs(family="erdos_renyi", train=200, **options):
    return alignment_pairs(family, train=train, val=3, test=3, **options).store


def unscrambled(store):
    """The first graphs, and the second under the first's labels."""
    first, second = store.adjacency.numpy()
    return first, np.stack([b[np.ix_(y, y)] for b, y in zip(second, store.y.numpy(), strict=True)])


@pytest.mark.parametrize("family", FAMILIES)
def test_noise_removes_and_adds_edges_at_the_stated_rates(family):
    first, second = unscrambled(pairs(family, noise=0.1))
    off_diagonal = ~np.eye(50, dtype=bool)
    assert first[:, off_diagonal].mean() == pytest.approx(0.2, abs=0.005)
    assert 1 - second[first].mean() == pytest.approx(0.1, abs=0.005)
    assert second[~first & off_diagonal].mean() == pytest.approx(0.1 * 0.2 / 0.8, abs=0.002)
    assert (second == second.swapaxes(1, 2)).all()
    assert not second[:, ~off_diagonal].any()


def test_without_noise_the_second_graph_is_a_relabelled_copy():
    store = pairs(noise=0)
    assert np.array_equal(*unscrambled(store))
    assert (store.y == torch.arange(50)).float().mean() == pytest.approx(1 / 50, abs=0.01)


@pytest.mark.parametrize(("nodes", "degree"), [(50, 10), (12, 3), (9, 6), (6, 5), (2, 1)])
def test_regular_graphs_are_regular(nodes, degree):
    assert (pairs("regular", 5, nodes=nodes, density=degree / nodes).adjacency[0].sum(-1) == degree).all()


def test_regular_graphs_have_forgotten_their_start():
    ours = pairs("regular").adjacency[0].double()
    theirs = torch.tensor(np.array([nx.to_numpy_array(nx.random_regular_graph(10, 50, seed)) for seed in range(60)]))
    triangles = [float((a @ a * a).sum((1, 2)).mean()) / 6 for a in (ours, theirs)]
    assert triangles[0] == pytest.approx(triangles[1], rel=0.04)
    assert ours.diagonal(1, 1, 2).mean() == pytest.approx(10 / 49, abs=0.015)


def test_a_seed_decides_the_pairs_and_the_splits_are_independent():
    assert pairs().digest() == pairs().digest() != pairs(seed=1).digest()
    many, few = pairs().adjacency, pairs(train=7).adjacency
    assert torch.equal(many[:, -6:], few[:, -6:])
    assert torch.equal(many[:, :7], few[:, :7])
    assert len(many[0].flatten(1).unique(dim=0)) == 206


def test_a_batch_holds_the_first_graphs_then_the_second():
    store, chosen = pairs(nodes=7, density=0.4), torch.tensor([5, 0, 9])
    batch = store.cut(chosen)
    edge_index = torch.block_diag(*store.adjacency[:, chosen].flatten(0, 1)).nonzero().T.flip(0)
    expected = PreparedGraph.from_edge_index(edge_index, 42)
    for name in ("ptr", "index", "source", "source_ptr", "source_elements"):
        assert torch.equal(getattr(batch.edges, name), getattr(expected, name))
    assert batch.nodes.ptr.tolist() == list(range(0, 43, 7))
    assert torch.equal(batch.y, store.y[chosen])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "regular", "nodes": 15}, "degree 3 on 15 nodes"),
        ({"family": "er"}, "Unknown family"),
        ({"density": 1}, "strictly between"),
        ({"density": 0.8, "noise": 0.5}, "between 0 and 0.25"),
        ({"nodes": 10**5}, "GB of memory"),
    ],
)
def test_impossible_settings_are_refused(options, message):
    with pytest.raises(HolderError, match=message):
        alignment_pairs(**options)
