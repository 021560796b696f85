"""What a dataset allows: graphs that no message-passing network can tell apart, and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from holder.distances.wl import wl_classes

_EXAMPLES = 10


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
