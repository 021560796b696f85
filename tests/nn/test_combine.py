import pytest
import torch

from holder.nn.combine import ConcatProject, LTSum, make_combine

FORMULAS = {
    "linear_combination": lambda combine, x, y: combine.alpha * x + y,
    "ltsum": lambda combine, x, y: x @ combine.weight.T + y,
    "concat": lambda combine, x, y: torch.cat([x, y], dim=-1),
    "concat_project": lambda combine, x, y: torch.cat([x, y], dim=-1) @ combine.weight.T,
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("rows", [(), (5,), (2, 5), (5000,)])
def test_values_and_gradients_equal_the_formula(name, rows):
    torch.manual_seed(0)
    combine = make_combine(name, 4, 4, 4).double()
    x, y = (torch.randn(*rows, 4, dtype=torch.float64, requires_grad=True) for _ in range(2))
    out, expected = combine(x, y), FORMULAS[name](combine, x, y)
    assert out.size(-1) == combine.out_channels
    torch.testing.assert_close(out, expected)
    inputs = [x, y, *combine.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(z.square().sum(), inputs) for z in (out, expected)))


def test_a_change_of_width_takes_the_simplest_combine_that_fits():
    assert isinstance(make_combine("linear_combination", 3, 4, 4), LTSum)
    assert isinstance(make_combine("ltsum", 3, 3, 4), ConcatProject)


@pytest.mark.parametrize(
    ("name", "init", "std"),
    [("ltsum", "tu", 0.05), ("concat_project", "lrgb", 1), ("ltsum", "paper", 0.1), ("ltsum", "scaled", 0.1 / 3**0.5)],
)
def test_initial_spread(name, init, std):
    torch.manual_seed(0)
    assert make_combine(name, 100, 100, 100, init=init).weight.std().item() == pytest.approx(std, rel=0.03)
