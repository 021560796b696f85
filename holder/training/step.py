"""The one training step. The ordinary loop calls it on each batch, and a CUDA graph records it on a padded one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from holder.data.batch import GraphBatch
from holder.nn.norm import weighted_rows

HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


@dataclass(frozen=True)
class StepInput:
    batch: GraphBatch  # its y has no padding
    loss_weight: Tensor | float  # makes the summed loss a mean
    row_weights: dict[str, Tensor] = field(default_factory=dict)  # of a padded batch, for `weighted_rows`


@dataclass
class Step:
    """Forward, loss, backward, clipping and the optimiser. It reads nothing back from the device."""

    model: nn.Module
    optimizer: Optimizer
    loss_sum: Callable[[Tensor, Tensor], Tensor]
    clip: float | None = None
    precision: str = "32-true"
    compile: bool = False
    backward: Callable[[Tensor], None] = Tensor.backward  # Lightning's also averages the ranks' gradients

    def __post_init__(self) -> None:
        self.parameters: list[Tensor] = self.optimizer.param_groups[0]["params"]
        self.device = self.parameters[0].device
        self.forward = torch.compile(self.model.forward, dynamic=True) if self.compile else self.model.forward
        self.half_type = HALF_TYPES.get(self.precision)
        if self.half_type is not None and self.device.type == "cpu":  # where float16 is slow
            self.half_type = torch.bfloat16
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.half_type is torch.float16)
        self.is_accumulating = False

    def __call__(self, given: StepInput, updates: bool = True) -> Tensor:
        """Give the batch's summed loss. Unless it `updates` the weights, its gradients add to the next batch's."""
        losses = []

        @torch.enable_grad()
        def find_gradients() -> Tensor:
            if not self.is_accumulating:
                self.optimizer.zero_grad()  # to None, so that a CUDA graph makes its own gradients
            losses.append(self._loss(given))
            mean = losses[-1] * given.loss_weight
            self.backward(self.scaler.scale(mean))
            if updates and self.clip is not None:
                self.scaler.unscale_(self.optimizer)
                nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=self.device.type != "mps")
            return mean

        if updates:
            self.update(find_gradients)
        else:
            find_gradients()
        self.is_accumulating = not updates
        return losses[0].detach()

    def update(self, find_gradients: Callable[[], Tensor]) -> None:
        if self.scaler.is_enabled():  # it skips a step whose gradients overflowed
            find_gradients()
            self.scaler.step(self.optimizer)
            self.scaler.update()
        else:
            self.optimizer.step(find_gradients)  # type: ignore[arg-type]  # L-BFGS calls it several times

    def autocast(self) -> AbstractContextManager:
        if self.half_type is None:
            return nullcontext()
        # The cache would keep weights that were cast outside a CUDA graph.
        return torch.autocast(self.device.type, self.half_type, cache_enabled=False)

    def _loss(self, given: StepInput) -> Tensor:
        y = given.batch.y
        assert y is not None
        with self.autocast(), weighted_rows(**given.row_weights):
            outputs, y = given.batch.scored(given.batch.feed(self.forward)), given.batch.scored(y)
            return self.loss_sum(outputs[: len(y)] if given.row_weights else outputs, y)


@contextmanager
def matmul_precision(precision: str) -> Iterator[None]:
    """With "high", float32 products may run in TF32 inside the block. "highest" leaves the process's own setting."""
    if precision == "highest":
        yield
        return
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
