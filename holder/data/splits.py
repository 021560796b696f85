"""Seeded splits. Each part is an ascending tensor of graph numbers, or of node numbers for labels on nodes.

Graphs with one number in `dataset.units` stay together, and fractions then count units, not graphs.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import PARTS, GraphDataset
from holder.data.repeats import KEEP_HINT
from holder.support.errors import HolderError

_MIXED = -2  # the stratum of a unit with several classes; -1 is that of a missing label


def check_fractions(fractions: Sequence[float]) -> None:
    if len(fractions) != 3 or min(fractions) < 0 or fractions[0] == 0 or not abs(sum(fractions) - 1) < 1e-6:
        raise HolderError(
            f"The fractions {list(fractions)} must be three shares that add up to 1, for training, validation and "
            "test, such as [0.8, 0.1, 0.1]."
        )


def holdout(
    dataset: GraphDataset, fractions: Sequence[float] = (0.8, 0.1, 0.1), seed: int = 0, stratified: bool = True
) -> dict[str, Tensor]:
    """A random "train", "val" and "test". A fraction of 0 gives an empty part. Only classes are stratified."""
    check_fractions(fractions)
    parts = _random_parts(dataset, dataset.rows().numpy(), fractions[1:], seed, stratified)
    return dict(zip(PARTS, parts, strict=True))


def split_off(dataset: GraphDataset, indices: Tensor, fraction: float, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Divide `indices` into (the rest, a stratified `fraction` of them). It reads no label outside `indices`."""
    if not 0 < fraction < 1:
        raise HolderError(f"The fraction to hold out must lie between 0 and 1, not {fraction}.")
    rest, held_out = _random_parts(dataset, np.sort(np.asarray(indices)), [fraction], seed, stratified=True)
    return rest, held_out


def k_fold(dataset: GraphDataset, folds: int = 10, seed: int = 0) -> list[tuple[Tensor, Tensor]]:
    """(train, held out) for each fold: scikit-learn's shuffled StratifiedKFold for classes, and KFold otherwise."""
    from sklearn.model_selection import KFold, StratifiedKFold

    if folds < 2:
        raise HolderError(f"Cross-validation needs at least 2 folds, not {folds}.")
    graphs = dataset.rows().numpy()
    unit_of, strata = _units(dataset, graphs)
    if len(strata) < folds:
        raise HolderError(
            f"{_size(dataset, graphs, strata)}, too few for {folds} folds. Ask for fewer folds.{repeats_hint(dataset)}"
        )
    stratify = np.unique(strata, return_counts=True)[1].max() >= folds and len(np.unique(strata)) > 1
    splitter = (StratifiedKFold if stratify else KFold)(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        pairs = [_graphs(graphs, unit_of, parts) for parts in splitter.split(strata, strata)]
    _check_rankable(dataset, [held_out for _, held_out in pairs], "Ask for fewer folds")
    return [(train, held_out) for train, held_out in pairs]


def _random_parts(
    dataset: GraphDataset, graphs: np.ndarray, fractions: Sequence[float], seed: int, stratified: bool
) -> list[Tensor]:
    """What is left over, and then one part for each fraction."""
    from sklearn.model_selection import train_test_split

    unit_of, strata = _units(dataset, graphs)
    both_classes = stratified and _is_ranked(dataset)
    least = 2 if both_classes else 1
    sizes = [max(least, math.floor(fraction * len(strata) + 0.5)) if fraction else 0 for fraction in fractions]
    if sum(sizes) >= len(strata):
        raise HolderError(
            f"{_size(dataset, graphs, strata)}, too few to hold out {sum(sizes)} and train on the rest. "
            f"Give more data, or hold out less.{repeats_hint(dataset)}"
        )
    rest, parts = np.arange(len(strata)), []
    for size in sizes:
        part = rest[:0]
        if size:
            stratify = _pooled(strata[rest], min(size, len(rest) - size)) if stratified else None
            rest, part = train_test_split(rest, test_size=size, random_state=seed, stratify=stratify)
        parts.append(part)
    if both_classes:
        _share_classes(strata, rest, parts)
    result = _graphs(graphs, unit_of, [rest, *parts])
    _check_rankable(dataset, result, "Hold out more" if stratified else "Use a stratified split, hold out more")
    return result


def _share_classes(strata: np.ndarray, rest: np.ndarray, parts: list[np.ndarray]) -> None:
    """Where rounding left a part without one of two classes, swap a unit in from the rest, in place."""
    for part in parts:
        for wanted in (0, 1):
            spare = np.flatnonzero(strata[rest] == wanted)
            if len(part) and len(spare) > 1 and not np.isin(strata[part], (wanted, _MIXED)).any():
                given = np.argmin(strata[part])  # a unit with no label, if the part has one
                part[given], rest[spare[0]] = rest[spare[0]], part[given]


def _is_ranked(dataset: GraphDataset) -> bool:
    """Whether the metric needs both classes in every part."""
    return dataset.task.kind == "binary" and dataset.task.metric != "accuracy"


def _units(dataset: GraphDataset, graphs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's unit, numbered from 0, and each unit's stratum."""
    units = graphs if dataset.units is None else dataset.units.numpy()[graphs]
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    classes = _classes(dataset)[graphs]
    strata = classes[first]
    strata[unit_of[classes != strata[unit_of]]] = _MIXED
    return unit_of, strata


def _classes(dataset: GraphDataset) -> np.ndarray:
    y = dataset.store.y
    if y is None or dataset.task.kind not in ("binary", "multiclass"):
        return np.zeros(len(dataset if y is None else y), np.int64)
    return y.cpu().flatten().nan_to_num(-1).long().numpy()


def _pooled(strata: np.ndarray, room: int) -> np.ndarray:
    """Count the rarest strata with the commonest: scikit-learn needs two members in each, and room for each."""
    values, counts = np.unique(strata, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:room]
    return np.where(np.isin(strata, values[order[counts[order] > 1]]), strata, values[order[0]])


def _graphs(graphs: np.ndarray, unit_of: np.ndarray, parts: Sequence[np.ndarray]) -> list[Tensor]:
    return [torch.from_numpy(graphs[np.isin(unit_of, part)]).long() for part in parts]


def _size(dataset: GraphDataset, graphs: np.ndarray, strata: np.ndarray) -> str:
    grouped = f" in {len(strata)} groups that must stay together" if len(strata) < len(graphs) else ""
    return f"{dataset.name} has {len(graphs)} {dataset.task.level}s to split{grouped}"


def repeats_hint(dataset: GraphDataset) -> str:
    is_grouped = dataset.units is not None and len(dataset.units.unique()) < len(dataset)
    return f" {KEEP_HINT}" if is_grouped else ""


def _check_rankable(dataset: GraphDataset, parts: Sequence[Tensor], way_out: str) -> None:
    if not _is_ranked(dataset):
        return
    classes = _classes(dataset)
    for part in parts:
        if len(part) and not np.isin([0, 1], classes[part.numpy()]).all():
            raise HolderError(
                f"A part of {dataset.name}, with {len(part)} {dataset.task.level}s, lacks one of the two classes, so "
                f"it has no {dataset.task.metric.upper()}. {way_out}, or give more graphs of the rarer class."
                f"{repeats_hint(dataset)}"
            )
