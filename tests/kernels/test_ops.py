import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from holder.kernels import ops
from holder.kernels.graph import PreparedGraph
from holder.kernels.tables import size_blocks
from holder.support.errors import HolderError
from tests import padded


@pytest.fixture(params=["numba", "torch"], autouse=True)
def backend(request, monkeypatch):
    monkeypatch.setenv("HOLDER_BACKEND", request.param)
    return request.param


def make_graph(sizes, sources=None):
    """Groups of these sizes: of consecutive rows, or of shuffled edges from so many sources."""
    index = torch.repeat_interleave(torch.tensor(sizes))
    if sources is None:
        return PreparedGraph.from_index(index, len(sizes))
    edges = torch.stack([torch.randint(sources, index.shape), index])[:, torch.randperm(len(index))]
    return PreparedGraph.from_edge_index(edges, sources, len(sizes))


def make_case(op, graph, channels, dtype=torch.float32, ties=False, edge=True, room=0):
    """The arguments after the graph. With `ties`, values are small integers, so that many are equal or 0."""

    def draw(*shape):
        drawn = torch.randint(-2, 3, shape).to(dtype) if ties else torch.randn(shape, dtype=dtype)
        return drawn.requires_grad_()

    elements = draw(graph.num_sources, channels), draw(len(graph.index), channels) if edge else None
    if op == "padded":
        room += graph.max_size
        return ops.sorted_sum, padded.sorted_sum, (*elements, draw(room, channels), draw(channels), None, room)
    if op == "blocks":
        blocks = size_blocks(graph)
        weights = draw(len(blocks.rank), channels)
        return ops.sorted_sum, padded.sorted_sum, (*elements, weights, draw(channels), blocks.offsets)
    t = (torch.randint(-1, 6, (channels,)) / 4 if ties else torch.rand(channels)).to(dtype).requires_grad_()
    return ops.adaptive_relu, padded.adaptive_relu, (*elements, draw(5, channels), draw(channels), t, op == "mean")


def value_and_gradients(function, graph, args, **options):
    out = function(graph, *args)
    upstream = torch.randn(out.shape, dtype=out.dtype, generator=torch.Generator().manual_seed(0))
    inputs = [arg for arg in args if torch.is_tensor(arg) and arg.requires_grad]
    return out, *torch.autograd.grad(out, inputs, upstream, materialize_grads=True, **options)


OPS = ["padded", "blocks", "mean", "sum"]


@pytest.mark.parametrize("op", OPS)
@settings(max_examples=60)
@given(
    sizes=st.lists(st.integers(0, 5) | st.integers(0, 40), min_size=1, max_size=6),
    sources=st.none() | st.integers(1, 12),
    channels=st.sampled_from([1, 3, 16, 17, 37]),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    ties=st.booleans(),
    edge=st.booleans(),
    room=st.sampled_from([0, 1, 20]),
)
def test_values_and_gradients_equal_the_padded_formula(op, sizes, sources, channels, dtype, ties, edge, room):
    torch.manual_seed(sum(sizes))
    graph = make_graph(sizes, sources)
    fast, plain, args = make_case(op, graph, channels, dtype, ties, edge, room)
    tolerance = 2e-4 if dtype == torch.float32 else 1e-11
    actual, expected = (value_and_gradients(function, graph, args) for function in (fast, plain))
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("op", OPS)
@given(
    sizes=st.lists(st.integers(0, 20), min_size=1, max_size=5),
    sources=st.none() | st.integers(1, 9),
    ties=st.booleans(),
)
def test_the_twins_equal_the_kernels(op, sizes, sources, ties):
    torch.manual_seed(sum(sizes))
    graph = make_graph(sizes, sources)
    fast, _, args = make_case(op, graph, 3, torch.float64, ties, room=1)
    expected = value_and_gradients(fast, graph, args)
    torch.testing.assert_close(value_and_gradients(fast, graph, args, create_graph=True), expected)
    with torch.autograd.forward_ad.dual_level():  # in which the forward pass takes the twin too
        torch.testing.assert_close(value_and_gradients(fast, graph, args), expected)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("sizes", [list(range(70)), [4500, 0, 129], [33_000]], ids=["every", "large", "past-int16"])
