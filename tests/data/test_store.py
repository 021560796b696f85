from dataclasses import fields, replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from holder.data import store as store_module
from holder.data.arrays import DeviceArrays
from holder.data.store import GraphStore
from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def random_graphs(seed, count=6):
    """With empty graphs, isolated nodes, loops, and repeated and one-way edges."""
    torch.manual_seed(seed)
    graphs = []
    for nodes, edges in torch.randint(7, (count, 2)).tolist():
        edges *= 2 * bool(nodes)
        edge_index = torch.randint(max(nodes, 1), (2, edges))
        graphs.append(Data(torch.randn(nodes, 3), edge_index, torch.randn(edges, 2), torch.randn(1, 2)))
    return graphs


def assert_is_pygs_batch(batch, graphs):
    plain = Batch.from_data_list(graphs)
    edges = PreparedGraph.from_edge_index(plain.edge_index, len(plain.x))
    assert batch.num_graphs == len(graphs)
    assert batch.x.equal(plain.x) and batch.y.equal(plain.y) and batch.edge_attr.equal(plain.edge_attr[edges.order])
    for ours, expected in [(batch.edges, replace(edges, order=None)), (batch.nodes, PreparedGraph.from_ptr(plain.ptr))]:
        for field in fields(PreparedGraph):
            torch.testing.assert_close(getattr(ours, field.name), getattr(expected, field.name), rtol=0, atol=0)


CHOICES = st.lists(st.integers(0, 5), min_size=1, max_size=8)


@pytest.mark.parametrize("device", DEVICES)
@given(st.integers(0, 1000), CHOICES)
def test_cut_equals_pygs_batch(device, seed, chosen):
    graphs = random_graphs(seed)
    batch = GraphStore.from_graphs(graphs).to(device).cut(torch.tensor(chosen))
    assert_is_pygs_batch(batch.to("cpu"), [graphs[i] for i in chosen])


@given(st.integers(0, 1000), CHOICES)
def test_the_gpus_arithmetic_equals_pygs_batch(seed, chosen):
    graphs = random_graphs(seed)
    with mock.patch.object(store_module, "HostArrays", lambda: DeviceArrays(torch.device("cpu"))):
        batch = GraphStore.from_graphs(graphs).cut(torch.tensor(chosen))
    assert_is_pygs_batch(batch, [graphs[i] for i in chosen])


@pytest.mark.parametrize("device", ["meta", *DEVICES[1:]])
def test_cut_reads_nothing_back_from_the_device(device):
    """Meta tensors hold no values, so any read fails. On CUDA, torch reports each wait."""
    store = GraphStore.from_graphs(random_graphs(0))
    moved, expected = store.to(device), store.cut([4, 1])
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        batch = moved.cut([4, 1])
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")
    assert batch.edges.source.device.type == device
    assert (batch.x.shape, batch.edges.max_size) == (expected.x.shape, expected.edges.max_size)


@given(st.integers(0, 1000), CHOICES)
def test_subset_graph_and_state_keep_the_graphs(seed, chosen):
    graphs = random_graphs(seed)
    store = GraphStore.from_graphs(graphs)
    expected, subset = GraphStore.from_graphs([graphs[i] for i in chosen]), store.subset(chosen)
    assert subset.digest() == expected.digest()
    assert (subset.max_degree, subset.max_nodes) == (expected.max_degree, expected.max_nodes)
    assert_is_pygs_batch(subset.cut([len(chosen) - 1]), [graphs[chosen[-1]]])
    assert GraphStore.from_graphs([store.graph(i) for i in chosen]).digest() == expected.digest()
    assert GraphStore.from_local_edges(**store.state()).digest() == store.digest()


def test_the_encoding_follows_its_nodes():
    store = GraphStore.from_graphs(random_graphs(1))
    batch = store.with_columns("node", encoding=store.x[:, :, None]).subset([5, 0, 2]).cut([2, 0])
    assert len(batch.x) and batch.columns["encoding"][:, :, 0].equal(batch.x)


def test_an_empty_cut_is_an_empty_batch_and_a_wrong_number_an_error():
    store = GraphStore.from_graphs(random_graphs(0))
    batch = store.cut([])
    assert (batch.num_graphs, batch.x.shape, batch.edges.ptr.tolist()) == (0, (0, 3), [0])
    with pytest.raises(IndexError):
        store.cut([6])


def test_the_digest_sees_features_edges_and_labels():
    store = GraphStore.from_graphs(random_graphs(0))
    state = store.state()
    others = [store.with_columns(**{name: getattr(store, name) + 1}) for name in ("x", "edge_attr", "y")]
    others.append(GraphStore.from_local_edges(**state | {"edge_index": state["edge_index"][[1, 1]]}))
    assert len({other.digest() for other in [store, *others]}) == 5


@pytest.mark.parametrize(("shape", "stored"), [((), (2,)), ((3,), (2, 3)), ((1, 3), (2, 3))])
def test_label_shapes(shape, stored):
    assert GraphStore.from_graphs([Data(torch.ones(2), y=torch.zeros(shape))] * 2).y.shape == stored


EDGE = torch.tensor([[0], [1]])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (Data(torch.ones(2, 1), torch.tensor([[0], [2]])), r"Graph 1 has 2 nodes, and its edge \(0, 2\) points"),
        (Data(torch.ones(2, 1), torch.tensor([[-1], [0]])), "points outside"),
        (Data(torch.ones(2, 1), torch.zeros(3, 2).long()), r"graph 1 is .* shape \[2, edges\]"),
        (Data(torch.ones(2, 3), EDGE), r"\[3\] in graph 1 and \[1\] in graph 0"),
        (Data(None, EDGE), "Graph 1 has no x"),
        (Data(torch.ones(2, 1), EDGE, y=torch.ones(1)), "Graph 0 has no y"),
        (Data(torch.ones(2, 1), EDGE, torch.ones(2, 1)), "Graph 1 has 1 edges and 2 rows"),
    ],
)
def test_graphs_that_do_not_fit_are_named(second, message):
    with pytest.raises(HolderError, match=message):
        GraphStore.from_graphs([Data(torch.ones(2, 1)), second])


def test_any_named_column_follows_its_rows_into_batches_and_graphs():
    path = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    store = GraphStore.from_graphs([Data(torch.zeros(3, 1), path), Data(torch.zeros(2, 1), path[:, :2])])
    store = store.with_columns("node", charge=torch.arange(5)).with_columns("edge", length=torch.arange(6))
    store = store.with_columns("graph", mass=torch.tensor([7, 8]), y=torch.zeros(2)).subset([1, 0]).to("cpu")
    given = store.cut([0, 1]).feed(lambda *graphs, batch_size, **columns: columns)
    expected = {"charge": [3, 4, 0, 1, 2], "length": [4, 5, 0, 1, 2, 3], "mass": [8, 7]}
    assert {name: values.tolist() for name, values in given.items()} == expected
    assert store.graph(0).charge.tolist() == [3, 4] and "mass" not in store.with_columns(mass=None).columns
