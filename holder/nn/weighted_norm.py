"""Batch norm over weighted rows, in few operations and few passes over the rows. `plain_norm` is the formula."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from holder.kernels.fallback import backward_uses_reference, reference_gradients, use_reference


class Shares(NamedTuple):
    """What all norms over the same weighted rows need. Nothing is a number, since reading one would wait for a GPU."""

    enough: Tensor  # []: whether the weights add up to more than 1; if not, the running statistics are used
    shares: Tensor  # [rows, 1]: each row's part in the statistics, or 0 if there are not enough
    roots: Tensor  # [rows, 1]: their square roots
    unbiasing: Tensor  # []: count / (count − 1), or 1

    @classmethod
    def of(cls, weights: Tensor) -> "Shares":
        count = weights.sum()
        enough = count > 1
        shares = (weights * (enough / count.clamp(min=1))).unsqueeze(1)
        return cls(enough, shares, shares.sqrt(), torch.where(enough, count / (count - 1).clamp(min=1), 1))


def weighted_norm(
    x: Tensor, weight: Tensor, bias: Tensor, rows: Shares, mean: Tensor, variance: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and the mean and variance that it used. `mean` and `variance` are the running ones."""
    with torch.autocast(x.device.type, enabled=False):
        return (plain_norm if use_reference() else _Norm.apply)(x, weight, bias, rows, mean, variance, eps)


def plain_norm(
    x: Tensor, weight: Tensor, bias: Tensor, rows: Shares, mean: Tensor, variance: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    mean = torch.where(rows.enough, (rows.shares * x).sum(dim=0), mean)
    variance = torch.where(rows.enough, (rows.roots * (x - mean)).square().sum(dim=0), variance)
    return bias + weight * (x - mean) / (variance + eps).sqrt(), mean.detach(), variance.detach()


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x, weight, bias, rows, mean, variance, eps):  # type: ignore[no-untyped-def]
        mean = torch.where(rows.enough, torch.mv(x.T, rows.shares[:, 0]), mean)
        centred = x - mean
        # Weighting before squaring keeps a huge row of padding from giving 0·∞.
        variance = torch.where(rows.enough, (rows.roots * centred).square_().sum(dim=0), variance)
        inverse = (variance + eps).rsqrt_()
        scale = weight * inverse
        ctx.save_for_backward(x, weight, bias, mean, variance, inverse, scale, centred)
        ctx.rows, ctx.eps = rows, eps
        ctx.mark_non_differentiable(mean, variance)
        ctx.set_materialize_grads(False)
        return torch.addcmul(bias, centred, scale), mean, variance

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple:
        if grad is None:
            return (None,) * 7
        x, weight, bias, mean, variance, inverse, scale, centred = ctx.saved_tensors
        if backward_uses_reference(grad):

            def plain(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
                return plain_norm(x, weight, bias, ctx.rows, mean, variance, ctx.eps)[0]

            return reference_gradients(plain, (x, weight, bias), ctx.needs_input_grad, grad)
        grad_x, grad_bias, grad_weight = None, grad.sum(dim=0), (grad * centred).sum(dim=0).mul_(inverse)
        if ctx.needs_input_grad[0]:
            through_statistics = torch.addcmul(grad_bias, centred, grad_weight * inverse)
            grad_x = torch.addcmul(grad, ctx.rows.shares, through_statistics, value=-1).mul_(scale)
        return grad_x, grad_weight, grad_bias, None, None, None, None
