"""What holds for every model, and what each option of the stack does."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.nn.aggr import SoftmaxAggregation
from torch_geometric.utils import degree

from holder.kernels.graph import PreparedGraph
from holder.nn import (
    ESAN,
    FGNN,
    FSWMPNN,
    MPNN,
    AdaptMPNN,
    Baseline,
    CategoricalEncoder,
    GraphPredictor,
    Head,
    ReluMPNN,
    RWSEEncoder,
    SmoothMPNN,
    SortAggregation,
    SortMPNN,
    aggregation_factory,
    baseline_conv,
    multiset_conv,
)
from holder.nn.models.baselines import BASELINES
from holder.support.errors import HolderError

SORT = partial(SortMPNN, max_degree=6, max_nodes=9)
MODELS = {
    "sort": SORT,
    "sort, iterative": partial(SORT, blank="iterative", bias=True, collapse="vector", combine="linear_combination"),
    "adapt": AdaptMPNN,
    "relu": ReluMPNN,
    "smooth": SmoothMPNN,
    "fsw": FSWMPNN,
    "pyg": partial(MPNN, aggregation="mean", readout=lambda *_: pyg.MultiAggregation(["sum", "max"])),
    **{name: partial(Baseline, name) for name in BASELINES},
    "pna": partial(Baseline, "pna", deg=torch.tensor([1, 4, 3])),
    "ds": partial(ESAN, conv=baseline_conv("gatedgcn"), policy="edge_deleted"),
    "dss": partial(ESAN, conv=multiset_conv(aggregation_factory(SortAggregation, 6)), architecture="dss", hops=1),
}
EVERYTHING = {"edge_dim": 2, "norm": "batch", "residual": True, "feed_forward": True, "jumping_knowledge": "cat"}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def sample(sizes=(7, 1, 5, 4)):
    """x, edge_index, batch and edge_attr of random graphs in float64."""
    batch = torch.repeat_interleave(torch.tensor(sizes))
    linked = (torch.rand(len(batch), len(batch)) < 0.5).triu(1) & (batch[:, None] == batch)
    edge_index = (linked | linked.T).nonzero().T
    return torch.randn(len(batch), 3).double(), edge_index, batch, torch.randn(edge_index.size(1), 2).double()


@pytest.mark.parametrize("options", [{}, EVERYTHING], ids=["plain", "everything"])
@pytest.mark.parametrize("name", MODELS)
def test_relabelling_and_preparing_change_nothing(name, options):
    model = MODELS[name](3, 4, 2, **options).double()
    x, edge_index, batch, edge_attr = sample()
    nodes, edges = torch.randperm(len(x)), torch.randperm(len(edge_attr))

    def run(x, edge_index, batch, edge_attr):
        return model(x, edge_index, batch, edge_attr=edge_attr if options else None)

    out = run(x, edge_index, batch, edge_attr)
    assert out.shape == (4, model.out_channels)
    x, edge_index, batch, edge_attr = x[nodes], nodes.argsort()[edge_index[:, edges]], batch[nodes], edge_attr[edges]
    torch.testing.assert_close(run(x, edge_index, batch, edge_attr), out)
    prepared = PreparedGraph.from_edge_index(edge_index, len(x)), PreparedGraph.from_index(batch, 4)
    torch.testing.assert_close(run(x, *prepared, edge_attr), out)


@pytest.mark.parametrize("name", MODELS)
def test_every_parameter_is_used(name):
    model = MODELS[name](3, 4, 3, **EVERYTHING).double()
    x, edge_index, batch, edge_attr = sample()
    model(x, edge_index, batch, edge_attr=edge_attr).square().sum().backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("name", MODELS)
def test_a_single_node_and_an_empty_graph_train(name):
    model = MODELS[name](3, 4, 2, **EVERYTHING).double()
    x, edge_index, batch, edge_attr = sample([1])
    out = model(x, edge_index, batch, edge_attr=edge_attr, batch_size=2)
    out.sum().backward()
    assert out.shape == (2, model.out_channels) and out.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.grad is not None)


def test_a_layer_is_conv_norm_activation_dropout_residual():
    model = SORT(3, 3, 2, norm="batch", activation="gelu", residual=True, readout=None).double()
    x, edge_index, _, _ = sample()
    first, second = (layer.conv for layer in model.layers)
    hidden = F.gelu(F.batch_norm(first(x, edge_index), None, None, training=True))
    expected = hidden + F.gelu(F.batch_norm(second(hidden, edge_index), None, None, training=True))
    torch.testing.assert_close(model(x, edge_index), expected)


def test_the_first_residual_and_the_feed_forward_block():
    options = {"norm": "layer", "residual": True, "residual_first": True, "feed_forward": True, "readout": None}
    model = Baseline("gcn", 3, 3, 1, **options).double()
    x, edge_index, _, _ = sample()
    layer = model.layers[0]
    first, second = layer.update.feed_forward.first, layer.update.feed_forward.second
    hidden = x + F.layer_norm(layer.conv.conv(x, edge_index), [3]).relu()
    torch.testing.assert_close(model(x, edge_index), F.layer_norm(hidden + second(first(hidden).relu()), [3]))


@pytest.mark.parametrize("options", [{}, {"activation": "tanh", "residual": True, "jumping_knowledge": "cat"}])
def test_the_iterative_blank_is_the_state_of_an_isolated_node_with_feature_zero(options):
    model = SORT(3, 4, 3, blank="iterative", bias=True, **options).double()
    x, edge_index, _, _ = sample([6])
    with_isolated = F.pad(x, (0, 0, 0, 1))
    torch.testing.assert_close(model(with_isolated, edge_index), model(x, edge_index))
    assert not torch.allclose(
        model(with_isolated + F.one_hot(torch.tensor(6), 7)[:, None], edge_index), model(x, edge_index)
    )


def test_the_iterative_blank_stays_outside_the_norm():
    model = SORT(3, 4, 1, blank="iterative", bias=True, norm="batch").double()
    x, edge_index, batch, _ = sample()
    conv, zero = model.layers[0].conv, x.new_zeros(3)
    states = F.batch_norm(conv(x, edge_index, blank=zero), None, None, training=True)
    expected = model.readout.aggregation(states, batch, blank=conv.next_blank(zero))
    torch.testing.assert_close(model(x, edge_index, batch), expected)


def test_without_biases_the_iterative_blank_is_the_zero_blank():
    iterative, zero = (SORT(3, 4, 2, blank=blank).double() for blank in ("iterative", "zero"))
    zero.load_state_dict(iterative.state_dict())
    inputs = sample()[:3]
    torch.testing.assert_close(iterative(*inputs), zero(*inputs))


@pytest.mark.parametrize("build", [SORT, AdaptMPNN, ReluMPNN, SmoothMPNN, FSWMPNN])
def test_a_layers_own_edge_embedding_is_projected_like_any_edge_features(build):
    model = build(8, 4, 1, edge_encoder=partial(CategoricalEncoder, [2, 3]), readout=None).double()
    _, edge_index, batch, _ = sample()
    x, bonds, layer = torch.randn(len(batch), 8).double(), torch.randint(2, edge_index.T.shape), model.layers[0]
    outs = model(x, edge_index, edge_attr=bonds), layer.conv(x, edge_index, layer.edge_encoder(bonds))
    torch.testing.assert_close(*((y, torch.autograd.grad(y, [*model.parameters()], y)) for y in outs))


def test_a_model_compiles_to_one_graph():
    model = MODELS["sort, iterative"](3, 4, 1, dropout=0.1, **EVERYTHING).double().eval()
    x, edge_index, batch, edge_attr = sample()
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    torch.testing.assert_close(*(m(x, edge_index, batch, edge_attr=edge_attr, batch_size=4) for m in (compiled, model)))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_under_autocast(name):
    model = MODELS[name](3, 4, 2, **EVERYTHING)
    x, edge_index, batch, edge_attr = sample()
    with torch.autocast("cpu", torch.bfloat16):
        out = model(x.float(), edge_index, batch, edge_attr=edge_attr.float())
    out.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_no_layers_is_a_readout_of_multisets():
    model = SortMPNN(3, 5, 0, max_nodes=7).double()
    x, _, batch, _ = sample()
    torch.testing.assert_close(model(x, None, batch), model.readout.aggregation(x, batch))


def test_concat_widens_and_the_readout_narrows():
    assert SORT(3, 4, 2, combine="concat", readout=None).out_channels == 11
    assert SORT(3, 4, 2, combine="concat").double()(*sample()[:3]).shape == (4, 4)


@pytest.mark.parametrize(
    ("name", "options", "stock"),
    [
        ("gcn", {"plain_last": True}, partial(pyg.GCN)),
        ("gat", {"plain_last": True}, partial(pyg.GAT, heads=4)),
        ("graphsage", {"plain_last": True}, partial(pyg.GraphSAGE)),
        (
            "gin",
            {"norm": "batch", "mlp_norm": "batch", "jumping_knowledge": "cat_project"},
            partial(pyg.GIN, norm="batch_norm", jk="cat"),
        ),
    ],
)
def test_baselines_equal_pygs_stock_models(name, options, stock):
    ours, theirs = Baseline(name, 3, 8, 2, **options).double(), stock(3, 8, 2).double()
    matrices = [[p for p in model.parameters() if p.dim() > 1] for model in (ours, theirs)]
    with torch.no_grad():
        for own, other in zip(*matrices, strict=True):
            own.copy_(other)
        for parameter in [*ours.parameters(), *theirs.parameters()]:
            if parameter.dim() == 1:
                parameter.fill_(0.3)
    assert sum(p.numel() for p in ours.parameters()) == sum(p.numel() for p in theirs.parameters())
    x, edge_index, batch, _ = sample()
    torch.testing.assert_close(ours(x, edge_index, batch), pyg.global_add_pool(theirs(x, edge_index), batch))


def test_gatedgcn_follows_its_formula_and_carries_edge_states():
    model = Baseline("gatedgcn", 3, 2, 2, edge_dim=2, residual=True, residual_first=True, readout=None).double()
    x, edge_index, _, e = sample()
    out, (j, i) = model(x, edge_index, edge_attr=e), edge_index
    into = F.one_hot(i, len(x)).T.double()
    for depth, conv in enumerate(layer.conv for layer in model.layers):
        edges = conv.target(x)[i] + conv.source(x)[j] + conv.edge(e)
        y = conv.own(x) + into @ (edges.sigmoid() * conv.value(x)[j]) / (into @ edges.sigmoid() + 1e-6)
        x, e = y.relu() + (x if depth else 0), e + edges.relu()
    torch.testing.assert_close(out, x)


@pytest.mark.parametrize("name", BASELINES)
def test_only_the_edge_free_baseline_ignores_edges_and_their_features(name):
    model = MODELS[name](3, 8, 2, edge_dim=2).double()
    x, edge_index, batch, edge_attr = sample()
    out = model(x, edge_index, batch, edge_attr=edge_attr)
    assert torch.equal(out, model(x, edge_index, batch, edge_attr=-edge_attr)) == (name == "mlp")
    assert torch.equal(out, model(x, edge_index[:, 3:], batch, edge_attr=edge_attr[3:])) == (name == "mlp")


@pytest.mark.parametrize("backbone", [partial(SORT, edge_dim=2), partial(FGNN, edge_dim=2), AdaptMPNN])
def test_a_predictor_joins_encoders_backbone_and_head(backbone):
    backbone = backbone(6, 4, 2)
    encoders = {"encoder": CategoricalEncoder([3, 4], 4), "positional_encoder": RWSEEncoder(3, 2)}
    model = GraphPredictor(
        backbone, Head(backbone.out_channels, 5), edge_encoder=CategoricalEncoder([2], 2), **encoders
    )
    encoding, edge_index, batch, edge_attr = sample()
    inputs = (torch.randint(3, (len(batch), 2)), edge_index, batch)
    named = {"edge_attr": (edge_attr[:, :1] > 0).long(), "encoding": encoding}
    out = model.double()(*inputs, **named)
    torch.testing.assert_close(out, model.head(model.embed(*inputs, **named)))
    out.sum().backward()
    assert out.shape == (4, 5) and all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SORT(3, 4, 2, norm="batchnorm"), "Did you mean 'batch'"),
        (lambda: SORT(3, 4, 2, dropout=1.0), "below 1"),
        (lambda: SORT(3, 0, 2), "at least 1"),
        (lambda: SORT(3, 4, 2, combine="concat", residual=True), "keeps the width"),
        (lambda: SortMPNN(3, 4, 2, max_nodes=5), "needs max_degree"),
        (lambda: SortMPNN(3, 4, 2, max_degree=5), "needs max_nodes"),
        (lambda: baseline_conv("gcn", heads=2), "no option 'heads'"),
        (lambda: Baseline("gin", 3, 4, 2, readout=aggregation_factory(SortAggregation, 9, blank="iterative")), "blank"),
        (lambda: SORT(2, 4, 2)(*sample()[:3]), r"\[nodes, 2\].*\[17, 3\]"),
        (lambda: SORT(3, 4, 2)(sample()[0]), "needs edge_index"),
        (lambda: SORT(3, 4, 2, edge_dim=2)(*sample()[:3]), "pass edge_attr"),
        (lambda: SORT(3, 4, 2)(*sample()[:3], edge_attr=torch.ones(1, 1)), "set edge_dim"),
        (lambda: SORT(3, 4, 2).double()(*sample()[:2], torch.zeros(3).long()), "17 nodes"),
        (lambda: SORT(3, 4, 2).double()(*sample()[:3], batch_size=2), "there are 2 groups"),
    ],
)
def test_bad_input_names_the_way_out(call, message):
    with pytest.raises(HolderError, match=message):
        call()


@pytest.mark.parametrize("name", MODELS)
def test_resetting_reaches_every_weight(name):
    model = MODELS[name](3, 4, 2, norm="batch", feed_forward=True, edge_encoder=partial(CategoricalEncoder, [2]))
    for parameter in model.parameters():
        parameter.data.fill_(torch.nan)
    model.reset_parameters()
    assert model.num_layers == 2 and all(parameter.isfinite().all() for parameter in model.parameters())


def test_what_pyg_code_tends_to_hand_over():
    x, edge_index, batch, _ = sample()
    model = SortMPNN(3, 4, 1, max_degree=degree(edge_index[1]).max(), max_nodes=batch.bincount().max()).double()
    assert model(x, edge_index, batch).shape == (4, 4)
    with pytest.raises(HolderError, match="but is Data"):
        model(Data(x, edge_index))
    with pytest.raises(HolderError, match="no sparse adjacency"):
        model(x[:2], torch.eye(2).to_sparse())


@pytest.mark.parametrize("given", [SoftmaxAggregation, SoftmaxAggregation()])
@pytest.mark.parametrize("role", ["aggregation", "readout"])
def test_an_aggregation_in_place_of_its_factory_is_told_the_way(given, role):
    with pytest.raises(HolderError, match="lambda in_channels, out_channels, edge_dim: SoftmaxAggregation"):
        MPNN(8, 16, 2, **{"aggregation": "sum", role: given})


def test_a_class_with_a_factorys_arguments_is_one():
    class Mine(SoftmaxAggregation):
        def __init__(self, in_channels, out_channels, edge_dim):
            super().__init__()

    assert isinstance(MPNN(8, 16, 1, aggregation=Mine).layers[0].conv.aggregation, Mine)


def test_a_model_on_pygs_aggregations_works_under_torch_func_at_any_size():
    model, x, ring = MPNN(3, 256, 1, aggregation="sum"), torch.randn(9000, 3), torch.arange(9000)
    edge_index = torch.stack([ring, ring.roll(1)])
    gradient = torch.func.grad(lambda x: model(x, edge_index).sum())(x)
    torch.testing.assert_close(gradient, torch.autograd.grad(model(x.requires_grad_(), edge_index).sum(), x)[0])
