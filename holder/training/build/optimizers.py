"""The optimiser and its schedule, which steps once an epoch."""

import math

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from holder.config.schema import Config


def make_optimizer(config: Config, model: nn.Module) -> Optimizer:
    kind = torch.optim.AdamW if config.optimizer.name == "adamw" else torch.optim.Adam
    # With float16 a fused optimiser would unscale the gradients itself, after they have been clipped.
    fused = config.trainer.precision != "16-mixed"
    return kind(model.parameters(), lr=config.optimizer.lr, weight_decay=config.optimizer.weight_decay, fused=fused)


def make_scheduler(config: Config, optimizer: Optimizer) -> LambdaLR | ReduceLROnPlateau:
    schedule = config.schedule
    if schedule.name == "plateau":
        return ReduceLROnPlateau(optimizer, factor=schedule.factor, patience=schedule.patience)

    def factor(epoch: int) -> float:
        if schedule.name == "step":
            return schedule.factor ** (min(epoch, schedule.until) // schedule.every)
        if schedule.name == "constant":
            return 1.0
        if epoch < schedule.warmup:
            return max(1e-6, epoch / schedule.warmup)
        return (
            1 + math.cos(math.pi * (epoch - schedule.warmup) / max(1, config.trainer.max_epochs - schedule.warmup))
        ) / 2

    return LambdaLR(optimizer, factor)
