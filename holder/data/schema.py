"""What a dataset's columns mean. A trained model keeps these, so they hold plain values only."""

from dataclasses import dataclass, field
from typing import Literal

TaskKind = Literal["binary", "multiclass", "multilabel", "regression", "alignment"]


@dataclass(frozen=True)
class Task:
    """What is predicted.

    The labels `y` are int64 [graphs] for "multiclass", and otherwise float32 [graphs, targets] with NaN where missing.
    A user's quantities are float64 where float32 would lose their digits.
    If they are `on_nodes`, they have a row for each node, and -1 for a missing class.
    """

    kind: TaskKind
    metric: str  # a name in training/tasks/metrics.py, or that of a task's own score
    targets: tuple[str, ...]  # the names of the target columns
    classes: tuple[tuple[str, ...], ...] = ()  # for each target, its class names by number; empty for regression
    objective: str | None = field(default=None, repr=False)  # the class that trains on it, if not that of `kind`
    on_nodes: bool = field(default=False, repr=False)

    @property
    def level(self) -> Literal["graph", "node", "pair"]:
        """What one row of labels describes."""
        return "pair" if self.kind == "alignment" else "node" if self.on_nodes else "graph"

    @property
    def out_channels(self) -> int:
        return len(self.classes[0]) if self.kind == "multiclass" else len(self.targets)


@dataclass(frozen=True)
class Extra:
    """An attribute of the graphs, such as `pos`, that a user's model is given as it is."""

    name: str
    level: Literal["node", "edge", "graph"]
    shape: tuple[int, ...]  # of one row
    dtype: str  # float32, int64 or bool
    lowest: int = field(default=0, compare=False)  # of its integers


@dataclass(frozen=True)
class Features:
    """The columns of node or edge features.

    "float" and "one_hot" are float32 [rows, width], and a model reads them as they are. "categorical" is int64
    [rows, width], where column c holds values below cardinalities[c], and a model embeds it.
    """

    kind: Literal["float", "one_hot", "categorical"]
    width: int
    cardinalities: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()  # each column's meaning, where it depends on the data, as one-hot labels do
