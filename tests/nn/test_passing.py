"""What the feature table does not say: masks, flow and lazy widths in all their forms, and on whole models."""

from functools import partial

import pytest
import torch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import GraphConv, aggr, to_hetero
from torch_geometric.utils import get_num_hops

from holder.nn import (
    FSWMPNN,
    MPNN,
    AdaptConv,
    AdaptMPNN,
    CategoricalEncoder,
    FSWConv,
    MultisetConv,
    PreparedGraph,
    ReluMPNN,
    SmoothMPNN,
    SortConv,
    SortMPNN,
)
from holder.support.errors import HolderError

CONVS = {
    "sort": partial(SortConv, max_degree=4, bias=True),
    "adapt": AdaptConv,
    "fsw": FSWConv,
    "pyg": lambda *widths, **options: MultisetConv(*widths, aggr.MultiAggregation(["sum", "max"]), **options),
}
MODELS = {
    "sort": partial(SortMPNN, max_degree=4, max_nodes=8, norm="batch", activation="relu"),
    "whole sort layers": partial(SortMPNN, max_degree=4, max_nodes=8, blank="iterative", combine="ltsum"),
    "whole adapt layers": partial(AdaptMPNN, combine="linear_combination"),
    "fsw": FSWMPNN,
    "relu": ReluMPNN,
    "smooth": SmoothMPNN,
    "pyg": partial(MPNN, aggregation="sum"),
}
EDGES = torch.tensor([[0, 3, 1, 2, 4, 0, 1], [1, 0, 2, 1, 1, 3, 0]])
close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("kind", CONVS)
@pytest.mark.parametrize("edges", [EDGES, PreparedGraph.from_edge_index(EDGES, 6)], ids=["plain", "prepared"])
def test_a_mask_multiplies_the_edge_weights(kind, edges):
    conv, x, edge_attr = CONVS[kind](3, 4, edge_dim=2), torch.randn(2, 6, 3), torch.randn(7, 2)
    mask, weight = torch.randn(7), torch.rand(7)
    expected = conv(x, EDGES, edge_attr, edge_weight=weight * mask.sigmoid())
    assert conv.can_fuse
    set_masks(conv, mask, EDGES)
    assert not conv.can_fuse
    close(conv(x, edges, edge_attr, edge_weight=weight), expected)
    with pytest.raises(HolderError, match="mask of 7 entries, but runs on 3 edges"):
        conv(x, EDGES[:, :3], edge_attr[:3])


def test_a_pyg_aggregation_is_weighted_as_in_graph_conv():
    ours, theirs = MultisetConv(3, 4, aggr.MeanAggregation()), GraphConv(3, 4, aggr="mean", bias=False)
    ours.combine.weight.data = torch.cat([theirs.lin_root.weight, theirs.lin_rel.weight], dim=1).detach()
    x, weight = torch.randn(6, 3), torch.randn(7)
    close(ours(x, EDGES, edge_weight=weight), theirs(x, EDGES, weight))


@pytest.mark.parametrize("kind", CONVS)
@pytest.mark.parametrize("observed", [False, True])
def test_the_reverse_flow_swaps_the_sides_of_a_bipartite_graph(kind, observed):
    forward, backward = CONVS[kind]((3, 2), 4), CONVS[kind]((2, 3), 4, flow="target_to_source")
    backward.load_state_dict(forward.state_dict())
    if observed:
        backward.register_message_forward_hook(lambda *_: None)
    x, y = torch.randn(5, 3), torch.randn(9, 2)
    close(backward((y, x), EDGES.flip(0)), forward((x, y), EDGES))
    close(backward((y, x), PreparedGraph.from_edge_index(EDGES.flip(0), 9, 5)), forward((x, y), EDGES))
    close(backward((None, x), EDGES.flip(0), size=(9, 5)), forward((x, None), EDGES, size=(5, 9)))


def test_a_subclass_may_replace_the_message():
    class Differences(FSWConv):
        def message(self, x_i, x_j):
            return x_j - x_i

    conv, x = Differences(3, 4), torch.randn(6, 3)
    close(conv(x, EDGES), conv.combine(x, conv.aggregation(x[EDGES[0]] - x[EDGES[1]], EDGES[1], dim_size=6)))
    assert not conv.can_fuse
    patched = FSWConv(3, 4)
    patched.message = lambda x_j: 2 * x_j
    close(patched(x, EDGES), patched.combine(x, patched.aggregation(2 * x[EDGES[0]], EDGES[1], dim_size=6)))


