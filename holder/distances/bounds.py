"""Lower bounds of the Tree Mover's Distance that cost about a hundredth of it.

Call a map to vectors of numbers ≥ 0 *short* if it sends the blank to 0, and the L1 distance between two images is at
most the distance between their originals. Then:

1. Summing a short map of trees over a list of trees is a short map of lists, whatever the matching.
2. So a short map of the root's features, beside the weighted sum of a short map over the children and their edges, is
   a short map of deeper trees.
3. Cutting a coordinate into layers, such as its part below 3 and its part above 3, changes no L1 distance. But less
   cancels in a sum of layers, so the bound gets tighter.
4. Adding coordinates together keeps a map short, and limits its width.

Applied from the features upwards, these give each graph a signature. Signatures are at most TMD apart in L1.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from holder.distances.forest import Features, Forest
from holder.support.resources import require_memory

# About how many coordinates are kept for a feature, for a child, and for a whole graph.
_FEATURE_WIDTH, _CHILD_WIDTH, _GRAPH_WIDTH = 24, 96, 512
_SHARED = 4  # coordinates that the least important ones are added into
_SAMPLE = 2048  # values of a coordinate that decide how it is cut


def signatures(forest: Forest) -> np.ndarray:
    """[graphs, width]: vectors whose L1 distances are lower bounds of TMD."""
    children, size = forest.children, forest.kind.shape[1]
    require_memory(8 * 3 * _CHILD_WIDTH * size, f"Searching among {size:,} nodes", "Split the library into parts.")
    roots = trees = [column[forest.kind[0]] for column in _short_map(forest.nodes, forest.kind[0])]
    if len(children.node):
        over_children = _summing(children.ptr, children.node[0], size)
        over_edges = _summing(children.ptr, children.edge[0], len(forest.edges.rows))
        edges = [over_edges @ column for column in _short_map(forest.edges, children.edge[0])]
        for weight in forest.weights[1:]:
            below = (over_children @ layer for layer in _layers(trees, _CHILD_WIDTH))
            trees = [*roots, *(weight * column for column in edges), *(weight * column for column in below)]
    over_nodes = _summing(forest.members.ptr, np.arange(size), size)
    sums = [over_nodes @ layer for layer in _layers(trees, _GRAPH_WIDTH)]
    return np.column_stack([np.zeros(over_nodes.shape[0]), *sums])


def _summing(ptr: np.ndarray, members: np.ndarray, size: int) -> csr_array:
    """The matrix whose row i sums the entries members[ptr[i]:ptr[i + 1]] of a vector."""
    return csr_array((np.ones(len(members)), members, ptr), shape=(len(ptr) - 1, size))


def _layers(columns: list[np.ndarray], width: int) -> Iterator[np.ndarray]:
    """About `width` coordinates in place of these: those that vary most are cut up, and the others added together."""
    if not columns:
        return
    samples = np.stack([column[:: 1 + len(column) // _SAMPLE] for column in columns])
    variation = np.abs(samples - samples.mean(axis=1, keepdims=True)).mean(axis=1) ** 0.75
    shares = np.round(width * variation / (variation.sum() or 1)).astype(int)
    for column, sample, share in zip(columns, samples, shares, strict=True):
        if share:
            values = np.sort(sample[sample > 0])
            cuts = np.unique(values[np.arange(1, share) * len(values) // share])
            levels = [0.0, *cuts[cuts < values[-1]], np.inf]
            yield from (np.clip(column, low, high) - low for low, high in pairwise(levels))
    yield from _added([column for column, share in zip(columns, shares, strict=True) if not share])


def _added(columns: list[np.ndarray]) -> list[np.ndarray]:
    return [np.sum(columns[start::_SHARED], axis=0) for start in range(min(_SHARED, len(columns)))]


def _short_map(features: Features, used: np.ndarray) -> list[np.ndarray]:
    """The coordinates [F] of a short map of the features. `used` are the rows of all nodes, or of all edges.

    The distance to the blank is always one. Where the features are few and lie apart, there is a tighter one: around
    each of them, and around the blank, lies a ball that meets no other, and a path between two crosses both radii.
    """
    if len(features.table) < 2:
        return [features.mass] if features.mass.any() else []
    columns, table, mass = _by_category(features)
    radius = np.minimum(np.where(np.eye(len(mass), dtype=bool), np.inf, table).min(axis=1) / 2, mass)
    present = features.mass > 0  # an edge's features may be the blank
    blank_radius = (mass - radius)[present].min(initial=mass.max())
    columns = [*columns, *np.diag(radius), blank_radius * present]
    counts = np.bincount(used, minlength=len(mass))
    columns.sort(key=lambda column: -(counts @ column))
    if counts @ np.sum(columns, axis=0) < counts @ features.mass / 2:
        return [features.mass]
    return [column for column in (*columns[:_FEATURE_WIDTH], *_added(columns[_FEATURE_WIDTH:])) if column.any()]


def _by_category(features: Features) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Coordinates for single categories, and what they leave of the distances between features and to the blank.

    Features that differ in more columns are further apart. The coordinates take the part that grows linearly.
    """
    codes = features.rows[:, : features.categories]
    differing = (codes[:, None] != codes).sum(axis=2)
    many = differing > 1
    if not many.any() or not features.mass.all():
        return [], features.table, features.mass
    closest = features.table[~np.eye(len(codes), dtype=bool)].min()
    slope = min(
        ((features.table[many] - closest) / (differing[many] - 1)).min(),
        closest,  # so that no distance between features is overdrawn
        2 * features.mass.min() / features.categories,  # nor one to the blank
    )
    columns = [slope / 2 * (column == code) for column in codes.T for code in np.unique(column)]
    return columns, (features.table - slope * differing).clip(0), (features.mass - slope / 2 * codes.shape[1]).clip(0)
