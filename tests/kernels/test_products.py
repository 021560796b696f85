import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from holder.kernels import products
from holder.kernels.products import linear, linear_sum


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(products, "_block_rows", lambda weight: 4)
    monkeypatch.setattr(products, "BLOCKS_FROM", 1)
    torch.manual_seed(0)


def assert_same(out, expected, inputs):
    assert type(out.grad_fn).__name__ == "_SumOfProductsBackward"
    inputs, direction = [tensor for tensor in inputs if tensor.requires_grad], torch.randn_like(out)
    torch.testing.assert_close(*((z, torch.autograd.grad(z, inputs, direction)) for z in (out, expected)))


@given(
    rows=st.integers(4, 19), widths=st.tuples(*[st.integers(1, 5)] * 3), frozen=st.integers(0, 4), biased=st.booleans()
)
def test_products_in_blocks_equal_whole_ones(rows, widths, frozen, biased):
    a, b, out = widths
    shapes = [(rows, a), (rows, b), (out, a + b), (out,)]
    x, y, weight, bias = (torch.randn(s, dtype=torch.float64, requires_grad=i != frozen) for i, s in enumerate(shapes))
    given_bias = bias if biased else None
    ours, plain = (function(x, weight[:, :a], given_bias) for function in (linear, F.linear))
    assert_same(ours, plain, [x, weight, *[bias] * biased])
    assert_same(linear_sum(x, weight[:, :a], y, weight[:, a:]), torch.cat([x, y], 1) @ weight.T, [x, y, weight])


def test_autocast_still_lowers_the_products():
    x, weight = torch.randn(9, 3), torch.randn(2, 3)
    with torch.autocast("cpu"):
        assert linear(x, weight).dtype == linear_sum(x, weight, x, weight).dtype == torch.bfloat16
