"""One test for each row of the feature table in docs/reference/layers.md, run on the layer of each column."""

import copy
import io
import pickle
import re
from functools import partial
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import functional_call
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer, GraphMaskExplainer, PGExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import HeteroConv, MessagePassing, SAGEConv, to_hetero, to_hetero_with_bases
from torch_geometric.utils import get_embeddings, get_num_hops, to_torch_csr_tensor

from holder.nn import AdaptConv, FSWConv, MultisetConv, SmoothSumAggregation, SortConv
from holder.support.errors import HolderError


def sum_conv(in_channels, out_channels, **options):
    return MultisetConv(in_channels, out_channels, SmoothSumAggregation(-1, out_channels), **options)


# PyG compiles `propagate` once a class. If the first layer aggregates by a module, no later one takes a sparse adj_t.
SAGEConv(1, 1)

COLUMNS = {
    "SAGEConv": SAGEConv,
    "SortConv": partial(SortConv, max_degree=8),
    "AdaptConv": AdaptConv,
    "FSWConv": FSWConv,
    "MultisetConv": sum_conv,
}
EDGES = torch.tensor([[0, 3, 1, 2, 4, 0, 1], [1, 0, 2, 1, 1, 3, 0]])  # nodes 4 and 5 get no message
OTHER_EDGES = torch.tensor([[0, 1, 2, 3, 4, 5, 5, 6, 2], [6, 6, 6, 6, 6, 1, 2, 0, 0]])
RELATIONS = [("user", "likes", "item"), ("item", "liked", "user"), ("user", "follows", "user")]
CONFIG = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
ROWS = {}
close = torch.testing.assert_close


def row(name):
    return lambda check: ROWS.setdefault(name, check)


def table():
    """{(row, column): "yes" or "no"} from the page."""
    page = (Path(__file__).parents[2] / "docs" / "reference/layers.md").read_text()
    lines = re.search(r"^\| Feature \|.*?(?=\n\n)", page, re.DOTALL | re.MULTILINE)[0].replace("`", "").splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return {(name, column): cell for name, *cells in rows for column, cell in zip(header[1:], cells, strict=True)}


class Net(torch.nn.Module):
    def __init__(self, make, in_channels=3):
        super().__init__()
        self.first, self.second = make(in_channels, 4), make(4, 2)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).tanh(), edge_index)


def with_gradients(function, module, x, *rest):
    x = x.detach().requires_grad_()
    out = function(x, *rest)
    return out, *torch.autograd.grad(out.square().sum(), [x, *module.parameters()])


def typed_graph(item_channels):
    edges = EDGES[:, EDGES[1] < 4], EDGES[:, EDGES[0] < 4], EDGES.flip(0)
    return {"user": torch.randn(6, 3), "item": torch.randn(4, item_channels)}, dict(zip(RELATIONS, edges, strict=True))


def by_hand(convs, x, edges):
    out = {"user": 0, "item": 0}
    for (source, name, target), edge_index in edges.items():
        out[target] = out[target] + convs[source, name, target]((x[source], x[target]), edge_index)
    return out


@row("A MessagePassing: get_num_hops, get_embeddings")
def is_counted(make, x):
    net = Net(make)
    assert isinstance(net.first, MessagePassing) and get_num_hops(net) == 2
    close(get_embeddings(net, x, EDGES), [net.first(x, EDGES), net(x, EDGES)])


@row("Hooks on propagate, message and aggregate")
def calls_hooks(make, x):
    conv = make(3, 4)
    plain, seen = with_gradients(conv, conv, x, EDGES), []
    for step in ("propagate", "message", "aggregate"):
        for when in ("pre_hook", "hook"):
            with getattr(conv, f"register_{step}_forward_{when}")(lambda *_, step=step: seen.append(step)):
                close(with_gradients(conv, conv, x, EDGES), plain)
    assert seen == ["propagate"] * 2 + ["message"] * 2 + ["aggregate"] * 2
    with conv.register_message_forward_hook(lambda module, inputs, messages: 2 * messages):
        doubled = conv(x, EDGES)
    close(doubled, conv((2 * x, x), EDGES))
    with conv.register_propagate_forward_pre_hook(lambda module, inputs: (EDGES[:, :3], *inputs[1:])):
        fewer = conv(x, EDGES)
    close(fewer, conv(x, EDGES[:, :3]))


@row("A sparse adj_t, and hooks on message_and_aggregate")
def takes_an_adjacency(make, x):
    conv, adjacency, seen = make(3, 4), to_torch_csr_tensor(EDGES.flip(0), size=(6, 6)), []
    close(conv(x, adjacency), conv(x, EDGES))
    conv.register_message_and_aggregate_forward_hook(lambda *_: seen.append(1))
    close(conv(x, adjacency), conv(x, EDGES))
    assert seen == [1]


