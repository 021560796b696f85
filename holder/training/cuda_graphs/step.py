"""The training step, with what a CUDA graph needs of its optimiser."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from holder.training.step import Step, StepInput


class Outcome(NamedTuple):
    loss: Tensor  # summed over the labels
    gradients: list[Tensor | None]  # of each parameter, clipped


class CapturableStep(Step):
    """A graph would keep the rate that it was captured with, so the fused Adam or AdamW reads the tensor `rate`.

    That is swapped in only while it steps: schedules and checkpoints see an ordinary optimiser.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        (self.group,) = self.optimizer.param_groups
        self.rate = torch.zeros((), dtype=torch.float32, device=self.device)

    def outcome(self, given: StepInput) -> Outcome:
        return Outcome(self(given), [parameter.grad for parameter in self.parameters])

    def update(self, find_gradients: Callable[[], Tensor]) -> None:
        before = {key: self.group[key] for key in ("lr", "capturable")}
        self.group.update(lr=self.rate, capturable=self.rate.is_cuda and torch.cuda.is_current_stream_capturing())
        try:
            super().update(find_gradients)
        finally:
            self.group.update(before)
