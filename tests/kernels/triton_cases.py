"""The Triton kernels against the padded formulas: on the GPU, or on the CPU if TRITON_INTERPRET=1.

Triton reads that variable once, when it is imported, so test_triton.py runs this file in a process of its own.
"""

import os
import warnings
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from holder.kernels import dispatch, ops, pytorch
from holder.kernels import triton as backend
from holder.kernels.graph import PreparedGraph
from holder.kernels.tables import size_blocks
from holder.kernels.triton import tiles
from holder.support.errors import HolderError
from tests import padded

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
SIZES = {  # one for each way through the kernels
    "four": [0, 1, 4, 2, 0, 3, 4, 1, 2, 0],
    "eight": [5, 0, 8, 1],
    "sixteen": [9, 0, 2, 13, 1],
    "large": [3, 0, 67, 1, 18, 0],
}
OPERATORS = ["sort", "sort_by_size", "adapt_mean", "adapt_sum"]

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow|divide by zero) encountered")  # masked lanes


class Everything:
    def __contains__(self, item):
        return True


@pytest.fixture(autouse=True)
def forced(monkeypatch):
    """No fallback, and no first-use check: these tests are the stricter one, and the interpreter is slow."""
    monkeypatch.setenv("HOLDER_BACKEND", "triton")
    monkeypatch.setattr(backend.guard, "failed", False)
    monkeypatch.setattr(backend.guard, "_passed", Everything())


@pytest.fixture
def first_use(monkeypatch):
    monkeypatch.setattr(backend.guard, "_passed", set())


def problem(operator, sizes, channels=3, *, edges=True, readout=False, ties=True, dtype=torch.float32, seed=0):
    """(name in `ops` and `padded`, graph, tensors, options). With `ties`, values are few, exact, and often zero."""
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(shape, generator=generator).to(DEVICE)

    def draw(rows):
        return ((2 * normal(rows, channels)).round().int() if ties else normal(rows, channels)).to(dtype)

    index = torch.repeat_interleave(torch.tensor(sizes))
    if readout:
        graph = PreparedGraph.from_index(index, len(sizes)).to(DEVICE)
    else:
        sources = len(index) // 2 + 2  # the last is never read
        edge_index = torch.stack([torch.randint(sources - 1, index.shape, generator=generator), index])
        graph = PreparedGraph.from_edge_index(edge_index, sources, len(sizes)).to(DEVICE)
    inputs = [draw(graph.num_sources), draw(len(index)) if edges else None]
    if operator == "sort":
        room = graph.max_size + 1
        return "sorted_sum", graph, [*inputs, normal(room, channels), normal(channels)], [None, room]
    if operator == "sort_by_size":
        blocks = size_blocks(graph)
        return "sorted_sum", graph, [*inputs, normal(len(blocks.rank), channels), normal(channels)], [blocks.offsets, 0]
    t = (torch.arange(channels, device=DEVICE) % 7 - 1) / 4  # 0, 1, and beyond both
    return "adaptive_relu", graph, [*inputs, normal(5, channels), normal(channels), t], [operator == "adapt_mean"]


def evaluate(module, name, graph, tensors, options):
    """The output, and the gradient of each tensor."""
    leaves = [None if x is None else x.detach().requires_grad_() for x in tensors]
    out = getattr(module, name)(graph, *leaves, *options)
    generator = torch.Generator(DEVICE).manual_seed(1)
    grad = torch.randn(out.shape, generator=generator, device=DEVICE).to(out.dtype)
    return [out, *torch.autograd.grad(out, [x for x in leaves if x is not None], grad)]


def assert_equals_oracle(name, graph, tensors, options):
    found = evaluate(ops, name, graph, tensors, options)
    expected = evaluate(padded, name, graph, [None if x is None else x.double() for x in tensors], options)
    assert [x.dtype for x in found] == [torch.float32, *(x.dtype for x in tensors if x is not None)]
    for ours, exact in zip(found, expected, strict=True):
        tolerance = 2e-5 if ours.dtype == torch.float32 else 2 * torch.finfo(ours.dtype).eps
        torch.testing.assert_close(ours.double(), exact, rtol=tolerance, atol=2e-5 * (1 + exact.abs().max().item()))


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("sizes", SIZES)
def test_values_and_gradients_with_ties_and_empty_groups(operator, sizes):
    assert_equals_oracle(*problem(operator, SIZES[sizes], 7))


@pytest.mark.parametrize("operator", ["sort", "adapt_mean"])
@pytest.mark.parametrize(("sizes", "channels"), [([2, 0, 3], 33), ([17, 0, 2], 35), ([1], 1)])
def test_readouts_at_odd_widths(operator, sizes, channels):
    assert_equals_oracle(*problem(operator, sizes, channels, edges=False, readout=True, ties=False))


@settings(max_examples=3 if INTERPRETED else 25)
@given(st.lists(st.integers(0, 4), max_size=40), st.integers(1, 40), st.sampled_from(OPERATORS), st.integers(0, 99))
def test_any_neighbourhoods(sizes, channels, operator, seed):
    assert_equals_oracle(*problem(operator, [*sizes, 2], channels, edges=False, seed=seed))


@pytest.mark.parametrize("operator", ["sort", "adapt_sum"])
@pytest.mark.parametrize(("dtype", "sizes"), [(torch.bfloat16, [3, 0, 4]), (torch.float16, [18, 0, 2])])
def test_half_precision_is_summed_in_float32(operator, dtype, sizes):
    assert_equals_oracle(*problem(operator, sizes, ties=False, dtype=dtype))


