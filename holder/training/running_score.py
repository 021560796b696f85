"""A run's validation score while it is still training, by which a sweep stops poor trials early."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from holder.runs.records import sign


class RunningScore:
    """What the protocol would choose from the epochs so far.

    wandb's Bayesian search judges a run by the best value that it ever logged, so one easy fold must not pass for the
    whole run. With k of K folds begun, their mean is therefore made worse: a score is multiplied by k/K, and an error
    is divided by it. Trials stay comparable step for step, and the last value is the run's validation score.
    """

    def __init__(self, protocol: Mapping[str, Any]) -> None:
        self.protocol = protocol
        self.folds = 1 if protocol["name"] == "holdout" else protocol["folds"]
        self.curves: dict[str, dict[float, float]] = {}  # by fit and epoch, with the sign that makes larger better

    def add(self, fit: str, row: Mapping[str, float]) -> float:
        """Take in an epoch, and give the score so far."""
        column = next((key for key in row if key.startswith("val_") and key != "val_loss"), None)
        direction = sign(column.removeprefix("val_")) if column else -1
        self.curves.setdefault(fit, {})[row["epoch"]] = direction * row[column or "val_loss"]
        choices = self._across_folds() if self.protocol["name"] == "xu" else [self._in_each_fold()]
        best = max(np.mean(scores) * (len(scores) / self.folds) ** direction for scores in choices)
        return direction * float(best)

    def _across_folds(self) -> list[np.ndarray]:
        """For each candidate, its folds' scores at the best of the epochs that all of them have reached."""
        choices = []
        for curves in self._grouped_by("candidate"):
            epochs = min(map(len, curves))
            scores = np.array([curve[:epochs] for curve in curves])
            choices.append(scores[:, scores.mean(axis=0).argmax()])
        return choices

    def _in_each_fold(self) -> np.ndarray:
        """For each fold, the score of its best candidate at the epoch that is kept."""
        last = self.protocol["select"] == "last"
        folds = self._grouped_by("fold")
        return np.array([max(curve[-1] if last else max(curve) for curve in curves) for curves in folds])

    def _grouped_by(self, part: str) -> list[list[list[float]]]:
        """The curves, grouped by one part of the fits' names, which read like fold3-candidate1."""
        groups: dict[str, list[list[float]]] = {}
        for fit, curve in self.curves.items():
            number = "".join(re.findall(rf"{part}(\d+)", fit))
            groups.setdefault(number, []).append(list(curve.values()))
        return list(groups.values())
