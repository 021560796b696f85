from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from holder.data import encodings
from holder.data.encodings import encoded, with_encoding
from holder.data.sources.synthetic import eps_trees, equal_moments
from holder.data.store import GraphStore
from holder.support.errors import HolderError

TRIANGLE = [(0, 1), (1, 2), (2, 0)]


def graph(nodes, edges):
    one_way = torch.tensor(edges, dtype=torch.int64).reshape(-1, 2).T
    return Data(torch.ones(nodes, 1), torch.cat([one_way, one_way.flip(0)], dim=1))


def random_store(seed):
    torch.manual_seed(seed)
    graphs = [Data(torch.ones(n, 1), torch.randint(n, (2, 2 * n))) for n in torch.randint(1, 12, (3,)).tolist()]
    return GraphStore.from_graphs([*graphs, graph(0, [])])


def adjacency(data):
    matrix = torch.zeros(len(data.x), len(data.x))
    matrix[*data.edge_index] = 1
    return matrix


@given(st.integers(0, 1000))
def test_rwse_is_the_diagonal_of_the_walks_powers(seed):
    with mock.patch.object(encodings, "_WALKS", 4):
        store = encoded(random_store(seed), "rwse", 5)
    for data in map(store.graph, range(len(store))):
        walk = adjacency(data) / adjacency(data).sum(1, keepdim=True).clamp(min=1)
        torch.testing.assert_close(data.encoding, torch.stack([walk.matrix_power(k).diag() for k in range(1, 6)], 1))


def test_rwse_ignores_weights_and_repeats_and_gives_an_isolated_node_zeros():
    data = graph(4, [*TRIANGLE, (0, 1)])
    data.edge_attr = torch.arange(8.0)
    encoding = encoded(GraphStore.from_graphs([data]), "rwse", 4).columns["encoding"]
    assert encoding.tolist() == [[0, 0.5, 0.25, 0.375]] * 3 + [[0] * 4]


@given(st.integers(0, 1000))
def test_lappe_holds_the_lowest_unit_eigenvectors(seed):
    store = encoded(random_store(seed), "lappe", 4)
    for data in map(store.graph, range(3)):
        undirected, count = adjacency(data).maximum(adjacency(data).T), min(4, len(data.x))
        laplacian = undirected.sum(1).diag() - undirected
        vectors, values = data.encoding[:, :count, 0], data.encoding[0, :count, 1]
        torch.testing.assert_close(values, torch.linalg.eigvalsh(laplacian)[:count])
        torch.testing.assert_close(laplacian @ vectors, vectors * values)
        torch.testing.assert_close(vectors.T @ vectors, torch.eye(count))


def test_lappe_of_graphs_with_fewer_nodes_than_eigenvectors():
    two_triangles = graph(6, TRIANGLE + [(a + 3, b + 3) for a, b in TRIANGLE])
    store = GraphStore.from_graphs([graph(1, []), graph(3, [(0, 1), (1, 2)]), two_triangles])
    encoding = encoded(store, "lappe", 8).columns["encoding"]
    assert encoding.shape == (10, 8, 2) and encoding[..., 0].isfinite().all()
    assert encoding[..., 1].isfinite().sum(1).tolist() == [1] + [3] * 3 + [6] * 6
    torch.testing.assert_close(encoded(store.subset([2]), "lappe", 8).columns["encoding"], encoding[4:], equal_nan=True)


def test_each_size_kind_and_dataset_has_its_own_cached_encoding(empty_cache):
    dataset = eps_trees(height=3, pairs=120)
    with mock.patch.object(encodings, "in_chunks", wraps=encodings.in_chunks) as computed:
        stores = [with_encoding(dataset, "rwse", steps).store for steps in (8, 32, 8)]
        assert ([store.columns["encoding"].shape[1] for store in stores], computed.call_count) == ([8, 32, 8], 2)
    assert stores[2].columns["encoding"].equal(encoded(dataset.store, "rwse", 8).columns["encoding"])
    assert with_encoding(dataset, "lappe", 8).store.columns["encoding"].shape[1:] == (8, 2)
    assert (
        not with_encoding(replace(equal_moments(pairs=1), name=dataset.name), "rwse", 8).store.columns["encoding"].any()
    )


@pytest.mark.parametrize(
    ("kind", "size", "message"),
    [("rwes", 4, "Did you mean 'rwse'"), ("rwse", 0, "from 1 to 256"), ("lappe", 4, "Graph 1 has 5,001 nodes")],
)
def test_bad_requests_are_refused(kind, size, message):
    with pytest.raises(HolderError, match=message):
        encoded(GraphStore.from_graphs([graph(1, []), graph(5001, [])]), kind, size)
