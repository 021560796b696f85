import itertools

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from holder.data.sources.synthetic import eps_tree_pair, relu_blind_pair
from holder.data.sources.tu import load_tu
from holder.distances import BlankFeatureWarning, tmd, tmd_matrix, tmd_nearest, tmd_pairs, tree_mover
from holder.distances.bounds import signatures
from holder.distances.tmd_kernels import Scratch, _assign
from holder.distances.wl import wl_classes
from holder.support.errors import HolderError
from tests.distances.plain import plain_tmd

seeds = st.integers(0, 10**6)
norms = st.sampled_from([1, 2, 3, np.inf])


def graph(network, feature=1.0):
    edges = torch.tensor(list(network.to_directed().edges), dtype=torch.long).reshape(-1, 2).T
    return Data(torch.full((len(network), 1), feature), edges)


def random_graphs(seed, count, few_features):
    """Directed, with loops, repeated edges and isolated nodes."""
    rng = np.random.default_rng(seed)
    graphs = []
    for size in rng.integers(1, 8, count):
        x = rng.integers(1, 3, (size, 2)).astype(float) if few_features else rng.normal(size=(size, 2))
        graphs.append(Data(torch.tensor(x), torch.tensor(rng.integers(size, size=(2, rng.integers(3 * size))))))
    for g in graphs:
        shape = (g.num_edges, 2)
        g.edge_attr = torch.tensor(
            rng.integers(2, size=shape).astype(float) if few_features else rng.normal(size=shape)
        )
    return graphs


@given(seeds, st.integers(0, 30), st.integers(0, 5), st.booleans())
def test_the_solver_finds_scipys_optimum(seed, rows, extra, ties):
    rng = np.random.default_rng(seed)
    shape = (rows, rows + extra)
    cost = rng.integers(-2, 3, shape).astype(float) if ties else rng.normal(size=shape)
    scratch = Scratch.of(rows + extra)
    _assign(cost.ravel(), *shape, scratch.reals, scratch.links)
    columns = scratch.links[0, :rows]
    assert len(set(columns)) == rows
    assert cost[np.arange(rows), columns].sum() == pytest.approx(cost[linear_sum_assignment(cost)].sum(), abs=1e-9)


@pytest.mark.parametrize("edges", [False, True])
@given(seeds, st.integers(0, 3), st.booleans(), norms, st.sampled_from([0, 20, 200, 10**6]))
def test_equals_the_plain_version_whichever_tables_are_shared(edges, seed, depth, few_features, p, largest_table):
    graphs = random_graphs(seed, 4, few_features)
    options = {"depth": depth, "p": p, "weights": [0.5, 2, 1.25][:depth], "blank": [0.25, -1], "edge_features": edges}
    expected = [[plain_tmd(g, h, **options) for h in graphs] for g in graphs]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree_mover, "_LARGEST_SHARED_TABLE", largest_table)
        patch.setattr(tree_mover, "_LARGEST_FEATURE_TABLE", largest_table)
        patch.setattr(tree_mover, "_TASK", 30)
        np.testing.assert_allclose(tmd_matrix(graphs, **options), expected, rtol=0, atol=1e-9)
        np.testing.assert_allclose(tmd_matrix(graphs[:1], graphs, **options), expected[:1], rtol=0, atol=1e-9)
        assert tmd(graphs[2], graphs[1], **options) == pytest.approx(expected[2][1], abs=1e-9)


@pytest.mark.parametrize("edges", [False, True])
def test_equals_the_plain_version_on_molecules(mirror, edges):
    store = load_tu("MUTAG").store
    graphs = [store.graph(place) for place in range(len(store))]
    matrix = tmd_matrix(graphs, depth=3, edge_features=edges)
    for i, j in np.random.default_rng(0).integers(len(graphs), size=(6, 2)):
        assert matrix[i, j] == pytest.approx(plain_tmd(graphs[i], graphs[j], depth=3, edge_features=edges), abs=1e-9)


