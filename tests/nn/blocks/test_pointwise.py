import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from holder.nn.blocks.pointwise import BatchNorm, Dropout, finish_rows, make_activation, make_dropout
from holder.nn.fast import conditions
from holder.nn.norm import weighted_rows


@pytest.fixture(autouse=True)
def always_fused(monkeypatch):
    monkeypatch.setattr(conditions, "FUSE_FROM", 1)
    monkeypatch.setenv("HOLDER_BACKEND", "numba")
    torch.manual_seed(0)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
@given(
    rows=st.sampled_from([3, 17, 600]),
    channels=st.sampled_from([1, 16, 37]),
    p=st.sampled_from([0, 0.3]),
    flags=st.tuples(*[st.booleans()] * 4),
)
def test_finishing_rows_follows_the_formula(monkeypatch, backend, weighted, activation, rows, channels, p, flags):
    monkeypatch.setenv("HOLDER_BACKEND", backend)
    normed, training, adds, twice = flags
    y, x, direction = (torch.randn(rows, channels, dtype=torch.float64, requires_grad=True) for _ in range(3))
    copies = torch.randint(1, 4, (rows,)) if weighted else torch.ones(rows, dtype=torch.long)
    norm, dropout, activation = (
        BatchNorm(channels).double().train(training),
        make_dropout(p),
        make_activation(activation),
    )
    for tensor in (norm.weight, norm.bias, norm.running_mean):
        nn.init.normal_(tensor)
    plain = nn.BatchNorm1d(channels).double().train(training)
    plain.load_state_dict(norm.state_dict())

    with torch.random.fork_rng():
        mask = 1 if dropout is None else dropout(torch.ones_like(y))
    with weighted_rows(nodes=copies if weighted else None):
        out = finish_rows(y, norm if normed else None, activation, dropout, x if adds else None)
    expected = plain(y.repeat_interleave(copies, dim=0))[copies.cumsum(0) - 1] if normed else y
    expected = mask * (activation or nn.Identity())(expected) + (x if adds else 0)
    results = []
    for z, module in ((out, norm), (expected, plain)):
        inputs = [y, x, *module.parameters()]
        gradients = torch.autograd.grad(z, inputs, direction, allow_unused=True, create_graph=twice)
        if twice:
            gradients += torch.autograd.grad(gradients[0].square().sum(), [*inputs, direction], materialize_grads=True)
        results.append((z, gradients, module.state_dict()))
    torch.testing.assert_close(*results)


def test_the_variance_survives_a_large_mean_in_float32():
    y = 1000 + torch.randn(5000, 3)
    expected = F.batch_norm(y.double(), None, None, training=True)
    torch.testing.assert_close(finish_rows(y, BatchNorm(3)).double(), expected, atol=1e-3, rtol=0)


def test_a_nan_passes_the_relu_and_stays_in_its_column():
    y = torch.randn(50, 3)
    y[7, 0] = torch.nan
    out = finish_rows(y, BatchNorm(3), nn.ReLU(), Dropout(0.5))
    assert out[:, 0].isnan().all() and out[:, 1:].isfinite().all()


@pytest.mark.parametrize("p", [0.05, 0.5])
def test_dropout_masks_are_fair_and_independent(p):
    dropout, ones = Dropout(p), torch.ones(2000, 165)
    first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    noise, other = (((mask == 0).double() - p) / (p * (1 - p)) ** 0.5 for mask in (first, second))
    square = noise[1:, 1:] * noise[:-1, 1:] * noise[1:, :-1] * noise[:-1, :-1]
    for product in (noise, noise * other, noise[1:] * noise[:-1], noise[:, 1:] * noise[:, :-1], square):
        assert product.mean().abs() < 4 / product.numel() ** 0.5
    for dim in (0, 1):
        assert noise.sum(dim).var() / noise.size(dim) == pytest.approx(1, abs=0.4)


def test_the_seed_decides_the_result_and_threads_do_not():
    y, norm, results, before = torch.randn(9000, 165, requires_grad=True), BatchNorm(165), [], torch.get_num_threads()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            torch.manual_seed(1)
            out = finish_rows(y, copy.deepcopy(norm), nn.ReLU(), Dropout(0.1))
            results.append((out, torch.autograd.grad(out, y, out)))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("weights", [[], [1], [0, 1, 0], [0, 0], [5], [0, 2, 0, 1]], ids=str)
def test_weighted_rows_count_as_so_many_copies(monkeypatch, backend, weights):
    """Weight 0 is padding. Fewer than two rows in all have no variance, and leave the statistics alone."""
    monkeypatch.setenv("HOLDER_BACKEND", backend)
    weights, y = torch.tensor(weights, dtype=torch.long), torch.randn(len(weights), 3, dtype=torch.float64)
    norm, plain = BatchNorm(3).double(), nn.BatchNorm1d(3).double().train(bool(weights.sum() > 1))
    with weighted_rows(nodes=weights, edges=torch.ones(99)):
        out = finish_rows(y, norm).repeat_interleave(weights, dim=0)
    torch.testing.assert_close(out, plain(y.repeat_interleave(weights, dim=0)))
    torch.testing.assert_close(norm.state_dict(), plain.state_dict())
    assert norm.row_weights() is None


def test_a_compiled_norm_reads_the_weights_of_each_call():
    norm, y = BatchNorm(3), torch.randn(4, 3)
    compiled = torch.compile(copy.deepcopy(norm), backend="eager", fullgraph=True)
    for weights in (None, torch.tensor([1.0, 0, 3, 1]), torch.tensor([2.0, 2, 0, 1])):
        with weighted_rows(nodes=weights):
            torch.testing.assert_close(compiled(y), norm(y))


def test_a_dropout_that_is_replaced_or_hooked_is_called():
    y, dropout = torch.ones(4, 3), Dropout(0.5)
    torch.testing.assert_close(finish_rows(y, dropout=nn.Identity()), y)
    dropout.register_forward_hook(lambda *_: 7 * y)
    torch.testing.assert_close(finish_rows(y, dropout=dropout), 7 * y)
