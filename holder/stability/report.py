"""What an audit found."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.data import Data

from holder.stability.ceiling import Ceiling, Duplicates
from holder.stability.exponents import Exponent
from holder.support.files import write_json, write_text

FORMAT = 1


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
class Report:
    """The result of `audit`. A part that cannot apply is None or empty, and `withheld` says why."""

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

    def summary(self) -> str:
        """The findings in a few lines."""
        lines = [
            f"{self.name}: {self.pairs:,} pairs of {self.graphs:,} graphs, against TMD at depth {self.depth}",
            f"lower constant {number(self.lower)}, upper {number(self.upper)}, distortion {number(self.distortion)}",
            f"{self.collapsed.count:,} pairs collapsed in {self.precision}, {self.bfloat16.count:,} equal in bfloat16",
            *(f"exponent on {exponent.family}: {exponent}" for exponent in self.exponents),
            *(f"withheld, {part}: {reason}" for part, reason in self.withheld.items()),
        ]
        return "\n".join([*lines, *self.notes])

    def as_dict(self) -> dict[str, Any]:
        """Plain values for JSON, which has no infinity: an infinite distortion is None, with `unbounded` true."""
        content = {name: value for name, value in vars(self).items() if name not in ("points", "drawn")}
        for name in ("collapsed", "bfloat16", "closest"):
            content[name] = asdict(content[name])
        for name in ("exponents", "ceilings", "duplicates"):
            content[name] = [asdict(entry) for entry in content[name]]
        unbounded = self.distortion == np.inf
        content |= {"distortion": None if unbounded else self.distortion, "unbounded": unbounded}
        points = {"tmd": self.points[:, 0].tolist(), "distance": self.points[:, 1].tolist()}
        return {"format": FORMAT, **content, "points": points}

    def html(self) -> str:
        """One page that needs no other file and no network."""
        from holder.stability.page import render

        return render(self)

    def save(self, folder: str | Path) -> Path:
        """Write audit.html and audit.json into `folder`, and return the page's path."""
        write_json(Path(folder) / "audit.json", self.as_dict())
        write_text(page := Path(folder) / "audit.html", self.html())
        return page


def number(value: float | None) -> str:
    if value is None:
        return "withheld"
    return "unbounded" if value == np.inf else f"{value:,.0f}" if 1000 <= value < 1e7 else f"{value:.3g}"
