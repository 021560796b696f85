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
    found, wanted = ((z, torch.autograd.grad(z, inputs, direction)) for z in (out, expected))
    torch.testing.assert_close(found, wanted, **({"atol": 1e-4, "rtol": 1e-5} if out.dtype == torch.float32 else {}))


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


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="this torch has no oneDNN")
@given(rows=st.integers(1, 40), widths=st.tuples(*[st.integers(1, 20)] * 3), all_three=st.booleans())
def test_products_by_onednn_equal_torchs(rows, widths, all_three):
    a, b, out = widths
    both, weight, bias = (torch.randn(s, requires_grad=True) for s in [(rows, a + b), (out, a + b), (out,)])
    x, y, calls, onednn = both[:, :a], both[:, a:], [], products._onednn
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "onednn_rule", lambda: products.OneDNNRule(1, 1, all_three))
        patch.setattr(products, "_onednn", lambda *args: calls.append(1) or onednn(*args))
        assert_same(linear(x, weight[:, :a], bias), F.linear(x, weight[:, :a], bias), [both, weight, bias])
        assert_same(linear_sum(x, weight[:, :a], y, weight[:, a:]), both @ weight.T, [both, weight])
    assert len(calls) == 3 * (3 if all_three else 2)


def test_the_rule_follows_the_processor():
    intel = {"avx2": True, "avx512_f": True, "sse4a": False}
    assert products.rule_for(intel) is products.rule_for({"architecture": "arm64"}) is None
    assert products.rule_for(intel | {"sse4a": True}).weight_gradient
    assert not products.rule_for({"avx2": True, "avx512_f": False, "sse4a": True}).weight_gradient


@pytest.mark.parametrize("missing", ["operator", "capabilities"])
def test_a_torch_without_the_private_operator_uses_its_own_products(monkeypatch, missing):
    monkeypatch.setattr(products, "rule_for", lambda processor: products.OneDNNRule(1, 1, True))
    monkeypatch.setattr(products, "onednn_rule", products.onednn_rule.__wrapped__)
    monkeypatch.setattr(products, "_onednn", None)
    if missing == "operator":
        monkeypatch.setattr(torch.ops, "mkldnn", object())
    else:
        monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    x, weight = torch.randn(9, 3, requires_grad=True), torch.randn(2, 3, requires_grad=True)
    assert_same(linear(x, weight), F.linear(x, weight), [x, weight])
