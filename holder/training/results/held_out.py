"""What a finished run says of its held-out graphs: each row's prediction, a plot, and a trivial baseline."""

import heapq
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.config.schema import Config
from holder.data.store import GraphStore
from holder.data.user.dataset import UserData
from holder.data.user.readers.columns import distinct
from holder.runs.checkpoints import load_checkpoint
from holder.runs.folder import RunFolder
from holder.runs.protocols import protocol_of
from holder.support.files import write_csv
from holder.training.build.datasets import LoadedData
from holder.training.tasks.answers import Answers, column_names
from holder.training.tasks.base import Objective, objective_of

BLOCK = 1000  # rows that are turned into text at a time
MAX_DRAWN_TARGETS = 16  # predictions.csv has them all


def report_held_out(config: Config, folder: RunFolder, data: LoadedData, fits: Sequence[str]) -> dict[str, Any]:
    """Write predictions.csv and the plot for the chosen `fits`, one a fold, and give what result.json adds."""
    task, y = data.dataset.task, getattr(data.dataset.store, "y", None)
    objective, protocol = objective_of(task), protocol_of(config)
    if task.level == "pair" or y is None:
        return {}
    saved = [load_checkpoint(folder.fit_dir(name) / "outputs.pt") for name in fits]
    scored = protocol.scored
    outputs = np.full((len(y), task.out_channels), np.nan)
    splits, folds, flags = np.full((3, len(y)), "", object)
    for fold, fit in enumerate(saved):
        for part in [scored] if protocol.has_folds else fit["parts"]:
            graphs = fit["parts"][part].numpy()
            splits[graphs], folds[graphs] = part, fold
            if part in fit["outputs"]:
                outputs[graphs] = fit["outputs"][part].double().numpy()
                flags[graphs] = fit["flags"][part] if "flags" in fit else ""

    places = {"split": splits, "fold": folds} if protocol.has_folds else {"split": splits}
    added = [*places, *column_names(task, 1), "warning"]
    blocks = (Answers.of(task, outputs[None, start : start + BLOCK]) for start in range(0, len(y), BLOCK))
    answers = (answer for block in blocks for answer in block.cells())
    cells = ((*place, *answer, flag) for *place, answer, flag in zip(*places.values(), answers, flags, strict=True))
    if data.user and not task.on_nodes:
        columns, rows = _user_rows(data.user, added, cells)
    else:
        columns, rows = _numbered_rows(objective, data.dataset.store, added, cells)
    write_csv(folder.path / "predictions.csv", distinct(columns), rows)

    if config.dataset.is_own or config.dataset.source == "ogb":
        title, shown = f"{config.model.name} on {data.dataset.name}: {protocol.held_out}", splits == scored
        draw_held_out(folder.path, objective, outputs[shown], y.numpy()[shown], title)
    scores = [_trivial_score(objective, y[fit["parts"]["train"]], y[fit["parts"][scored]]) for fit in saved]
    by_fold = [(fit["outputs"][scored], y[fit["parts"][scored]]) for fit in saved]
    found: dict[str, Any] = {"trivial": {"score": float(np.mean(scores)), "rule": objective.describe_constant()}}
    found["other_metrics"] = objective.other_scores(by_fold)
    if constant := [name for name, (own, _) in zip(fits, by_fold, strict=True) if _is_constant(own)]:
        found["constant_fits"] = constant
    if objective.standardises and len(task.targets) > 1 and scored == "test":  # errors in unlike units
        columns_of_scores = zip(*(objective.target_scores(*fold) for fold in by_fold), strict=True)
        known = [[score for score in column if score is not None] for column in columns_of_scores]
        found["by_target"] = {name: float(np.mean(own)) for name, own in zip(task.targets, known, strict=True) if own}
    return found


def _is_constant(outputs: Tensor) -> bool:
    return len(outputs) > 1 and bool((outputs == outputs[0]).all())


def _trivial_score(objective: Objective, train: Tensor, held_out: Tensor) -> float:
    """The score of the best constant on the training labels."""
    return objective.score(torch.nan_to_num(objective.constant(train)).expand(len(held_out), -1), held_out)


def draw_held_out(folder: Path, objective: Objective, outputs: np.ndarray, y: np.ndarray, title: str) -> None:
    """A panel for each target. `outputs` [graphs, outputs] are logits, or in the targets' units."""
    from holder.support.plots import saved_figure, wrapped

    targets = objective.task.targets
    count = min(len(targets), MAX_DRAWN_TARGETS)
    if count < len(targets):
        title += f" (the first {count} of {len(targets):,} targets)"
    across = math.ceil(math.sqrt(count))
    down, side = math.ceil(count / across), 5.0 if count == 1 else 3.0
    with saved_figure(folder / objective.plot, (side * across, side * down + 0.3), ["png"]) as figure:
        figure.suptitle(wrapped(title, int(10 * side * across)))
        for number, target in enumerate(targets[:count]):
            axes = figure.add_subplot(down, across, number + 1)
            caption = objective.draw(axes, number, outputs, y)
            axes.set_title(f"{wrapped(target, int(11 * side))}\n{caption}", fontsize=10)


Cells = Iterator[Sequence[Any]]


def _user_rows(user: UserData, added: list[str], cells: Cells) -> tuple[list[str], Cells]:
    """Every row of the input in its order, with those that training could not use."""
    files = list(dict.fromkeys(row.file for row in (*user.rows, *user.skipped)))
    used, unused = zip(user.rows, cells, strict=True), ((row, ("",) * len(added)) for row in user.skipped)
    pairs = heapq.merge(used, unused, key=lambda pair: (files.index(pair[0].file), pair[0].line))
    several = len(files) > 1
    place = [*(["file"] if several else []), "position" if user.rows[0].counted == "graph" else "line"]
    rows = ((*row.cells, *([Path(row.file).name] if several else []), row.line, *own, row.reason) for row, own in pairs)
    return [*user.columns, *place, *added, "error"], rows


def _numbered_rows(objective: Objective, store: GraphStore, added: list[str], cells: Cells) -> tuple[list[str], Cells]:
    def texts(target: int, labels: np.ndarray) -> list[str]:
        pairs = zip(labels, objective.written(target, labels), strict=True)
        return ["" if text is None or math.isnan(label) else str(text) for label, text in pairs]

    y = store.y
    assert y is not None
    places = {"position": torch.arange(len(y))}
    if objective.task.on_nodes:
        graphs = store.graphs_of(places["position"])
        places = {"graph": graphs, "node": places["position"] - store.node_ptr[graphs]}
    numbers = torch.stack(list(places.values()), dim=1).tolist()
    labels = zip(*(texts(*column) for column in enumerate(y.reshape(len(y), -1).numpy().T)), strict=True)
    rows = ((*place, *written, *own) for place, written, own in zip(numbers, labels, cells, strict=True))
    return [*places, *objective.task.targets, *added], rows
