"""A trained model's score on labelled graphs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holder.data.user.labelled import read_labelled
from holder.data.user.readers.source import Row
from holder.data.user.skipped import listing
from holder.inference.ensemble import Ensemble
from holder.runs.records import FORMAT, Record
from holder.support.console import progress
from holder.support.errors import HolderError
from holder.training.tasks.base import objective_of


def evaluate(ensemble: Ensemble, inputs: str | Path | Iterable[Any], **reading: Any) -> Record:
    """Score each model on the rows that have a graph and a label. `reading` are options of `read_labelled`.

    `scores` has each model's score, `mean` and `std` are over those, and `ensemble` scores their joint prediction.
    `notes` say which rows were left out.
    """
    task, objective = ensemble.task, objective_of(ensemble.task)
    labelled = read_labelled(inputs, ensemble.spec, task, **reading)
    parts, failed = [], []
    with progress("Scoring", len(labelled.y)) as advance:
        for found in map(ensemble.predict, labelled.chunks):
            parts.append(found.outputs)
            pairs = zip(found.rows, found.errors, strict=True)
            failed += [Row(row.file, row.line, (), reason=error, counted=row.counted) for row, error in pairs if error]
            advance(len(found.rows))
    outputs = np.concatenate(parts, axis=1)
    predicted, has_label = ~np.isnan(outputs).any((0, 2)), ~np.isnan(labelled.y).all(1)
    scored = predicted & has_label
    if not scored.any():
        raise HolderError(f"No labelled row can be predicted. {failed[0].place}: {failed[0].reason}")
    outputs, y = outputs[:, scored], objective.as_labels(torch.from_numpy(labelled.y[scored]))
    scores = [objective.score(torch.from_numpy(one), y) for one in outputs]
    joint = torch.from_numpy(objective.joint_outputs(outputs))

    notes = list(labelled.notes)
    if failed:
        notes.append(f"Rows with no prediction are left out: {listing(failed)}. `holder predict` gives each reason.")
    if unlabelled := int((predicted & ~has_label).sum()):
        notes.append(f"Rows with no label are left out: {unlabelled:,}.")
    result = {
        "format": FORMAT,
        "metric": task.metric,
        "mean": float(np.mean(scores)),
        "std": float(np.std(scores)),
        "scores": scores,
        "ensemble": objective.score(joint, y),
        "rows": len(scored),
        "scored_rows": int(scored.sum()),
        "notes": notes,
    }
    if len(task.targets) > 1:
        result["by_target"] = dict(zip(task.targets, objective.target_scores(joint, y), strict=True))
    return result
