"""What looks beyond a node's neighbours, and the states between the layers."""

from functools import partial

import pytest
import torch
from torch_geometric.nn import global_add_pool, global_mean_pool

from holder.nn import ESAN, AdaptMPNN, Baseline, BaselineConv, LayerStack, SortMPNN, baseline_conv
from holder.support.errors import HolderError

BATCH = torch.tensor([1, 0, 2, 0, 1, 2, 0])
EDGES = torch.tensor([[0, 4, 1, 3, 3, 2], [4, 0, 3, 1, 6, 5]])


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(7, 3, dtype=torch.float64)


def test_int32_edges_give_a_baseline_the_same_gradients(x):
    model = Baseline("gin", 3, 4, 2).double()
    x.requires_grad_()
    torch.testing.assert_close(*(torch.autograd.grad(model(x, edges).sum(), x) for edges in (EDGES.int(), EDGES)))


class Centred(BaselineConv):
    reads_batch = True

    def __init__(self, in_channels, out_channels, edge_dim):
        super().__init__(in_channels)

    def forward(self, x, edge_index, edge_attr=None, *, batch):
        return x - global_mean_pool(x, batch)[batch], None


def test_a_convolution_may_ask_for_the_graph_of_each_node(x):
    model = LayerStack(3, 3, 1, conv=Centred, readout=None)
    torch.testing.assert_close(model(x, EDGES, BATCH), x - global_mean_pool(x, BATCH)[BATCH])
    torch.testing.assert_close(model(x, EDGES), x - x.mean(0))


def test_under_esan_that_graph_is_the_subgraph(x):
    out = ESAN(3, 3, 1, conv=Centred, hops=1, set_layers=0)(x, EDGES, BATCH)
    torch.testing.assert_close(out, torch.zeros(3, 3).double())


def test_the_virtual_node_follows_its_formula(x):
    model = Baseline("gin", 3, 5, 3, virtual_node=True, readout=None).double()
    torch.nn.init.normal_(model.virtual_node.first)
    h, state = x, model.virtual_node.first.expand(3, 3)
    for layer, update in zip(model.layers, [*model.virtual_node.updates, None], strict=True):
        h = h + state[BATCH]
        state = update and update(state + global_add_pool(h, BATCH))
        h = layer.conv(h, EDGES)[0].relu()
    torch.testing.assert_close(model(x, EDGES, BATCH), h)


def test_the_virtual_node_leaves_the_other_seeded_weights_alone():
    weights = []
    for virtual_node in (False, True):
        torch.manual_seed(0)
        weights.append(AdaptMPNN(3, 4, 2, virtual_node=virtual_node).state_dict())
    torch.testing.assert_close({name: weights[1][name] for name in weights[0]}, dict(weights[0]))
    assert len(weights[1]) > len(weights[0])


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (partial(AdaptMPNN, 3, 4, 1), "at least two layers"),
        (partial(SortMPNN, 3, 4, 2, max_degree=3, max_nodes=5, blank="iterative"), "learnable or zero blank"),
        (partial(ESAN, 3, 4, 2, conv=baseline_conv("gin")), "ESAN takes no virtual node"),
    ],
)
def test_a_virtual_node_is_refused_where_it_cannot_apply(build, reason):
    with pytest.raises(HolderError, match=reason):
        build(virtual_node=True)


def test_node_states_are_the_input_and_what_hooks_on_the_layers_see(x):
    model, seen = AdaptMPNN(3, 4, 2, norm="batch").double(), [x]
    for layer in model.layers:
        layer.register_forward_hook(lambda _, inputs, state: seen.append(state.x))
    model(x, EDGES, BATCH)
    torch.testing.assert_close(seen[:3], model.node_states(x, EDGES, BATCH))
