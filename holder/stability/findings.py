"""What an audit found."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from torch_geometric.data import Data

from holder.stability.ceiling import Ceiling, Duplicates
from holder.stability.conflicts import Conflicts
from holder.stability.distortion import Spread
from holder.stability.exponents import Exponent
from holder.stability.formatting import FORMAT, number, without_infinity
from holder.stability.layers import LayerSpread


@dataclass(frozen=True)
class Pair:
    """Two graphs, by their places in the audited list."""

    first: int
    second: int
    tmd: float
    distance: float  # between their embeddings
    noise: float  # the distance that rounding and relabelling alone can give them


@dataclass(frozen=True)
class Pairs:
    """A kind of pair: how many there are, and the worst of them. `len` is their number."""

    count: int
    worst: list[Pair]

    def __len__(self) -> int:
        return self.count


@dataclass
class Findings:
    """On one set of weights. A part that cannot apply is None or empty, and `withheld` says why."""

    name: str
    depth: int
    graphs: int
    width: int
    precision: str
    pairs: int  # how many were compared
    all_pairs: bool
    equivalent: int  # pairs with a TMD of 0, which the constants leave out
    collapsed: Pairs  # TMD positive, embeddings within their noise
    bfloat16: Pairs  # TMD positive, embeddings equal once cast to bfloat16
    closest: Pairs  # all pairs of positive TMD, by their ratio of embedding distance to TMD
    lower: float | None = None  # the smallest such ratio
    upper: float | None = None  # the largest
    distortion: float | None = None  # upper / lower; infinite if a pair has collapsed
    exponents: list[Exponent] = field(default_factory=list)
    exponent_precision: str | None = None
    ceilings: list[Ceiling] = field(default_factory=list)
    duplicates: list[Duplicates] = field(default_factory=list)
    withheld: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)), repr=False)  # TMD, distance, collapsed
    drawn: dict[int, Data] = field(default_factory=dict, repr=False)  # the graphs of the worst pairs
    edge_features: bool = False  # whether the model reads them, and so TMD does
    encodings: tuple[str, ...] = ()  # the node attributes that both read beside x
    spread: Spread | None = None  # of the ratios, on the random pairs
    layers: list[LayerSpread] = field(default_factory=list)
    conflicts: Conflicts | None = None

    @property
    def reads(self) -> str:
        """What the model reads, which is also what its TMD compares."""
        parts = ["node features", "edge features"] if self.edge_features else ["node features"]
        return ", ".join([*parts, *self.encodings])

    def summary(self) -> str:
        """The findings in a few lines."""
        typical = self.spread.typical if self.spread else None
        lines = [
            f"{self.name}: {self.pairs:,} pairs of {self.graphs:,} graphs, against TMD at depth {self.depth}",
            f"both read {self.reads}",
            f"typical distortion {number(typical)} (95% over 5% of the ratios)",
            f"lower constant {number(self.lower)}, upper {number(self.upper)}, distortion {number(self.distortion)}",
            f"{self.collapsed.count:,} pairs collapsed in {self.precision}, {self.bfloat16.count:,} equal in bfloat16",
            *(f"exponent on {exponent.family}: {exponent}" for exponent in self.exponents),
            *([str(self.conflicts)] if self.conflicts is not None else []),
            *(f"withheld, {part}: {reason}" for part, reason in self.withheld.items()),
        ]
        return "\n".join([*lines, *self.notes])

    def as_dict(self) -> dict[str, Any]:
        """Plain values for JSON, which has no infinity: an infinite distortion is None, with `unbounded` true."""
        content = asdict(replace(self, drawn={}))
        del content["drawn"]
        content["points"] = {"tmd": self.points[:, 0].tolist(), "distance": self.points[:, 1].tolist()}
        return {"format": FORMAT, **without_infinity(content), "unbounded": self.distortion == np.inf}
