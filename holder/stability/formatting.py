"""How an audit's figures are written, for readers and as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

FORMAT = 1  # of audit.json


@dataclass(frozen=True)
class Legend:
    """What the page calls the graphs and their labels."""

    graphs: Sequence[str] = ()  # a name for each graph, such as its SMILES
    targets: Sequence[str] = ()
    classes: Sequence[Sequence[str]] = ()  # for each target, the names of its classes by number
    symbols: Mapping[int, str] = field(default_factory=dict)  # what to write on a node, by its first feature

    def label(self, target: int, value: float) -> str:
        return self.classes[target][int(value)] if self.classes and math.isfinite(value) else f"{value:.3g}"


def without_infinity(content: Any) -> Any:
    """Nested plain values, with None for each number that JSON cannot hold."""
    if isinstance(content, dict):
        return {key: without_infinity(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_infinity(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def number(value: float | None) -> str:
    if value is None:
        return "withheld"
    return "unbounded" if value == math.inf else f"{value:,.0f}" if 1000 <= value < 1e7 else f"{value:.3g}"


def span(counts: tuple[int, int]) -> str:
    return f"{counts[0]:,}" if counts[0] == counts[1] else f"{counts[0]:,} to {counts[1]:,}"
