"""Losses, and scores over whole sets. A missing label counts in neither."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from holder.data.schema import Task
from holder.support.errors import HolderError
from holder.training.build.models import Blueprint


def loss_sum(task: Task, outputs: Tensor, y: Tensor) -> Tensor:
    """The loss, summed over the labels that `label_counts` counts."""
    outputs = outputs.float()
    if task.kind == "multiclass":
        return F.cross_entropy(outputs, y, reduction="sum")
    if task.kind == "alignment":
        return F.cross_entropy(outputs.flatten(0, 1), y.flatten(), reduction="sum") / y.size(1)
    known, y = ~y.isnan(), y.nan_to_num()
    if task.kind != "regression":
        losses = F.binary_cross_entropy_with_logits(outputs, y, reduction="none")
    else:
        losses = (outputs - y).abs() if task.metric == "mae" else (outputs - y).square()
    return (losses * known).sum()


def label_counts(task: Task, y: Tensor | None, graphs: int) -> Tensor:
    """How many labels each graph has."""
    if task.kind in ("multiclass", "alignment") or y is None:
        return torch.ones(graphs, dtype=torch.int64)
    return (~y.isnan()).sum(1).cpu()


def standardised(blueprint: Blueprint, y: Tensor) -> Tensor:
    if not blueprint.scale:
        return y
    return ((y.double() - torch.tensor(blueprint.shift).double()) / torch.tensor(blueprint.scale).double()).float()


def in_units(blueprint: Blueprint, outputs: Tensor) -> Tensor:
    """A model's outputs as logits, or in the units of the targets."""
    if not blueprint.scale:
        return outputs
    shift, scale = (torch.tensor(values, dtype=torch.float64) for values in (blueprint.shift, blueprint.scale))
    return outputs.double() * scale + shift


def score(task: Task, outputs: Tensor, y: Tensor) -> float:
    """The task's metric. AP and AUROC rank logits, and average over the labels that have both classes, as OGB does."""
    predicted, labels = outputs.double().numpy(), y.numpy()
    if task.kind == "alignment":
        from holder.alignment.decoding import decode

        return float(np.mean([decode(scores) == truth for scores, truth in zip(predicted, labels, strict=True)]))
    if task.kind == "multiclass":
        return float((predicted.argmax(1) == labels).mean())
    scores = []
    for column, truth in zip(predicted.T, labels.T, strict=True):
        known = ~np.isnan(truth)
        if len(np.unique(truth[known])) >= (2 if task.metric in ("ap", "auroc") else 1):
            scores.append(_column_score(task.metric, column[known], truth[known]))
    if not scores:
        raise HolderError(
            f"{task.metric} is undefined on these {len(labels)} held-out graphs: no target has enough labels "
            "(a ranking needs both classes). Hold out more, stratify the split, or raise trainer.limit_val_batches."
        )
    return float(np.mean(scores))


def _column_score(metric: str, predicted: np.ndarray, truth: np.ndarray) -> float:
    if metric in ("ap", "auroc"):
        from sklearn.metrics import average_precision_score, roc_auc_score

        return float((average_precision_score if metric == "ap" else roc_auc_score)(truth, predicted))
    if metric == "accuracy":
        return float(((predicted > 0) == truth).mean())
    errors = predicted - truth
    return float(np.abs(errors).mean() if metric == "mae" else np.sqrt(np.square(errors).mean()))
