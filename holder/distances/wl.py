"""The Weisfeiler-Leman tests 1-WL and 3-WL. Both are exact: no answer rests on a hash.

Node features `x` and edge features `edge_attr` are colours, compared for equality. A graph with no `x` has the feature
1 on every node. Edges are read as PyG reads them: a node hears the edges that point to it, and a repeated edge counts
each time.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from holder.distances.graphs import edges_of, feature_rows
from holder.distances.numbering import count_of, number_multisets, number_rows, number_tuples
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

if TYPE_CHECKING:
    from torch_geometric.data import Data

TESTS = ("1-wl", "3-wl")
MAX_3WL_NODES = 2000
_FINGERPRINT_RANGE = 2**20  # sums of MAX_3WL_NODES products of such numbers are exact in float64
_BYTES_A_PAIR = 100


def wl_equivalent(g: Data, h: Data, *, test: str = "1-wl") -> bool:
    """Whether the test, "1-wl" or "3-wl", fails to tell the two graphs apart."""
    first, second = wl_classes([g, h], test=test)
    return bool(first == second)


def wl_classes(graphs: Iterable[Data], *, test: str = "1-wl", depth: int | None = None) -> np.ndarray:
    """Number the graphs 0, 1, ... by first appearance, so that two share a number if the test cannot separate them.

    1-WL refines the colour of a node by the multiset of its neighbours' colours. 3-WL, in its folklore form, refines
    the colour of a pair (i, j) by the multiset of (c[i, k], c[k, j]) over all k. `depth` is the number of rounds; by
    default they go on until nothing changes.
    """
    check_choice("test", test, TESTS)
    if depth is not None and depth < 0:
        raise HolderError(f"The depth is a number of rounds, 0 or more, or None for no limit; got {depth}.")
    graphs = list(graphs)
    if not graphs:
        return np.zeros(0, dtype=np.int64)
    union = _Union.of(graphs)
    classes = _node_test(union, depth) if test == "1-wl" else _pair_test(union, depth)
    _, first, classes = np.unique(classes, return_index=True, return_inverse=True)
    return first.argsort().argsort()[classes]


def wl_rounds(edge_index: np.ndarray, colours: np.ndarray) -> Iterator[np.ndarray]:
    """Yield integer node colours [nodes] before the first round of 1-WL, and after each round that changes them."""
    source, target = edge_index
    known, colours = -1, number_tuples(colours)
    while count_of(colours) > known:
        yield colours
        known, colours = count_of(colours), number_multisets(colours, target, colours[source])


def wl_colours(edge_index: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The last colours of `wl_rounds`. Nodes that 1-WL cannot tell apart share one."""
    return deque(wl_rounds(edge_index, colours), maxlen=1)[0]


