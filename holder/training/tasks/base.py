"""The interface of a kind of task."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from holder.config.registry import TASKS
from holder.config.user_classes import import_object
from holder.data.schema import Task
from holder.support.errors import HolderError

Loss = Callable[[Tensor, Tensor], Tensor]


class Objective:
    """How a model is trained, scored and read on a `Task`, which only describes the labels.

    Outputs are [graphs, task.out_channels]. Unless a subclass says otherwise, labels have the same shape, with NaN
    where one is missing, and a missing label counts in neither the loss nor the score.
    """

    kind: ClassVar[str]  # how its labels are read: a kind of `Task`
    metric: ClassVar[str | None] = None  # the name of its one score; None leaves the choice among `metrics`
    metrics: ClassVar[tuple[str, ...]] = ()  # those that it can compute
    standardises: ClassVar[bool] = False  # whether dataset.standardise applies
    plot: ClassVar[str]  # the name of the picture that `draw` makes

    def __init__(self, task: Task, loss: Loss | None = None) -> None:
        """`loss` replaces the class's own."""
        self.task, self._loss = task, loss or self.loss

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The loss of each label, not reduced."""
        raise NotImplementedError

    def score_target(self, outputs: np.ndarray, y: np.ndarray) -> float | None:
        """The metric on the known labels of one target, or None where it is undefined."""
        raise NotImplementedError

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """From outputs [..., out_channels] to the values that an ensemble averages: quantities or probabilities."""
        return outputs

    def joint_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """From an ensemble's outputs [models, graphs, out_channels] to those of one model that answers as it does."""
        return outputs.mean(0)

    def as_labels(self, y: Tensor) -> Tensor:
        """From float32 [graphs, targets] to the form in which a dataset holds its labels."""
        return y

    def labels(self, values: np.ndarray) -> np.ndarray:
        """From decoded values [graphs, out_channels] to the predicted labels [graphs, targets]."""
        return values

    def written(self, target: int, labels: np.ndarray) -> np.ndarray:
        """One target's labels as the user wrote them."""
        return labels

    def probabilities(self, target: int, values: np.ndarray) -> dict[str, np.ndarray]:
        """The probability of each class of a target that a table of predictions shows."""
        return {}

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From an ensemble's decoded values [models, graphs, out_channels] to their deviation [graphs, targets]."""
        return values.std(0)

    def constant(self, y: Tensor) -> Tensor:
        """The best output [out_channels] that does not read the graph, for the training labels `y`."""
        raise NotImplementedError

    def describe_constant(self) -> str:
        raise NotImplementedError

    def draw(self, axes: Any, target: int, outputs: np.ndarray, y: np.ndarray) -> str:
        """Draw one target's predictions against its labels, and return a caption."""
        raise NotImplementedError

    def label_counts(self, y: Tensor | None, graphs: int) -> Tensor:
        """How many labels each graph has."""
        return torch.ones(graphs, dtype=torch.int64) if y is None else (~y.isnan()).reshape(graphs, -1).sum(1).cpu()

    def loss_sum(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The loss, summed over the labels that `label_counts` counts."""
        return (self._loss(outputs.float(), y.nan_to_num()) * ~y.isnan()).sum()

    def score(self, outputs: Tensor, y: Tensor) -> float:
        """The metric over a whole set: its mean over the targets on which it is defined, as in OGB."""
        scores = [score for score in self.target_scores(outputs, y) if score is not None]
        if not scores:
            raise HolderError(
                f"{self.task.metric} is undefined on these {len(y)} held-out rows: no target has enough labels "
                "(it needs both classes, or two values). Score more of them. In training, hold out more, stratify the "
                "split, or raise trainer.limit_val_batches."
            )
        return float(np.mean(scores))

    def choices(self) -> tuple[str, ...]:
        """The metrics that suit this task."""
        return (self.metric,) if self.metric else self.metrics

    def other_scores(self, sets: Sequence[tuple[Tensor, Tensor]]) -> dict[str, float]:
        """The mean of each other metric over these (outputs, labels), if it is defined on them all."""
        scores = {}
        for metric in self.choices():
            if metric != self.task.metric:
                other = type(self)(replace(self.task, metric=metric))
                with suppress(HolderError):
                    scores[metric] = float(np.mean([other.score(outputs, y) for outputs, y in sets]))
        return scores

    def target_scores(self, outputs: Tensor, y: Tensor) -> list[float | None]:
        scores = []
        for column, labels in zip(outputs.double().numpy().T, y.numpy().T, strict=True):
            known = ~np.isnan(labels)
            scores.append(self.score_target(column[known], labels[known]) if known.any() else None)
        return scores


def objective_class(name: str, roots: Sequence[str] = ()) -> type[Objective]:
    """The class of a built-in kind of task, or the one at an import path."""
    found = TASKS[name].load() if name in TASKS else import_object(name, roots)
    if not (isinstance(found, type) and issubclass(found, Objective)):
        raise HolderError(f"{name} is not a task. Name a subclass of one in holder.training.tasks.")
    return found


def objective_of(task: Task, loss: Loss | None = None) -> Objective:
    return objective_class(task.objective or task.kind)(task, loss)