@row("EdgeIndex")
def takes_an_edge_index_object(make, x):
    conv, edges = make(3, 4), EdgeIndex(EDGES, sparse_size=(6, 4)).sort_by("col")[0]
    close(conv((x, None), edges), conv((x, None), EDGES, size=(6, 4)))


@row("flow")
def follows_the_flow(make, x):
    forward, backward = make(3, 4), make(3, 4, flow="target_to_source")
    backward.load_state_dict(forward.state_dict())
    close(backward(x, EDGES), forward(x, EDGES.flip(0)))
    backward.register_message_forward_hook(lambda *_: None)
    close(backward(x, EDGES), forward(x, EDGES.flip(0)))


@row("Bipartite input, (x, None) and size=")
def takes_two_sides(make, x):
    conv = make((3, 2), 4)
    close(conv((x, None), EDGES, size=(6, 9)), conv((x, torch.zeros(9, 2)), EDGES))
    assert conv((x, None), EDGES).shape == (6, 4)
    with pytest.raises((ValueError, HolderError), match="size"):
        conv((x, torch.zeros(9, 2)), EDGES, size=(6, 8))


@row("Lazy in_channels=-1")
def is_lazy(make, x):
    conv, x = make((-1, -1), 4), (x, torch.randn(5, 2))
    loaded, optimizer = copy.deepcopy(conv), torch.optim.SGD(conv.parameters(), lr=0.1)
    loaded.load_state_dict(conv.state_dict())
    before = conv(x, EDGES)
    before.square().sum().backward()
    optimizer.step()
    assert set(optimizer.param_groups[0]["params"]) == set(conv.parameters())
    assert not torch.allclose(conv(x, EDGES), before)
    for other in (loaded, make((3, 2), 4)):
        other.load_state_dict(conv.state_dict())
        close(other(x, EDGES), conv(x, EDGES))


@row("edge_weight")
def takes_weights(make, x):
    conv = make(3, 4)
    close(conv(x, EDGES, edge_weight=torch.ones(7)), conv(x, EDGES))
    close(conv(x, EDGES, edge_weight=(torch.arange(7) < 4).float()), conv(x, EDGES[:, :4]))


@row("to_hetero and HeteroConv")
def is_made_heterogeneous(make, _):
    x, edges = typed_graph(item_channels=5)
    model = to_hetero(Net(make, (-1, -1)), (list(x), RELATIONS))
    out = model(x, edges)
    first, second = ({key: convs["__".join(key)] for key in RELATIONS} for convs in (model.first, model.second))
    hidden = by_hand(first, x, edges)
    close(out, by_hand(second, {key: value.tanh() for key, value in hidden.items()}, edges))
    close(HeteroConv(first)(x, edges), hidden)


@row("to_hetero_with_bases")
def shares_bases(make, _):
    x, edges = typed_graph(item_channels=3)
    model = to_hetero_with_bases(Net(make), (list(x), RELATIONS), num_bases=2)
    model(x, edges)["user"].square().sum().backward()
    assert all(conv.edge_type_weight.grad.count_nonzero() == 3 for conv in model.first.convs)


def explain(model, algorithm, x):
    return Explainer(model, algorithm, "model", CONFIG, "attributes", "object")(x, EDGES, index=1).edge_mask


@row("Edge masks: Explainer with GNNExplainer")
def is_masked(make, x):
    net = Net(make)
    plain = net(x, EDGES)
    set_masks(net, torch.ones(7), EDGES, apply_sigmoid=False)
    close(net(x, EDGES), plain)
    set_masks(net, torch.randn(7), EDGES)
    assert not torch.allclose(net(x, EDGES), plain, atol=1e-3)
    clear_masks(net)
    assert explain(net, GNNExplainer(epochs=2), x).count_nonzero() >= 5
    assert torch.equal(net(x, EDGES), plain)


@row("Explainer with PGExplainer")
def is_masked_by_a_network(make, x):
    net, target = Net(make), torch.zeros(6, dtype=torch.long)
    explainer = Explainer(net, PGExplainer(epochs=1), "phenomenon", CONFIG, edge_mask_type="object")
    explainer.algorithm.train(0, net, x, EDGES, target=target, index=1)
    assert any(parameter.grad.any() for parameter in explainer.algorithm.parameters())
    assert explainer(x, EDGES, target=target, index=1).edge_mask.count_nonzero() >= 5


@row("Explainer with GraphMaskExplainer")
def has_its_messages_replaced(make, x):
    net = Net(make)
    assert explain(net, GraphMaskExplainer(2, epochs=1, log=False), x).shape == (7,)
    assert net.first.latest_messages.shape == (7, 3)


@row("decomposed_layers")
def is_decomposed(make, x):
    conv = make(3, 4)
    plain, conv.decomposed_layers = conv(x, EDGES), 3
    close(conv(x, EDGES), plain)


