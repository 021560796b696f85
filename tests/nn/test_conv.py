from functools import partial

import pytest
import torch
from torch_geometric.nn import Sequential, aggr
from torch_geometric.utils import to_torch_csr_tensor

from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import ReLUSumAggregation
from holder.nn.conv import AdaptConv, FSWConv, MultisetConv, SortConv
from holder.support.errors import HolderError

FUSED = {"sort": partial(SortConv, max_degree=4, bias=True), "adapt": partial(AdaptConv, bias=True), "fsw": FSWConv}
KINDS = FUSED | {"pyg": partial(MultisetConv, aggregation=aggr.MultiAggregation(["sum", "max"]))}
EDGES = torch.tensor([[0, 3, 1, 2, 4, 0, 1], [1, 0, 2, 1, 1, 3, 0]])  # nodes 4 and 5 get no message


@pytest.fixture(params=KINDS)
def make(request):
    torch.manual_seed(0)
    return KINDS[request.param]


@pytest.mark.parametrize("kind", FUSED)
def test_the_fused_layer_equals_aggregating_each_neighbourhood(kind):
    torch.manual_seed(0)
    conv, x, edge_attr = FUSED[kind](3, 5, edge_dim=2), torch.randn(6, 3), torch.randn(7, 2)
    incoming = [node == EDGES[1] for node in range(6)]
    messages = torch.cat([conv.aggregation(x[EDGES[0, chosen]], edge_attr=edge_attr[chosen]) for chosen in incoming])
    torch.testing.assert_close(conv(x, EDGES, edge_attr), conv.combine(x, messages))


def test_relabelling_nodes_and_edges_changes_nothing(make):
    conv, x, edge_attr = make(3, 5, edge_dim=2), torch.randn(6, 3), torch.randn(7, 2)
    name, order = torch.randperm(6), torch.randperm(7)
    graph = PreparedGraph.from_edge_index(name[EDGES][:, order], 6)
    torch.testing.assert_close(conv(x[name.argsort()], graph, edge_attr[order])[name], conv(x, EDGES, edge_attr))


@pytest.mark.parametrize("nodes", [0, 3])
def test_no_edges(make, nodes):
    conv, x = make(3, 5), torch.randn(nodes, 3, requires_grad=True)
    out = conv(x, EDGES[:, :0])
    out.sum().backward()
    assert out.shape == (nodes, 5)
    assert all(tensor.grad.isfinite().all() for tensor in (x, *conv.parameters()))


@pytest.mark.parametrize("combine", ["linear_combination", "ltsum", "concat", "concat_project"])
def test_the_next_blank_is_the_state_of_an_isolated_node(make, combine):
    conv, x = make(4, 4, combine=combine), torch.randn(6, 4)
    out = conv(x, EDGES, blank=x[5])
    assert out.size(1) == conv.out_channels
    torch.testing.assert_close(conv.next_blank(x[5]), out[5])


def test_bipartite_and_batched_input(make):
    x = torch.randn(2, 6, 3)
    conv = make(3, 5)
    torch.testing.assert_close(conv((x[0, :5], x[0, :4]), EDGES), conv(x[0], EDGES)[:4])
    torch.testing.assert_close(conv(x, EDGES)[1], conv(x[1], EDGES))
    assert make((3, 7), 5)((x[0], torch.randn(9, 7)), EDGES).shape == (9, 5)


