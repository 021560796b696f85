"""One whole training step, written so that a CUDA graph can hold it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from holder.nn.norm import weighted_rows
from holder.training.replay.padding import StepInput


class Outcome(NamedTuple):
    loss: Tensor  # summed over the labels
    gradients: list[Tensor | None]  # of each parameter, clipped


class Step:
    """Forward, loss, backward, clipping and a fused Adam or AdamW.

    A graph would keep the rate that it was captured with, so the optimiser reads the tensor `rate`. That is swapped in
    only while it steps: schedules and checkpoints see an ordinary optimiser.
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        loss_sum: Callable[[Tensor, Tensor], Tensor],
        *,
        clip: float | None = None,
        bfloat16: bool = False,
    ) -> None:
        self.model, self.optimizer, self.loss_sum, self.clip, self.bfloat16 = model, optimizer, loss_sum, clip, bfloat16
        (self.group,) = optimizer.param_groups
        self.parameters: list[Tensor] = self.group["params"]
        self.device = self.parameters[0].device
        self.rate = torch.zeros((), dtype=torch.float32, device=self.device)

    @torch.enable_grad()
    def __call__(self, given: StepInput) -> Outcome:
        batch, y = given.batch, given.batch.y
        assert y is not None
        self.optimizer.zero_grad()  # to None, so that a graph makes its own gradients and adds to no old ones
        # Autocast's cache would keep weights that were cast outside the graph.
        cast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)
        with cast, weighted_rows(**given.weights):
            more = {"edge_attr": batch.edge_attr, "encoding": batch.encoding, "batch_size": batch.num_graphs}
            loss = self.loss_sum(self.model(batch.x, batch.edges, batch.nodes, **more)[: len(y)], y)
        (loss / given.labels).backward()
        if self.clip is not None:
            nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        before = {key: self.group[key] for key in ("lr", "capturable")}
        self.group.update(lr=self.rate, capturable=self.rate.is_cuda and torch.cuda.is_current_stream_capturing())
        try:
            self.optimizer.step()
        finally:
            self.group.update(before)
        return Outcome(loss.detach(), [parameter.grad for parameter in self.parameters])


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
