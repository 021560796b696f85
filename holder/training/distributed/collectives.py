"""What several ranks need beyond Lightning's DDP."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from holder.nn.norm import BatchNorm

T = TypeVar("T")


def gather(value: T) -> list[T]:
    """Every rank's value."""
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
    """Batch norm over the rows of all ranks. Unlike torch's, it takes row weights and runs on CPUs too."""

    counts = True  # false on a rank whose batch is a stand-in

    def forward(self: Any, x: Tensor, copies: Tensor | None = None) -> Tensor:
        if not self.training:
            return BatchNorm.forward(self, x)
        rows, copies = x.float(), self.row_weights() if copies is None else copies
        weights = (rows.new_ones(len(x)) if copies is None else copies.float()).unsqueeze(1) * self.counts
        totals = _SumOverRanks.apply(torch.cat([weights * rows, weights], dim=1).sum(0))
        count = totals[-1].detach()
        enough = count > 1  # fewer rows have no variance, and take the running statistics, as in one process
        mean = torch.where(enough, totals[:-1] / count.clamp(min=1), self.running_mean)
        squares = _SumOverRanks.apply((weights * (rows - mean).square()).sum(0))
        variance = torch.where(enough, squares / count.clamp(min=1), self.running_var)
        self.track(mean, torch.where(enough, squares / (count - 1).clamp(min=1), variance), enough)
        return torch.addcmul(self.bias, rows - mean, self.weight * (variance + self.eps).rsqrt()).to(x.dtype)


class _SyncedTorchNorm(SyncedBatchNorm):
    """For torch's BatchNorm1d, in PyG's layers or a user's. Its rows have no weights, and may be [N, C, L]."""

    def row_weights(self) -> None:
        return None

    def forward(self, x: Tensor, copies: Tensor | None = None) -> Tensor:
        rows = x.movedim(1, -1)
        return super().forward(rows.flatten(end_dim=-2)).reshape(rows.shape).movedim(-1, 1)


def synchronise_norms(model: nn.Module) -> list[Any]:
    """Make the model's batch norms see every rank's rows, and return them."""
    for module in model.modules():
        if type(module) is BatchNorm:
            module.__class__ = SyncedBatchNorm
        elif type(module) is nn.BatchNorm1d and module.affine and module.track_running_stats:
            module.__class__ = _SyncedTorchNorm
    return [module for module in model.modules() if isinstance(module, SyncedBatchNorm)]