@given(seeds, st.integers(0, 3), st.booleans())
def test_is_a_pseudometric_that_is_zero_exactly_where_wl_fails(seed, depth, edges):
    graphs = random_graphs(seed, 12, few_features=True)
    graphs += [g.subgraph(torch.arange(g.num_nodes).flip(0)) for g in graphs[:3]]
    graphs += [Data(g.x, g.edge_index, g.edge_attr.flip(0)) for g in graphs[:3]]
    d = tmd_matrix(graphs, depth=depth, edge_features=edges)
    classes = wl_classes(graphs if edges else [Data(g.x, g.edge_index) for g in graphs], depth=depth)
    assert d.dtype == np.float64
    assert (d == d.T).all()
    assert (d >= 0).all()
    assert ((d == 0) == (classes[:, None] == classes)).all()
    assert (d[:, None] <= d[:, :, None] + d + 1e-9).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_edge_features_of_zeros_change_nothing(dtype):
    graphs = [Data(g.x, g.edge_index, torch.zeros(g.num_edges, 3, dtype=dtype)) for g in random_graphs(0, 8, False)]
    assert (tmd_matrix(graphs, depth=3, edge_features=True) == tmd_matrix(graphs, depth=3)).all()


def test_an_edge_counts_once_in_each_tree_that_holds_it():
    def bond(value):
        return Data(torch.ones(2, 1), torch.tensor([[0, 1], [1, 0]]), torch.tensor([value, value]))

    assert [tmd(bond(1.0), bond(4.0), depth=depth, edge_features=True) for depth in range(3)] == [0, 6, 12]
    assert tmd(bond(4.0), Data(torch.ones(2, 1)), depth=1, edge_features=True) == 2 * (1 + 4)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_categories_of_edges_are_compared_one_hot_and_the_blank_is_category_0(p):
    codes = [Data(g.x, g.edge_index, (g.edge_attr.abs() * 2).long() % 3) for g in random_graphs(0, 5, False)]
    blank = F.one_hot(torch.tensor(0), 3)
    one_hot = [Data(g.x, g.edge_index, (F.one_hot(g.edge_attr, 3) - blank).flatten(1).float()) for g in codes]
    options = {"depth": 2, "p": p, "edge_features": True}
    np.testing.assert_allclose(tmd_matrix(codes, **options), tmd_matrix(one_hot, **options))


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_encodings_are_further_coordinates_beside_categories(p):
    torch.manual_seed(0)
    graphs = [Data(g.x.long(), g.edge_index, pe=torch.rand(g.num_nodes, 2, 2)) for g in random_graphs(0, 5, True)]
    graphs[0].pe[0, 1, 1] = torch.nan
    joined = [Data(torch.cat([F.one_hot(g.x, 3), g.pe.nan_to_num()], 2).flatten(1), g.edge_index) for g in graphs]
    np.testing.assert_allclose(tmd_matrix(graphs, depth=2, p=p, encodings="pe"), tmd_matrix(joined, depth=2, p=p))


@settings(max_examples=40)
@given(seeds, st.sampled_from([0, 1, 2, 3, 7]), st.sampled_from(["floats", "few", "categories"]), st.booleans(), norms)
def test_the_nearest_are_those_of_the_matrix_and_no_bound_is_too_high(seed, depth, features, edges, p):
    graphs = random_graphs(seed, 20, features != "floats")
    graphs += [*graphs[:4], Data(num_nodes=0)]
    if features == "categories":
        graphs[:-1] = [
            Data((g.x * torch.arange(g.num_nodes)[:, None]).long(), g.edge_index, g.edge_attr.long())
            for g in graphs[:-1]
        ]
    options = {"p": p, "weights": [0.5, 2, 0.1, 1, 3, 0, 1][:depth], "edge_features": edges}
    matrix = tmd_matrix(graphs, depth=depth, **options)
    points = signatures(tree_mover.TreeMover(graphs, depth, 0, **options).forest)
    assert (cdist(points, points, "cityblock") <= matrix + 1e-11 * matrix.max()).all()

    k = 1 + seed % 18
    np.fill_diagonal(matrix, np.inf)
    searches = [
        (matrix, [graphs]),
        (tmd_matrix(graphs[:7], graphs[7:], depth=depth, **options), [graphs[:7], graphs[7:]]),
    ]
    for full, inputs in searches:
        found = tmd_nearest(*inputs, k=k, depth=depth, **options)
        assert (found.indices == full.argsort(axis=1, kind="stable")[:, :k]).all()
        assert (found.distances == np.sort(full, axis=1)[:, :k]).all()