def test_in_pyg_sequential(make):
    first, second, x = make(3, 5), make(5, 2), torch.randn(6, 3)
    model = Sequential(
        "x, edge_index", [(first, "x, edge_index -> x"), torch.nn.ReLU(), (second, "x, edge_index -> x")]
    )
    torch.testing.assert_close(model(x, EDGES), second(first(x, EDGES).relu(), EDGES))
    before = [parameter.clone() for parameter in (first.combine.weight, second.combine.weight)]
    model.reset_parameters()
    assert not any(map(torch.equal, before, (first.combine.weight, second.combine.weight)))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_adjacency(make):
    plain, weighted, x, weight = make(3, 5), make(3, 5, edge_dim=1), torch.randn(6, 3), torch.rand(7)
    adjacency = to_torch_csr_tensor(EDGES.flip(0), weight, size=(6, 6))
    torch.testing.assert_close(plain(x, to_torch_csr_tensor(EDGES.flip(0), size=(6, 6))), plain(x, EDGES))
    torch.testing.assert_close(weighted(x, adjacency), weighted(x, EDGES, weight))
    torch.testing.assert_close(plain(x, adjacency), plain(x, EDGES, edge_weight=weight))


@pytest.mark.parametrize("prepared", [False, True])
def test_compiles_as_one_graph(prepared):
    torch.manual_seed(0)
    convs = torch.nn.ModuleList(
        [
            SortConv(3, 4, 3),
            AdaptConv(4, 4, combine="linear_combination"),
            FSWConv(4, 4),
            SortConv(4, 2, 2, oversize="stretch"),
        ]
    )

    def model(x, edges):
        for conv in convs:
            x = conv(x, edges)
        return x

    def run(function, edge_index):
        out = function(x, PreparedGraph.from_edge_index(edge_index, 6) if prepared else edge_index)
        return out, *torch.autograd.grad(out.square().sum(), [x, *convs.parameters()])

    x = torch.randn(6, 3, requires_grad=True)
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(run(compiled, EDGES), run(model, EDGES))
    if not prepared:
        with pytest.raises(HolderError, match="has 7 elements"):
            run(compiled, EDGES * torch.tensor([[1], [0]]))
        with pytest.raises(HolderError, match="holds 8"):
            run(compiled, EDGES * 2)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("kind", [partial(SortConv, max_degree=5000), AdaptConv, FSWConv])
def test_memory_follows_the_edges_on_a_star(monkeypatch, backend, kind):
    monkeypatch.setenv("HOLDER_BACKEND", backend)
    spokes = torch.stack([torch.arange(1, 5001), torch.zeros(5000, dtype=torch.long)])
    conv, x = kind(64, 64), torch.randn(5001, 64)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        conv(x, torch.cat([spokes, spokes.flip(0)], dim=1)).sum().backward()
    largest = max(event.nbytes() for event in profile.kineto_results.events() if event.name() == "[memory]")
    assert 10**6 < largest <= 10_000 * 64 * 8  # padding would take 6.4 GB


def test_a_pyg_aggregation_that_needs_sorted_rows_and_states_no_width():
    torch.manual_seed(0)
    x = torch.randn(6, 3)
    for aggregation in (aggr.LSTMAggregation(3, 7), aggr.DeepSetsAggregation(torch.nn.Linear(3, 7))):
        conv = MultisetConv(3, 5, aggregation, combine="concat")
        assert conv(x, EDGES).shape == (6, conv.out_channels) == (6, 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SortConv(3, 5, 2)(torch.ones(6, 3), EDGES), r"has 3 elements.*at most 2.*max_degree"),
        (lambda: AdaptConv(3, 5)(torch.ones(4, 3), EDGES), "holds 4, but there are 4 nodes"),
        (lambda: AdaptConv(3, 5)((None, torch.ones(6, 3)), EDGES), "pair of them"),
        (lambda: AdaptConv(3, 5)(torch.ones(7, 3), PreparedGraph.from_edge_index(EDGES, 6)), "prepared for 6 sources"),
        (lambda: AdaptConv(3, 5, edge_dim=2)(torch.ones(6, 3), EDGES), "got no edge_attr"),
        (lambda: AdaptConv(3, 5, edge_dim=2)(torch.ones(6, 3), EDGES, torch.ones(6, 2)), r"must have shape \[7, 2\]"),
        (lambda: AdaptConv(0, 5), "in_channels must be a whole number"),
        (lambda: MultisetConv(3, 5, ReLUSumAggregation(4, 5)), "does not fit"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(HolderError, match=message):
        call()
