"""Splitting a user's data: at random, by scaffold, by a column, or by a second file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import PARTS, GraphDataset
from holder.data.repeats import KEEP_HINT
from holder.data.splits import check_fractions, holdout, repeats_hint, split_off
from holder.data.user.readers.columns import find_column
from holder.data.user.readers.source import PART_NAMES, Row, Source
from holder.support.errors import HolderError, check_choice

SPLITS = ("random", "stratified", "scaffold", "column", "file", "none")


@dataclass(frozen=True)
class SplitPlan:
    """How to split, checked before the molecules are read."""

    method: str | None  # one of SPLITS, or None for the file's own split, if it has one, and else "stratified"
    column: str | None
    fractions: tuple[float, ...]
    seed: int
    repeats: str | None  # as dataset.repeats

    @classmethod
    def of(
        cls,
        method: str | None,
        column: str | None,
        second_file: bool,
        fractions: Sequence[float],
        seed: int,
        repeats: str | None,
    ) -> "SplitPlan":
        if method is not None:
            check_choice("split", method, SPLITS)
        if repeats is not None:
            check_choice("dataset.repeats", repeats, ("group", "keep"))
        method = method or ("column" if column is not None else "file" if second_file else None)
        for name, key, given in (("column", "split_column", column is not None), ("file", "test_path", second_file)):
            if method == name and not given:
                raise HolderError(f"dataset.split={name} needs dataset.{key}. Set it, or choose another split.")
            if method != name and given:
                raise HolderError(f"dataset.{key} is set, and the split is {method}. Keep one of them.")
        check_fractions(fractions)
        return cls(method, column, tuple(fractions), seed, repeats)

    def for_source(self, source: Source) -> "SplitPlan":
        if self.method == "scaffold" and (source.kind != "molecules" or source.features is not None):
            raise HolderError(
                f"A scaffold split needs SMILES or SDF, and {source.path} has neither. Choose another split."
            )
        if self.column is None:
            return self
        return replace(self, column=source.columns[find_column(str(self.column), source.columns, source.path)])

    def sides(self, source: Source, rows: Sequence[Row], positions: np.ndarray) -> np.ndarray | None:
        """Each row's position in PARTS, or -1, where the input gives it. `positions` count on through a second file."""
        if self.column is not None:
            return _column_sides(rows, source.columns.index(self.column), self.column)
        if self.method == "file":
            return np.where(positions < source.count, 0, 2)
        if self.method is None and source.split is not None:
            sides = np.full(source.count, -1)
            for side, name in enumerate(PARTS):
                sides[source.split[name]] = side
            return sides[positions]
        return None

    def apply(self, dataset: GraphDataset, sides: np.ndarray | None, scaffolds: Tensor | None) -> GraphDataset:
        if self.method == "none":
            return dataset
        if sides is not None:
            split = _parts(sides)
            ways = {"column": f"by the column {self.column!r}", "file": "by file", None: "the dataset's own"}
            how = ways[self.method]
            _require(dataset, split, ("train",) if self.method is None else ("train", "test"))
            if not len(split["test"]) and self.fractions[2]:
                share = self.fractions[2] / (self.fractions[0] + self.fractions[2])
                split["train"], split["test"] = split_off(dataset, split["train"], share, self.seed)
                how += ", with test rows drawn from the training rows"
            if not len(split["val"]) and self.fractions[1]:
                share = self.fractions[1] / sum(self.fractions[:2])
                split["train"], split["val"] = split_off(dataset, split["train"], share, self.seed)
                how += ", with validation rows drawn from the training rows"
        elif self.method == "scaffold":
            assert scaffolds is not None
            split, how = scaffold_split(scaffolds, self.fractions, self.seed), "by scaffold"
        else:
            stratified = self.method != "random" and dataset.task.kind in ("binary", "multiclass")
            split = holdout(dataset, self.fractions, self.seed, stratified)
            how = "random, and stratified by class" if stratified else "random"
        _check_classes(dataset, split)
        sizes = ", ".join(f"{len(part):,} {name}" for name, part in split.items())
        return replace(dataset, split=split, notes=(*dataset.notes, f"The split is {how}: {sizes}."))


