import torch
from torch.autograd import forward_ad

from holder.kernels.fallback import backward_uses_reference, reference_gradients, use_reference


def formula(a, b):
    return a * b.sin()


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b, option):
        ctx.save_for_backward(a, b)
        return formula(a, b)

    @staticmethod
    def backward(ctx, grad):
        if backward_uses_reference(grad):
            return reference_gradients(formula, ctx.saved_tensors, ctx.needs_input_grad, grad)
        a, b, grad = (torch.from_numpy(value.detach().numpy()) for value in (*ctx.saved_tensors, grad))
        return grad * b.sin(), grad * a * b.cos(), None


def test_an_input_that_is_computed_from_another_is_counted_once():
    x = torch.linspace(-1, 1, 3, dtype=torch.float64, requires_grad=True)
    fused, plain = (lambda x: Fused.apply(x, 2 * x, "option")), (lambda x: formula(x, 2 * x))
    torch.testing.assert_close(*(torch.autograd.grad(f(x).sum(), x, create_graph=True) for f in (fused, plain)))
    torch.testing.assert_close(*(torch.autograd.functional.jacobian(f, x, vectorize=True) for f in (fused, plain)))
    assert torch.autograd.gradgradcheck(fused, x)


def test_only_transformed_calls_need_the_twin():
    seen = []

    def probe(x):
        seen.append(use_reference())
        return x.sum()

    x = torch.ones(2)
    probe(x)
    torch.func.grad(probe)(x)
    torch.vmap(probe)(x)
    with forward_ad.dual_level():
        probe(x)
    assert seen == [False, True, True, True]