@pytest.mark.parametrize("kind", CONVS)
@pytest.mark.parametrize("combine", ["linear_combination", "ltsum", "concat", "concat_project"])
@pytest.mark.parametrize("width", [3, 4])
def test_a_lazy_layer_becomes_the_layer_of_that_width(kind, combine, width):
    make = partial(CONVS[kind], combine=combine, edge_dim=2)
    lazy, loaded, inputs = make(-1, 4), make(-1, 4), (torch.randn(6, width), EDGES, torch.randn(7, 2))
    torch.manual_seed(1)
    out = lazy(*inputs)
    torch.manual_seed(1)
    eager = make(width, 4)
    close(lazy.state_dict(), eager.state_dict())
    assert repr(lazy) == repr(eager)
    loaded.load_state_dict(eager.state_dict())
    close(loaded.state_dict(), eager.state_dict())
    close(loaded(*inputs), out)


def test_a_lazy_layer_keeps_its_dtype_and_refuses_another_width_than_was_loaded():
    assert SortConv(-1, 4, 4).double()(torch.ones(6, 3).double(), EDGES).dtype == torch.float64
    conv = CONVS["pyg"](-1, 4)
    conv.load_state_dict(CONVS["pyg"](3, 4).state_dict())
    with pytest.raises(HolderError, match=r"loaded weights have shape \[4, 9\]"):
        conv(torch.ones(6, 2), EDGES)


@pytest.mark.parametrize("kind", MODELS)
def test_a_whole_model_is_explained(kind):
    edges = torch.cat([EDGES + 6 * copy for copy in range(200)], dim=1)  # large enough for the fast paths
    model, x, batch = MODELS[kind](16, 16, 2).eval(), torch.randn(1200, 16), torch.arange(1200) // 6
    kept = torch.rand(edges.size(1)) < 0.5
    expected = model(x, edges[:, kept], batch)
    set_masks(model, kept.float(), edges, apply_sigmoid=False)
    close(model(x, edges, batch), expected, atol=1e-3, rtol=1e-3)
    clear_masks(model)
    config = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    explanation = Explainer(model, GNNExplainer(epochs=2), "model", config, edge_mask_type="object")(x[:6], EDGES)
    assert explanation.edge_mask.count_nonzero() == 7 and get_num_hops(model) == 2


@pytest.mark.parametrize("kind", ["sort", "whole adapt layers", "categorical edges"])
def test_a_whole_model_is_transformed_and_exported(kind):
    x, options = torch.randn(2, 6, 16), {"batch": torch.tensor([0, 0, 0, 0, 0, 1]), "batch_size": 2}
    if kind in MODELS:
        model = MODELS[kind](16, 16, 1).eval()
    else:
        model = FSWMPNN(16, 16, 1, edge_encoder=partial(CategoricalEncoder, [3]))
        options["edge_attr"] = torch.randint(3, (7, 1))
    function = partial(model, edge_index=EDGES, **options)
    close(torch.vmap(function)(x)[1], function(x[1]))
    close(torch.func.jacrev(function)(x[0]), torch.autograd.functional.jacobian(function, x[0]))
    close(torch.export.export(model, (x[0], EDGES), options).module()(x[1], EDGES, **options), function(x[1]))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = function(x[0])
    assert (mixed - function(x[0])).norm() < 0.05 * mixed.norm()


def test_an_exported_layer_still_refuses_bad_edges():
    x = torch.randn(6, 3)
    exported = torch.export.export(SortConv(3, 4, 3), (x, EDGES)).module()
    with pytest.raises(RuntimeError, match="outside the range of the nodes"):
        exported(x, EDGES - 1)
    with pytest.raises(RuntimeError, match="more than max_size=3"):
        exported(x, EDGES * 0)


def test_to_hetero_refuses_a_whole_model():
    with pytest.raises(HolderError, match="to_hetero"):
        to_hetero(AdaptMPNN(3, 4, 2), (["a"], [("a", "to", "a")]))
