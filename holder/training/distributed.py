"""What several ranks need beyond Lightning's DDP."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from holder.nn.blocks.pointwise import BatchNorm

T = TypeVar("T")


def gather(value: T) -> list[T]:
    """Every rank's value."""
    if not (dist.is_available() and dist.is_initialized()):
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.contiguous().clone()
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _SumOverRanks.forward(context, gradients[0])


class SyncedBatchNorm(BatchNorm):
    """Batch norm over the rows of all ranks. Unlike torch's, it takes `copies` and runs on CPUs too."""

    counts = True  # false on a rank whose batch is a stand-in

    def forward(self, x: Tensor, copies: Tensor | None = None) -> Tensor:
        if not self.training:
            return super().forward(x)
        rows = x.float()
        weights = (rows.new_ones(len(x)) if copies is None else copies.float()).unsqueeze(1) * self.counts
        totals = _SumOverRanks.apply(torch.cat([weights * rows, weights], dim=1).sum(0))
        count = totals[-1].detach().clamp(min=1)
        mean = totals[:-1] / count
        variance = _SumOverRanks.apply((weights * (rows - mean).square()).sum(0)) / count
        self.track(mean, variance * count / (count - 1).clamp(min=1))
        return torch.addcmul(self.bias, rows - mean, self.weight * (variance + self.eps).rsqrt()).to(x.dtype)


def synchronise_norms(model: nn.Module) -> list[Any]:
    """Make the model's batch norms see every rank's rows, and return them."""
    norms = [module for module in model.modules() if isinstance(module, BatchNorm)]
    for norm in norms:
        norm.__class__ = SyncedBatchNorm
    return norms
