"""Predicting classes. Outputs are logits."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, log_expit, log_softmax, logsumexp, softmax
from torch import Tensor

from holder.training.tasks.base import Objective
from holder.training.tasks.metrics import OF_CLASSES, OF_RANKS, score_classes, score_ranks

MAX_NAMED_CLASSES = 20  # on the axes of a confusion matrix


class Classification(Objective):
    """Labels are the numbers of named classes."""

    metrics = (*OF_CLASSES, *OF_RANKS)

    def class_names(self, target: int) -> tuple[str, ...]:
        return self.task.classes[target] if self.task.classes else ("0", "1")

    def written(self, target: int, labels: np.ndarray) -> np.ndarray:
        """A missing class is None."""
        return np.array([*self.class_names(target), None], object)[np.nan_to_num(labels, nan=-1).astype(int)]

    def describe_constant(self) -> str:
        return (
            "the commonest training class"
            if self.task.metric in OF_CLASSES
            else f"one score for every {self.task.level}"
        )

    def probability_table(self, values: np.ndarray) -> np.ndarray:
        """What `Model.predict_proba` returns."""
        return values


class Multilabel(Classification):
    """Each target has two classes, and one logit. AP and AUROC rank the logits, which a sigmoid could tie."""

    kind, plot = "multilabel", "roc"

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs, y, reduction="none")

    def score_target(self, outputs: np.ndarray, y: np.ndarray) -> float | None:
        if self.task.metric in OF_CLASSES:
            return score_classes(self.task.metric, outputs > 0, y, classes=2)
        return score_ranks(self.task.metric, outputs, y)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs)

    def joint_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """The logit of the mean probability."""
        logits = outputs.astype(np.float64)
        return logsumexp(log_expit(logits), axis=0) - logsumexp(log_expit(-logits), axis=0)

    def labels(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, values > 0.5)

    def probabilities(self, target: int, values: np.ndarray) -> dict[str, np.ndarray]:
        return {self.class_names(target)[1]: values[:, target]}

    def constant(self, y: Tensor) -> Tensor:
        return y.double().nanmean(0) - 0.5

    def draw(self, axes: Any, target: int, outputs: np.ndarray, y: np.ndarray) -> str:
        from sklearn.metrics import auc, roc_curve

        known = ~np.isnan(y[:, target])
        truth = y[known, target]
        axes.set(xlabel="false positive rate", ylabel="true positive rate")
        axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
        if len(np.unique(truth)) < 2:
            return "fewer than two classes"
        false, true, _ = roc_curve(truth, outputs[known, target])
        axes.plot(false, true)
        return f"AUROC {auc(false, true):.3f}, {int(truth.sum()):,} of {len(truth):,} positive"


class Binary(Multilabel):
    """One target with two classes."""

    kind = "binary"

    def probability_table(self, values: np.ndarray) -> np.ndarray:
        return np.hstack([1 - values, values])


class Multiclass(Classification):
    """One target, with a logit for each class. Labels are int64 [graphs]."""

    kind, plot = "multiclass", "confusion"

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(outputs, y, reduction="none")

    def loss_sum(self, outputs: Tensor, y: Tensor) -> Tensor:
        return self._loss(outputs.float(), y).sum()

    def target_scores(self, outputs: Tensor, y: Tensor) -> list[float | None]:
        """Of more than two classes, AP and AUROC rank each that occurs against the rest, and take the mean."""
        metric, classes, logits, labels = self.task.metric, self.task.out_channels, outputs.double().numpy(), y.numpy()
        if metric in OF_CLASSES:
            return [score_classes(metric, logits.argmax(1), labels, classes)]
        if classes == 2:
            return [score_ranks(metric, logits[:, 1] - logits[:, 0], labels)]
        each = [score_ranks(metric, column, labels == number) for number, column in enumerate(self.decode(logits).T)]
        known = [score for score in each if score is not None]
        return [float(np.mean(known)) if known else None]

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=-1)

    def joint_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """The logarithm of the summed probabilities."""
        return logsumexp(log_softmax(outputs.astype(np.float64), axis=-1), axis=0)

    def as_labels(self, y: Tensor) -> Tensor:
        return y[:, 0].long()

    def labels(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values[:, :1]), np.nan, values.argmax(1, keepdims=True))

    def probabilities(self, target: int, values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.class_names(target), values.T, strict=True))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """That of the predicted class's probability."""
        predicted = np.nan_to_num(self.labels(values.mean(0))).astype(int)
        return np.take_along_axis(values.std(0), predicted, axis=1)

    def constant(self, y: Tensor) -> Tensor:
        return torch.bincount(y, minlength=self.task.out_channels).double()

    def draw(self, axes: Any, target: int, outputs: np.ndarray, y: np.ndarray) -> str:
        from holder.support.plots import plain

        classes, predicted, truth = self.task.classes[0], outputs.argmax(1), y
        counts = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(counts, (truth, predicted), 1)
        axes.imshow(counts, cmap="Blues", vmin=0)
        axes.set(xlabel="predicted", ylabel="label")
        axes.grid(False)
        if len(classes) <= MAX_NAMED_CLASSES:
            names = [plain(name if len(name) <= 16 else f"{name[:15]}…") for name in classes]
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
            axes.set_xticks(range(len(names)), names, **slant)
            axes.set_yticks(range(len(names)), names)
            for row, column in np.argwhere(counts):
                colour = "white" if counts[row, column] > 0.6 * counts.max() else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8)
        return f"accuracy {(predicted == truth).mean():.1%}, {len(truth):,} {self.task.level}s"
