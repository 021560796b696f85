"""Named columns on nodes, edges and graphs: what a store of graphs and a batch both hold."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from torch import Tensor

Level = Literal["node", "edge", "graph"]
USUAL_LEVELS: dict[str, Level] = {"x": "node", "edge_attr": "edge", "y": "graph"}
# No model reads these. Beside labels on nodes, `masks` [nodes, splits] has the part that a user's masks give each node,
# and `scored` [nodes] marks those whose labels count in a loss or a score.
LABEL_COLUMNS = ("y", "masks", "scored")


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns:
    """A column has a row for each node, edge or graph, as its level says. Edges are listed by target.

    `x` [nodes, width] is always there. `edge_attr`, the labels `y` and any other column may be.
    """

    columns: dict[str, Tensor]
    levels: dict[str, Level] = field(default_factory=USUAL_LEVELS.copy)

    @property
    def x(self) -> Tensor:
        return self.columns["x"]

    @property
    def edge_attr(self) -> Tensor | None:
        return self.columns.get("edge_attr")

    @property
    def y(self) -> Tensor | None:
        return self.columns.get("y")

    @property
    def extras(self) -> dict[str, Tensor]:
        """The further attributes that a user's model is given, by name."""
        usual = ("x", "edge_attr", "encoding", *LABEL_COLUMNS)
        return {name: self.columns[name] for name in sorted(self.columns) if name not in usual}

    def columns_on(self, level: Level) -> dict[str, Tensor]:
        return {name: values for name, values in self.columns.items() if self.levels[name] == level}

    def with_columns(self, level: Level | None = None, /, **named: Tensor | None) -> Self:
        """A copy in which these columns are set, or removed by None. Without a `level`, each keeps its own."""
        columns = {name: values for name, values in (self.columns | named).items() if values is not None}
        return replace(self, columns=columns, levels=self.levels | (dict.fromkeys(named, level) if level else {}))
