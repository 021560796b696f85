"""The Lightning module: it passes Lightning's hooks on to a `Fit`."""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.optim import Optimizer

from holder.training.batches import Batches, RankBatch
from holder.training.fit import Fit


class FitModule(pl.LightningModule):
    """A callback finds the network as `model`, and all else in `fit`."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit, self.model = fit, fit.model
        self.automatic_optimization = False

    def configure_optimizers(self) -> Optimizer:
        self.fit.start(self.device, self.global_rank, self.trainer.world_size)
        return self.fit.optimizer

    def train_dataloader(self) -> Batches:
        return self.fit.training

    def val_dataloader(self) -> Batches:
        return self.fit.validation

    def transfer_batch_to_device(self, batch: RankBatch, device: torch.device, dataloader_idx: int) -> RankBatch:
        return batch

    def on_train_start(self) -> None:
        # Through these two, Lightning averages the ranks' gradients, counts the steps and calls the callbacks.
        optimizer: Any = self.optimizers()
        self.fit.step.backward, self.fit.step.optimizer = self.manual_backward, optimizer

    def on_train_epoch_start(self) -> None:
        self.fit.begin_epoch()
        torch.default_generator.manual_seed(self.fit.epoch_seed + 1)  # for callbacks, so that they resume exactly too

    def training_step(self, batch: RankBatch) -> Tensor:
        self.fit.train_on(batch)
        if self.fit.was_replayed and self.fit.config.callbacks:  # ModelCheckpoint saves only after a counted step
            self.fit.optimizer.zero_grad()
            self.fit.step.optimizer.step()
        return self.fit.losses[-1] / max(batch.labels, 1)

    def validation_step(self, batch: RankBatch) -> None:
        self.fit.validate_on(batch)

    def on_validation_epoch_end(self) -> None:
        self.fit.end_epoch()
        if self.fit.config.callbacks:  # for those that monitor a value
            self.log_dict({key: float(value) for key, value in self.fit.history[-1].items()}, batch_size=1)
        self.trainer.should_stop |= self.fit.is_finished

    def on_train_end(self) -> None:
        self.fit.replay.stop()
