"""When a fused function falls back to its reference: the same formula in ordinary torch operations.

A fused function serves the common call: one forward pass and one backward pass. For anything else it does this:

    def fused(x, weight):
        return plain(x, weight) if use_reference() else Fused.apply(x, weight)

    class Fused(torch.autograd.Function):
        def backward(ctx, grad):
            if backward_uses_reference(grad):
                return reference_gradients(plain, ctx.saved_tensors, ctx.needs_input_grad, grad)
            ...
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def is_transformed() -> bool:
    """Whether this call runs inside a torch.func transform, such as grad, vmap or jvp."""
    return torch._C._are_functorch_transforms_active()


def _is_exporting() -> bool:
    return torch.compiler._is_exporting_flag  # in torch 2.11, is_exporting() is true under torch.compile too


def is_exported() -> bool:
    """Whether this call is being recorded as a program that must run without this package."""
    return _is_exporting() or (not torch.compiler.is_compiling() and torch.jit.is_tracing())


def can_read_values() -> bool:
    """Whether Python may branch on a tensor's values. A recording would keep one branch, and vmap has many values."""
    return not (torch.compiler.is_compiling() or is_transformed() or torch.jit.is_tracing())


def use_reference(*, compiles: bool = False) -> bool:
    """Whether this call is transformed or recorded: by torch.func, forward-mode AD, export, jit.trace or compile.

    With `compiles`, torch.compile does not count: the fused function is a registered operator, which it can call.
    """
    if torch.compiler.is_compiling():
        return not compiles or _is_exporting() or is_transformed()
    return is_transformed() or forward_ad._current_level >= 0 or torch.jit.is_tracing()


def backward_uses_reference(grad: Tensor) -> bool:
    """Whether this backward pass will itself be differentiated (create_graph=True), or takes a batch of gradients."""
    if torch.compiler.is_compiling():
        return False
    return torch.is_grad_enabled() or use_reference() or torch._C._functorch.is_legacy_batchedtensor(grad)


def reference_gradients(
    plain: Callable[..., Any], inputs: Sequence[Any], needed: Sequence[bool], *grads: Tensor
) -> tuple[Tensor | None, ...]:
    """What `backward` returns, found by running `plain(*inputs)` again under autograd. It is differentiable.

    `inputs` are the leading arguments of `forward`, and its tensors must be the saved arguments themselves, not copies
    made inside it. `needed` is ctx.needs_input_grad. `grads` has one entry for each output of the reference.
    """
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast(grads[0].device.type, enabled=False):
        # One input may have been computed from another. A view of each keeps that path from being counted twice.
        views = [value.view_as(value) if need else value for value, need in zip(inputs, needed, strict=False)]
        wanted = [view for view, need in zip(views, needed, strict=False) if need]
        found = iter(torch.autograd.grad(plain(*views), wanted, grads, create_graph=create_graph, allow_unused=True))
    return tuple(next(found) if need else None for need in needed)
