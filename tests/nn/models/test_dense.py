"""FGNN, LGNN and MGNN, and the siamese model around them."""

import itertools
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from holder.data.sources.pairs import alignment_pairs
from holder.kernels.graph import PreparedGraph
from holder.nn.models.dense import base as dense
from holder.nn.models.dense.base import READOUTS, DenseBlock
from holder.nn.models.dense.fgnn import FGNN
from holder.nn.models.dense.lgnn import LGNN, EquivariantLinear
from holder.nn.models.dense.mgnn import MGNN
from holder.nn.models.siamese import Siamese
from holder.support.errors import HolderError

MODELS = {"fgnn": FGNN, "fgnn-2020": partial(FGNN, norm=None), "lgnn": LGNN, "mgnn": MGNN}
every_model = pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
F64 = torch.float64


def random_graph(n):
    edges = torch.randint(max(n, 1), (2, 2 * n))
    return Data(torch.randn(n, 2, dtype=F64), edges, torch.randn(2 * n, 3, dtype=F64))


def run(model, graph):
    return model(graph.x, graph.edge_index, edge_attr=graph.edge_attr)


def plain_fgnn(model, graph):
    """The formula, on one graph with channels last."""
    n = graph.num_nodes
    h = torch.zeros(n, n, 7, dtype=F64)
    h[range(n), range(n), 5:] = graph.x
    for (j, i), attributes in zip(graph.edge_index.T, graph.edge_attr, strict=True):
        h[i, j, 0] += 1
        h[i, j, 1:4] += attributes
        h[i, i, 4] += 1

    def f(mlp, h):
        h = mlp.third(mlp.second(mlp.first(h).relu()).relu())
        if mlp.norm is None:
            return h.relu()
        scale = 2 * (n * (h.var((0, 1), correction=0) + 1e-5)).sqrt()
        return mlp.norm.weight * (h - h.mean((0, 1))) / scale + mlp.norm.bias

    for layer in model.layers:
        h = f(layer.f0, torch.cat([h, torch.einsum("ikc,kjc->ijc", f(layer.f1, h), f(layer.f2, h))], dim=-1))
        h = h if layer.linear is None else layer.linear(h)
    nodes = h.max(1).values
    return (nodes - nodes.mean(0)) * n**0.5 if model.centred else nodes


@settings(max_examples=12)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.sampled_from(["graph", "centred", None]))
def test_fgnn_has_the_values_and_gradients_of_its_formula(sizes, norm):
    torch.manual_seed(sum(sizes))
    model = FGNN(2, 5, 2, edge_dim=3, readout=None, norm=norm).double()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    graphs = [random_graph(n) for n in sizes]
    batch = Batch.from_data_list(graphs)
    fast = model(batch.x, batch.edge_index, batch.batch, edge_attr=batch.edge_attr)
    plain = torch.cat([plain_fgnn(model, graph) for graph in graphs])
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.sin().sum(), list(model.parameters())) for out in (fast, plain))
    )


@every_model
@pytest.mark.parametrize("readout", READOUTS)
def test_a_graph_is_embedded_alike_alone_and_in_any_batch_under_any_labels(monkeypatch, build, readout):
    monkeypatch.setattr(dense, "_CPU_BLOCK_VALUES", 600)
    torch.manual_seed(0)
    model = build(2, 6, 2, edge_dim=3, readout=readout).double()
    graphs = [random_graph(n) for n in (3, 7, 1, 0, 20, 5, 0)]
    batch = Batch.from_data_list(graphs)
    order = torch.randperm(batch.num_nodes)
    x, edges, index = batch.x[order], order.argsort()[batch.edge_index], batch.batch[order]
    alone = torch.cat([run(model, graph) for graph in graphs])
    expected = alone[order] if readout is None else alone
    prepared = PreparedGraph.from_edge_index(edges, len(x)), PreparedGraph.from_index(index, 7)
    for structure in ((edges, index), prepared):
        out = model(x, *structure, edge_attr=batch.edge_attr, batch_size=7)
        torch.testing.assert_close(out, expected)
    assert out.shape[1] == model.out_channels
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(out.sum(), list(model.parameters())))


def test_the_linear_layer_spans_all_15_equivariant_maps_and_both_biases():
    torch.manual_seed(0)
    n, order = 5, torch.randperm(5)
    inputs = torch.cat([torch.zeros(1, n * n), torch.eye(n * n)]).view(1, -1, n, n).double()
    block = DenseBlock(inputs, torch.full((n * n + 1, 1, 1), n, dtype=F64), None, None)
    layer = EquivariantLinear(1, 40).double()
    out = layer(inputs, block)
    torch.testing.assert_close(layer(inputs[:, :, order][..., order], block), out[:, :, order][..., order])
    assert torch.linalg.matrix_rank((out[:, 1:] - out[:, :1]).flatten(1)) == 15
    assert torch.linalg.matrix_rank(out[:, 0].flatten(1)) == 2


