"""How far an embedding is from keeping the Tree Mover's Distance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from holder.distances import tmd_pairs
from holder.distances.graphs import node_features
from holder.distances.tree_mover import Options, blank_below
from holder.support.errors import HolderError

LEVELS = (1, 5, 25, 50, 75, 95, 99)  # percent
FEWEST_PAIRS = 40  # with fewer, the 5% quantile is one of the two smallest ratios


@dataclass(frozen=True)
class Spread:
    """Quantiles of the ratio of embedding distance to TMD. Unlike the extremes, no single pair decides them."""

    pairs: int
    quantiles: dict[int, float]  # by percent
    typical: float  # the 95% quantile over the 5% one: the distortion of the middle nine tenths of the pairs
    wide: float  # the 99% quantile over the 1% one

    @classmethod
    def of(cls, ratios: np.ndarray) -> "Spread | None":
        """`ratios` holds 0 for a collapsed pair. None if there are none."""
        if not len(ratios):
            return None
        # Each quantile is a measured ratio, rounded towards the median, so the extremes have no part in it.
        found = {
            level: float(np.percentile(ratios, level, method="higher" if level < 50 else "lower")) for level in LEVELS
        }
        typical, wide = (max(found[100 - low] / found[low], 1.0) if found[low] else math.inf for low in (5, 1))
        return cls(len(ratios), found, typical, wide)


class FixedPairs:
    """Up to `count` pairs of graphs, drawn once, on which to follow the distortion while a model trains.

    Pairs with a TMD of 0 are left out. `pairs` [P, 2] holds the others, and `distances` [P] their TMD. Give
    `edge_features` and `encodings`, as to `tmd`, if the model reads them. The blank is one that no node has.
    """

    def __init__(
        self,
        graphs: Sequence[Data],
        *,
        depth: int,
        count: int = 256,
        seed: int = 0,
        edge_features: bool = False,
        encodings: str | Sequence[str] = (),
    ) -> None:
        self.num_graphs = len(graphs)
        pairs = sample_pairs(self.num_graphs, count, np.random.default_rng(seed))
        used, places = np.unique(pairs, return_inverse=True)
        distances = np.zeros(0)
        if len(pairs):
            chosen = [graphs[int(place)] for place in used]
            inputs: Options = {"edge_features": edge_features, "encodings": encodings, "blank": other_blank(chosen)}
            distances = input_distances(chosen, places.reshape(-1, 2), depth, inputs)
        apart = distances > 0
        if apart.sum() < 2:
            raise HolderError(
                f"Distortion needs two pairs of graphs with a positive TMD at depth {depth}, and {apart.sum()} of the "
                f"{len(pairs)} pairs drawn from {self.num_graphs} graphs have one. Use more graphs, or more depth."
            )
        self.pairs, self.distances = pairs[apart], distances[apart]

    def distortion(self, embeddings: Tensor | np.ndarray) -> float:
        """The largest ratio of embedding distance to TMD over the smallest, for embeddings [graphs, width].

        It is 1 for an embedding that keeps TMD up to scale, and infinite if two graphs of a pair meet.
        """
        if embeddings.ndim != 2 or len(embeddings) != self.num_graphs:
            raise HolderError(f"Expected one row for each of {self.num_graphs} graphs, not {list(embeddings.shape)}.")
        ratios = embedding_distances(torch.as_tensor(embeddings), self.pairs) / self.distances
        return math.inf if ratios.min() == 0 else float(ratios.max() / ratios.min())


def other_blank(graphs: Sequence[Data], categorical: bool | None = None) -> float | None:
    """A blank that no node has, if some node has the default one."""
    x, categorical = node_features(graphs, categorical)
    return None if categorical or x.any(axis=1).all() else blank_below(x)


def input_distances(graphs: Sequence[Data], pairs: np.ndarray, depth: int, options: Options) -> np.ndarray:
    """The TMD of each pair, and 0 where it comes only from the rounding of encodings.

    An encoding that is computed in float32 differs in its last bits between two numberings of one graph.
    """
    if not options.get("encodings"):
        return tmd_pairs(graphs, pairs, depth=depth, **options)
    to_empty = np.stack([np.arange(len(graphs)), np.full(len(graphs), len(graphs))], axis=1)
    found = tmd_pairs([*graphs, Data(num_nodes=0)], np.concatenate([pairs, to_empty]), depth=depth, **options)
    distances, sizes = np.split(found, [len(pairs)])
    return np.where(distances > np.finfo(np.float32).eps * sizes[pairs].sum(axis=1), distances, 0)


def sample_pairs(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """[P, 2]: `count` different pairs i < j below `size`, or all of them if there are no more."""
    if count < 1:
        raise HolderError(f"The number of pairs must be at least 1, not {count}.")
    total = size * (size - 1) // 2
    numbers = np.arange(total) if total <= count else np.sort(rng.choice(total, count, replace=False))
    starts = np.arange(size).cumsum()  # the pairs (·, j) are numbered from starts[j − 1]
    second = np.searchsorted(starts, numbers, side="right")
    return np.stack([numbers - starts[second - 1], second], axis=1)


def embedding_distances(embeddings: Tensor, pairs: np.ndarray) -> np.ndarray:
    """Euclidean distances [P] in float64, from differences, so that close rows lose nothing."""
    rows = embeddings.detach().cpu().double()
    blocks = torch.from_numpy(pairs).split(max(1, 2**22 // rows.shape[1]))
    return torch.cat([(rows[block[:, 0]] - rows[block[:, 1]]).norm(dim=1) for block in blocks]).numpy()
