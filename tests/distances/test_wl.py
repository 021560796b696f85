from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from holder.distances import wl
from holder.distances.wl import wl_classes, wl_colours, wl_equivalent
from holder.support.errors import HolderError


def data(graph, **features):
    edges = torch.tensor(list(nx.convert_node_labels_to_integers(graph).to_directed().edges), dtype=torch.long)
    return Data(edge_index=edges.reshape(-1, 2).T, num_nodes=len(graph), **features)


HEXAGON = data(nx.cycle_graph(6))
TRIANGLES = data(nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)))


def small_graphs(seed):
    """Directed multigraphs with loops and features, each with a relabelled copy, and some regular graphs."""
    rng = np.random.default_rng(seed)
    graphs = [HEXAGON, TRIANGLES, *(data(nx.random_regular_graph(3, 8, seed + k)) for k in range(3))]
    graphs = [Data(torch.ones(g.num_nodes, 1), g.edge_index, torch.ones(g.num_edges, 1)) for g in graphs]
    for _ in range(12):
        n = int(rng.integers(0, 5))
        m = int(rng.integers(0, 4)) if n else 0
        x, attributes = (torch.tensor(rng.random((rows, 1)) < 0.9).float() for rows in (n, m))
        edges, order = torch.tensor(rng.integers(max(n, 1), size=(2, m))), torch.tensor(rng.permutation(n))
        graphs += [Data(x, edges, attributes), Data(x[order.argsort()], order[edges].flip(1), attributes.flip(0))]
    return graphs


def plain_classes(graphs, test, depth):
    """The definitions, with a dictionary of names."""
    names, classes = {}, {}

    def name(*parts):
        return names.setdefault(parts, len(names))

    def histogram(graph):
        nodes, x = range(graph.num_nodes), graph.x.flatten().tolist()
        edges = list(zip(*graph.edge_index.tolist(), graph.edge_attr.flatten().tolist(), strict=True))
        if test == "1-wl":
            c = {i: name(x[i]) for i in nodes}
            for _ in range(depth):
                c = {i: name(c[i], *sorted((c[s], a) for s, t, a in edges if t == i)) for i in nodes}
        else:
            link = {(i, j): tuple(sorted(a for *ends, a in edges if ends == [i, j])) for i in nodes for j in nodes}
            c = {(i, j): name(i == j, x[i], x[j], link[i, j], link[j, i]) for i, j in link}
            for _ in range(depth):
                c = {(i, j): name(c[i, j], *sorted((c[i, k], c[k, j]) for k in nodes)) for i, j in c}
        return frozenset(Counter(c.values()).items())

    return [classes.setdefault(histogram(graph), len(classes)) for graph in graphs]


@given(st.integers(0, 10**6), st.sampled_from(wl.TESTS), st.sampled_from([0, 1, 2, None]))
def test_classes_follow_the_definition(seed, test, depth):
    graphs = small_graphs(seed)
    expected = plain_classes(graphs, test, 8 if depth is None else depth)
    assert wl_classes(graphs, test=test, depth=depth).tolist() == expected


@pytest.mark.parametrize("depth", [1, None])
def test_colliding_fingerprints_change_nothing(monkeypatch, depth):
    monkeypatch.setattr(wl, "_FINGERPRINT_RANGE", 2)
    for seed in range(4):
        graphs = small_graphs(seed)
        assert wl_classes(graphs, test="3-wl", depth=depth).tolist() == plain_classes(graphs, "3-wl", depth or 8)


def test_the_hierarchy():
    assert wl_equivalent(HEXAGON, TRIANGLES) is True
    assert wl_equivalent(HEXAGON, TRIANGLES, test="3-wl") is False
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    steps = [(0, 1), (1, 0), (1, 1)]
    shrikhande = nx.Graph(((i, j), ((i + a) % 4, (j + b) % 4)) for i, j in rook for a, b in steps)
    assert not nx.is_isomorphic(rook, shrikhande)
    assert wl_equivalent(data(rook), data(shrikhande), test="3-wl")


def test_features_are_compared_as_numbers():
    def marked(value):
        return data(nx.path_graph(2), x=torch.tensor([value, 1]))

    graphs = [marked(0.0), marked(-0.0), marked(0), marked(1e-30), marked(1), data(nx.path_graph(2))]
    assert wl_classes(graphs).tolist() == [0, 0, 0, 1, 2, 2]


def test_node_colours_of_a_path_are_its_mirror_pairs():
    colours = wl_colours(data(nx.path_graph(7)).edge_index.numpy(), np.zeros(7, int))
    assert colours.tolist() == colours[::-1].tolist()
    assert len(set(colours)) == 4


def test_bad_input_is_refused():
    with pytest.raises(HolderError, match="Unknown test '2-wl'"):
        wl_equivalent(HEXAGON, TRIANGLES, test="2-wl")
    with pytest.raises(HolderError, match="differ in width"):
        wl_equivalent(HEXAGON, data(nx.cycle_graph(6), x=torch.ones(6, 2)))
    with pytest.raises(HolderError, match="Graph 1 has 2 nodes"):
        wl_equivalent(HEXAGON, Data(edge_index=HEXAGON.edge_index, num_nodes=2))
    with pytest.raises(HolderError, match="Graph 1 has an adjacency matrix"):
        wl_equivalent(Data(num_nodes=2), Data(adj_t=torch.eye(2).to_sparse(), num_nodes=2))
    with pytest.raises(HolderError, match="Graph 1 is a Graph"):
        wl_equivalent(HEXAGON, nx.cycle_graph(6))
    with pytest.raises(HolderError, match="up to 2,000 nodes"):
        wl_equivalent(Data(num_nodes=2001), Data(num_nodes=2001), test="3-wl")
