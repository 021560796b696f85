"""The nearest graphs under the Tree Mover's Distance, exactly, without computing most of the distances."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np
from scipy.spatial.distance import cdist

from holder.distances.bounds import signatures
from holder.distances.graphs import Graph, listed_graphs
from holder.distances.tree_mover import Options, TreeMover
from holder.support.console import progress
from holder.support.errors import HolderError

if TYPE_CHECKING:
    from torch_geometric.data import Data

_BLOCK = 2**20  # bounds that one thread holds at a time
_MOST_QUERIES = 32  # in one block
_EXPECTED_SHARE = 0.05  # of all pairs that are compared; it decides only which tables are shared
_ROUNDING = 1e-10  # relative to the signatures' size: far more than rounding can add to a bound


class Neighbours(NamedTuple):
    """The nearest graphs of each query, nearest first. Among equal distances, the earlier graph comes first."""

    distances: np.ndarray  # [queries, k], float64
    indices: np.ndarray  # [queries, k]: places in the library


def tmd_nearest(
    queries: Iterable[Data | Graph],
    library: Iterable[Data | Graph] | None = None,
    *,
    k: int,
    depth: int,
    **options: Unpack[Options],
) -> Neighbours:
    """The k graphs of `library` that are nearest to each query: the result of sorting the rows of `tmd_matrix`.

    Without `library`, the k nearest among the other queries. Candidates are tried in the order of a lower bound, until
    that bound passes the k-th distance found.
    """
    queries = listed_graphs(queries)
    graphs = queries if library is None else queries + listed_graphs(library)
    offset = 0 if library is None else len(queries)
    size = len(graphs) - offset
    candidates = size - 1 if library is None else size
    if not isinstance(k, Integral) or not 1 <= k <= candidates:
        raise HolderError(f"There are {candidates:,} graphs to choose from, so ask for 1 to that many, not for {k!r}.")
    mover = TreeMover(graphs, depth, 16 * len(queries) * k + 2**13 * len(graphs), **options)
    slots = mover.slots
    share = max(_EXPECTED_SHARE, k / size)
    mover.share_tables(share * slots[:, : len(queries)].sum(axis=1) * slots[:, offset:].sum(axis=1))
    points = signatures(mover.forest)
    slack = _ROUNDING * points.sum(axis=1)

    def search(block: np.ndarray) -> Neighbours:
        bounds = cdist(points[block], points[offset:], "cityblock") - slack[block, None] - slack[offset:]
        if library is None:
            bounds[np.arange(len(block)), block] = np.inf
        return _search(mover, block, offset, bounds, k)

    step = int(np.clip(min(_BLOCK // size, len(queries) // mover.jobs), 1, _MOST_QUERIES))
    found = []
    with progress("Nearest graphs", len(queries)) as advance:
        for part in mover.map(search, np.split(np.arange(len(queries)), range(step, len(queries), step))):
            found.append(part)
            advance(len(part.indices))
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))


def _search(mover: TreeMover, queries: np.ndarray, offset: int, bounds: np.ndarray, k: int) -> Neighbours:
    """Search for several queries at once. The library begins at the graph `offset`; `bounds` is [queries, library]."""
    order = bounds.argsort(axis=1)
    distances, indices = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.int64)
    start, stop = 0, k
    while True:
        tried = order[:, start:stop]
        rows, columns = np.nonzero(np.take_along_axis(bounds, tried, axis=1) <= distances[:, -1:])
        if not len(rows):
            return Neighbours(distances, indices)
        values = np.full(tried.shape, np.inf)
        values[rows, columns] = mover.compare(queries[rows], tried[rows, columns] + offset)
        distances, indices = np.hstack([distances, values]), np.hstack([indices, tried])
        best = np.lexsort((indices, distances))[:, :k]
        distances, indices = np.take_along_axis(distances, best, axis=1), np.take_along_axis(indices, best, axis=1)
        start, stop = stop, stop + 1 + stop // 2
