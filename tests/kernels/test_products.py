import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import GCNConv

from holder.kernels import products
from holder.kernels.products import linear, linear_sum, suits_tiles, tiles
from holder.nn import Baseline


@pytest.fixture(params=["AVX2", "AVX512"])
def tiled(request, monkeypatch):
    """Send every product to the tiles, in several parts."""
    monkeypatch.setattr(products, "_tiles_pay", lambda *_: True)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: request.param)
    monkeypatch.setattr(tiles, "_parts", lambda rows, work: 1 + rows // 100)
    torch.manual_seed(0)


def assert_same(out, expected, inputs):
    assert type(out.grad_fn).__name__ == "_SumOfProductsBackward"
    inputs, direction = [tensor for tensor in inputs if tensor.requires_grad], torch.randn_like(out)
    found, wanted = ((z, torch.autograd.grad(z, inputs, direction)) for z in (out, expected))
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-5)


@given(
    rows=st.integers(16, 220),
    widths=st.tuples(st.integers(1, 50), st.integers(1, 50), st.integers(16, 90)),
    frozen=st.integers(0, 3),
    biased=st.booleans(),
)
def test_products_and_gradients_equal_torchs(tiled, rows, widths, frozen, biased):
    a, b, out = widths
    shapes = [(rows, a + b), (out, a + b), (out,)]
    both, weight, bias = (torch.randn(shape, requires_grad=i != frozen) for i, shape in enumerate(shapes))
    x, y = both[:, :a], both[:, a:]
    ours, plain = (function(x, weight[:, :a], bias if biased else None) for function in (linear, F.linear))
    assert_same(ours, plain, [both, weight, *[bias] * biased])
    assert_same(linear_sum(x, weight[:, :a], y, weight[:, a:]), both @ weight.T, [both, weight])


def test_second_derivatives_equal_torchs(tiled):
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(20, 17), (16, 17), (16,)]]

    def penalty_gradients(function):
        first = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(gradient.square().mean() for gradient in first), inputs)

    torch.testing.assert_close(penalty_gradients(linear), penalty_gradients(F.linear), atol=1e-3, rtol=1e-3)


def test_autocast_still_lowers_the_products(tiled):
    x, weight = torch.randn(20, 16), torch.randn(16, 16)
    with torch.autocast("cpu"):
        assert linear(x, weight).dtype == linear_sum(x, weight, x, weight).dtype == torch.bfloat16


def test_shapes_that_do_not_fit_get_torchs_error(tiled):
    x, weight = torch.randn(20, 16), torch.randn(16, 16)
    for call in (lambda: linear(x[:, 1:], weight), lambda: linear_sum(x[1:], weight, x, weight)):
        with pytest.raises(RuntimeError):
            call()


def test_baselines_get_the_same_products(tiled):
    conv, stock = Baseline("gcn", 16, 16, 1).layers[0].conv.conv, GCNConv(16, 16)
    stock.load_state_dict(conv.state_dict())
    x = torch.randn(20, 16, requires_grad=True)
    assert_same(conv.lin(x), stock.lin(x), [x])


@pytest.mark.parametrize(("sse4a", "avx2", "avx512"), [(1, 1, 0), (1, 1, 1), (0, 1, 1), (1, 0, 0)])
def test_the_tiles_serve_every_amd_processor_with_avx2(monkeypatch, sse4a, avx2, avx512):
    features = {"sse4a": sse4a, "avx2": avx2, "fma3": avx2, "avx512_f": avx512}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)
    assert products._is_amd.__wrapped__() == bool(sse4a and avx2)


def test_the_choice_follows_the_shapes(monkeypatch):
    monkeypatch.setattr(products, "_is_amd", lambda: True)

    def chosen(rows, width, dtype=torch.float32):
        return suits_tiles(torch.empty(rows, width, dtype=dtype), torch.empty(width, width, dtype=dtype))

    assert chosen(30_000, 165)
    assert not (chosen(2000, 64) or chosen(30_000, 165, torch.float64) or chosen(3000, 1024))


def test_a_torch_that_cannot_name_the_processor_uses_its_own_products(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    assert not products._is_amd.__wrapped__()
