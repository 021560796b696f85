"""From models' outputs to predictions in the user's own terms: class names, probabilities and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from holder.data.schema import Task
from holder.training.tasks.base import objective_of


@dataclass(frozen=True)
class Answers:
    """What each model of an ensemble says of each row. A row with no prediction is NaN throughout."""

    task: Task
    values: np.ndarray  # [models, rows, outputs]: quantities, or probabilities

    @classmethod
    def of(cls, task: Task, outputs: np.ndarray) -> "Answers":
        """`outputs` [models, rows, outputs] are logits, or in the targets' units."""
        return cls(task, objective_of(task).decode(outputs.astype(np.float64)))

    @property
    def mean(self) -> np.ndarray:
        return self.values.mean(0)

    def labels(self) -> np.ndarray:
        """[rows, targets]: the quantity, or the number of the likeliest class."""
        return objective_of(self.task).labels(self.mean)

    def columns(self) -> dict[str, np.ndarray]:
        """For each target its prediction, its classes' probabilities, and the standard deviation over the models."""
        objective, mean, labels = objective_of(self.task), self.mean, self.labels()
        spread = objective.spread(self.values)
        columns = {}
        for number, target in enumerate(self.task.targets):
            columns[f"predicted_{target}"] = objective.written(number, labels[:, number])
            for name, probabilities in objective.probabilities(number, mean).items():
                columns[f"probability_{target}={name}"] = probabilities
            if len(self.values) > 1:
                columns[f"spread_{target}"] = spread[:, number]
        return columns

    def cells(self) -> list[tuple[str, ...]]:
        """The rows of `columns`, as text."""
        return list(zip(*(map(_cell, column.tolist()) for column in self.columns().values()), strict=True))


def column_names(task: Task, models: int) -> list[str]:
    return list(Answers(task, np.empty((models, 0, task.out_channels))).columns())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)
