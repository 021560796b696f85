import weakref

import pytest
import torch
from torch_geometric import EdgeIndex

from holder.kernels import recent
from holder.kernels.graph import PreparedGraph
from holder.nn import AdaptConv, SortConv
from holder.support.errors import HolderError

WRITES = {
    "in place": lambda edges: edges[1, :1].fill_(0),
    "data": lambda edges: edges.data[1, :1].fill_(0),
    "numpy": lambda edges: edges.numpy()[1, :1].fill(0),
    "new storage": lambda edges: edges.set_(torch.tensor([[1], [2]])),
}


@pytest.fixture
def edges():
    return torch.tensor([[2, 0, 1, 0], [1, 2, 1, 1]])


@pytest.mark.parametrize("form", [torch.clone, torch.Tensor.int, EdgeIndex])
def test_the_layers_of_a_model_prepare_their_edges_once(monkeypatch, edges, form):
    calls, original, edge_index = [], PreparedGraph.from_edge_index, form(edges)
    monkeypatch.setattr(PreparedGraph, "from_edge_index", lambda *a, **k: calls.append(1) or original(*a, **k))
    AdaptConv(4, 4)(SortConv(2, 4, 3)(torch.ones(3, 2), edge_index), edge_index)
    assert len(calls) == 1


@pytest.mark.parametrize("write", WRITES)
def test_a_changed_tensor_is_prepared_again(edges, write):
    before = recent.prepare(edges, 3, 3).edge_index
    WRITES[write](edges)
    assert not torch.equal(edges, before)
    assert torch.equal(recent.prepare(edges, 3, 3).edge_index, edges)


def test_other_sizes_and_the_other_direction_are_prepared_again(edges):
    recent.prepare(edges, 3, 3)
    assert torch.equal(recent.prepare(edges, 3, 3, reverse=True).edge_index, edges.flip(0))
    assert recent.prepare(edges, 3, 5).num_groups == 5
    with pytest.raises(HolderError, match="holds 2, but there are 2 nodes"):
        recent.prepare(edges, 2, 5)


def test_training_may_follow_inference_mode(edges):
    conv, x = SortConv(-1, 4, 3), torch.ones(3, 2)
    with torch.inference_mode():
        conv(x, edges)
    conv(x, edges).sum().backward()
    assert conv.aggregation.weight.grad.any() and conv.combine.weight.grad.any()


def test_memory_is_freed_with_the_tensor_and_is_bounded(edges):
    passing = edges.clone()
    kept = weakref.ref(recent.prepare(passing, 3, 3))
    assert kept() is not None
    del passing
    assert kept() is None
    dataset = [edges.clone() for _ in range(recent.KEPT + 5)]
    graphs = [weakref.ref(recent.prepare(edge_index, 3, 3)) for edge_index in dataset]
    assert sum(graph() is not None for graph in graphs) == recent.KEPT
