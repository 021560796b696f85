"""The one Lightning module, around any of our plain models."""

import math
import time
from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from holder.config.schema import Config
from holder.runs.protocols import protocol_of
from holder.runs.scores import sign
from holder.support.errors import HolderError
from holder.training.build.data_spec import DataSpec
from holder.training.build.models import apply_model
from holder.training.build.optimizers import make_loss, make_optimizer, make_scheduler
from holder.training.devices import device_name
from holder.training.distributed import gather, synchronise_norms
from holder.training.loop.data_module import FoldData, RankBatch, derived_seed
from holder.training.replay.choice import Replay
from holder.training.tasks.base import objective_of


class TrainingModule(pl.LightningModule):
    """Trains `model`, and keeps a row of `history` an epoch and the weights of the epoch that the protocol selects.

    All that is random in an epoch follows from `seed` and the epoch's number, so a resumed fit ends like an unbroken
    one. Nothing is logged or read back inside a step: on small graphs that would dominate.
    """

    def __init__(
        self,
        config: Config,
        data_spec: DataSpec,
        model: nn.Module,
        data: FoldData,
        seed: int,
        probe: Callable[[nn.Module, int], dict[str, float]],
    ) -> None:
        super().__init__()
        self.config, self.data_spec, self.task, self.model = config, data_spec, data_spec.task, model
        self.objective = objective_of(data_spec.task, make_loss(config))
        self.data, self.seed, self.probe = data, seed, probe
        self.history: list[dict[str, float]] = []
        self.selected: dict[str, Any] = {}  # epoch and state_dict
        self.trained_on: list[str] = []  # more than one device, if the fit was resumed on another
        self.stopped_early = False
        self.resumed: dict[str, Any] | None = None
        self.call = torch.compile(model.forward, dynamic=True) if config.compile else model.forward
        self.replay = Replay(config)
        self.replayed: Tensor | None = None  # this batch's loss, if `replay` has taken its whole step

    def setup(self, stage: str) -> None:
        self.ranks = self.trainer.world_size
        self.norms = synchronise_norms(self.model) if self.ranks > 1 else []

    def configure_optimizers(self) -> Optimizer:
        self.optimizer = make_optimizer(self.config, self.model)
        self.scheduler = make_scheduler(self.config, self.optimizer)
        if self.resumed is not None:
            self.optimizer.load_state_dict(self.resumed["optimizer"])
            self.scheduler.load_state_dict(self.resumed["scheduler"])
            if isinstance(self.scheduler, LambdaLR):  # the schedule of an extended run is longer than the saved one
                factor = self.scheduler.lr_lambdas[0](self.scheduler.last_epoch)
                self.optimizer.param_groups[0]["lr"] = self.scheduler.base_lrs[0] * factor
            self.trainer.precision_plugin.load_state_dict(self.resumed["precision"])
        return self.optimizer

    def configure_gradient_clipping(self, optimizer: Optimizer, *args: Any, **options: Any) -> None:
        if (largest := self.config.trainer.gradient_clip_val) is not None:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], largest, foreach=self.device.type != "mps")

    def on_train_start(self) -> None:
        data = self.data
        self.replay.start(
            self.model, self.optimizer, self.objective.loss_sum, data.store, data.parts["train"], data.counts
        )

    def on_train_end(self) -> None:
        self.replay.stop()

    def on_train_epoch_start(self) -> None:
        self.data.train.epoch = len(self.history)
        seed = derived_seed(self.seed, len(self.history), self.global_rank)
        (torch.default_generator.manual_seed if self.device.type == "cpu" else torch.manual_seed)(seed)
        self.losses: list[Tensor] = []
        self.labels = 0
        self.held_out: list[tuple[Tensor, Tensor]] = []
        self.started = time.perf_counter()

    def on_train_batch_start(self, share: RankBatch, number: int) -> None:
        self.replayed = self.replay(share.graphs)

    def optimizer_step(self, epoch: int, number: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        if self.replayed is None:
            optimizer.step(closure=optimizer_closure)
        else:
            optimizer_closure()  # only calls `training_step`, so that Lightning counts the step

    def training_step(self, share: RankBatch) -> Tensor | None:
        self.labels += share.labels
        if self.replayed is not None:
            self.losses.append(self.replayed)
            return None
        for norm in self.norms:
            norm.counts = len(share.graphs) > 0
        assert share.batch.y is not None
        loss = self.objective.loss_sum(apply_model(self.call, share.batch), share.batch.y)
        if not len(share.graphs):
            loss = loss * 0
        self.losses.append(loss.detach())
        return loss * (self.ranks / max(share.labels, 1))  # DDP averages the ranks' gradients

    def validation_step(self, share: RankBatch) -> None:
        if len(share.graphs):
            assert share.batch.y is not None
            self.held_out.append((apply_model(self.model, share.batch).float(), share.batch.y))

    def on_validation_epoch_end(self) -> None:
        held_out = [torch.cat(column).cpu() for column in zip(*self.held_out, strict=True)]
        own = float(torch.stack(self.losses).sum()), held_out, time.perf_counter() - self.started
        losses, parts, seconds = zip(*gather(own), strict=True)
        outputs, y = (torch.cat(column) for column in zip(*filter(None, parts), strict=True))
        train_loss = sum(losses) / max(self.labels, 1)
        if not (math.isfinite(train_loss) and outputs.isfinite().all()):
            raise HolderError(
                f"The loss is NaN or infinite in epoch {len(self.history) + 1}. Lower optimizer.lr, or set "
                "trainer.gradient_clip_val=1 or model.norm=batch, in a new run_dir."
            )
        labels = int(self.objective.label_counts(y, len(y)).sum())
        row = {
            "epoch": len(self.history) + 1,
            "train_loss": train_loss,
            "val_loss": float(self.objective.loss_sum(outputs, y)) / max(labels, 1),
            f"val_{self.task.metric}": self.objective.score(*map(self.data_spec.in_units, (outputs, y))),
            "lr": self.optimizer.param_groups[0]["lr"],
            "seconds": round(max(seconds), 5),  # the same on every rank, so that all stop together
        }
        self.history.append(row | self.probe(self.model, len(self.history) + 1))
        self.trained_on = list(dict.fromkeys([*self.trained_on, device_name(self.device)]))
        self._select()
        if self.config.callbacks:  # for those that monitor a value
            self.log_dict({key: float(value) for key, value in self.history[-1].items()}, batch_size=1)
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(row["val_loss"])
        else:
            self.scheduler.step()
        if self._should_stop(self.optimizer.param_groups[0]["lr"]):
            self.trainer.should_stop = True

    def _should_stop(self, rate: float) -> bool:
        patience, max_time = self.config.protocol.patience, self.config.trainer.max_time
        if patience is not None and self.selected and len(self.history) - self.selected["epoch"] >= patience:
            return True
        if max_time is not None and sum(row["seconds"] for row in self.history) >= max_time:
            return True
        return rate < self.config.schedule.stop_below

    def _select(self) -> None:
        protocol, key = self.config.protocol, "val_loss" if self.data_spec.mixes_units else f"val_{self.task.metric}"
        if not protocol_of(self.config).keeps_best_epoch:
            return
        gain = math.inf
        if self.selected:
            gain = sign(self.task.metric) * (self.history[-1][key] - self.history[self.selected["epoch"] - 1][key])
        if gain == 0 and protocol.select == "best" and self.config.dataset.is_own:
            # A small validation set is often ranked perfectly long before the probabilities are any good.
            gain = self.history[self.selected["epoch"] - 1]["val_loss"] - self.history[-1]["val_loss"]
        if gain > 0 or (gain == 0 and protocol.select == "last_best"):
            self.selected = {"epoch": len(self.history), "state_dict": self._weights()}

    def chosen(self) -> dict[str, Any]:
        """The `epoch` that is kept, with its `state_dict`. Under xu, which chooses across folds, it is the last."""
        if self.selected and self.config.protocol.select != "last":
            return self.selected
        return {"epoch": len(self.history), "state_dict": self._weights()}

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.detach().to("cpu", copy=True) for name, value in self.model.state_dict().items()}

    def progress_state(self) -> dict[str, Any]:
        """All that `resume` needs, as plain containers and tensors on the CPU, so that it loads with no GPU."""
        return {
            "state_dict": self._weights(),
            "optimizer": move_data_to_device(self.optimizer.state_dict(), torch.device("cpu")),
            "scheduler": self.scheduler.state_dict(),
            "precision": self.trainer.precision_plugin.state_dict(),
            "history": self.history,
            "selected": self.selected,
            "devices": self.trained_on,
            "stopped_early": self.trainer.should_stop,
            "finished": self.trainer.should_stop or len(self.history) == self.config.trainer.max_epochs,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["state_dict"])
        self.history, self.selected, self.resumed = state["history"], state["selected"], state
        self.trained_on = state.get("devices", [])
        self.stopped_early = state.get("stopped_early") or self._should_stop(
            state["optimizer"]["param_groups"][0]["lr"]
        )

    def is_finished(self) -> bool:
        """Whether no epoch is left. A run that was extended has some, unless it had stopped early."""
        if self.resumed is None or not self.resumed["finished"]:
            return False
        return self.stopped_early or len(self.history) >= self.config.trainer.max_epochs