def scaffold_split(scaffolds: Tensor, fractions: Sequence[float], seed: int) -> dict[str, Tensor]:
    """Whole scaffolds, in random order, fill the test part and then the validation part, and the rest is for training.

    A scaffold that would take more than half of a part is left for training, so that no score rests on one.
    """
    _, group_of, sizes = np.unique(scaffolds.numpy(), return_inverse=True, return_counts=True)
    sides = np.zeros(len(sizes), np.int64)
    order = np.random.default_rng(seed).permutation(len(sizes))
    for side in (2, 1):
        wanted = room = max(1, round(fractions[side] * len(group_of))) if fractions[side] else 0
        for group in order:
            if sides[group] == 0 and sizes[group] <= min(room, max(1, wanted // 2)):
                sides[group] = side
                room -= sizes[group]
        if 2 * room > wanted or sides.all():
            raise HolderError(
                f"The {len(group_of):,} molecules have only {len(sizes):,} scaffolds, too few or too large to fill the"
                f" {PARTS[side]} part. Use dataset.split=random."
            )
    return _parts(sides[group_of])


def scaffold_fold(dataset: GraphDataset, folds: int, fold: int, inner: float | None, seed: int) -> dict[str, Tensor]:
    """One of `folds` folds of whole scaffolds, the dataset's `units`. Largest first, each joins the smallest fold.

    The fold is the test part, and scaffolds with the share `inner` of the rest are for validation. With no such share,
    the fold is the validation part.
    """
    assert dataset.units is not None
    _, group_of, sizes = np.unique(dataset.units.numpy(), return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise HolderError(f"{dataset.name} has {len(sizes):,} scaffolds, too few for {folds} folds. Ask for fewer.")
    fold_of, filled = np.zeros(len(sizes), np.int64), np.zeros(folds, np.int64)
    for group in np.lexsort((np.random.default_rng(seed).permutation(len(sizes)), -sizes)):
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    rest, held_out = (torch.from_numpy(np.flatnonzero((fold_of[group_of] == fold) == side)) for side in (False, True))
    split = {"train": rest, "val": held_out}
    if inner is not None:
        inside = scaffold_split(dataset.units[rest], (1 - inner, inner, 0), seed)
        split = {"train": rest[inside["train"]], "val": rest[inside["val"]], "test": held_out}
    _check_classes(dataset, split)
    return split


def leaking(sides: np.ndarray, units: Tensor | None) -> np.ndarray:
    """Which graphs repeat one of a later part. Leaving them out keeps the test part as the user gave it."""
    if units is None:
        return np.zeros(len(sides), bool)
    last = np.zeros(int(units.max()) + 1, np.int64)
    np.maximum.at(last, units.numpy(), sides)
    return (sides >= 0) & (sides < last[units.numpy()])


def check_enough_left(sides: np.ndarray, leaks: np.ndarray) -> None:
    lost, rows = int(leaks[sides == 0].sum()), int((sides == 0).sum())
    if lost > 0.9 * rows:
        raise HolderError(
            f"{lost:,} of the {rows:,} training rows repeat a held-out graph, so next to no training graph is left."
            f" Hold out other graphs. {KEEP_HINT}"
        )


def _column_sides(rows: Sequence[Row], column: int, name: str) -> np.ndarray:
    """Each row's position in PARTS, as a column gives it."""
    sides = [PART_NAMES.get(row.cells[column].strip().casefold()) for row in rows]
    if None in sides:
        row = rows[sides.index(None)]
        raise HolderError(f"{row.place}, column {name!r}: {row.cells[column]!r} is no part. Write train, val or test.")
    return np.array(sides, np.int64)


def _require(dataset: GraphDataset, split: dict[str, Tensor], names: Sequence[str]) -> None:
    for name in names:
        if not len(split[name]):
            raise HolderError(
                f"No usable row of {dataset.name} is in the {name} part. Add some, or choose another split."
            )


def _check_classes(dataset: GraphDataset, split: dict[str, Tensor]) -> None:
    """Training needs two classes, and so does every part that AUROC is computed on."""
    task, y = dataset.task, dataset.store.y
    assert y is not None
    for name, part in split.items():
        if task.kind == "regression" or not len(part) or (task.kind == "multiclass" and name != "train"):
            continue
        labels = y[part].reshape(len(part), -1).double().numpy()
        if not (np.fmin.reduce(labels) < np.fmax.reduce(labels)).any():
            raise HolderError(
                f"The {name} part of {dataset.name}, with {len(part):,} rows, has a single class in"
                f" {', '.join(map(repr, task.targets[:12]))}. Give it rows of another, or choose another split or seed."
                f"{repeats_hint(dataset)}"
            )


def _parts(sides: np.ndarray) -> dict[str, Tensor]:
    return {name: torch.from_numpy(np.flatnonzero(sides == side)) for side, name in enumerate(PARTS)}