def test_groups_of_any_size(op, sizes):
    torch.manual_seed(0)
    graph = make_graph(sizes, sources=500)
    fast, plain, args = make_case(op, graph, 2, torch.float64, edge=False, room=3)
    torch.testing.assert_close(value_and_gradients(fast, graph, args), value_and_gradients(plain, graph, args))


@pytest.mark.parametrize("op", OPS)
def test_gradcheck(op):
    torch.manual_seed(0)
    graph = make_graph([2, 0, 1, 11, 3], sources=5)
    fast, _, args = make_case(op, graph, 2, torch.float64, room=1)
    assert torch.autograd.gradcheck(lambda *inputs: fast(graph, *inputs), args)


def test_ties_go_by_edge_order_and_blanks_come_last():
    values = torch.tensor([[0.0], [1.0], [0.0], [1.0]], requires_grad=True)
    weights = torch.arange(10.0, 70.0, 10.0).unsqueeze(1)
    ops.sorted_sum(make_graph([4]), values, None, weights, torch.zeros(1), room=6).backward()
    assert values.grad.flatten().tolist() == [10, 50, 20, 60]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("size", [1, 3, 7, 30])
def test_a_nan_spoils_its_own_group_and_channel_only(op, size):
    torch.manual_seed(0)
    graph = make_graph([2, size, 2])
    fast, _, args = make_case(op, graph, 3, room=2)
    with torch.no_grad():
        args[0][2 : 2 + size : 2, 1] = torch.nan
    out, *_ = value_and_gradients(fast, graph, args)
    assert out.isnan().nonzero().tolist() == [[1, 1]]


@pytest.mark.parametrize("op", OPS)
def test_strided_inputs_and_gradients(op):
    torch.manual_seed(0)
    graph = make_graph([2, 3], sources=4)
    fast, _, (values, *rest) = make_case(op, graph, 5)
    strided = values.T.contiguous().T
    (expected,) = torch.autograd.grad(fast(graph, values, *rest), values, torch.ones(2, 5))
    assert torch.equal(torch.autograd.grad(fast(graph, strided, *rest).sum(), values)[0], expected)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_values_are_summed_in_float32(op, dtype):
    torch.manual_seed(0)
    graph = make_graph([2, 30], sources=9)
    fast, _, (values, edge, *rest) = make_case(op, graph, 5)
    values, edge = values.to(dtype), edge.to(dtype)
    out = fast(graph, values, edge, *rest)
    assert torch.equal(out, fast(graph, values.float(), edge.float(), *rest))
    assert torch.autograd.grad(out.sum(), values)[0].dtype == dtype


def test_operators_keep_the_rules_of_torch_library():
    torch.manual_seed(0)
    graph = make_graph([2, 0, 3], sources=4)
    tail = graph.max_size, [graph.ptr, graph.index, graph.source, graph.source_ptr, graph.source_elements]
    values, edge, table, base, grad = (torch.randn(shape) for shape in [(4, 3), (5, 3), (5, 3), (3,), (3, 3)])
    saved = torch.zeros(5, 3, dtype=torch.int16)
    for name, args in {
        "sort_forward": (values, edge, table, base, None, 4),
        "sort_backward": (values, None, table, None, saved, grad),
        "adapt_forward": (values, None, table, base, base, True),
        "adapt_backward": (values, edge, table, base, True, saved, grad),
    }.items():
        operator = getattr(torch.ops.holder, name).default
        torch.library.opcheck(operator, (*args, *tail), test_utils=("test_schema", "test_faketensor"))


def test_shapes_that_the_kernels_trust_are_checked():
    graph, base = make_graph([2, 3]), torch.zeros(2)
    with pytest.raises(HolderError, match="prepared for 5 rows"):
        ops.sorted_sum(graph, torch.ones(4, 2), None, torch.ones(3, 2), base)
    with pytest.raises(HolderError, match=r"edge term must have shape \[5, 2\]"):
        ops.sorted_sum(graph, torch.ones(5, 2), torch.ones(4, 2), torch.ones(3, 2), base)
    with pytest.raises(HolderError, match="2 weights are too few for groups of 3"):
        ops.sorted_sum(graph, torch.ones(5, 2), None, torch.ones(2, 2), base)
