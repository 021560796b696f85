"""torch's own products, block by block: a block of rows stays in the cache from its bias to its last product."""

from collections.abc import Sequence

import torch
from torch import Tensor

BLOCK_ENTRIES = 2**18  # of the output, for each thread
MIN_BLOCK_ROWS = 1024


def block_rows(columns: int) -> int:
    return max(BLOCK_ENTRIES // columns, MIN_BLOCK_ROWS) * torch.get_num_threads()


def products(inputs: Sequence[Tensor], weights: Sequence[Tensor], bias: Tensor | None) -> Tensor:
    rows, out = block_rows(len(weights[0])), inputs[0].new_empty(len(inputs[0]), len(weights[0]))
    weights = [weight.T.contiguous() for weight in weights]
    for block, *parts in zip(out.split(rows), *(x.split(rows) for x in inputs), strict=True):
        if bias is None:
            torch.mm(parts[0], weights[0], out=block)
        else:
            torch.addmm(bias, parts[0], weights[0], out=block)
        for x, weight in zip(parts[1:], weights[1:], strict=True):
            block.addmm_(x, weight)
    return out


def parameter_gradients(grad: Tensor, x: Tensor, biased: bool) -> tuple[Tensor, Tensor | None]:
    rows, grad_weight = block_rows(grad.size(1)), grad.new_zeros(grad.size(1), x.size(1))
    grad_bias = grad.new_zeros(grad.size(1)) if biased else None
    for block, part in zip(grad.split(rows), x.split(rows), strict=True):
        grad_weight.addmm_(block.T, part)
        if grad_bias is not None:
            grad_bias += block.sum(0)
    return grad_weight, grad_bias
