import torch
from hypothesis import given
from hypothesis import strategies as st

from holder.nn.weighted_norm import Shares, plain_norm, weighted_norm


@given(st.lists(st.integers(0, 3), max_size=6), st.integers(0, 99))
def test_the_norm_and_two_of_its_derivatives_follow_the_formula(weights, seed):
    torch.manual_seed(seed)
    inputs = [torch.randn(*shape, 3, dtype=torch.float64, requires_grad=True) for shape in ([len(weights)], [], [])]
    rest = Shares.of(torch.tensor(weights, dtype=torch.float64)), *torch.rand(2, 3, dtype=torch.float64), 1e-2

    def results(function):
        outputs = function(*inputs, *rest)
        first = torch.autograd.grad(outputs[0].sin().sum(), inputs, retain_graph=True)
        (again,) = torch.autograd.grad(outputs[0].sin().sum(), inputs[0], create_graph=True)
        return outputs, first, torch.autograd.grad(again.square().sum(), inputs)

    torch.testing.assert_close(results(weighted_norm), results(plain_norm))


def test_a_huge_row_of_weight_zero_changes_nothing():
    x, rest = torch.tensor([[1.0], [3.0], [1e30]], requires_grad=True), (torch.zeros(1), torch.ones(1), 0.0)
    out, mean, variance = weighted_norm(x, torch.ones(1), torch.zeros(1), Shares.of(torch.tensor([1.0, 1, 0])), *rest)
    out[0].backward()
    torch.testing.assert_close(torch.cat([out[:2, 0], mean, variance]), torch.tensor([-1.0, 1, 2, 1]))
    torch.testing.assert_close(x.grad, torch.zeros(3, 1))
