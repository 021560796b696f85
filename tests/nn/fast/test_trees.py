import copy
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from holder import nn as ours
from holder.kernels.trees import forest
from holder.nn.fast import conditions, trees
from holder.support.errors import HolderError

WIDTH, MOST = 4, 24
SORT = partial(ours.aggregation_factory, ours.SortAggregation, MOST, bias=True)
ADAPT = ours.aggregation_factory(ours.AdaptiveReLUAggregation, bias=True, add_sum=True)
CONVS = {
    "sort": (ours.multiset_conv(SORT()), SORT()),
    "iterative": (ours.multiset_conv(SORT(blank="iterative"), combine="ltsum"), SORT(blank="iterative")),
    "adapt": (ours.multiset_conv(ADAPT, combine="linear_combination"), ADAPT),
    "gin": (ours.baseline_conv("gin", train_eps=True, mlp_norm="batch"), "sum"),
    "mean": (ours.multiset_conv("mean"), "mean"),
}


def build(conv="sort", bags=None, bonds=True, share_trees=True, depth=2, **options):
    options = {"norm": "batch", "activation": "tanh", **options}
    options |= dict(zip(("conv", "readout"), CONVS.get(conv) or (ours.baseline_conv(conv), "sum"), strict=True))
    options |= {"edge_encoder": partial(ours.CategoricalEncoder, [2])} if bonds else {}
    options |= dict(zip(("architecture", "policy"), bags, strict=True), hops=1, set_channels=3) if bags else {}
    stack = (ours.ESAN if bags else ours.LayerStack)(WIDTH, WIDTH, depth, **options)
    head, atoms = ours.Head(stack.out_channels, 2), ours.CategoricalEncoder([2], WIDTH)
    return ours.GraphPredictor(stack, head, encoder=atoms, share_trees=share_trees).double()


def graphs(sizes=(5, 1, 6), shuffled=False):
    """Directed multigraphs with two kinds of node and edge, loops and isolated nodes."""
    batch = torch.repeat_interleave(torch.tensor(sizes))
    starts = torch.tensor([0, *sizes]).cumsum(0)
    edges = torch.cat([torch.randint(n, (2, n)) + start for n, start in zip(sizes, starts, strict=False)], dim=1)
    if shuffled:
        order = torch.randperm(len(batch))
        batch, edges = batch[order], order.argsort()[edges]
    return torch.randint(2, (len(batch), 1)), edges, batch, torch.randint(2, (edges.size(1), 1))


@pytest.fixture
def forests(monkeypatch):
    """The forests that were grown."""
    grown, grow = [], forest.grow_forest
    monkeypatch.setattr(forest, "grow_forest", lambda *args: grown.append(grow(*args)) or grown[-1])
    torch.manual_seed(0)
    return grown


def outcome(model, x, edges, batch, bonds):
    out = model(x, edges, batch, edge_attr=bonds)
    inputs = [tensor for tensor in (x, bonds) if tensor is not None and tensor.requires_grad]
    gradients = torch.autograd.grad(out.sin().sum(), [*inputs, *model.parameters()], materialize_grads=True)
    return out, gradients, dict(model.named_buffers())


def assert_same_as_plain(model, inputs):
    plain = copy.deepcopy(model)
    plain.share_trees = False
    for training in (True, False):
        found, expected = (outcome(each.train(training), *inputs) for each in (model, plain))
        torch.testing.assert_close(found, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("architecture", [None, "ds", "dss"])
@pytest.mark.parametrize("conv", CONVS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 999),
    sizes=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    policy=st.sampled_from(["ego", "ego_plus", "node_deleted", "edge_deleted"]),
    jump=st.sampled_from([None, "sum", "cat", "cat_project"]),
    switches=st.tuples(*[st.booleans()] * 5),
)
def test_outputs_gradients_and_statistics_agree(forests, architecture, conv, seed, sizes, policy, jump, switches):
    torch.manual_seed(seed)
    bonds, shuffled, residual, with_input, fused = switches
    options = {"jumping_knowledge": jump, "jumping_input": with_input, "residual": residual, "feed_forward": residual}
    model = build(conv, architecture and (architecture, policy), bonds, **options)
    forests.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conditions, "FUSE_FROM", 1 if fused else 2**30)
        assert_same_as_plain(model, graphs([*sizes, 4], shuffled))
    assert len(forests) == 2


@pytest.mark.parametrize("conv", ["sort", "adapt"])
@pytest.mark.parametrize("bags", [None, ("ds", "node_deleted")])
def test_inputs_that_need_gradients_get_their_own_also_at_ties(forests, conv, bags):
    stack = build(conv, bags=bags, bonds=False, edge_dim=1).backbone
    model = ours.GraphPredictor(stack, ours.Head(stack.out_channels, 2), share_trees=True).double()
    x, edges, batch, bonds = graphs([7, 8])
    x, bonds = x.double().repeat(1, WIDTH).requires_grad_(), bonds.double().repeat(2, 1).requires_grad_()
    assert_same_as_plain(model, (x, torch.cat([edges, edges.flip(0)], dim=1), batch, bonds))


def test_a_hook_on_the_readout_sees_every_node(forests):
    model, (x, edges, batch, bonds), seen = build(), graphs([20]), []
    model.backbone.readout.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    assert_same_as_plain(model, (x, edges, batch, bonds))
    torch.testing.assert_close(seen[0], seen[1])


def test_a_ring_has_one_tree_of_each_depth(forests):
    ring = torch.stack([torch.arange(9), torch.arange(9).roll(1)])
    build(bonds=False)(torch.zeros(9, 1, dtype=torch.long), ring)
    assert [level.copies.tolist() for level in forests[0].levels] == [[9], [9]]


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"dropout": 0.1}, "dropout"), ({"virtual_node": True}, "virtual node"), ({"conv": "gcn"}, "GCN cannot")],
)
def test_true_is_refused_where_it_would_be_inexact(options, reason):
    with pytest.raises(HolderError, match=f"share_trees=true.*{reason}"):
        build(**options)


def test_auto_shares_only_where_it_is_exact_and_large_enough(forests, monkeypatch):
    model, (x, edges, batch, bonds) = build(bags=("ds", "ego"), share_trees="auto", dropout=0.5), graphs()

    def shares():
        forests.clear()
        model(x, edges, batch, edge_attr=bonds)
        return bool(forests)

    model.eval()
    assert not shares()
    monkeypatch.setattr(trees, "BAGS_FROM", 1)
    assert shares()
    with model.backbone.layers[0].register_forward_hook(lambda *_: None):
        assert not shares()
    model.train()
    assert not shares()