@row("Second derivatives")
def has_second_derivatives(make, x):
    conv = make(3, 4).double()
    names, values = zip(*conv.named_parameters(), strict=True)

    def function(x, *values):
        return functional_call(conv, dict(zip(names, values, strict=True)), (x, EDGES))

    inputs = x.double().requires_grad_(), *values
    assert gradgradcheck(function, inputs, fast_mode=True)


@row("Batched gradients and forward-mode AD")
def has_other_modes(make, x):
    conv, direction = make(3, 4).double(), torch.randn(6, 3).double()
    x = x.double().requires_grad_()
    assert gradcheck(lambda x: conv(x, EDGES), x, fast_mode=True, check_batched_grad=True)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(conv(forward_ad.make_dual(x, direction), EDGES)).tangent
    close(tangent, (conv(x + 1e-6 * direction, EDGES) - conv(x - 1e-6 * direction, EDGES)) / 2e-6, atol=1e-6, rtol=1e-6)


@row("torch.func: grad, vmap, jvp, hessian")
def is_transformed(make, x):
    conv, many, many_edges = make(3, 4), torch.randn(2, 6, 3), torch.stack([EDGES, EDGES.flip(0)])

    def loss(parameters, x, edge_index):
        return functional_call(conv, parameters, (x, edge_index)).square().sum()

    per_sample = torch.vmap(torch.func.grad(loss), (None, 0, 0))(dict(conv.named_parameters()), many, many_edges)
    close([g[1] for g in per_sample.values()], list(with_gradients(conv, conv, many[1], many_edges[1])[2:]))
    close(torch.vmap(conv, (0, None))(many, EDGES), torch.stack([conv(sample, EDGES) for sample in many]))
    function = partial(conv, edge_index=EDGES)
    close(torch.func.jvp(function, (x,), (many[0],)), torch.autograd.functional.jvp(function, x, many[0]))
    energy = partial(loss, {}, edge_index=EDGES)
    close(torch.func.hessian(energy)(x), torch.autograd.functional.hessian(energy, x), atol=1e-4, rtol=1e-4)


@row("torch.compile with fullgraph=True")
def compiles(make, x):
    conv = make(3, 4)
    torch.compiler.reset()
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    close(with_gradients(compiled, conv, x, EDGES), with_gradients(conv, conv, x, EDGES))


@row("torch.export with dynamic shapes")
def is_exported(make, x):
    conv, file, larger = make(3, 4), io.BytesIO(), torch.randn(8, 3)
    shapes = {0: torch.export.Dim("nodes")}, {1: torch.export.Dim("edges")}
    program = torch.export.export(conv, (x, EDGES), dynamic_shapes=shapes)
    assert not [node for node in program.graph.nodes if str(node.target).startswith("holder.")]
    torch.export.save(program, file)
    close(torch.export.load(file).module()(larger, OTHER_EDGES), conv(larger, OTHER_EDGES))


@row("torch.jit.trace")
def is_traced(make, x):
    conv, larger = make(3, 4), torch.randn(8, 3)
    close(torch.jit.trace(conv, (x, EDGES))(larger, OTHER_EDGES), conv(larger, OTHER_EDGES))


@row("TorchScript")
def is_scripted(make, x):
    conv = make(3, 4)
    close(torch.jit.script(conv)(x, EDGES), conv(x, EDGES))


@row("bfloat16: autocast and .to()")
def runs_in_bfloat16(make, x):
    net = Net(make)
    exact = with_gradients(net, net, x, EDGES)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = with_gradients(net, net, x, EDGES)
    low = with_gradients(net.bfloat16(), net, x.bfloat16(), EDGES)
    for found in (mixed, low):
        assert all((a.float() - b).norm() <= 0.1 * b.norm() for a, b in zip(found, exact, strict=True))


@row("Activation checkpointing, deepcopy, pickle")
def is_copied(make, x):
    net = Net(make)
    plain = with_gradients(net, net, x, EDGES)
    close(with_gradients(partial(torch.utils.checkpoint.checkpoint, net, use_reentrant=False), net, x, EDGES), plain)
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        close(with_gradients(twin, twin, x, EDGES), plain)


def test_the_table_has_a_cell_for_each_test():
    assert set(table()) == {(name, column) for name in ROWS for column in COLUMNS}


@pytest.mark.filterwarnings("ignore:Sparse", "ignore:Converting a tensor", "ignore:torch.searchsorted")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("name", ROWS)
def test_cell(name, column):
    torch.manual_seed(0)
    check = partial(ROWS[name], COLUMNS[column], torch.randn(6, 3))
    if table()[name, column] == "yes":
        check()
    elif column == "SAGEConv":
        with pytest.raises((TypeError, AttributeError)):
            check()
    else:
        with pytest.raises(HolderError, match=re.escape(name)):
            check()
