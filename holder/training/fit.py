"""A fit: one model in training, with all that belongs to it. It needs no Lightning.

fit.start(device)
while not fit.is_finished:
    fit.begin_epoch()
    fit.model.train()
    for batch in fit.training:
        fit.train_on(batch)
    fit.model.eval()
    for batch in fit.validation:
        fit.validate_on(batch)
    fit.end_epoch()
"""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau
from torch.utils._pytree import tree_map_only

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.nn import CategoricalEncoder
from holder.nn.aggr import SortAggregation
from holder.runs.protocols import protocol_of
from holder.runs.records import origin_of, provenance
from holder.runs.scores import sign
from holder.support.errors import HolderError
from holder.training.batches import Batches, RankBatch, batch_count, node_part, placed
from holder.training.build.data_spec import DataSpec
from holder.training.build.optimizers import make_loss, make_optimizer, make_scheduler
from holder.training.cuda_graphs.choice import Replay
from holder.training.devices import choose_accelerator, device_name
from holder.training.distributed.collectives import gather, synchronise_norms
from holder.training.probe import distortion_probe
from holder.training.randomness import RandomState, derived_seed
from holder.training.step import Step, StepInput
from holder.training.tasks.base import objective_of


class Fit:
    """Owns the model, optimiser, schedule and random state, a row of `history` an epoch, and the chosen weights.

    All that is random in an epoch follows from `seed` and the epoch's number, so a resumed fit ends like an unbroken
    one. Nothing is read back before an epoch's end: on small graphs that would dominate.
    """

    def __init__(
        self,
        config: Config,
        data_spec: DataSpec,
        model: nn.Module,
        store: GraphStore,
        parts: dict[str, Tensor],
        seed: int,
        saved: dict[str, Any] | None = None,
        redraw: Callable[[Tensor, int], GraphStore] | None = None,
    ) -> None:
        """`saved` is the `state` of an earlier fit, which this one resumes. `redraw` is the dataset's."""
        self.redraw = redraw
        self.config, self.data_spec, self.model, self.parts, self.seed = config, data_spec, model, parts, seed
        self.objective = objective_of(data_spec.task, make_loss(config))
        assert store.y is not None
        self.label_counts = self.objective.label_counts(store.y, len(store.y))
        self.store = store.with_columns(y=data_spec.standardised(store.y)) if store.y.is_floating_point() else store
        self.probe = distortion_probe(config, self.store, parts["val"], getattr(model, "reads_edge_attr", False))
        self.device = torch.device(choose_accelerator(config.trainer))
        self.saved = saved or {}
        self.history: list[dict[str, float]] = self.saved.get("history", [])
        self.selected: dict[str, Any] = self.saved.get("selected", {})  # epoch and state_dict
        # Earlier checkpoints name their devices, and not their code.
        self.origin = self.saved.get("origin") or {"device": " and ".join(self.saved.get("devices", []))}
        self.stopped_early = False
        if saved:
            model.load_state_dict(saved["state_dict"])
            rate = saved["optimizer"]["param_groups"][0]["lr"]
            self.stopped_early = saved["finished"] and (saved.get("stopped_early") or self._should_stop(rate))

    @property
    def is_finished(self) -> bool:
        return self.stopped_early or len(self.history) >= self.config.trainer.max_epochs

    def start(self, device: torch.device, rank: int = 0, ranks: int = 1) -> None:
        """Get ready to train on this device, as one of `ranks` processes."""
        config, trainer, size = self.config, self.config.trainer, self.config.batch_size
        self.device, self.rank, self.ranks = device, rank, ranks
        self.norms = synchronise_norms(self.model) if ranks > 1 else []
        for module in self.model.to(device).modules():
            if isinstance(module, CategoricalEncoder):  # it was built for this store's categories
                module.may_wait = False
            if isinstance(module, SortAggregation) and self.redraw:  # a new draw may have larger groups
                module.oversize = "stretch"
        whole = placed(self.store, device)
        store, train, label_counts = self.part("train", whole)
        count = batch_count(len(train), size, trainer.limit_train_batches)
        self.training = Batches(store, train, label_counts, size, device, rank, ranks, count)
        self.validation = Batches(*self.part("val", whole), size, device, rank, ranks)

        self.optimizer = make_optimizer(config, self.model)
        self.scheduler = make_scheduler(config, self.optimizer)
        loss_sum, clip = self.objective.loss_sum, trainer.gradient_clip_val
        self.step = Step(self.model, self.optimizer, loss_sum, clip, trainer.precision, config.compile)
        if self.saved:
            self._restore_optimizer()
        self.replay = Replay(config, self.step, store, train, label_counts, redrawn=bool(self.redraw))

    def part(self, name: str, store: GraphStore) -> tuple[GraphStore, Tensor, Tensor]:
        """The store that a part's batches are cut from, its graphs, and how many labels count in each graph."""
        rows = self.parts[name]
        if self.data_spec.task.on_nodes:
            return node_part(store, rows, self.label_counts)
        return store, rows, self.label_counts

    def begin_epoch(self) -> None:
        if self.redraw is not None:
            self._redraw_training(self.redraw)
        self.training.order = [self.seed, len(self.history)] if self.config.shuffle else None
        self.epoch_seed = derived_seed(self.seed, len(self.history), self.rank)
        self.random = RandomState(self.epoch_seed, self.device)
        self.losses: list[Tensor] = []
        self.labels = 0
        self.held_out: list[tuple[Tensor, Tensor]] = []
        self.started = time.perf_counter()

    def train_on(self, own: RankBatch) -> None:
        with self.random.in_use():
            loss = self.replay(own.graphs)
            self.was_replayed = loss is not None
            self.losses.append(self._ordinary_step(own) if loss is None else loss)
        self.labels += own.labels

    @torch.no_grad()
    def validate_on(self, own: RankBatch) -> None:
        if len(own.graphs):
            batch = own.batch
            assert batch.y is not None
            with self.random.in_use(), self.step.autocast():
                self.held_out.append((batch.scored(batch.feed(self.model)).float(), batch.scored(batch.y)))

    def end_epoch(self) -> None:
        """Add the epoch's row to `history`, keep the weights if they are the best, and set the next rate."""
        row = self._row()
        self.origin = self.origin_with_this_process()
        self.history.append(row | self.probe(self.model, len(self.history) + 1))
        if protocol_of(self.config).keeps_best_epoch and self._is_best():
            self.selected = {"epoch": len(self.history), "state_dict": self._weights()}
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(row["val_loss"])
        else:
            self.scheduler.step()
        self.stopped_early = self._should_stop(self.optimizer.param_groups[0]["lr"])

    def origin_with_this_process(self) -> dict[str, Any]:
        """The code and the devices that have worked on this fit: several, if it was resumed with others."""
        here = provenance() | {"device": device_name(self.device)}
        return origin_of(self.origin, here) if self.history else origin_of(here)

    def chosen(self) -> dict[str, Any]:
        """The `epoch` that is kept, with its `state_dict`. Under xu, which chooses across folds, it is the last."""
        if self.selected and self.config.protocol.select != "last":
            return self.selected
        return {"epoch": len(self.history), "state_dict": self._weights()}

    def state(self) -> dict[str, Any]:
        """All that resuming needs, as plain containers and tensors on the CPU, so that it loads with no GPU."""
        return {
            "state_dict": self._weights(),
            "optimizer": tree_map_only(Tensor, Tensor.cpu, self.optimizer.state_dict()),
            "scheduler": self.scheduler.state_dict(),
            "precision": self.step.scaler.state_dict(),
            "history": self.history,
            "selected": self.selected,
            "origin": self.origin,
            "stopped_early": self.stopped_early,
            "finished": self.is_finished,
        }

    def _redraw_training(self, redraw: Callable[[Tensor, int], GraphStore]) -> None:
        """Give this epoch its own draw of the training graphs, which is the same on every rank."""
        store, graphs, label_counts = self.part("train", self.store)
        drawn, first = redraw(graphs, derived_seed(self.seed, len(self.history))), store.cut(graphs)
        labels = {name: first.columns.get(name) for name in ("y", "scored")}
        self.training.store = placed(drawn.with_columns(first.levels["y"], **labels), self.device)
        self.training.graphs, self.training.label_counts = torch.arange(len(graphs)), label_counts[graphs]

    def _restore_optimizer(self) -> None:
        self.optimizer.load_state_dict(self.saved["optimizer"])
        self.scheduler.load_state_dict(self.saved["scheduler"])
        if isinstance(self.scheduler, LambdaLR):  # the schedule of an extended run is longer than the saved one
            factor = self.scheduler.lr_lambdas[0](self.scheduler.last_epoch)
            self.optimizer.param_groups[0]["lr"] = self.scheduler.base_lrs[0] * factor
        if self.saved["precision"]:
            self.step.scaler.load_state_dict(self.saved["precision"])

    def _ordinary_step(self, own: RankBatch) -> Tensor:
        counts, group = len(own.graphs) > 0, self.config.trainer.accumulate_grad_batches
        for norm in self.norms:
            norm.counts = counts
        taken = len(self.losses) + 1
        weight = counts * self.ranks / max(own.labels, 1) / group  # DDP averages the ranks' gradients
        loss = self.step(StepInput(own.batch, weight), updates=taken % group == 0 or taken == len(self.training))
        return loss if counts else loss * 0

    def _row(self) -> dict[str, float]:
        held_out = [torch.cat(column).cpu() for column in zip(*self.held_out, strict=True)]
        own = float(torch.stack(self.losses).sum()), held_out, time.perf_counter() - self.started
        losses, parts, seconds = zip(*(gather(own) if self.ranks > 1 else [own]), strict=True)
        outputs, y = (torch.cat(column) for column in zip(*filter(None, parts), strict=True))
        train_loss = sum(losses) / max(self.labels, 1)
        if not (math.isfinite(train_loss) and outputs.isfinite().all()):
            raise HolderError(
                f"The loss is NaN or infinite in epoch {len(self.history) + 1}. Lower optimizer.lr, or set "
                "trainer.gradient_clip_val=1 or model.norm=batch, in a new run_dir."
            )
        labels = int(self.objective.label_counts(y, len(y)).sum())
        return {
            "epoch": len(self.history) + 1,
            "train_loss": train_loss,
            "val_loss": float(self.objective.loss_sum(outputs, y)) / max(labels, 1),
            f"val_{self.data_spec.task.metric}": self.objective.score(*map(self.data_spec.in_units, (outputs, y))),
            "lr": self.optimizer.param_groups[0]["lr"],
            "seconds": round(max(seconds), 5),  # the same on every rank, so that all stop together
        }

    def _is_best(self) -> bool:
        """Whether the last epoch is to be kept in place of the selected one."""
        if not self.selected:
            return True
        metric, select = self.data_spec.task.metric, self.config.protocol.select
        key = "val_loss" if self.data_spec.mixes_units else f"val_{metric}"
        last, best = self.history[-1], self.history[self.selected["epoch"] - 1]
        gain = sign(metric) * (last[key] - best[key])
        if gain == 0 and select == "best" and self.config.dataset.is_own:
            # A small validation set is often ranked perfectly long before the probabilities are any good.
            gain = best["val_loss"] - last["val_loss"]
        return gain > 0 or (gain == 0 and select == "last_best")

    def _should_stop(self, rate: float) -> bool:
        patience, max_time = self.config.protocol.patience, self.config.trainer.max_time
        if patience is not None and self.selected and len(self.history) - self.selected["epoch"] >= patience:
            return True
        if max_time is not None and sum(row["seconds"] for row in self.history) >= max_time:
            return True
        return rate < self.config.schedule.stop_below

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.detach().to("cpu", copy=True) for name, value in self.model.state_dict().items()}