@pytest.mark.parametrize(("name", "separates"), [("fgnn", True), ("fgnn-2020", True), ("lgnn", False), ("mgnn", False)])
def test_only_fgnn_tells_a_hexagon_from_two_triangles(name, separates):
    torch.manual_seed(0)
    model = MODELS[name](1, 16, 2, readout="sum").double()

    def embed(*cycles):
        edges = torch.tensor([edge for cycle in cycles for edge in itertools.pairwise([*cycle, cycle[0]])]).T
        return model(torch.ones(6, 1, dtype=F64), torch.cat([edges, edges.flip(0)], dim=1))

    assert ((embed(range(6)) - embed(range(3), range(3, 6))).norm() > 1e-9) == separates
    assert (embed(range(6)) - embed(range(5))).norm() > 1e-3


@pytest.mark.parametrize("name", ["fgnn", "fgnn-2020", "lgnn"])
def test_the_memory_estimate_covers_what_autograd_keeps(name):
    model, kept = MODELS[name](2, 32, 3, edge_dim=3).double(), {}
    batch = Batch.from_data_list([random_graph(30), random_graph(29)])

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model(batch.x, batch.edge_index, batch.batch, edge_attr=batch.edge_attr)
    assert sum(kept.values()) < model.memory_needed(2, 30) < 4 * sum(kept.values())


@pytest.mark.parametrize("build", [FGNN, LGNN])
def test_what_cannot_fit_is_refused_before_it_is_allocated(build):
    model = build(1, 32, 4)
    model.check_memory(2, 20)
    with pytest.raises(HolderError, match=r"128 graphs of up to 3,782 nodes needs about .* smaller batch"):
        model.check_memory(128, 3782)
    with pytest.raises(HolderError, match="200,000 nodes"), torch.no_grad():
        model(torch.ones(200_000, 1), torch.zeros(2, 0, dtype=torch.long))


@every_model
def test_edge_features_are_never_dropped_silently(build):
    with pytest.raises(HolderError, match="edge_dim=3"):
        run(build(2, 4, 1).double(), random_graph(3))


def test_siamese_scores_are_products_of_node_embeddings():
    torch.manual_seed(0)
    store = alignment_pairs(nodes=9, density=0.4, train=3, val=0, test=0).store
    batch, backbone = store.cut(torch.arange(3)), FGNN(1, 8, 2, readout=None)
    first, second = (backbone(torch.ones(9, 1), graph.nonzero().T) for graph in store.adjacency[:, 1])
    torch.testing.assert_close(Siamese(backbone)(batch.x, batch.edges, batch.nodes)[1], first @ second.T)
    with pytest.raises(HolderError, match="readout=None"):
        Siamese(FGNN(1, 8, 2))(batch.x, batch.edges, batch.nodes)


@every_model
def test_input_that_does_not_fit_together_is_refused(build):
    model, x, edges, batch = build(2, 4, 1), torch.ones(3, 2), torch.tensor([[0], [2]]), torch.tensor([0, 0, 0])
    faults = {"floating point": (x.long(), edges), "holds -1": (x, edges - 1), "2 entries": (x, edges, batch[:2])}
    if build is not MGNN:
        faults["joins two graphs"] = x, edges, torch.tensor([0, 0, 1])
    for message, arguments in faults.items():
        with pytest.raises(HolderError, match=message):
            model(*arguments)


@every_model
def test_resetting_draws_the_weights_as_building_does(build):
    torch.manual_seed(1)
    fresh, used = build(2, 4, 2), build(2, 4, 2)
    for parameter in used.parameters():
        torch.nn.init.constant_(parameter, 7)
    torch.manual_seed(1)
    used.reset_parameters()
    torch.testing.assert_close(used.state_dict(), fresh.state_dict())


@pytest.mark.parametrize("name", [*MODELS, "fgnn-centred"])
@pytest.mark.parametrize("sizes", [(3, 3), (4, 2)], ids=["equal", "padded"])
def test_second_derivatives_are_right(name, sizes):
    torch.manual_seed(0)
    build = MODELS.get(name, partial(FGNN, norm="centred", readout=None))
    model = build(2, 4, 2, edge_dim=3).double()
    batch, names = Batch.from_data_list([random_graph(n) for n in sizes]), dict(model.named_parameters())

    start = {name: each.detach() + 0.1 * torch.randn_like(each) for name, each in names.items()}
    directions = {name: torch.randn(2, *each.shape, dtype=each.dtype) for name, each in names.items()}

    def forward(x, edge_attr, steps):  # along two directions for all parameters, which keeps the check cheap
        state = {name: each + torch.tensordot(steps, directions[name], 1) for name, each in start.items()}
        return torch.func.functional_call(model, state, (x, batch.edge_index, batch.batch), {"edge_attr": edge_attr})

    inputs = [each.detach().requires_grad_() for each in (batch.x, batch.edge_attr, batch.x.new_zeros(2))]
    assert torch.autograd.gradgradcheck(forward, inputs, eps=1e-7, fast_mode=True)


def test_the_centred_norm_is_refused_for_whole_graphs():
    with pytest.raises(HolderError, match="node embeddings alone"):
        FGNN(2, 4, 1, norm="centred")
