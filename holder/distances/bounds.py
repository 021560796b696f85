"""Lower bounds of the Tree Mover's Distance that cost about a hundredth of it.

Suppose that ψ maps features to vectors of numbers ≥ 0, with ψ(blank) = 0 and ‖ψ(x) − ψ(y)‖₁ ≤ d(x, y).

1. A matching of two trees matches the nodes, and the edges, of each level among themselves. So sum ψ over each level
   of a tree, with that level's weight: the L1 distance between these sums is at most the distance between the trees.
2. For one such sum, no matching of two graphs' trees costs less than matching them in descending order, with zeros
   as padding.
3. Adding up neighbouring entries of two vectors can only shrink their L1 distance. That gives all graphs one length.

The result is a graph's signature. The L1 distance between two signatures is at most the TMD between their graphs.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from holder.distances.forest import Features, Forest

_COLUMNS = 12  # of ψ
_BINS = 12  # entries of a signature for each sum
_LEVELS = 6  # the deepest ones, which hold most of a tree


def signatures(forest: Forest) -> np.ndarray:
    """[graphs, width]: vectors whose L1 distances are lower bounds of TMD."""
    ptr = forest.members.ptr
    graphs = len(ptr) - 1
    graph_of = np.repeat(np.arange(graphs), np.diff(ptr))
    rank = np.arange(ptr[-1]) - ptr[graph_of]
    cuts = np.unique(np.quantile(np.append(rank, 0), np.arange(1, _BINS) / _BINS, method="higher"))
    bins = len(cuts) + 1
    cell = graph_of * bins + np.searchsorted(cuts, rank)
    parts = [np.zeros((graphs, 1))]
    for sums in _level_sums(forest):
        present = np.flatnonzero(sums)
        descending = present[np.lexsort((-sums[present], graph_of[present]))]
        owner = graph_of[descending]
        place = ptr[owner] + np.arange(len(owner)) - np.searchsorted(owner, np.arange(graphs))[owner]
        part = np.bincount(cell[place], sums[descending], graphs * bins).reshape(graphs, bins)
        parts.append(part[:, part.any(axis=0)])
    return np.hstack(parts)


def _level_sums(forest: Forest) -> Iterator[np.ndarray]:
    """For each level and each column of ψ, its weighted sum [N] in the tree of every node."""
    depth, children, size = len(forest.weights) - 1, forest.children, forest.kind.shape[1]
    sums = _embedded(forest.nodes, forest.kind[0])
    if depth < _LEVELS:
        yield from sums.T
    if depth == 0:
        return
    places = len(children.node[0])
    adjacency = csr_array((np.ones(places), children.node[0], children.ptr), shape=(size, size))
    incidence = csr_array((np.ones(places), np.arange(places), children.ptr), shape=(size, places))
    # The factors commute, so a level's sums are those of the level above it, summed once more over the children.
    for level in range(1, depth + 1):
        sums = adjacency @ sums
        if level == 1:
            sums = np.hstack([sums, incidence @ _embedded(forest.edges, children.edge[0])])
        sums *= forest.weights[depth + 1 - level]
        if depth - level < _LEVELS:
            yield from sums.T


def _embedded(features: Features, kinds: np.ndarray) -> np.ndarray:
    """ψ [len(kinds), columns] of the features with these numbers.

    The distance to the blank is always such a map. Where the features are few and lie apart, there is a better one:
    around each of them and around the blank lies a ball that meets no other, and to get from one to another is to
    cross both radii.
    """
    mass = features.mass
    if len(features.table) < 2:
        return mass[kinds, None]
    nearest = np.where(np.eye(len(mass), dtype=bool), np.inf, features.table).min(axis=1)
    radius = np.minimum(nearest / 2, mass)
    blank_radius = (mass - radius)[mass > 0].min(initial=mass.max())
    counts = np.bincount(kinds, minlength=len(mass))
    if counts @ (radius + blank_radius * (mass > 0)) < counts @ mass / 2:
        return mass[kinds, None]
    # Common features get a column each, and the others share the last ones.
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    own = _COLUMNS * 2 // 3
    column = np.where(rank < own, rank, own + rank % (_COLUMNS - own))
    embedded = np.zeros((len(mass), _COLUMNS + 1))
    embedded[np.arange(len(mass)), column] = radius
    embedded[:, -1] = blank_radius * (mass > 0)
    return embedded[:, embedded.any(axis=0)][kinds]
