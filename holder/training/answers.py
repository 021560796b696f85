"""From models' outputs to predictions in the user's own terms: class names, probabilities and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from holder.data.schema import Task


@dataclass(frozen=True)
class Answers:
    """What each model of an ensemble says of each row. A row with no prediction is NaN throughout."""

    task: Task
    values: np.ndarray  # [models, rows, outputs]: quantities, or probabilities

    @classmethod
    def of(cls, task: Task, outputs: np.ndarray) -> "Answers":
        """`outputs` [models, rows, outputs] are logits, or in the targets' units."""
        outputs = outputs.astype(np.float64)
        if task.kind == "regression":
            return cls(task, outputs)
        return cls(task, softmax(outputs, axis=2) if task.kind == "multiclass" else expit(outputs))

    @property
    def mean(self) -> np.ndarray:
        return self.values.mean(0)

    def labels(self) -> np.ndarray:
        """[rows, targets]: the quantity, or the number of the likeliest class."""
        mean = self.mean
        if self.task.kind == "regression":
            return mean
        chosen = mean.argmax(1, keepdims=True) if self.task.kind == "multiclass" else mean > 0.5
        return np.where(np.isnan(mean[:, :1]), np.nan, chosen)

    def columns(self) -> dict[str, np.ndarray]:
        """For each target its prediction, its classes' probabilities, and the standard deviation over the models."""
        task, mean, spread, labels = self.task, self.mean, self.values.std(0), self.labels()
        columns = {}
        for number, target in enumerate(task.targets):
            columns[f"predicted_{target}"] = written(task, number, labels[:, number])
            if task.kind == "multiclass":
                columns |= {f"probability_{target}={name}": mean[:, i] for i, name in enumerate(task.classes[0])}
                spread = np.take_along_axis(spread, np.nan_to_num(labels).astype(int), axis=1)
            elif task.kind != "regression":
                columns[f"probability_{target}={class_names(task, number)[1]}"] = mean[:, number]
            if len(self.values) > 1:
                columns[f"spread_{target}"] = spread[:, number]
        return columns

    def cells(self) -> list[tuple[str, ...]]:
        """The rows of `columns`, as text."""
        return list(zip(*(map(_cell, column.tolist()) for column in self.columns().values()), strict=True))


def column_names(task: Task, models: int) -> list[str]:
    return list(Answers(task, np.empty((models, 0, task.out_channels))).columns())


def class_names(task: Task, target: int) -> tuple[str, ...]:
    return task.classes[target] if task.classes else ("0", "1")


def written(task: Task, target: int, labels: np.ndarray) -> np.ndarray:
    """One target's labels as the user wrote them. A missing class is None."""
    if task.kind == "regression":
        return labels
    return np.array([*class_names(task, target), None], object)[np.nan_to_num(labels, nan=-1).astype(int)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.9g}"
    return "" if value is None else str(value)
