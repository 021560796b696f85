"""Held-out predictions against their labels: parity.png, roc.png or confusion.png."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from holder.data.schema import Task

MAX_TARGETS = 16  # drawn; predictions.csv has them all
MAX_NAMED_CLASSES = 20


def plot_held_out(folder: Path, task: Task, outputs: np.ndarray, y: np.ndarray, title: str) -> None:
    """`outputs` [graphs, outputs] are logits, or in the targets' units."""
    from holder.support.plots import saved_figure, wrapped

    count = min(len(task.targets), MAX_TARGETS)
    if count < len(task.targets):
        title += f" (the first {count} of {len(task.targets):,} targets)"
    across = math.ceil(math.sqrt(count))
    down, side = math.ceil(count / across), 5.0 if count == 1 else 3.0
    name = {"regression": "parity", "multiclass": "confusion"}.get(task.kind, "roc")
    with saved_figure(folder / name, (side * across, side * down + 0.3), ["png"]) as figure:
        figure.suptitle(wrapped(title, int(10 * side * across)))
        for number, target in enumerate(task.targets[:count]):
            axes = figure.add_subplot(down, across, number + 1)
            if task.kind == "multiclass":
                caption = _confusion(axes, task.classes[0], outputs.argmax(1), y)
            else:
                known = ~np.isnan(y[:, number])
                caption = (_parity if name == "parity" else _roc)(axes, outputs[known, number], y[known, number])
            axes.set_title(f"{wrapped(target, int(11 * side))}\n{caption}", fontsize=10)


def _parity(axes: Any, predicted: np.ndarray, truth: np.ndarray) -> str:
    axes.set(xlabel="label", ylabel="predicted")
    if not len(truth):
        return "no labels"
    ends = [min(predicted.min(), truth.min()), max(predicted.max(), truth.max())]
    axes.plot(ends, ends, color="grey", linewidth=0.8)
    axes.scatter(truth, predicted, s=14, alpha=0.6, linewidths=0)
    return f"RMSE {np.sqrt(np.square(predicted - truth).mean()):.3g}, {len(truth):,} graphs"


def _roc(axes: Any, logits: np.ndarray, truth: np.ndarray) -> str:
    from sklearn.metrics import auc, roc_curve

    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
    if len(np.unique(truth)) < 2:
        return "fewer than two classes"
    false, true, _ = roc_curve(truth, logits)
    axes.plot(false, true)
    return f"AUROC {auc(false, true):.3f}, {int(truth.sum()):,} of {len(truth):,} positive"


def _confusion(axes: Any, classes: tuple[str, ...], predicted: np.ndarray, truth: np.ndarray) -> str:
    from holder.support.plots import plain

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
    return f"accuracy {(predicted == truth).mean():.1%}, {len(truth):,} graphs"