def test_the_bounds_spare_most_pairs_of_molecules(mirror, monkeypatch):
    store = load_tu("MUTAG").store
    graphs = [store.graph(place) for place in range(len(store))]
    compared, compare = [], tree_mover.TreeMover.compare
    monkeypatch.setattr(tree_mover.TreeMover, "compare", lambda self, g, h: compared.extend(g) or compare(self, g, h))
    tmd_nearest(graphs[:40], graphs[40:], k=5, depth=3, edge_features=True)
    assert 40 * 5 <= len(compared) < 0.12 * 40 * 148
    with pytest.raises(HolderError, match="187 graphs to choose from"):
        tmd_nearest(graphs, k=188, depth=3)


@pytest.mark.parametrize(
    ("edge_attr", "message"),
    [
        (None, "Graph 1 has no edge_attr"),
        (torch.ones(3, 1), "3 rows in edge_attr, where 2"),
        (torch.ones(2, 2), "2 columns in edge_attr"),
        (torch.ones(2, 1).long(), "one dtype"),
        (torch.full((2, 1), torch.nan), "Graph 1 has a NaN"),
    ],
)
def test_bad_edge_features(edge_attr, message):
    first, second = graph(nx.path_graph(2)), graph(nx.path_graph(2))
    first.edge_attr, second.edge_attr = torch.ones(2, 1), edge_attr
    with pytest.raises(HolderError, match=message):
        tmd(first, second, depth=1, edge_features=True)


@pytest.mark.parametrize("eps", [0.3, 1e-9])
@pytest.mark.parametrize("depth", range(4))
def test_eps_trees(depth, eps):
    pair = eps_tree_pair(depth + 2, eps, torch.float64)
    assert [tmd(*pair, depth=less, blank=0) for less in range(depth)] == [0] * depth
    assert tmd(*pair, depth=depth, blank=0) == pytest.approx(2 ** (depth + 1) * eps, rel=1e-6)
    if depth:
        assert tmd(*pair, depth=depth + 1, blank=0) == pytest.approx(12 * 2**depth * eps, rel=1e-6)


def test_the_pair_that_relu_is_blind_to():
    pair = relu_blind_pair(0.25)
    assert [tmd(*pair, depth=depth, blank=5) for depth in (1, 2)] == [0, 1]


def test_depth_counts_message_passing_layers():
    path, triangle = graph(nx.path_graph(3)), graph(nx.cycle_graph(3))
    assert [tmd(path, triangle, depth=depth) for depth in range(4)] == [0, 2, 8, 24]
    ring, triangles = graph(nx.cycle_graph(6)), graph(nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)))
    assert [tmd(ring, triangles, depth=depth) for depth in range(4)] == [0] * 4


@pytest.mark.parametrize("other", [0.0, -3.0, 1e-9])
def test_a_node_of_zeros_is_refused_with_a_blank_that_no_node_has(other):
    pair = graph(nx.path_graph(3), 0.0), graph(nx.cycle_graph(3), other)
    for distance in (
        lambda: tmd(*pair, depth=2),
        lambda: tmd_matrix(pair, depth=2),
        lambda: tmd_nearest(pair, k=1, depth=2),
    ):
        with pytest.raises(HolderError, match="only zeros") as caught:
            distance()
    blank = float(str(caught.value).partition("blank=")[2].partition(",")[0])
    assert blank < min(other, 0) and tmd(*pair, depth=2, blank=blank) > 0


def test_a_node_that_equals_a_given_blank_is_taken_for_padding_with_a_warning():
    pair = graph(nx.path_graph(3), 0.0), graph(nx.complete_graph(5), -0.0)
    with pytest.warns(BlankFeatureWarning, match="8 of 8 nodes have a feature equal to the blank.*padding") as caught:
        assert tmd(*pair, depth=2, blank=0) == 0
    assert caught[0].filename == __file__
    assert tmd(*pair, depth=2, blank=1) > 0


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_categories_are_compared_one_hot(p):
    graphs = random_graphs(0, 5, few_features=True)
    codes = [Data(7 * (g.x.long() - 1), g.edge_index) for g in graphs]
    one_hot = [Data(F.one_hot(g.x, 8).flatten(1).float(), g.edge_index) for g in codes]
    np.testing.assert_allclose(tmd_matrix(codes, depth=2, p=p), tmd_matrix(one_hot, depth=2, p=p))


