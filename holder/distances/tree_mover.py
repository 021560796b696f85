"""The exact Tree Mover's Distance (Chuang and Jegelka, 2022), with depths counted as Davidson and Dym count them."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import TYPE_CHECKING, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from holder.distances.forest import Features, Forest, grow_forest
from holder.distances.graphs import Graph, listed_graphs, node_features
from holder.distances.multisets import blank_vector
from holder.distances.tmd_kernels import Scratch, compare_graphs, fill_features, fill_table
from holder.support.console import progress
from holder.support.errors import HolderError
from holder.support.resources import available_memory, cpu_count, require_memory

if TYPE_CHECKING:
    from torch_geometric.data import Data

MAX_DEPTH = 1000
_LARGEST_SHARED_TABLE = 2**25  # entries: 268 MB
_LARGEST_FEATURE_TABLE = 2**20  # entries: small enough to be filled at once
_TASK = 2**21  # pairs of trees a task: enough to hide its overhead, few enough for the bar and for Ctrl-C

Pairs = tuple[np.ndarray, np.ndarray]
Task = TypeVar("Task")
Result = TypeVar("Result")


class BlankFeatureWarning(UserWarning):
    """Some nodes equal the blank that was given, so TMD may be 0 between graphs that a network can tell apart."""


class Options(TypedDict, total=False):
    """The options of `tmd`, `tmd_matrix`, `tmd_pairs` and `tmd_nearest`."""

    weights: float | Sequence[float]  # entry k − 1 scales the children's cost in a tree of depth k; default 1
    p: float  # the norm on features, from 1 to inf; default 2
    blank: ArrayLike | None  # the feature of the padding tree; default 0, which is refused if a node has it
    categorical: bool | None  # compare each column one-hot; default: if the features are integers
    edge_features: bool  # compare `edge_attr` too: integers one-hot, floats as they are; default False
    encodings: str | Sequence[str]  # node attributes that extend the features, such as "random_walk_pe"; default none
    jobs: int | None  # threads; default: all cores


def tmd(g: Data, h: Data, *, depth: int, **options: Unpack[Options]) -> float:
    """The cheapest matching between the depth-`depth` computation trees of two graphs, padded with blank trees.

        TD(a, b) = ‖x_a − x_b‖_p + weight · (the cheapest padded matching of their children under TD)

    `depth` is the number of message-passing layers that it stands for; at 0 only features count. A node's children
    are the sources of the edges that point to it. With `edge_features`, matching two children also costs the distance
    between their edges' features, and a blank child hangs on an edge of zeros. See `Options` for the options.
    """
    return float(TreeMover([g, h], depth, 0, **options).between(np.array([0]), np.array([1]))[0])


def tmd_matrix(
    graphs: Iterable[Data | Graph],
    others: Iterable[Data | Graph] | None = None,
    *,
    depth: int,
    **options: Unpack[Options],
) -> np.ndarray:
    """TMD from each of `graphs` to each of `others`, as float64, which scikit-learn takes as "precomputed".

    Without `others` the matrix is among `graphs`, exactly symmetric, and 0 on the diagonal.
    """
    graphs, square = listed_graphs(graphs), others is None
    others = graphs if others is None else listed_graphs(others)
    rows, columns = len(graphs), len(others)
    what = f"A matrix of {rows:,} × {columns:,} distances"
    require_memory(8 * rows * columns, what, "Take a sample, or compute it in blocks with tmd_matrix(some, others).")
    out = np.zeros((rows, columns))
    mover = TreeMover(graphs if square else graphs + others, depth, out.nbytes, **options)
    offset, slots = 0 if square else rows, mover.slots

    def batches() -> Iterator[Pairs]:
        for row in range(rows):
            second = np.arange(row + 1 if square else 0, columns) + offset
            yield np.full_like(second, row), second

    work = slots[:, :rows].sum(axis=1) * slots[:, offset:].sum(axis=1) / (2 if square else 1)
    total = rows * (rows - 1) // 2 if square else rows * columns
    for (first, second), values in mover.run(batches(), total, work):
        out[first, second - offset] = values
        if square:
            out[second, first] = values
    return out


def tmd_pairs(graphs: Iterable[Data], pairs: ArrayLike, *, depth: int, **options: Unpack[Options]) -> np.ndarray:
    """TMD, as float64 [P], between the graphs whose places stand in each row of `pairs` [P, 2]."""
    graphs, given = listed_graphs(graphs), np.asarray(pairs)
    places = given.astype(np.int64)
    if places.size and (places.shape[1:] != (2,) or ((places != given) | (places < 0) | (places >= len(graphs))).any()):
        raise HolderError(f"pairs must have the shape [pairs, 2] and hold places among the {len(graphs)} graphs.")
    first, second = places.reshape(-1, 2).T.copy()
    return TreeMover(graphs, depth, 0, **options).between(first, second)


def check_depth(depth: object) -> None:
    if not isinstance(depth, Integral) or not 0 <= int(depth) <= MAX_DEPTH:
        raise HolderError(f"The depth is a number of layers from 0 to {MAX_DEPTH}, not {depth!r}.")


def blank_below(x: np.ndarray) -> float:
    """A number below all the features x [nodes, width], some of which are 0, and of about their size."""
    return float(f"{2 * x.min() - np.abs(x).mean() or -1:.2g}")


class TreeMover:
    """A forest, and the threads that compare its graphs. `reserved` is the bytes that the caller needs besides."""

    def __init__(
        self,
        given: Sequence[Data | Graph],
        depth: int,
        reserved: int,
        weights: float | Sequence[float] = 1.0,
        p: float = 2,
        blank: ArrayLike | None = None,
        categorical: bool | None = None,
        jobs: int | None = None,
        edge_features: bool = False,
        encodings: str | Sequence[str] = (),
    ) -> None:
        check_depth(depth)
        scales = np.asarray(weights, np.float64)
        if scales.shape not in ((), (depth,)) or not (np.isfinite(scales) & (scales >= 0)).all():
            raise HolderError(f"weights must be one number or {depth}, one a layer, none negative; got {weights}.")
        if not p >= 1:
            raise HolderError(f"p must be at least 1 for a norm, not {p}.")
        if jobs is not None and jobs < 1:
            raise HolderError(f"jobs must be at least 1, not {jobs}. Leave it out to use every core.")
        names = [encodings] if isinstance(encodings, str) else encodings
        read = ["x", *names, *(["edge_attr"] if edge_features else [])]
        graphs = [Graph.of(graph, place, read) for place, graph in enumerate(given)]
        x, categorical = node_features(graphs, categorical)
        if categorical and blank is not None:
            raise HolderError(
                "Categories are compared one-hot, with the blank 0. Set no blank, or give float features."
            )
        padding = blank_vector(blank, x.shape[1])
        size = 2 * len(x) + sum(np.shape(graph.edge_index)[-1] for graph in graphs if graph.edge_index is not None)
        require_memory(reserved + 32 * (depth + 2) * size, f"TMD at depth {depth}", "Use fewer graphs or less depth.")
        scales = np.append(0.0, np.broadcast_to(scales, depth))
        forest = grow_forest(graphs, x, categorical, padding, p, scales, edge_features=edge_features, encodings=names)
        self.forest: Forest = forest._replace(nodes=_with_table(forest.nodes), edges=_with_table(forest.edges))
        if hidden := int((forest.members.mass[0] == 0).sum()):
            if blank is None:  # another default would make a pair's distance depend on the graphs beside it
                other = blank_below(x)
                raise HolderError(
                    f"{hidden:,} of {len(x):,} nodes have only zeros as features, so TMD would take them for its "
                    f"padding, the blank. Choose a blank that no node has: blank={other:g}, or --blank {other:g}. Use "
                    "the same one for all distances that you compare."
                )
            warnings.warn(
                f"{hidden:,} of {len(x):,} nodes have a feature equal to the blank that you gave, so TMD takes "
                "them for padding and may be 0 between different graphs.",
                BlankFeatureWarning,
                stacklevel=3,
            )

        ptr = forest.members.ptr
        self.sizes = np.diff(ptr)
        self.slots = np.zeros((depth + 1, len(graphs)))  # how many different trees each graph has, by depth
        last = forest.members.node[:, ptr[1:][self.sizes > 0] - 1]
        self.slots[:, self.sizes > 0] = np.take_along_axis(self.forest.slot, last, axis=1) + 1
        self.degree = int(np.diff(forest.children.ptr).max(initial=0))
        largest = max(int(self.sizes.max()), self.degree)
        a_thread = 8 * (largest**2 + 2 * self.slots.max() ** 2) + 1
        require_memory(reserved + a_thread, f"TMD on a graph of {largest:,} nodes", "Leave the largest graphs out.")
        self.spare = (available_memory() - reserved - a_thread) / 2  # half for more threads, half for shared tables
        self.jobs = min(jobs or cpu_count(), 1 + int(self.spare // a_thread))
        self._shared, self._shared_depth = np.zeros((0, 0)), -1

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        work = np.array([slots[first] @ slots[second] for slots in self.slots])
        return np.concatenate([[], *(values for _, values in self.run([(first, second)], len(first), work))])

    def run(self, batches: Iterable[Pairs], total: int, work: np.ndarray) -> Iterator[tuple[Pairs, np.ndarray]]:
        """Yield the distances of `total` pairs, in order. `work` [K + 1] counts their pairs of trees at each depth."""
        self.share_tables(work)
        tasks = (task for batch in batches for task in self._tasks(*batch))
        with progress("Tree Mover's Distance", total) as advance:
            for pairs, values in self.map(lambda pairs: (pairs, self.compare(*pairs)), tasks):
                advance(len(values))
                yield pairs, values

    def share_tables(self, work: np.ndarray) -> None:
        """Compare all kinds of shallow trees once, at the depths where that is cheaper than `work` pairs of trees."""
        for k in range(self._shared_depth + 1, len(work)):
            entries = (float(self.forest.kind[k].max(initial=-1)) + 1) ** 2
            if not 0 < entries <= min(2 * work[k], _LARGEST_SHARED_TABLE, self.spare / 24):
                break
            self._shared, self._shared_depth = self._shared_table(k, self._shared), k
            if k == 0:
                self.forest = self.forest._replace(nodes=self.forest.nodes._replace(table=self._shared))

    def compare(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The TMD between the graphs first[i] and second[i], on the calling thread."""
        involved, out = np.concatenate([first, second]), np.empty(len(first))
        slots = int(self.slots[self._shared_depth + 1 :, involved].max(initial=0))
        tables, kinds = np.empty((2, slots, slots)), np.empty((2, slots), np.int64)
        scratch = Scratch.of(max(int(self.sizes[involved].max()), self.degree))
        compare_graphs(self.forest, first, second, self._shared, self._shared_depth, tables, kinds, out, scratch)
        return out

    def _tasks(self, first: np.ndarray, second: np.ndarray) -> Iterator[Pairs]:
        if len(first):
            cuts = np.flatnonzero(np.diff((self.sizes[first] * self.sizes[second]).cumsum() // _TASK)) + 1
            yield from zip(np.split(first, cuts), np.split(second, cuts), strict=True)

    def _shared_table(self, k: int, below: np.ndarray) -> np.ndarray:
        """The distances between all kinds of tree of depth k."""
        nodes = np.unique(self.forest.kind[k], return_index=True)[1]
        table, index = np.empty((len(nodes), len(nodes))), self.forest.kind[max(k - 1, 0)]
        step = max(1, min(64, _TASK // len(nodes)))

        def fill(start: int) -> None:
            first, second = nodes[start : start + step], nodes[start:]
            block = np.empty((len(first), len(second)))
            fill_table(self.forest, k, first, second, below, index, block, Scratch.of(self.degree))
            table[start : start + step, start:] = block
            table[start:, start : start + step] = block.T

        deque(self.map(fill, range(0, len(nodes), step)), maxlen=0)
        return table

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """`map` on threads, only a few tasks ahead. The pool is new each time, so it is safe after a fork."""
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(self.jobs) as pool:
            for task in tasks:
                pending.append(pool.submit(function, task))
                if len(pending) > 2 * self.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def _with_table(features: Features) -> Features:
    """The features with all their distances computed beforehand, if they are few."""
    count = len(features.rows)
    if count**2 > _LARGEST_FEATURE_TABLE:
        return features
    table = np.empty((count, count))
    fill_features(features, table)
    return features._replace(table=table)
