"""A trained model's score on labelled graphs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holder.data.repeats import row_hashes
from holder.data.user.inputs import Chunk
from holder.data.user.labelled import read_labelled
from holder.data.user.readers.source import Row
from holder.data.user.skipped import listing
from holder.inference.ensemble import Ensemble, Warnings
from holder.runs.records import FORMAT, Record
from holder.support.console import progress
from holder.support.errors import HolderError
from holder.training.tasks.base import Objective, objective_of

_CAVEATS = {
    "seen": "Every scored row repeats one that training has seen, so this is no test score.",
    "all": "The model has no record of its training graphs, so this is a test score only if these rows are new to it.",
}


def evaluate(ensemble: Ensemble, inputs: str | Path | Iterable[Any], **reading: Any) -> Record:
    """Score each model on the rows that have a graph and a label. `reading` are options of `read_labelled`.

    `scores` has each model's score, `mean` and `std` are over those, and `ensemble` scores their joint prediction.
    `other_metrics` has the mean of the task's other metrics.
    All are `of` the "unseen" rows, and `seen` has the same for the rows that repeat a training graph. They are of the
    "seen" rows if no others give a score, and of "all" if a model has no record of its training graphs.
    `warnings` counts the rows with each flag of `predict`, and `notes` also say which rows were left out.
    """
    task, objective = ensemble.task, objective_of(ensemble.task)
    if reading.get("missing") is None:
        reading["missing"] = ensemble.members[0].config.dataset.missing
    labelled, warned = read_labelled(inputs, ensemble.spec, task, **reading), Warnings()
    parts, failed, marks = [], [], []
    hashes = [member.data_spec.seen for member in ensemble.members if member.data_spec.seen is not None]
    known = torch.cat(hashes).unique() if len(hashes) == len(ensemble.members) else None
    with progress("Scoring", len(labelled.y)) as advance:
        for chunk in labelled.chunks:
            found = ensemble.predict(chunk)
            if task.on_nodes and (error := next(filter(None, found.errors), None)):
                raise found.rows[found.errors.index(error)].refusal(error)
            marks.append(_seen_rows(chunk, found.rows, ensemble, known))
            parts.append(found.outputs)
            warned.add(found, ensemble.spec)
            pairs = zip(found.rows, found.errors, strict=True)
            failed += [Row(row.file, row.line, (), reason=error, counted=row.counted) for row, error in pairs if error]
            advance(len(found.rows))
    outputs = np.concatenate(parts, axis=1)
    predicted, has_label = ~np.isnan(outputs).any((0, 2)), ~np.isnan(labelled.y).all(1)
    scored = predicted & has_label
    if not scored.any():
        raise HolderError(f"No labelled row can be predicted. {failed[0].place}: {failed[0].reason}")

    notes = [*labelled.notes, *warned.notes()]
    if failed:
        notes.append(f"Rows with no prediction are left out: {listing(failed)}. `holder predict` gives each reason.")
    if unlabelled := int((predicted & ~has_label).sum()):
        notes.append(f"Rows with no label are left out: {unlabelled:,}.")
    seen, sides = np.concatenate(marks), {}
    for name, rows in {"all" if known is None else "unseen": scored & ~seen, "seen": scored & seen}.items():
        if rows.any():
            try:
                sides[name] = _scores(objective, outputs[:, rows], labelled.y[rows])
            except HolderError:
                if rows.sum() == scored.sum() or (name == "seen" and not sides):
                    raise
                notes.append(f"The {rows.sum():,} {name} rows are left out: they lack a class, so they have no score.")
    which = next(iter(sides))
    notes += [_CAVEATS[which]] if which in _CAVEATS else []
    result = {"format": FORMAT, "metric": task.metric, "rows": len(scored), "of": which, **sides.pop(which)}
    return result | sides | {"warnings": dict(warned.counts), "notes": notes}


def _seen_rows(chunk: Chunk, rows: list[Row], ensemble: Ensemble, known: torch.Tensor | None) -> np.ndarray:
    seen = np.zeros(len(rows), bool)
    if chunk.store is not None and known is not None:
        hashes = row_hashes(chunk.store, ensemble.spec.node_features, on_nodes=ensemble.task.on_nodes)
        seen[[row.reason is None for row in rows]] = torch.isin(hashes, known).numpy()
    return seen


def _scores(objective: Objective, outputs: np.ndarray, labels: np.ndarray) -> Record:
    y, joint = objective.as_labels(torch.from_numpy(labels)), torch.from_numpy(objective.joint_outputs(outputs))
    scores = [objective.score(torch.from_numpy(one), y) for one in outputs]
    result = {
        "mean": float(np.mean(scores)),
        "std": float(np.std(scores)),
        "scores": scores,
        "ensemble": objective.score(joint, y),
        "other_metrics": objective.other_scores([(torch.from_numpy(one), y) for one in outputs]),
        "scored_rows": len(y),
    }
    if len(targets := objective.task.targets) > 1:
        result["by_target"] = dict(zip(targets, objective.target_scores(joint, y), strict=True))
    return result
