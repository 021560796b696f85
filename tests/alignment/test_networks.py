import networkx as nx
import numpy as np
import pytest
import torch

from holder.alignment import isomorphism
from holder.alignment.limits import METHODS
from holder.alignment.networks import align_networks, rewired
from holder.alignment.scoring import score_networks
from holder.data.user.readers.network import Network, read_network
from holder.nn.models.dense.fgnn import FGNN
from holder.nn.models.siamese import Siamese
from holder.support.errors import HolderError


def network(graph, seed=0):
    """The graph under its own names, with its nodes in a random order."""
    nodes = list(graph)
    nodes = [nodes[i] for i in np.random.default_rng(seed).permutation(len(nodes))]
    edges = np.argwhere(np.triu(nx.to_numpy_array(graph, nodes))).T
    return Network([str(node) for node in nodes], edges)


def edges_kept_by_name(first, second, rows):
    partner = {row["source"]: row["target"] for row in rows}
    second = nx.relabel_nodes(second, str)
    return sum(second.has_edge(partner[str(u)], partner[str(v)]) for u, v in first.edges)


SYMMETRIC = {
    "one node": nx.empty_graph(1),
    "no edges": nx.empty_graph(4),
    "cycles": nx.disjoint_union_all(map(nx.cycle_graph, (3, 3, 6, 12))),
    "grid": nx.grid_2d_graph(6, 6),
    "tree": nx.balanced_tree(3, 3),
    "regular": nx.random_regular_graph(4, 40, 0),
    "strongly regular": nx.line_graph(nx.complete_graph(7)),
}


@pytest.mark.parametrize("graph", SYMMETRIC.values(), ids=SYMMETRIC)
def test_a_relabelled_copy_keeps_every_edge(graph):
    alignment = align_networks(network(graph), network(graph, 1))
    assert alignment.edges_kept == edges_kept_by_name(graph, graph, alignment.rows()) == len(graph.edges)


@pytest.mark.parametrize("work", [0, 10**7])
def test_graphs_that_only_look_alike_fall_back_to_faq(monkeypatch, work):
    monkeypatch.setattr(isomorphism, "_WORK", work)
    triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    alignment = align_networks(network(nx.cycle_graph(6)), network(triangles))
    assert alignment.method != "isomorphism"
    assert sorted(alignment.mapping) == list(range(6))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("larger_first", [True, False])
def test_every_node_of_the_smaller_graph_gets_a_partner(method, larger_first):
    large = nx.gnp_random_graph(40, 0.25, 0)
    small = large.subgraph(range(38))
    graphs = (large, small) if larger_first else (small, large)
    alignment = align_networks(network(graphs[0]), network(graphs[1], 1), method=method)
    rows = alignment.rows()
    partners = [row["target"] for row in rows if row["target"] is not None]
    assert (len(rows), len(partners), len(set(partners))) == (len(graphs[0]), 38, 38)
    assert alignment.edges_kept == edges_kept_by_name(*graphs, rows)
    if method == "auto":
        assert alignment.edges_kept == len(small.edges)
        assert sum(row["target"] == row["source"] for row in rows) >= 37  # node 0 fits node 39 as well as itself


def test_listing_the_nodes_in_one_order_does_not_give_the_mapping_away():
    graph = nx.random_regular_graph(4, 60, 0)
    noisy = nx.double_edge_swap(graph.copy(), 12, seed=0)  # still regular, so degrees say nothing
    mapping = align_networks(network(graph), network(noisy), method="degree_profiles").mapping
    assert (mapping == np.arange(60)).mean() < 0.3


def test_nodes_that_1_wl_confuses_are_marked():
    fork = nx.Graph([("a", "hub"), ("b", "hub"), ("hub", "neck"), ("neck", "tail")])
    rows = align_networks(network(fork), network(fork, 1)).rows()
    assert {row["source"]: row["source_lookalikes"] for row in rows if row["ambiguous"]} == {"a": 1, "b": 1}


def test_scores_decide_the_start():
    graph = nx.random_regular_graph(6, 30, 0)
    source, target = network(graph.subgraph(range(29))), network(graph, 1)
    scores = np.equal.outer(source.names, target.names) - 5.0
    assert all(row["source"] == row["target"] for row in align_networks(source, target, scores=scores).rows())
    with pytest.raises(HolderError, match="only one"):
        align_networks(source, target, scores=scores, method="convex")


def test_a_models_scores_do_not_depend_on_the_order_of_nodes():
    torch.manual_seed(0)
    model, graph = Siamese(FGNN(1, 8, 2, readout=None)).double(), nx.karate_club_graph()
    path, one, other = network(nx.path_graph(5)), network(graph), network(graph, 1)
    first, second = (score_networks(model, path, g)[:, np.argsort(g.names)] for g in (one, other))
    assert first.shape == (5, 34)
    np.testing.assert_allclose(first, second)


def test_graphs_past_the_limit_are_refused():
    large = Network([str(i) for i in range(5001)], np.zeros((2, 0), int))
    with pytest.raises(HolderError, match="limited to 5,000 nodes, not 5,001"):
        align_networks(network(nx.path_graph(3)), large)


def test_belief_is_refused_past_its_limit_on_edges():
    dense = Network([str(i) for i in range(150)], np.stack(np.triu_indices(150, 1)))
    with pytest.raises(HolderError, match=r"100,000,000 pairs, not 11,175 × 11,175. Use --method convex"):
        align_networks(dense, dense, method="belief")


def test_a_rewired_copy_keeps_the_degrees_and_few_edges():
    original = network(nx.barabasi_albert_graph(200, 2, 0))
    copy = rewired(original)
    assert np.bincount(copy.edges.ravel()).tolist() == np.bincount(original.edges.ravel()).tolist()
    assert len(set(zip(*copy.edges, strict=True)) & set(zip(*original.edges, strict=True))) < 60


def test_yeast_keeps_more_edges_than_published(mirror):
    yeast = read_network(mirror / "alignment" / "yeast0_Y2H1.txt")
    noisy = network(nx.read_edgelist(mirror / "alignment" / "yeast25_Y2H1.txt"))
    assert yeast.edges.shape[1] == 8323
    assert align_networks(yeast, noisy).edges_kept > 8306
