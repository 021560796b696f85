from dataclasses import replace
from functools import partial
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from holder.kernels.graph import PreparedGraph
from holder.nn import (
    MPNN,
    AdaptiveReLUAggregation,
    LayerStack,
    SortAggregation,
    multiset_conv,
)
from holder.nn.fast import conditions, models, whole_layers
from holder.support.errors import HolderError

NODES = 24


@pytest.fixture(autouse=True)
def whole_calls(monkeypatch):
    """The models that took the fused path."""
    calls = []

    def spy(layers, *arguments):
        calls.append(layers)
        return whole_layers.run_whole(layers, *arguments)

    monkeypatch.setattr(conditions, "FUSE_FROM", 100)  # more than a blank, less than the nodes
    monkeypatch.setattr(whole_layers, "MIN_ENTRIES", 0)
    monkeypatch.setattr(models, "run_whole", spy)
    monkeypatch.setenv("HOLDER_BACKEND", "numba")
    torch.manual_seed(0)
    return calls


def sort(size=8, **options):
    return lambda a, b, edge_dim: SortAggregation(a, b, size, edge_dim=edge_dim, **{"blank": "iterative", **options})


def adapt(**options):
    return lambda a, b, edge_dim: AdaptiveReLUAggregation(a, b, edge_dim=edge_dim, **options)


def edges(largest):
    """Every in-degree up to `largest`, with loops and repeated edges, in no order."""
    target = torch.arange(NODES).repeat_interleave(torch.arange(NODES) % (largest + 1))
    return torch.stack([torch.randint(NODES, target.shape), target])[:, torch.randperm(len(target))]


def both_ways(model, x, edge_index, order=1):
    """Outputs and all gradients, with the fused path and without, from the same random state."""
    results = []
    for entries in (whole_layers.MAX_ENTRIES, 0):
        with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng():
            patch.setattr(whole_layers, "MAX_ENTRIES", entries)
            out = model(x, edge_index)
            inputs, direction = [x, *model.parameters()], torch.randn_like(out)
            gradients = torch.autograd.grad(out, inputs, direction, create_graph=order == 2)
            if order == 2:
                penalty = sum(gradient.square().sum() for gradient in gradients)
                gradients += torch.autograd.grad(penalty, inputs, materialize_grads=True)
            results.append((out, gradients))
    return results


tables, flags = st.sampled_from(["matrix", "vector"]), st.booleans()
sorts = st.builds(sort, bias=flags, collapse=tables)
adapts = st.builds(adapt, bias=flags, mix=tables, add_sum=flags, clamp=flags, reduce=st.sampled_from(["mean", "sum"]))


@settings(max_examples=60)
@given(
    aggregation=sorts | adapts,
    combine=st.sampled_from(["ltsum", "linear_combination"]),
    widths=st.sampled_from([(3, 16), (32, 32)]),
    dropout=st.sampled_from([0, 0.3]),
    training=flags,
    largest=st.sampled_from([0, 3, 8]),
    order=st.sampled_from([1, 1, 2]),
    small=flags,
)
def test_whole_layers_equal_the_separate_operations(
    whole_calls, aggregation, combine, widths, dropout, training, largest, order, small
):
    readout = sort(NODES, bias=True) if aggregation(1, 1, None).__class__ is SortAggregation else "sum"
    model = MPNN(*widths, 3, aggregation=aggregation, combine=combine, dropout=dropout, readout=readout)
    x = torch.randn(NODES, widths[0], dtype=torch.float64, requires_grad=True)
    whole_calls.clear()
    with mock.patch.object(conditions, "FUSE_FROM", 10**6 if small else 100):
        torch.testing.assert_close(*both_ways(model.double().train(training), x, edges(largest), order))
    assert len(whole_calls) == 1


@pytest.mark.parametrize("aggregation", [sort(bias=True), adapt(bias=True)])
def test_ties_send_their_gradients_to_the_same_neighbours(whole_calls, aggregation):
    model = MPNN(2, 16, 1, aggregation=aggregation, combine="ltsum", readout=None).double()
    x = torch.randint(2, (NODES, 2)).double().requires_grad_()  # a row of zeros ties with the blank too
    torch.testing.assert_close(*both_ways(model, x, edges(8)))
    assert whole_calls


@pytest.mark.parametrize("aggregation", [sort(), adapt()])
def test_a_nan_reaches_the_node_and_its_neighbours_alone(whole_calls, aggregation):
    model = MPNN(2, 16, 1, aggregation=aggregation, combine="ltsum", readout=None).double()
    x, edge_index = torch.randn(NODES, 2, dtype=torch.float64), edges(8)
    x[edge_index[0, 0]] = torch.nan
    reached = x.isnan().any(1).index_fill(0, edge_index[1, edge_index[0] == edge_index[0, 0]], True)
    assert torch.equal(model(x, edge_index).isnan(), reached[:, None].expand(-1, 16))
    assert whole_calls


@pytest.mark.parametrize(
    "change",
    [
        {"hidden_channels": 17},
        {"combine": "concat_project"},
        {"norm": "batch"},
        {"activation": "relu"},
        {"residual": True},
        {"feed_forward": True},
        {"jumping_knowledge": "sum"},
        {"aggregation": sort(blank="learnable")},
        {"aggregation": sort(2, oversize="stretch")},
        {"aggregation": adapt(), "readout": sort(NODES)},
        {"num_layers": 0},
    ],
)
def test_other_models_take_the_separate_operations(whole_calls, change):
    build = partial(MPNN, in_channels=3, hidden_channels=16, num_layers=2, aggregation=sort(), combine="ltsum")
    build(**change)(torch.randn(NODES, 3), edges(3))
    assert not whole_calls


def test_layers_of_unequal_widths_take_the_separate_operations(whole_calls):
    widths, conv = iter([32, 20]), multiset_conv(adapt(), combine="ltsum")
    model = LayerStack(3, 32, 2, conv=lambda a, _, edge_dim: conv(a, next(widths), edge_dim), readout=None)
    assert model(torch.randn(NODES, 3), edges(3)).shape == (NODES, 20) and not whole_calls


def test_node_states_may_be_changed_in_place_and_go_backward_under_autocast(whole_calls):
    model = MPNN(3, 16, 2, aggregation=sort(), combine="ltsum", readout=None)
    out = model(torch.randn(NODES, 3), edges(3)).relu_()
    with torch.autocast("cpu"):
        out.sum().backward()
    assert whole_calls and model.layers[0].conv.combine.weight.grad.any()


def test_a_hook_inside_a_layer_is_still_called():
    model, seen = MPNN(3, 16, 2, aggregation=sort(), combine="ltsum"), []
    model.layers[1].conv.register_forward_hook(lambda module, arguments, out: seen.append(out.shape))
    model(torch.randn(NODES, 3), edges(3))
    assert seen == [(NODES, 16)]


def test_a_graph_that_understates_its_degree_is_refused():
    graph = replace(PreparedGraph.from_edge_index(edges(12), NODES), max_size=3)
    with pytest.raises(HolderError, match="larger than its prepared graph's max_size"):
        MPNN(3, 16, 1, aggregation=sort(20), combine="ltsum").double()(torch.randn(NODES, 3).double(), graph)
