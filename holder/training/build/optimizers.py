"""The optimiser, the loss, and the schedule, which steps once an epoch."""

import inspect
import math
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from holder.config.schema import Config
from holder.config.user_classes import construct, import_object, is_import_path
from holder.support.errors import HolderError, unknown
from holder.training.tasks.base import Loss


def make_optimizer(config: Config, model: nn.Module) -> Optimizer:
    settings = config.optimizer
    names = {name: kind for name, kind in vars(torch.optim).items() if _is_subclass(kind, Optimizer)}
    kind = _find("optimizer", settings.name, names, config)
    if not _is_subclass(kind, Optimizer):
        raise HolderError(f"{settings.name} is not an optimiser. Name a subclass of torch.optim.Optimizer.")
    if kind is torch.optim.SparseAdam:
        raise HolderError("SparseAdam takes only sparse gradients, and a network's are dense. Use optimizer.name=adam.")
    offered: dict[str, Any] = {"params": model.parameters(), "lr": settings.lr, "weight_decay": settings.weight_decay}
    if settings.weight_decay and "weight_decay" not in inspect.signature(kind).parameters:
        raise HolderError(f"{settings.name} has no weight decay. Set optimizer.weight_decay=0.")
    if kind in (torch.optim.Adam, torch.optim.AdamW) and not settings.options.get("foreach"):
        # With float16 a fused optimiser would unscale the gradients itself, after they have been clipped.
        offered["fused"] = config.trainer.precision != "16-mixed"
    try:
        return construct(kind, offered, settings.options, settings.name, "optimizer.options")
    except ValueError as error:
        if isinstance(error, HolderError) or not kind.__module__.startswith("torch."):
            raise
        raise HolderError(f"Cannot build {settings.name}: {error}. Check optimizer.lr and optimizer.options.") from None


def make_loss(config: Config) -> Loss | None:
    """The loss of each label that `loss.name` asks for. None leaves the task's own."""
    name = config.loss.name
    if name is None:
        return None
    names = {name: kind for name, kind in vars(nn).items() if name.endswith("Loss")}
    kind = _find("loss", name, names, config)

    @cache  # a CUDA graph reads the weights in place, so those on a device must never move
    def loss_on(device: torch.device) -> Any:
        options = {
            key: torch.tensor(value, dtype=torch.float32, device=device) if key in ("weight", "pos_weight") else value
            for key, value in config.loss.options.items()
        }
        if inspect.isfunction(kind):
            unreduced = {"reduction": "none"} if "reduction" in inspect.signature(kind).parameters else {}
            return partial(kind, **unreduced | options)
        loss = construct(kind, {"reduction": "none"}, options, name, "loss.options")
        return loss.to(device) if isinstance(loss, nn.Module) else loss

    loss_on(torch.device("cpu"))  # refuses bad options now

    def checked(outputs: Tensor, y: Tensor) -> Tensor:
        try:
            losses = loss_on(outputs.device)(outputs, y)
        except (RuntimeError, ValueError, TypeError) as error:
            if not kind.__module__.startswith("torch."):
                raise
            raise HolderError(f"The loss {name} does not fit this task: {error}. Choose another.") from None
        if losses.shape != y.shape:
            raise HolderError(
                f"The loss {name} returned the shape {list(losses.shape)} for labels of shape {list(y.shape)}. It must "
                "return one value for each label, as reduction='none' does."
            )
        return losses

    return checked


def _find(what: str, name: str, in_torch: dict[str, Any], config: Config) -> Any:
    if is_import_path(name):
        return import_object(name, config.python_path)
    by_name = {key.lower(): kind for key, kind in in_torch.items() if kind is not Optimizer}
    if (found := by_name.get(name.lower()) or by_name.get(f"{name.lower().replace('_', '')}{what}")) is None:
        raise unknown(what, name, by_name)
    return found


def _is_subclass(kind: object, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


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
            return max(1e-6, epoch / schedule.warmup) if schedule.from_zero else (epoch + 1) / (schedule.warmup + 1)
        return (
            1 + math.cos(math.pi * (epoch - schedule.warmup) / max(1, config.trainer.max_epochs - schedule.warmup))
        ) / 2

    return LambdaLR(optimizer, factor)
