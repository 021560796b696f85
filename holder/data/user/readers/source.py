"""What every reader gives: rows of cells, each with a graph or the reason why it has none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from holder.data.geometry import Neighbourhoods
from holder.data.schema import Extra, Features, Task
from holder.support.errors import HolderError

Kind = Literal["molecules", "graphs"]
Layout = tuple[Features, Features | None]  # of nodes and of edges

MAX_NODES = 1_000_000  # in one graph; a model holds several vectors for each
# What users call the parts of a split, and each one's position in PARTS.
PART_NAMES = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}


@dataclass(frozen=True)
class Attribute:
    """An attribute of nodes or edges that becomes features. `labels` and `width` are None until data decide them."""

    name: str
    chosen: bool = True  # by the user, so every graph must have it
    labels: bool | None = None  # whether it holds categories
    width: int | None = None


@dataclass(frozen=True)
class Selection:
    """The attributes that are read, in formats that name them."""

    nodes: tuple[Attribute, ...] = (Attribute("x", chosen=False),)
    edges: tuple[Attribute, ...] = (Attribute("edge_attr", chosen=False),)
    neighbourhoods: Neighbourhoods | None = None  # then edges and their features come from `pos`
    wanted: tuple[str, ...] = ()  # names that a user's model would take; the data turn them into `extras`
    extras: tuple[Extra, ...] = ()

    @classmethod
    def of(
        cls,
        nodes: Sequence[str] | str | None,
        edges: Sequence[str] | str | None,
        radius: float | None = None,
        neighbours: int | None = None,
        wanted: Sequence[str] = (),
    ) -> "Selection":
        """From the user's names. None keeps the default, and an empty list reads nothing."""

        def attributes(names: Sequence[str] | str) -> tuple[Attribute, ...]:
            return tuple(map(Attribute, dict.fromkeys([names] if isinstance(names, str) else map(str, names))))

        chosen = cls(cls.nodes if nodes is None else attributes(nodes), wanted=tuple(wanted))
        if radius is None and neighbours is None:
            return chosen if edges is None else replace(chosen, edges=attributes(edges))
        if edges:
            raise HolderError("Edges that are built from pos have only their length. Leave out dataset.edge_features.")
        return replace(chosen, edges=(), neighbourhoods=Neighbourhoods(radius, neighbours))

    @property
    def chooses_features(self) -> bool:
        return is_chosen(self.nodes) or is_chosen(self.edges)

    def stored(self) -> "Selection":
        """As a model keeps it. How the default attributes are read follows from the model's codings."""
        return replace(
            self,
            nodes=self.nodes if is_chosen(self.nodes) else Selection.nodes,
            edges=self.edges if is_chosen(self.edges) else Selection.edges,
            wanted=(),
        )


def is_chosen(attributes: Sequence[Attribute]) -> bool:
    return all(attribute.chosen for attribute in attributes)


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph before it is encoded. Labels are categories, as text or integers; values are real numbers."""

    num_nodes: int
    edge_index: np.ndarray  # [2, E]; an undirected edge is there in both directions
    node_labels: np.ndarray | None = None  # [nodes, columns]; for a molecule, OGB's codes
    edge_labels: np.ndarray | None = None  # [E, columns]
    node_values: np.ndarray | None = None  # float32 or float64 [nodes, width]
    edge_values: np.ndarray | None = None  # float32 or float64 [E, width]
    extras: dict[str, np.ndarray] = field(default_factory=dict)


class Repeated(str):
    """A cell that joins the different values which one record gives for one name."""


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    """One record of a file. Once it is built, it has either a `graph` or a `reason`."""

    file: str
    line: int  # where it starts, from 1; in a workbook its row; in a folder or a list the graph's number
    cells: tuple[str, ...]  # as the user wrote them, one for each of the source's columns
    content: Any = None  # what the graph is built from
    graph: Graph | None = None
    reason: str | None = None
    counted: str = "line"  # what `line` counts

    @property
    def place(self) -> str:
        return f"{self.file}, {self.counted} {self.line}".removeprefix(", ")

    def refusal(self, reason: str) -> HolderError:
        return HolderError(f"{self.place if self.file else self.place.capitalize()}: {reason}")


@dataclass(frozen=True, eq=False)
class NodeLabels:
    """The labels of all nodes of a source, graph after graph."""

    cells: list[tuple[str, ...]]  # for each node, one for each of the source's columns
    masks: np.ndarray | None  # [nodes, splits]: the position in PARTS of each node's part, or -1


@dataclass(frozen=True, eq=False)
class Source:
    """An opened file. Iterating over it builds one row at a time, in the file's order, and can be done again."""

    path: Path
    kind: Kind
    columns: tuple[str, ...]
    count: int  # of rows
    records: Callable[[], Iterator[Row]]  # the rows with their content, not yet built
    build: Callable[[Any], Graph]  # raises a HolderError with the reason
    notes: tuple[str, ...] = ()
    smiles_column: str | None = None
    targets: tuple[str, ...] = ()  # the columns that the format itself marks as targets
    # TU and OGB folders and PyG graphs tell some of these.
    task: Task | None = None
    split: dict[str, list[int]] | None = None  # positions of rows
    features: Layout | None = None  # of its graphs, which come encoded
    task_hint: str | None = None  # regression or classification
    selection: Selection | None = None  # None if the format has no named attributes
    unread: tuple[str, ...] | None = None  # the attributes that nothing reads; None if the format cannot give `pos`
    node_labels: NodeLabels | None = None  # if the labels are on the nodes; the rows' own cells are then empty

    def __iter__(self) -> Iterator[Row]:
        return (built(row, self.build) for row in self.records())

    def __len__(self) -> int:
        return self.count

    def needing(self, columns: Sequence[int]) -> "Source":
        """The same rows, with a reason for each that gives several values in one of these columns."""

        def records() -> Iterator[Row]:
            for row in self.records():
                names = [self.columns[column] for column in columns if isinstance(row.cells[column], Repeated)]
                yield replace(row, reason=row.reason or f"The record has two values of {names[0]!r}.") if names else row

        return replace(self, records=records)


def built(row: Row, build: Callable[[Any], Graph]) -> Row:
    if row.reason is not None:
        return row
    try:
        return replace(row, content=None, graph=build(row.content))
    except HolderError as error:
        return replace(row, content=None, reason=str(error))


def both_directions(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undirected edges [2, E] as directed ones, each once, and for each of those the column that it came from."""
    directed = np.stack([edges, edges[::-1]], axis=2).reshape(2, -1)
    first = np.sort(np.unique(directed[0] * MAX_NODES + directed[1], return_index=True)[1])
    return directed[:, first], first // 2
