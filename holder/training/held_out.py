"""What a finished run says of its held-out graphs: each row's prediction, a plot, and a trivial baseline."""

import heapq
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.config.checks import OWN_DATA
from holder.config.schema import Config
from holder.data.schema import Task
from holder.data.user.dataset import UserData
from holder.data.user.readers.columns import distinct
from holder.runs.checkpoints import load_checkpoint
from holder.runs.folder import RunFolder
from holder.support.files import write_csv
from holder.training.answers import Answers, class_names, column_names
from holder.training.build.datasets import LoadedData
from holder.training.held_out_plots import plot_held_out
from holder.training.metrics import score

BLOCK = 1000  # rows that are turned into text at a time


def report_held_out(config: Config, folder: RunFolder, data: LoadedData, fits: Sequence[str]) -> dict[str, Any]:
    """Write predictions.csv and the plot for the chosen `fits`, one a fold, and give what result.json adds."""
    task, y = data.dataset.task, getattr(data.dataset.store, "y", None)
    if task.kind == "alignment" or y is None:
        return {}
    saved = [load_checkpoint(folder.fit_dir(name) / "outputs.pt") for name in fits]
    scored = "val" if config.protocol.name == "xu" else "test"
    outputs = np.full((len(y), task.out_channels), np.nan)
    splits, folds = np.full(len(y), "", object), np.full(len(y), "", object)
    for fold, fit in enumerate(saved):
        for part in fit["parts"] if config.protocol.name == "holdout" else [scored]:
            graphs = fit["parts"][part].numpy()
            splits[graphs], folds[graphs] = part, fold
            if part in fit["outputs"]:
                outputs[graphs] = fit["outputs"][part].double().numpy()

    places = {"split": splits} if config.protocol.name == "holdout" else {"split": splits, "fold": folds}
    added = [*places, *column_names(task, 1)]
    blocks = (Answers.of(task, outputs[None, start : start + BLOCK]) for start in range(0, len(y), BLOCK))
    answers = (answer for block in blocks for answer in block.cells())
    cells = ((*place, *answer) for *place, answer in zip(*places.values(), answers, strict=True))
    columns, rows = _user_rows(data.user, added, cells) if data.user else _numbered_rows(task, y, added, cells)
    write_csv(folder.path / "predictions.csv", distinct(columns), rows)

    if config.dataset.source in (*OWN_DATA, "ogb"):
        where = {"holdout": "test set", "nested": "test folds", "xu": "validation folds after the last epoch"}
        title = f"{config.model.name} on {data.dataset.name}: {where[config.protocol.name]}"
        shown = splits == scored
        plot_held_out(folder.path, task, outputs[shown], y.numpy()[shown], title)
    scores = [_trivial_score(task, y[fit["parts"]["train"]], y[fit["parts"][scored]]) for fit in saved]
    found: dict[str, Any] = {"trivial": {"score": float(np.mean(scores)), "rule": _RULES[task.metric]}}
    if task.kind == "regression" and len(task.targets) > 1 and scored == "test":
        found["by_target"] = _target_scores(task, [(fit["outputs"][scored], y[fit["parts"][scored]]) for fit in saved])
    return found


def _target_scores(task: Task, folds: Sequence[tuple[Tensor, Tensor]]) -> dict[str, float]:
    """Each target's own score, as a mean over the folds (outputs, labels) that have a label of it."""
    scores = {
        name: [score(task, outputs[:, [i]], y[:, [i]]) for outputs, y in folds if not y[:, i].isnan().all()]
        for i, name in enumerate(task.targets)
    }
    return {name: float(np.mean(values)) for name, values in scores.items() if values}


_RULES = {
    "rmse": "the training mean",
    "mae": "the training median",
    "accuracy": "the commonest training class",
    **dict.fromkeys(("auroc", "ap"), "one score for every graph"),
}


def _trivial_score(task: Task, train: Tensor, held_out: Tensor) -> float:
    """The score of the best constant on the training labels."""
    if task.kind == "multiclass":
        constant = train.bincount(minlength=task.out_channels).double()
    elif task.kind == "regression":
        constant = train.double().nanquantile(0.5, dim=0) if task.metric == "mae" else train.double().nanmean(0)
    else:
        constant = train.double().nanmean(0) - 0.5
    return score(task, torch.nan_to_num(constant).expand(len(held_out), -1), held_out)


Cells = Iterator[Sequence[Any]]


def _user_rows(user: UserData, added: list[str], cells: Cells) -> tuple[list[str], Cells]:
    """Every row of the input in its order, with those that training could not use."""
    files = list(dict.fromkeys(row.file for row in (*user.rows, *user.skipped)))
    used, unused = zip(user.rows, cells, strict=True), ((row, ("",) * len(added)) for row in user.skipped)
    pairs = heapq.merge(used, unused, key=lambda pair: (files.index(pair[0].file), pair[0].line))
    several = len(files) > 1
    place = [*["file"] * several, "position" if user.rows[0].counted == "graph" else "line"]
    rows = ((*row.cells, *[Path(row.file).name] * several, row.line, *own, row.reason) for row, own in pairs)
    return [*user.columns, *place, *added, "error"], rows


def _numbered_rows(task: Task, y: Tensor, added: list[str], cells: Cells) -> tuple[list[str], Cells]:
    def texts(labels: np.ndarray) -> list[str]:
        return [
            "" if math.isnan(label) else str(label) if task.kind == "regression" else class_names(task, i)[int(label)]
            for i, label in enumerate(labels)
        ]

    pairs = enumerate(zip(y.reshape(len(y), -1).numpy(), cells, strict=True))
    return ["position", *task.targets, *added], ((number, *texts(labels), *own) for number, (labels, own) in pairs)
