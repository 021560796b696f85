"""Products by the oneDNN that torch ships.

The operator is private. The public route, a 1×1 convolution, is fast only if the rows split into equal images.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


def is_available() -> bool:
    return hasattr(torch.ops.mkldnn, "_linear_pointwise")


def products(inputs: Sequence[Tensor], weights: Sequence[Tensor], bias: Tensor | None) -> Tensor:
    out = _linear(inputs[0], weights[0].contiguous(), None if bias is None else bias.contiguous())
    for x, weight in zip(inputs[1:], weights[1:], strict=True):
        out += _linear(x, weight.contiguous())
    return out


def parameter_gradients(grad: Tensor, x: Tensor, biased: bool) -> tuple[Tensor, Tensor | None]:
    return _linear(grad.T, x.contiguous().T), grad.sum(0) if biased else None


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
