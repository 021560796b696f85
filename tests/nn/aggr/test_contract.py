"""Every aggregation keeps the contract of PyG's Aggregation."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv
from torch_geometric.nn.aggr import MultiAggregation

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import (
    AdaptiveReLUAggregation,
    FSWAggregation,
    ReLUSumAggregation,
    SmoothSumAggregation,
    SortAggregation,
)
from holder.support.errors import HolderError

KINDS = {
    "sort": partial(SortAggregation, max_size=7, bias=True),
    "stretched": partial(SortAggregation, max_size=2, oversize="stretch", collapse="vector"),
    "adapt": partial(AdaptiveReLUAggregation, bias=True, add_sum=True),
    "relu": ReLUSumAggregation,
    "smooth": SmoothSumAggregation,
    "fsw": FSWAggregation,
}
INDEX = torch.tensor([0, 0, 0, 2, 2, 3])
EDGES = torch.tensor([[0, 3, 1, 2, 4, 0, 1], [1, 0, 2, 1, 1, 3, 0]])


@pytest.fixture(params=KINDS)
def make(request):
    torch.manual_seed(0)
    return KINDS[request.param]


def test_all_ways_to_name_the_groups_agree(make):
    aggregation, x, shuffle = make(3, 5), torch.randn(6, 3), torch.tensor([5, 3, 0, 4, 2, 1])
    ptr = torch.tensor([0, 3, 3, 5, 6])
    expected = torch.cat([aggregation(x[group == INDEX]) for group in range(4)])
    assert expected.shape == (4, 5)
    for out in (
        aggregation(x, INDEX),
        aggregation(x, ptr=ptr),
        aggregation(x, INDEX, ptr, 4, 0),
        aggregation(x[shuffle], INDEX[shuffle].int()),
        aggregation(x[shuffle], PreparedGraph.from_index(INDEX[shuffle], 4)),
        aggregation(x, INDEX, dim_size=6)[:4],
    ):
        torch.testing.assert_close(out, expected)


def test_other_dimensions_are_aggregated_apart(make):
    aggregation, x, edge_attr = make(3, 5, edge_dim=2), torch.randn(2, 6, 4, 3), torch.randn(6, 2)
    out = aggregation(x, INDEX.flip(0), dim=1, edge_attr=edge_attr)
    assert out.shape == (2, 4, 4, 5)
    torch.testing.assert_close(out[1, :, 2], aggregation(x[1, :, 2], INDEX.flip(0), edge_attr=edge_attr))


def test_dense_input_is_a_batch_of_multisets(make):
    aggregation, x = make(3, 5), torch.randn(4, 6, 3)
    torch.testing.assert_close(aggregation(x), torch.stack([aggregation(rows) for rows in x]))


def test_padded_sets_are_read_through_their_mask(make):
    aggregation, x, edge_attr = make(3, 5, edge_dim=2), torch.randn(4, 3, 3), torch.randn(4, 3, 2)
    mask = torch.tensor([[1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 0, 0]]).bool()
    x[~mask] = edge_attr[~mask] = torch.nan
    out = aggregation(x.requires_grad_(), mask=mask, edge_attr=edge_attr)
    alone = [aggregation(x[i, mask[i]], edge_attr=edge_attr[i, mask[i]]) for i in range(4)]
    torch.testing.assert_close(out, torch.cat(alone))
    out.sum().backward()
    assert not x.grad[~mask].any() and x.grad[mask].any()
    for bad in ({"mask": mask.long()}, {"mask": mask[:3]}, {"mask": mask, "index": INDEX[:3]}):
        with pytest.raises(HolderError, match="Padded sets need"):
            aggregation(x, edge_attr=edge_attr, **bad)


@pytest.mark.parametrize("groups", [0, 3])
def test_no_elements(make, groups):
    aggregation, x = make(3, 5), torch.zeros(0, 3, requires_grad=True)
    out = aggregation(x, INDEX[:0], dim_size=groups)
    torch.testing.assert_close(out, aggregation.empty().expand(groups, 5))
    out.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in aggregation.parameters())


def test_every_parameter_learns(make):
    aggregation = make(3, 5, edge_dim=2)
    aggregation(torch.randn(6, 3), INDEX, edge_attr=torch.randn(6, 2)).square().sum().backward()
    assert [name for name, parameter in aggregation.named_parameters() if not parameter.grad.any()] == []


@pytest.mark.parametrize(
    "layer",
    [
        lambda aggr: SAGEConv(4, 4, aggr=aggr),
        lambda aggr: GINConv(torch.nn.Linear(4, 4), aggr=aggr),
        lambda aggr: GCNConv(4, 4, aggr=aggr),
        lambda aggr: GATConv(4, 4, heads=3, aggr=aggr),
        lambda aggr: SAGEConv(4, 4, aggr=MultiAggregation([aggr, "max"])),
    ],
    ids=["sage", "gin", "gcn", "gat", "multi"],
)
def test_as_the_aggregation_of_a_pyg_layer(make, layer):
    aggregation, x = make(4, 4), torch.randn(6, 4)
    conv = layer(aggregation)
    out = conv(x, EDGES)
    torch.testing.assert_close(conv(x, EDGES.flip(1)), out)
    torch.testing.assert_close(conv(x, EdgeIndex(EDGES, sparse_size=(6, 6)).sort_by("col")[0]), out)
    out.square().sum().backward()
    assert aggregation.weight.grad.any()


def test_copies_saving_and_resetting(make):
    aggregation, other, x = make(3, 5), make(3, 5), torch.randn(6, 3)
    out = aggregation(x, INDEX)
    other.load_state_dict(aggregation.state_dict())
    for twin in (other, copy.deepcopy(aggregation), pickle.loads(pickle.dumps(aggregation))):
        assert torch.equal(twin(x, INDEX), out)
        twin.reset_parameters()
        assert not torch.equal(twin(x, INDEX), out)
    assert repr(aggregation).startswith(f"{type(aggregation).__name__}(3, 5")


def test_autocast_sums_in_float32(make):
    aggregation, x, edge_attr = make(3, 5, edge_dim=2), torch.randn(6, 3), torch.randn(6, 2)
    with torch.autocast("cpu", torch.bfloat16):
        out = aggregation(x, INDEX, edge_attr=edge_attr)
    out.sum().backward()
    torch.testing.assert_close(out, aggregation(x, INDEX, edge_attr=edge_attr), atol=0.1, rtol=0.05)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (torch.ones(6, 4), {}, "built for 3 input channels"),
        (torch.ones(6, 3).long(), {}, "floating point"),
        (torch.ones(6, 3).double(), {}, "features are torch.float64 and the layer is torch.float32"),
        (torch.ones(5, 3), {}, "index is for 6 rows, but x has 5"),
        (torch.ones(6, 3), {"dim_size": 3}, "index holds 3, but there are 3 groups"),
        (torch.ones(6, 3), {"ptr": torch.tensor([0, 6]), "dim_size": 3}, "Invalid 'dim_size'"),
        (torch.ones(6, 3), {"dim": -1}, "last dimension holds the features"),
        (torch.ones(6, 3), {"edge_attr": torch.ones(6)}, "Build it with edge_dim=1"),
    ],
)
def test_bad_input_is_refused(x, options, message):
    with pytest.raises(HolderError, match=message):
        SortAggregation(3, 5, 6)(x, INDEX, **options)
