"""Steps that leave no trace, and the comparison of what two of them did."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from holder.training.cuda_graphs.errors import Mismatch
from holder.training.cuda_graphs.step import CapturableStep, Outcome

CHECK_RATE = 2**-10  # a scheduled rate may be too small to move a weight

Effects = dict[str, Tensor]


@contextmanager
def undone(step: CapturableStep) -> Iterator[None]:
    """Afterwards the weights, statistics, optimiser and random state are as they were, in the same memory."""
    weights = {name: value.clone() for name, value in step.model.state_dict().items() if isinstance(value, Tensor)}
    state = step.optimizer.state
    moments = {(parameter, key): value.clone() for parameter in state for key, value in state[parameter].items()}
    try:
        with torch.random.fork_rng([step.device] if step.device.type == "cuda" else []):
            yield
    finally:
        step.optimizer.zero_grad()
        current = step.model.state_dict()
        for name, value in weights.items():
            current[name].copy_(value)
        for parameter, entries in state.items():
            for key, value in entries.items():
                value.copy_(moments.get((parameter, key), 0))  # Adam starts from zeros


@contextmanager
def without_dropout(model: nn.Module) -> Iterator[None]:
    """A padded batch draws other masks than the unpadded one, so the two can be compared only without them."""
    rates = {module: module.p for module in model.modules() if isinstance(module, nn.Dropout)}
    for module in rates:
        module.p = 0.0
    try:
        yield
    finally:
        for module, rate in rates.items():
            module.p = rate


def effects(step: CapturableStep, run: Callable[[], Outcome]) -> Effects:
    """What `run` would do, each part as one vector."""
    with undone(step):
        before = _joined(step.parameters)
        step.rate.fill_(CHECK_RATE)
        loss, gradients = run()
        pairs = zip(gradients, step.parameters, strict=True)
        gradient = _joined([torch.zeros_like(weight) if found is None else found for found, weight in pairs])
        return {
            "loss": _joined([loss]),
            "gradient": gradient,
            "running statistics": _joined([value for value in step.model.buffers() if value.is_floating_point()]),
            # Adam takes a full step even on a gradient that is only rounding, so a move counts by its gradient's size.
            "update": (_joined(step.parameters) - before) / CHECK_RATE * gradient.abs(),
        }


def compare(found: Effects, expected: Effects, tolerance: float, cause: str) -> None:
    """Raise a Mismatch if a part differs by more than `tolerance` times its length.

    Gradients and updates get the root of `tolerance`. Rounding flips a few ReLUs and swaps a few elements of a sort,
    which hardly moves the loss but changes their gradients wholly.
    """
    for name, wanted in expected.items():
        distance, length = float((found[name] - wanted).norm()), float(wanted.norm())
        if distance > (tolerance**0.5 if name in ("gradient", "update") else tolerance) * length + 1e-6:
            raise Mismatch(f"{cause} changed the {name} of a step by {distance:.2g}, out of {length:.2g}")


def _joined(tensors: list[Tensor]) -> Tensor:
    """A NaN becomes a large number: it matches only another NaN, which the training loop then reports."""
    flat = [tensor.detach().flatten().float().nan_to_num(nan=1e30).double() for tensor in tensors]
    return torch.cat(flat) if flat else torch.zeros(0)
