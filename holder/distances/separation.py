"""Count the pairs of graphs that an embedding separates, so that rounding separates none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch_geometric.data import Data

from holder.distances.graphs import relabelled
from holder.support.errors import HolderError

MARGIN = 1000  # the threshold is this many times the rounding noise
FLOOR = 1e-10  # and at least this, since relabelled copies can agree to the last bit


def count_pairs(*labels: np.ndarray) -> int:
    """The unordered pairs of graphs that agree in each of the labels [graphs]."""
    sizes = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


@dataclass(frozen=True)
class Separation:
    """Embeddings, each divided by the largest entry in its group. Distances are in the maximum norm."""

    points: np.ndarray  # [graphs, channels]
    noise: float  # the largest distance between a graph and its relabelled copy

    @property
    def threshold(self) -> float:
        return max(MARGIN * self.noise, FLOOR)

    @classmethod
    def measure(
        cls, embed: Callable[[Sequence[Data]], Tensor], graphs: Sequence[Data], groups: np.ndarray, seed: int = 0
    ) -> "Separation":
        """Embed the graphs and a relabelled copy of each. `embed` gives one float64 row a graph."""
        generator = torch.Generator().manual_seed(seed)
        points, copies = (embed(some).numpy() for some in (graphs, [relabelled(g, generator) for g in graphs]))
        if points.dtype != np.float64 or not np.isfinite([points, copies]).all():
            raise HolderError("Separation is counted on finite float64 embeddings. Call .double() on the model.")
        scale = np.full(groups.max() + 1, np.finfo(float).tiny)
        np.maximum.at(scale, groups, np.abs(points).max(1))
        return cls(points / scale[groups, None], float((np.abs(points - copies) / scale[groups, None]).max()))

    def separated(self, *labels: np.ndarray) -> int:
        """Of the pairs that agree in each of the labels, how many are further apart than the threshold."""
        _, parts, sizes = np.unique(np.column_stack(labels), axis=0, return_inverse=True, return_counts=True)
        ordered_pairs = 0
        for members in np.split(parts.ravel().argsort(), sizes.cumsum()[:-1]):
            if len(members) > 1:
                tree = KDTree(self.points[members])
                ordered_pairs += len(members) ** 2 - int(tree.count_neighbors(tree, self.threshold, p=np.inf))
        return ordered_pairs // 2
