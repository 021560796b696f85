"""What the setting `replay` does in a fit: whether it applies, and what happens when it turns out not to."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim import Optimizer

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.nn import ESAN
from holder.nn.norm import BatchNorm
from holder.support.console import say
from holder.support.errors import HolderError
from holder.training.cuda_graphs.cuda import CudaRecorder, Run
from holder.training.cuda_graphs.errors import Mismatch, Unsuitable
from holder.training.cuda_graphs.replayer import ROUGH_TOLERANCE, TOLERANCE, Replayer
from holder.training.cuda_graphs.shapes import Shapes
from holder.training.cuda_graphs.step import CapturableStep
from holder.training.cuda_graphs.tables import Tables
from holder.training.step import Step

AUTO_DEVICES: tuple[str, ...] = ()  # where `auto` replays; "cuda" belongs here once `make gpu-check` has passed on one

# Lightning's callbacks that neither change the model nor look inside a step.
_ONLOOKERS = {"EarlyStopping", "ModelCheckpoint", "LearningRateMonitor", "DeviceStatsMonitor", "Timer"}
_ONLOOKERS |= {"ModelSummary", "RichModelSummary", "TQDMProgressBar", "RichProgressBar"}


class Replay:
    """Takes the steps of a fit that can have fixed shapes, and leaves the others to the training loop."""

    def __init__(
        self, config: Config, step: Step, store: Any, graphs: Tensor, labels: Tensor, redrawn: bool = False
    ) -> None:
        """Get ready to train on `graphs`, if the config asks for it. Graph g of the store has labels[g] labels."""
        self.config, trainer = config, config.trainer
        self.replayer: Replayer | None = None
        model, optimizer, device = step.model, step.optimizer, step.device
        if config.replay is False or (config.replay == "auto" and device.type not in AUTO_DEVICES):
            return
        backbone, bfloat16 = getattr(model, "backbone", None), trainer.precision == "bf16-mixed"
        try:
            if redrawn:
                raise Unsuitable("a random transform gives other graphs in each epoch")
            _check_settings(config, optimizer)
            _check_model(model, store, device)
            tables = Tables(store, labels, backbone if isinstance(backbone, ESAN) else None, config.batch_size)
        except Unsuitable as reason:
            self._refuse(reason)
            return
        self.replayer = Replayer(
            CapturableStep(model, optimizer, step.loss_sum, step.clip, step.precision),
            tables,
            Shapes(tables, graphs, config.batch_size, shuffle=config.shuffle),
            recorder_for(device),
            ROUGH_TOLERANCE if bfloat16 or trainer.matmul_precision == "high" else TOLERANCE,
        )

    def __call__(self, graphs: Tensor) -> Tensor | None:
        """Train on these graphs and give their summed loss; or None, if they are to take the ordinary step."""
        try:
            return None if self.replayer is None else self.replayer(graphs)
        except Unsuitable as reason:
            self._refuse(reason)
        except Mismatch as reason:
            warnings.warn(f"This fit goes on with the ordinary step, because {reason}.", RuntimeWarning, stacklevel=1)
        self.stop()
        return None

    def stop(self) -> None:
        """Free the graphs and their memory."""
        self.replayer = None

    def _refuse(self, reason: Unsuitable) -> None:
        if self.config.replay is True:
            raise HolderError(f"replay=true cannot apply, because {reason}. Set replay=false.") from None
        _say_once(f"Training takes the ordinary step and replays none, because {reason}.")


def recorder_for(device: torch.device) -> Callable[[Run], Run] | None:
    return CudaRecorder(device) if device.type == "cuda" else None


@functools.cache
def _say_once(message: str) -> None:
    say(message)


def _check_settings(config: Config, optimizer: Optimizer) -> None:
    trainer = config.trainer
    obstacles = {
        "training is spread over several processes": trainer.has_ranks,
        "trainer.accumulate_grad_batches is more than 1": trainer.accumulate_grad_batches > 1,
        "trainer.precision=16-mixed scales the loss between steps": trainer.precision == "16-mixed",
        "trainer.detect_anomaly reads every gradient back": trainer.detect_anomaly,
        "compile is on": config.compile,
        "share_trees=true gives each batch rows of its own": config.share_trees is True,
        "the optimiser is not a fused Adam or AdamW": (
            type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW) or not optimizer.param_groups[0]["fused"]
        ),
    }
    for name, settings in config.callbacks.items():
        path = settings["_target_"]
        watches = path.startswith("pytorch_lightning.") and path.rpartition(".")[2] in _ONLOOKERS
        obstacles[f"the callback {name} may change the model or look inside a step"] = not watches
    for obstacle, present in obstacles.items():
        if present:
            raise Unsuitable(obstacle)


def _check_model(model: nn.Module, store: Any, device: torch.device) -> None:
    if device.type not in ("cpu", "cuda"):
        raise Unsuitable(f"the device is {device.type}")
    if not isinstance(store, GraphStore):
        raise Unsuitable("the pairs of graphs are generated as they are needed")
    if store.levels["y"] == "node":
        raise Unsuitable("the labels are on the nodes")
    if store.x.device != device:
        raise Unsuitable("the dataset is too large to stay on the GPU")
    for module in model.modules():
        if hasattr(module, "check_memory"):
            raise Unsuitable("the model keeps a state for every pair of nodes")
        if isinstance(module, _BatchNorm) and not isinstance(module, BatchNorm):
            raise Unsuitable(f"the model's {type(module).__name__} would count the rows of padding")
