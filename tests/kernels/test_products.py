import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import GCNConv

from holder.kernels import products
from holder.kernels.products import blocks, choice, linear, linear_sum, onednn, tiles
from holder.nn import Baseline

LIBRARIES = [blocks, tiles, *([onednn] if onednn.is_available() else [])]
PEPTIDES = 30_000, 165, 165, torch.float32


@pytest.fixture(params=LIBRARIES, ids=lambda library: library.__name__.rpartition(".")[2])
def library(request, monkeypatch):
    """Send every product to one library, in several parts."""
    monkeypatch.setattr(products, "library_for", lambda *_: request.param)
    monkeypatch.setattr(blocks, "block_rows", lambda columns: 7)
    monkeypatch.setattr(tiles, "_parts", lambda rows, work: 1 + rows // 100)
    torch.manual_seed(0)


def assert_same(out, expected, inputs):
    assert type(out.grad_fn).__name__ == "_SumOfProductsBackward"
    inputs, direction = [tensor for tensor in inputs if tensor.requires_grad], torch.randn_like(out)
    found, wanted = ((z, torch.autograd.grad(z, inputs, direction)) for z in (out, expected))
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-5)


@given(
    rows=st.integers(16, 220),
    widths=st.tuples(st.integers(1, 50), st.integers(1, 50), st.integers(16, 50)),
    frozen=st.integers(0, 3),
    biased=st.booleans(),
)
def test_products_and_gradients_equal_torchs(library, rows, widths, frozen, biased):
    a, b, out = widths
    shapes = [(rows, a + b), (out, a + b), (out,)]
    both, weight, bias = (torch.randn(shape, requires_grad=i != frozen) for i, shape in enumerate(shapes))
    x, y = both[:, :a], both[:, a:]
    ours, plain = (function(x, weight[:, :a], bias if biased else None) for function in (linear, F.linear))
    assert_same(ours, plain, [both, weight, *[bias] * biased])
    assert_same(linear_sum(x, weight[:, :a], y, weight[:, a:]), both @ weight.T, [both, weight])


def test_second_derivatives_equal_torchs(library):
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(20, 17), (16, 17), (16,)]]

    def penalty_gradients(function):
        first = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(gradient.square().mean() for gradient in first), inputs)

    torch.testing.assert_close(penalty_gradients(linear), penalty_gradients(F.linear), atol=1e-3, rtol=1e-3)


def test_autocast_still_lowers_the_products(library):
    x, weight = torch.randn(20, 16), torch.randn(16, 16)
    with torch.autocast("cpu"):
        assert linear(x, weight).dtype == linear_sum(x, weight, x, weight).dtype == torch.bfloat16


def test_shapes_that_do_not_fit_get_torchs_error(library):
    x, weight = torch.randn(20, 16), torch.randn(16, 16)
    for call in (lambda: linear(x[:, 1:], weight), lambda: linear_sum(x[1:], weight, x, weight)):
        with pytest.raises(RuntimeError):
            call()


def test_baselines_get_the_same_products(library):
    conv, stock = Baseline("gcn", 16, 16, 1).layers[0].conv.conv, GCNConv(16, 16)
    stock.load_state_dict(conv.state_dict())
    x = torch.randn(20, 16, requires_grad=True)
    assert_same(conv.lin(x), stock.lin(x), [x])


def test_the_choice_follows_the_processor():
    intel = {"avx2": True, "fma3": True, "avx512_f": True, "sse4a": False}
    assert choice.preferred_on(intel) == choice.preferred_on({"architecture": "arm64"}) == "blocks"
    assert choice.preferred_on(intel | {"sse4a": True}) == "onednn"
    assert choice.preferred_on(intel | {"sse4a": True, "avx512_f": False}) == "tiles"


def test_the_choice_follows_the_shapes(monkeypatch):
    monkeypatch.setattr(choice, "preferred_here", lambda: "tiles")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert choice.library_for(*PEPTIDES) is tiles
    assert choice.library_for(2000, 64, 64, torch.float32) is None
    assert choice.library_for(30_000, 165, 165, torch.float64) is blocks
    assert choice.library_for(30_000, 1024, 1024, torch.float32) is blocks


def test_a_torch_without_the_private_operator_uses_its_own_products(monkeypatch):
    monkeypatch.setattr(choice, "preferred_here", lambda: "onednn")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert choice.library_for(*PEPTIDES) is (onednn if onednn.is_available() else blocks)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert choice.library_for(*PEPTIDES) is blocks


def test_a_torch_that_cannot_name_the_processor_uses_its_own_products(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    assert choice.preferred_here.__wrapped__() == "blocks"
