"""Families of pairs that come closer and closer, on which exponents are measured."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from holder.data.sources.synthetic import eps_tree_pair, equal_moment_pair
from holder.distances import BlankFeatureWarning, tmd_pairs
from holder.support.errors import HolderError

MULTISET_SCALES = tuple(np.geomspace(0.02, 0.4, 12).tolist())
TREE_SCALES = tuple(np.geomspace(0.05, 0.4, 10).tolist())


@dataclass(frozen=True)
class Family:
    """P pairs: graphs[2i] and graphs[2i + 1] are distances[i] apart. A multiset is a graph with no edges."""

    name: str
    graphs: tuple[Data, ...]
    distances: np.ndarray

    @classmethod
    def of(
        cls, name: str, pairs: Iterable[Sequence[Data | Tensor]], *, depth: int = 0, blank: float | None = None
    ) -> "Family":
        """Your own pairs, of graphs or of multisets [elements, width], measured by TMD with this depth and blank.

        On multisets, TMD is the augmented Wasserstein distance W₁.
        """
        graphs = tuple(_graph(side) for first, second in pairs for side in (first, second))
        _keep_shared_attributes(graphs)
        distances = tmd_pairs(graphs, np.arange(len(graphs)).reshape(-1, 2), depth=depth, blank=blank)
        if not distances.all():
            raise HolderError(
                f"Pair {distances.argmin()} of {name!r} has a TMD of 0 at depth {depth}, so it tells nothing about an "
                "exponent. Remove it, or raise the depth."
            )
        return cls(name, graphs, distances)


def plus_minus(scales: Sequence[float] = MULTISET_SCALES) -> Family:
    """{−ε, ε} against {−2ε, 2ε}."""
    signs = torch.tensor([[-1.0], [1.0]], dtype=torch.float64)
    return _ours("±ε", lambda eps: (eps * signs, 2 * eps * signs), scales)


def equal_moments(n: int, scales: Sequence[float] = MULTISET_SCALES, *, outliers: bool = False) -> Family:
    """Multisets of n numbers whose first n − 1 moments agree, scaled by ε. `outliers` adds an unscaled ±2 to both."""
    name = f"equal moments, n = {n}" + (", with outliers" if outliers else "")
    return _ours(name, lambda eps: equal_moment_pair(n, eps, torch.float64, outliers=outliers), scales)


def eps_trees(depth: int, scales: Sequence[float] = TREE_SCALES, *, outliers: bool = False) -> Family:
    """The ε-trees of height depth + 2, which `depth` layers are just enough to tell apart.

    `outliers` gives every inner node two more leaves, 2 above and 2 below its own feature. They fix the range of its
    neighbours, which is what adaptive ReLU adapts to.
    """

    def pair(eps: float) -> list[Data]:
        return [_with_outliers(tree) if outliers else tree for tree in eps_tree_pair(depth + 2, eps, torch.float64)]

    return _ours(f"ε-trees, depth {depth}" + (", with outliers" if outliers else ""), pair, scales, depth)


def _ours(
    name: str, pair: Callable[[float], Sequence[Data | Tensor]], scales: Sequence[float], depth: int = 0
) -> Family:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BlankFeatureWarning)  # both sides have one shape, so nothing is padded
        return Family.of(name, map(pair, scales), depth=depth, blank=0)


def _graph(side: Data | Tensor) -> Data:
    if isinstance(side, Tensor):
        side = Data(side.reshape(len(side), -1))
    if side.x is None:
        raise HolderError("The graphs of a family need node features x, which bring its pairs closer and closer.")
    graph = side.clone().apply(lambda value: value.double() if value.is_floating_point() else value)
    graph.x = graph.x.double()
    if graph.edge_index is None:
        graph.edge_index = torch.zeros(2, 0, dtype=torch.long)
    return graph


def _keep_shared_attributes(graphs: Sequence[Data]) -> None:
    """A batch needs each attribute on all graphs. Labels, which a changed copy often lacks, play no part."""
    keys = [set(graph.keys()) for graph in graphs]
    for key in set().union(*keys):
        if not all(key in own for own in keys):
            if key not in ("y", "num_nodes"):
                raise HolderError(f"Only some graphs of the family have {key}. Give it to all of them, or to none.")
            for graph in graphs:
                del graph[key]


def _with_outliers(tree: Data) -> Data:
    inner = (tree.edge_index[1].bincount() > 1).nonzero().flatten()
    edges = torch.stack([inner.repeat(2), len(tree.x) + torch.arange(2 * len(inner))])
    x = torch.cat([tree.x, tree.x[inner] + 2, tree.x[inner] - 2])
    return Data(x, torch.cat([tree.edge_index, edges, edges.flip(0)], dim=1), y=tree.y)
