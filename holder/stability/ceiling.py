"""A dataset's labels and splits, and the limit that they set where no message-passing network can separate graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data

from holder.distances.wl import wl_classes
from holder.support.errors import HolderError

_EXAMPLES = 10


@dataclass(frozen=True)
class Labels:
    """The labels of the audited graphs."""

    values: np.ndarray  # float64 [graphs, targets]: quantities or numbers of classes, NaN where missing
    regression: bool
    names: tuple[str, ...] = ()  # of the classes, if they were given by name

    @classmethod
    def of(cls, graphs: Sequence[Data], labels: ArrayLike | None, regression: bool | None) -> "Labels | None":
        """The given labels, or else each graph's y. None if there are none."""
        if labels is None:
            ys = [_as_array(graph.y) for graph in graphs if graph.y is not None]
            rows = [y.ravel() for y in ys if y.ndim == 0 or len(y) == 1]
            if len(rows) < len(graphs) or len({len(row) for row in rows}) > 1:
                return None
            labels = np.stack(rows)
        values, names = _as_array(labels), np.zeros(0, str)
        if values.ndim not in (1, 2) or len(values) != len(graphs):
            raise HolderError(f"labels needs one row for each of the {len(graphs)} graphs, not {list(values.shape)}.")
        if values.dtype.kind not in "fiub":
            names, values = np.unique(values.astype(str), return_inverse=True)
        if np.isnan(values).all():
            return None
        if regression is None:
            regression = values.dtype.kind == "f" and not np.isin(values[~np.isnan(values)], (0, 1)).all()
        return cls(values.reshape(len(graphs), -1).astype(np.float64), regression, tuple(names.tolist()))

    def coded(self, predictions: ArrayLike) -> np.ndarray:
        """Predictions that are written as the labels were, in the form of `values`."""
        given = _as_array(predictions)
        if given.size != self.values.size or given.shape[:1] != self.values.shape[:1]:
            raise HolderError(
                f"predictions needs the shape of the labels, {list(self.values.shape)}, not {list(given.shape)}. "
                "For classes, give the predicted class and not its scores."
            )
        if self.names and np.isin(given.astype(str), self.names).all():
            given = np.searchsorted(self.names, given.astype(str))
        if given.dtype.kind not in "fiub" or (not self.regression and (given.astype(np.float64) % 1 > 0).any()):
            raise HolderError("predictions must be written as the labels are: quantities, or classes and not scores.")
        return given.reshape(self.values.shape).astype(np.float64)

    def differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """In each target's standard deviations, or 1 between different classes. NaN where either is missing."""
        if not self.regression:
            return np.sign(np.abs(first - second))
        spread = np.ma.masked_invalid(self.values).std(axis=0).filled(0)
        return np.abs(first - second) / np.where(spread > 0, spread, 1)


def split_places(splits: Mapping[str, ArrayLike] | None, size: int) -> dict[str, np.ndarray]:
    """Each split, given as a mask or as places among `size` graphs, as places."""
    if not isinstance(splits, Mapping | None):
        raise HolderError('splits maps each name to the places of its graphs, as in {"train": [0, 1], "test": [2]}.')
    found = {}
    for split, members in (splits or {}).items():
        places = _as_array(members)
        if places.dtype == bool and places.shape == (size,):
            places = np.flatnonzero(places)
        outside = places.size and (places.dtype.kind not in "iu" or places.min() < 0 or places.max() >= size)
        if places.ndim != 1 or outside:
            raise HolderError(f"The split {split!r} must be a mask, or a list of places among the {size} graphs.")
        found[split] = places.astype(np.int64)
    return found


def _as_array(values: ArrayLike) -> np.ndarray:
    return np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)


@dataclass(frozen=True)
class Ceiling:
    """The best that any network of one depth can score on the whole dataset, even by learning it by heart."""

    depth: int | None  # None: any depth
    classes: int  # groups of WL-equivalent graphs
    conflicting: int  # graphs in groups with more than one label
    metric: str  # accuracy (at most) or mae (at least), over all labels that are present
    best: float
    examples: list[list[int]]  # places of equivalent graphs with different labels


@dataclass(frozen=True)
class Duplicates:
    """Graphs of the split `later` that are WL-equivalent, at every depth, to one of the split `earlier`."""

    earlier: str
    later: str
    count: int
    size: int  # of `later`
    examples: list[list[int]]


def as_read(graphs: Sequence[Data], edge_features: bool) -> list[Data]:
    """The graphs with only what a model reads of them, which is what WL should see."""
    return [Data(g.x, g.edge_index, g.edge_attr if edge_features else None, num_nodes=g.num_nodes) for g in graphs]


def ceilings(graphs: Sequence[Data], labels: np.ndarray, regression: bool, depth: int) -> list[Ceiling]:
    """For depths 0 to `depth`, and without limit. `labels` is [graphs, targets], with NaN where missing."""
    unlimited = _ceiling(None, wl_classes(graphs), labels, regression)
    return [*(_ceiling(k, wl_classes(graphs, depth=k), labels, regression) for k in range(depth + 1)), unlimited]


def _ceiling(depth: int | None, classes: np.ndarray, labels: np.ndarray, regression: bool) -> Ceiling:
    graph, target = np.nonzero(~np.isnan(labels))
    cells = pd.DataFrame({"graph": graph, "class": classes[graph], "target": target, "label": labels[graph, target]})
    groups = cells.groupby(["class", "target"])["label"]
    if regression:
        best = (cells["label"] - groups.transform("median")).abs().mean()
    else:
        best = groups.value_counts().groupby(["class", "target"]).max().sum() / len(cells)
    clashes = cells[groups.transform("nunique") > 1]
    one_target = clashes[clashes["target"] == clashes.groupby("class")["target"].transform("min")]
    pairs = one_target.drop_duplicates(["class", "label"]).groupby("class")["graph"]
    examples = [group.tolist()[:2] for _, (_, group) in zip(range(_EXAMPLES), pairs, strict=False)]
    conflicting = int(np.isin(classes, clashes["class"]).sum())
    return Ceiling(
        depth, int(classes.max()) + 1, conflicting, "mae" if regression else "accuracy", float(best), examples
    )


def duplicates(graphs: Sequence[Data], splits: Mapping[str, np.ndarray]) -> list[Duplicates]:
    """For each two splits, in their order."""
    classes, names, found = wl_classes(graphs), list(splits), []
    for place, earlier in enumerate(names):
        seen = dict(zip(classes[splits[earlier]].tolist(), splits[earlier].tolist(), strict=True))
        for later in names[place + 1 :]:
            pairs = [[seen[classes[graph]], graph] for graph in splits[later].tolist() if classes[graph] in seen]
            found.append(Duplicates(earlier, later, len(pairs), len(splits[later]), pairs[:_EXAMPLES]))
    return found