def test_integers_that_are_one_hot_already_are_not_encoded_again():
    first, second = Data(torch.tensor([[1, 0, 0]])), Data(torch.tensor([[0, 1, 0]]))
    assert tmd(first, second, depth=0) == pytest.approx(2**0.5)
    assert tmd(first, second, depth=0, categorical=True) == 2


def test_graphs_without_features_edges_or_nodes():
    bare, nothing = Data(edge_index=graph(nx.path_graph(3)).edge_index, num_nodes=3), Data(num_nodes=0)
    assert tmd(bare, graph(nx.cycle_graph(3)), depth=2) == 8
    assert tmd(bare, nothing, depth=1) == 7
    assert tmd(nothing, nothing, depth=1) == 0
    assert tmd(Data(torch.tensor([1.0, 2.0])), Data(torch.tensor([4.0])), depth=2) == 3
    assert tmd_matrix([bare], depth=1).tolist() == [[0]]
    assert tmd_pairs([bare], [], depth=1).shape == (0,)


def test_threads_change_nothing_and_scikit_learn_takes_the_matrix():
    graphs = random_graphs(1, 20, few_features=False)
    matrix = tmd_matrix(Batch.from_data_list(graphs), depth=2, jobs=3)
    assert (matrix == tmd_matrix(iter(graphs), depth=2, jobs=1)).all()
    labels = np.arange(20) % 3
    neighbours = KNeighborsClassifier(1, metric="precomputed").fit(matrix, labels)
    assert (neighbours.predict(tmd_matrix(graphs[:5], graphs, depth=2)) == labels[:5]).all()


def test_a_loader_gives_its_graphs_and_not_its_batches():
    graphs = [graph(nx.path_graph(n)) for n in (2, 3, 4)]
    assert (tmd_matrix(DataLoader(graphs, batch_size=2), depth=1) == tmd_matrix(graphs, depth=1)).all()


def test_jobs_too_large_for_memory_are_refused_with_an_estimate():
    with pytest.raises(HolderError, match=r"1,000,000 × 1,000,000 distances needs about 8,000\.0 GB"):
        tmd_matrix(itertools.repeat(graph(nx.path_graph(2)), 10**6), depth=1)
    with pytest.raises(HolderError, match="1,000,000 nodes needs about"):
        tmd(Data(torch.ones(10**6, 1)), graph(nx.path_graph(2)), depth=0)


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (Data(torch.ones(2, 1)), {"depth": -1}, "depth"),
        (Data(torch.ones(2, 1)), {"depth": 1.5}, "depth"),
        (Data(torch.ones(2, 1)), {"depth": 2, "weights": [1]}, "one number or 2"),
        (Data(torch.ones(2, 1)), {"depth": 1, "weights": -1}, "none negative"),
        (Data(torch.ones(2, 1)), {"depth": 1, "p": 0}, "at least 1"),
        (Data(torch.ones(2, 1)), {"depth": 1, "jobs": 0}, "jobs"),
        (Data(torch.ones(2, 1)), {"depth": 1, "categorical": True, "blank": 1}, "one-hot"),
        (Data(torch.ones(2, 1)), {"depth": 1000}, "overflows"),
        (Data(torch.ones(2, 2)), {"depth": 1}, "Graph 1 has 2 features"),
        (Data(torch.ones(2, 1).long()), {"depth": 1}, "integer features"),
        (Data(torch.tensor([[1], [torch.nan]])), {"depth": 1}, "Node 1 of graph 1"),
        (Data(torch.ones(2, 1), torch.tensor([[0], [2]])), {"depth": 1}, "Graph 1 has 2 nodes"),
        (Data(torch.ones(2, 1), torch.tensor([[0], [0.5]])), {"depth": 1}, "with integers"),
        (nx.path_graph(2), {"depth": 1}, "Graph 1 is a Graph"),
    ],
)
def test_bad_input(other, options, message):
    with pytest.raises(HolderError, match=message):
        tmd(graph(nx.complete_graph(4)), other, **options)
