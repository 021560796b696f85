from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from holder import nn
from holder.data.store import GraphStore
from holder.kernels.bags import POLICIES, make_bags
from holder.training.cuda_graphs import shapes as shapes_module
from holder.training.cuda_graphs import tables as tables_module
from holder.training.cuda_graphs.errors import Unsuitable
from holder.training.cuda_graphs.padding import Padder
from holder.training.cuda_graphs.shapes import Shapes
from holder.training.cuda_graphs.tables import Tables


@st.composite
def stores(draw):
    """Directed graphs with loops and repeated edges. Some have no edges, and some no nodes."""
    torch.manual_seed(draw(st.integers(0, 99)))
    graphs = []
    for nodes, edges in draw(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=2, max_size=7)):
        edge_index = torch.randint(max(nodes, 1), (2, edges if nodes else 0))
        graphs.append(Data(torch.randn(nodes, 2), edge_index, torch.randn(edge_index.size(1), 1), torch.randn(1, 1)))
    return GraphStore.from_graphs(graphs)


def padded_batches(store, size, esan=None):
    tables, graphs = Tables(store, torch.ones(len(store), dtype=torch.long), esan, chunk=2), torch.randperm(len(store))
    shapes = Shapes(tables, graphs, size, shuffle=False)
    for batch in graphs.split(size):
        padder = Padder(tables, shapes.fitting(batch.numpy()))
        padder.load(batch.numpy())
        yield padder.cut(), store.cut(batch)


def assert_extends(padded, plain):
    """`padded` is a sound PreparedGraph that begins with `plain`, and whose other elements touch nothing of it."""
    count = len(plain.index)
    assert torch.equal(padded.index[:count], plain.index) and (padded.index[count:] >= plain.num_groups).all()
    assert torch.equal(torch.repeat_interleave(padded.ptr.diff()), padded.index)
    assert (padded.ptr.diff() <= padded.max_size).all()
    padded.check_lengths()
    if plain.source is not None:
        assert (padded.source[count:] >= plain.num_sources).all()
        assert torch.equal(padded.source_elements, padded.source.argsort(stable=True))
        assert torch.equal(torch.repeat_interleave(padded.source_ptr.diff()), padded.source[padded.source_elements])


@given(stores(), st.integers(1, 4))
def test_a_padded_batch_begins_with_the_plain_one(store, size):
    for given_, plain in padded_batches(store.with_columns("node", encoding=torch.randn(len(store.x), 3, 2)), size):
        padded = given_.batch
        assert_extends(padded.edges, plain.edges)
        assert_extends(padded.nodes, plain.nodes)
        assert torch.equal(padded.edges.source[: len(plain.edges.source)], plain.edges.source)
        for name, kind in [("x", "nodes"), ("encoding", "nodes"), ("edge_attr", "edges")]:
            assert torch.equal(padded.columns[name][given_.row_weights[kind] == 1], plain.columns[name])
        assert torch.equal(padded.y, plain.y) and given_.loss_weight == pytest.approx(1 / plain.num_graphs)
        assert given_.row_weights["graphs"].sum() == plain.num_graphs


@given(stores(), st.integers(1, 4), st.sampled_from(POLICIES), st.booleans())
def test_padded_bags_begin_with_the_plain_ones(store, size, policy, dropout):
    esan = nn.ESAN(2, 2, 1, conv=nn.multiset_conv("sum"), policy=policy, hops=1, dropout=0.5 * dropout)
    for given_, plain in padded_batches(store, size, esan):
        bags, shares = given_.batch.nodes.bags, policy.startswith("ego") and not dropout
        wanted = make_bags(plain.edges, plain.nodes, policy, hops=1, share_isolated=shares)
        assert_extends(bags.nodes, wanted.nodes)
        slots, edges = len(wanted.nodes.index), len(wanted.edges.index)
        for name in ("node_origin", "is_root"):
            assert torch.equal(
                bags.nodes.gather(getattr(bags, name))[:slots], wanted.nodes.gather(getattr(wanted, name))
            )
        order = plain.nodes.index[wanted.node_origin].argsort(stable=True)
        place = order.argsort()
        assert_extends(bags.edges, replace(wanted.edges, index=place[wanted.edges.index]))
        assert torch.equal(bags.edges.source[:edges], place[wanted.edges.source])
        assert torch.equal(bags.edge_origin[:edges], wanted.edge_origin)
        assert (
            torch.equal(bags.sizes[: plain.num_graphs], wanted.sizes) and given_.row_weights["bag_nodes"].sum() == slots
        )


def chains(sizes):
    edges = [torch.stack([torch.arange(size - 1), torch.arange(1, size)]) for size in sizes]
    return GraphStore.from_graphs([Data(torch.ones(e.size(1) + 1, 1), e, y=torch.ones(1, 1)) for e in edges])


def test_few_shapes_hold_nearly_every_batch_with_little_padding():
    random = np.random.default_rng(1)
    store = chains(random.gamma(3, 10, 300).astype(int) + 2)
    shapes = Shapes(Tables(store, torch.ones(300)), torch.arange(300), 32, shuffle=True)
    batches = [part for _ in range(30) for part in np.split(random.permutation(300), range(32, 300, 32))]
    fitted = [(shape, batch) for batch in batches if (shape := shapes.fitting(batch))]
    assert len(shapes.all) == 8 and len(fitted) >= len(batches) - 3
    assert sum(sum(shape.rows) for shape, _ in fitted) < 1.15 * sum(
        shapes.real_rows(batch).sum() for _, batch in fitted
    )


def test_equal_graphs_get_one_shape_and_no_padding(monkeypatch):
    monkeypatch.setattr(shapes_module, "SAMPLES", 20)
    shapes = Shapes(Tables(chains([5] * 8 + [9]), torch.ones(9)), torch.arange(8), 4, shuffle=True)
    assert [shape.rows for shape in shapes.all] == [(16, 20, 4)]
    assert shapes.fitting(np.array([0, 1, 2, 8])) is None and shapes.fitting(np.array([0, 1])) is None


def test_bags_that_would_fill_the_memory_are_refused(monkeypatch):
    monkeypatch.setattr(tables_module, "available_memory", lambda: 10_000)
    with pytest.raises(Unsuitable, match="bags of all graphs"):
        Tables(chains([20] * 4), torch.ones(4), nn.ESAN(1, 2, 1, conv=nn.multiset_conv("sum")))