@dataclass(frozen=True)
class _Union:
    """The disjoint union of graphs, with features replaced by colours."""

    sizes: np.ndarray  # [graphs]
    colours: np.ndarray  # [nodes]
    edges: np.ndarray  # [2, edges]
    edge_colours: np.ndarray  # [edges]

    @property
    def graph(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @classmethod
    def of(cls, graphs: list[Data]) -> _Union:
        edges = [edges_of(graph, place) for place, graph in enumerate(graphs)]
        sizes = np.array([graph.num_nodes or 0 for graph in graphs], dtype=np.int64)
        return cls(
            sizes,
            _feature_colours(graphs, "x", sizes),
            np.hstack([ends + at for ends, at in zip(edges, sizes.cumsum() - sizes, strict=True)]),
            _feature_colours(graphs, "edge_attr", [ends.shape[1] for ends in edges]),
        )

    def select(self, keep: np.ndarray) -> _Union:
        """The union of the graphs where `keep` is true."""
        nodes = keep[self.graph]
        edges = nodes[self.edges[1]]
        renumbered = nodes.cumsum() - 1
        return _Union(self.sizes[keep], self.colours[nodes], renumbered[self.edges[:, edges]], self.edge_colours[edges])


def _feature_colours(graphs: list[Data], name: str, lengths: Iterable[int]) -> np.ndarray:
    blocks = []
    for place, (graph, length) in enumerate(zip(graphs, lengths, strict=True)):
        rows = feature_rows(graph, name, length, place)
        if length:
            blocks.append(np.ones((length, 1), np.int64) if rows is None else rows)
    widths = sorted({block.shape[1] for block in blocks})
    if len(widths) > 1:
        raise HolderError(f"The graphs' {name} differ in width ({widths}). Give them the same columns, or none.")
    if not blocks:
        return np.zeros(0, np.int64)
    rows = np.concatenate(blocks)
    return number_rows(np.where(rows == rows, rows + 0, np.nan) if rows.dtype.kind == "f" else rows)  # one 0, one NaN


def _rounds(depth: int | None) -> Iterator[int]:
    return count() if depth is None else iter(range(depth))


def _node_test(union: _Union, depth: int | None) -> np.ndarray:
    classes = number_multisets(union.sizes, union.graph, union.colours)
    active = np.arange(len(classes))
    for _ in _rounds(depth):
        shared = _shared(classes[active])  # a graph that is alone in its class needs no more rounds
        active, union = active[shared], union.select(shared)
        source, target = union.edges
        refined = number_multisets(union.colours, target, number_tuples(union.colours[source], union.edge_colours))
        if count_of(refined) == count_of(number_tuples(union.colours)):
            break
        union = replace(union, colours=refined)
        classes[active] = count_of(classes) + number_multisets(classes[active], union.graph, refined)
    return classes


def _pair_test(union: _Union, depth: int | None) -> np.ndarray:
    classes = np.zeros(len(union.sizes), np.int64)
    for size in np.unique(union.sizes):
        members = union.sizes == size
        number = int(members.sum())
        within = np.zeros(number, np.int64)
        if number > 1 and size > 0:
            if size > MAX_3WL_NODES:
                raise HolderError(f"3-WL takes graphs of up to {MAX_3WL_NODES:,} nodes, not {size:,}. Use 1-WL.")
            what = f"3-WL on {number:,} graphs of {size:,} nodes"
            require_memory(_BYTES_A_PAIR * number * float(size) ** 2, what, "Compare fewer at a time, or use 1-WL.")
            within = _refine_pairs(_pair_colours(union.select(members), size), depth)
        classes[members] = count_of(classes) + within
    return classes


def _pair_colours(union: _Union, size: int) -> np.ndarray:
    """[graphs, n, n]: whether i = j, the colours of both nodes, and the edges between them in both directions."""
    source, target = union.edges
    shape = (len(union.sizes), size, size)
    cells = np.zeros(np.prod(shape), np.int64)
    links = number_multisets(cells, source * size + target % size, union.edge_colours).reshape(shape)
    half = number_tuples(links, np.broadcast_to(union.colours.reshape(-1, size, 1), shape))
    return number_tuples(half, half.transpose(0, 2, 1), np.broadcast_to(np.eye(size, dtype=np.int64), shape))


def _refine_pairs(colours: np.ndarray, depth: int | None) -> np.ndarray:
    """Classes of graphs of one size, from their pair colours [graphs, n, n].

    A round is one matrix product: Σ_k f(c[i, k])·g(c[k, j]) with random integers f and g is a fingerprint of the
    multiset. Different fingerprints prove different multisets. Equal ones are confirmed by sorting where the answer
    depends on them, which without a depth is only in the last round.
    """
    rng = np.random.default_rng(0)
    classes = number_rows(np.sort(colours.reshape(len(colours), -1)))
    active = np.arange(len(classes))
    for _ in _rounds(depth):
        shared = _shared(classes[active])
        if not shared.any():
            break
        active = active[shared]
        refined = colours = number_tuples(colours[shared])
        while True:
            f, g = rng.integers(_FINGERPRINT_RANGE, size=(2, count_of(colours))).astype(np.float64)
            refined = number_tuples(refined, f[colours] @ g[colours])
            stable = count_of(refined) == count_of(colours)
            if (depth is None and not stable) or _confirmed(colours, refined):
                break
        if stable:
            break
        colours = refined
        classes[active] = count_of(classes) + number_rows(np.sort(colours.reshape(len(colours), -1)))
    return classes


def _confirmed(colours: np.ndarray, refined: np.ndarray) -> bool:
    """Whether all pairs with one refined colour have the same multiset of (c[i, k], c[k, j])."""
    size, base = colours.shape[-1], count_of(colours)
    colours = colours.astype(np.int32 if base**2 < 2**31 else np.int64)
    rows, columns = (colours * base).reshape(-1, size), colours.transpose(0, 2, 1).reshape(-1, size)
    order = refined.argsort(axis=None)
    step = 2**18 // size
    for start in range(0, len(order), step):
        cells = order[start : start + step + 1]
        multisets = np.sort(rows[cells // size] + columns[cells // size**2 * size + cells % size])
        if ((multisets[1:] != multisets[:-1]).any(axis=1) & (np.diff(refined.flat[cells]) == 0)).any():
            return False
    return True


def _shared(classes: np.ndarray) -> np.ndarray:
    return np.bincount(classes)[classes] > 1
