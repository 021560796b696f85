"""Edges from positions. They and their features depend on distances alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from holder.support.errors import HolderError
from holder.support.resources import require_memory

GAUSSIANS = 16
MAX_EDGES = 2_000_000  # in one graph
TIE = 1 + 1e-4  # distances within this ratio count as equal, so that rounding does not choose among them
_FEWER = "Lower dataset.radius or dataset.neighbours."


@dataclass(frozen=True)
class Neighbourhoods:
    """A node hears the nodes within `radius`; or its nearest `neighbours`, and all that tie with the last; or both."""

    radius: float | None = None
    neighbours: int | None = None
    span: float | None = None  # the Gaussians' centres run from 0 to this length

    def spanning(self, point_sets: Sequence[np.ndarray]) -> "Neighbourhoods":
        """With the radius as its span, or else the length that 99% of these sets' edges stay within, to two digits."""
        sample = point_sets[:: 1 + len(point_sets) // 500]
        lengths = np.concatenate([self._pairs(pos)[1] for pos in sample])
        count = len(lengths) * sum(map(len, point_sets)) // sum(map(len, sample))
        require_memory(400.0 * count, f"Building about {count:,} edges from pos", _FEWER)
        if self.radius:
            return replace(self, span=self.radius)
        return replace(self, span=float(f"{np.quantile(lengths[lengths > 0], 0.99):.2g}") if lengths.any() else 1.0)

    def edges(self, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The edges [2, E], and [E, GAUSSIANS] Gaussians of each one's length, as wide as they are apart."""
        assert self.span is not None
        edges, lengths = self._pairs(pos)
        offsets = lengths[:, None] * (GAUSSIANS - 1) / self.span - np.arange(GAUSSIANS)
        # Smaller values would be subnormal in float32, or lead to such numbers, on which a CPU is slow.
        return edges, np.exp(-0.5 * np.minimum(offsets**2, 36)).astype(np.float32)

    def _pairs(self, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.spatial import KDTree

        pos = pos.astype(np.float64)
        tree, reach = KDTree(pos), np.full(len(pos), self.radius or np.inf)
        if self.neighbours:
            reach = np.minimum(reach, tree.query(pos, [min(self.neighbours + 1, len(pos))])[0][:, 0])
        counts = tree.query_ball_point(pos, reach * TIE, return_length=True)
        if (count := counts.sum() - len(pos)) > MAX_EDGES:
            raise HolderError(f"One graph's pos gives {count:,} edges, and the limit is {MAX_EDGES:,}. {_FEWER}")
        source = np.concatenate(tree.query_ball_point(pos, reach * TIE))
        edges = np.stack([source, np.arange(len(pos)).repeat(counts)])
        edges = edges[:, edges[0] != edges[1]]
        return edges, np.linalg.norm(pos[edges[0]] - pos[edges[1]], axis=1)
