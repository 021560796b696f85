"""Predicting quantities."""

from typing import Any

import numpy as np
from torch import Tensor

from holder.training.tasks.base import Objective
from holder.training.tasks.metrics import OF_QUANTITIES, score_quantities


class Regression(Objective):
    """Trained on the absolute error if it is scored by MAE, and otherwise on the squared error."""

    kind, standardises, plot = "regression", True, "parity"
    metrics = OF_QUANTITIES

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return (outputs - y).abs() if self.task.metric == "mae" else (outputs - y).square()

    def score_target(self, outputs: np.ndarray, y: np.ndarray) -> float | None:
        return score_quantities(self.task.metric, self.decode(outputs), y)

    def constant(self, y: Tensor) -> Tensor:
        return y.double().nanquantile(0.5, dim=0) if self.task.metric == "mae" else y.double().nanmean(0)

    def describe_constant(self) -> str:
        return "the training median" if self.task.metric == "mae" else "the training mean"

    def draw(self, axes: Any, target: int, outputs: np.ndarray, y: np.ndarray) -> str:
        known = ~np.isnan(y[:, target])
        predicted, truth = self.decode(outputs)[known, target], y[known, target]
        axes.set(xlabel="label", ylabel="predicted")
        if not len(truth):
            return "no labels"
        ends = [min(predicted.min(), truth.min()), max(predicted.max(), truth.max())]
        axes.plot(ends, ends, color="grey", linewidth=0.8)
        axes.scatter(truth, predicted, s=14, alpha=0.6, linewidths=0)
        return f"RMSE {np.sqrt(np.square(predicted - truth).mean()):.3g}, {len(truth):,} {self.task.level}s"