@pytest.mark.parametrize("operator", ["sort", "adapt_mean"])
@pytest.mark.parametrize("size", [3, 18])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_bad_value_shows_in_its_own_group_and_channel_only(operator, size, bad):
    name, graph, tensors, options = problem(operator, [2, size, 1], edges=False, readout=True)
    tensors[0][2:4, 1] = bad
    out, _, grad_table, *_ = evaluate(ops, name, graph, tensors, options)
    assert (~out.isfinite()).nonzero().tolist() == [[1, 1]]
    assert grad_table.isfinite().all(0).tolist() == [True, False, True]


@pytest.mark.parametrize("operator", ["sort", "adapt_mean"])
def test_saved_integers_are_those_of_the_pytorch_back_end(operator):
    """One back end may run the backward pass of another's forward pass."""
    _, graph, tensors, options = problem(operator, [3, 0, 19])
    function = operator.split("_")[0] + "_forward"
    ours, theirs = (getattr(module, function)(graph, *tensors, *options)[1] for module in (backend, pytorch))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("operator", ["sort", "sort_by_size", "adapt_mean"])
@pytest.mark.parametrize("size", [3, 17])
def test_numbers_that_point_outside_do_not_take_a_kernel_there(operator, size):
    """Following any of them would end the process."""
    name, graph, tensors, options = problem(operator, [1, size, 2, 1, 1], ties=False)
    expected = getattr(ops, name)(graph, *tensors, *options)[0]
    offsets = options[:1] if operator == "sort_by_size" else []
    for numbers in (graph.ptr, graph.index, graph.source, graph.source_ptr, graph.source_elements, *offsets):
        numbers[2::2], numbers[3::2] = 2**44, -(2**44)
    found = evaluate(ops, name, graph, tensors, options)[0][0]
    if size == 3:  # the kernel for large groups reads `index`, which now puts more elements into the first group
        torch.testing.assert_close(found, expected)


def test_what_is_left_to_pytorch():
    _, graph, (values, *_), _ = problem("sort", [2])
    huge = replace(graph, max_size=backend.MAX_SORT_SIZE + 1)
    assert backend.supports("sort_forward", graph, values) and backend.supports("adapt_forward", huge, values)
    assert not backend.supports("sort_forward", huge, values)
    assert not backend.supports("sort_forward", graph, values.double())


@pytest.mark.parametrize(
    ("operator", "sizes", "options"),
    [
        ("sort", [2, 4], {"dtype": torch.bfloat16}),
        ("sort_by_size", [18, 1], {"readout": True, "edges": False}),
        ("adapt_sum", [1], {}),
    ],
)
def test_working_kernels_pass_their_first_use_check(first_use, operator, sizes, options):
    state = torch.get_rng_state()
    assert_equals_oracle(*problem(operator, sizes, **options))
    assert len(backend.guard._passed) == 2
    assert torch.equal(state, torch.get_rng_state())


def fails_to_build(*arguments, **constants):
    raise RuntimeError("Failed to find C compiler")


def writes_ones(function, count, values, *arguments, **constants):
    arguments[-2].fill_(1)  # the output of the kernel for small groups


@pytest.mark.parametrize(("launch", "cause"), [(fails_to_build, "C compiler"), (writes_ones, "not close")])
def test_a_broken_kernel_warns_once_and_falls_back(monkeypatch, first_use, launch, cause):
    monkeypatch.setattr(tiles, "launch", launch)
    with pytest.raises(HolderError, match=f"{cause}.*Unset HOLDER_BACKEND"):
        evaluate(ops, *problem("sort", [2, 4]))
    monkeypatch.delenv("HOLDER_BACKEND")
    if INTERPRETED:
        choose = dispatch.backend_name
        monkeypatch.setattr(dispatch, "backend_name", lambda device: choose("cuda"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for operator in OPERATORS:
            assert_equals_oracle(*problem(operator, [2, 4], dtype=torch.bfloat16))
    assert [cause in str(warning.message) for warning in caught if "Triton" in str(warning.message)] == [True]
    assert dispatch.backend_name("cuda") == "torch"


@pytest.mark.skipif(INTERPRETED, reason="needs a GPU")
@pytest.mark.parametrize("operator", OPERATORS)
class TestOnTheDevice:
    @pytest.mark.parametrize(
        ("groups", "largest", "readout"), [(30_000, 4, False), (3000, 25, False), (200, 444, True)]
    )
    def test_full_batches_are_right_and_repeat_bit_for_bit(self, operator, groups, largest, readout):
        sizes = torch.randint(largest + 1, (groups,), generator=torch.Generator().manual_seed(0)).tolist()
        case = problem(operator, sizes, 165, edges=not readout, readout=readout)
        assert_equals_oracle(*case)
        first = evaluate(ops, *case)
        for _ in range(5):
            assert all(torch.equal(a, b) for a, b in zip(first, evaluate(ops, *case), strict=True))

    def test_a_hub_takes_memory_by_its_edges(self, operator):
        case = problem(operator, [5000] + [1] * 5000, 64)
        evaluate(ops, *case)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        evaluate(ops, *case)
        assert torch.cuda.max_memory_allocated() - before < 30e6  # padded, it is 6.4 GB
        assert_equals_oracle(*problem(operator, [5000, 1, 0, 3], 5))

    def test_a_new_batch_neither_compiles_nor_waits(self, monkeypatch, first_use, operator):
        import triton

        evaluate(ops, *problem(operator, [20, 30, 3], 5))
        compiled = []
        monkeypatch.setattr(triton.knobs.runtime, "jit_post_compile_hook", lambda **info: compiled.append(info["repr"]))
        cases = [problem(operator, sizes, width) for sizes, width in [([32], 1), ([64] * 16, 16), ([300, 0], 165)]]
        torch.cuda.set_sync_debug_mode("error")
        try:
            for case in cases:
                evaluate(ops, *case)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert compiled == []
