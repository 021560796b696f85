"""One round of belief propagation: for every pair of nodes, a sum over the matchings of their edges.

For a node i of A and a node i′ of B, the edges e = (i → j) and f = (i′ → j′) have the weight

    W[e, f] = reward·o/(1 + o),    o = odds[j, j′]·ratios[reverse e, reverse f]

and Z(W) is the sum, over all partial matchings of rows with columns, of the product of the matched weights. A round
gives log Z for each pair of nodes, and new ratios Z(W without row e and column f)/Z(W) for each pair of edges.

With degrees d ≥ d′, the exact sums take about 1.5·d·d′·2^d′ products. If d′ is above EXACT_DEGREE, the Bethe
approximation takes their place, at 2·BETHE_PASSES divisions for each ratio. So the time of a round is at most a
constant times the number of pairs of edges, whatever the degrees.
"""

import math
from typing import NamedTuple

import numpy as np

from holder.alignment.kernels.neighbours import Neighbours
from holder.kernels.numba.lanes import WIDTH, floats, get, put
from holder.kernels.numba.runtime import aligned_zeros, inlined, kernel

EXACT_DEGREE = 7
BETHE_PASSES = 8


class Round(NamedTuple):
    ratios: np.ndarray  # float32 [edges of A, edges of B]
    log_sums: np.ndarray  # [nodes of A, nodes of B]: log Z


class _Scratch(NamedTuple):
    """The first four hold WIDTH pairs of nodes side by side. The others hold one pair, as a flat matrix."""

    weights: np.ndarray
    minors: np.ndarray
    before: np.ndarray
    after: np.ndarray
    flat: np.ndarray
    from_rows: np.ndarray
    from_columns: np.ndarray
    column_sums: np.ndarray


def matching_round(a: Neighbours, b: Neighbours, ratios: np.ndarray, odds: np.ndarray, reward: float) -> Round:
    """The round that follows `ratios`."""
    if ratios.shape != (len(a.end), len(b.end)) or odds.shape != (len(a.ptr) - 1, len(b.ptr) - 1):
        raise ValueError("The messages do not fit the graphs.")
    fewer, more = sorted(int(graph.degrees.max(initial=0)) for graph in (a, b))
    exact = min(fewer, EXACT_DEGREE)
    rows = (more * exact, more * exact, 2**exact, (more + 1) * 2**exact)
    scratch = _Scratch(
        *(aligned_zeros((count, WIDTH), np.float64) for count in rows),
        *(np.empty(count) for count in (more * fewer, more * fewer, more * fewer, more)),
    )
    out = Round(np.empty(ratios.shape, np.float32), np.zeros(odds.shape))
    _round(a, b, np.argsort(b.degrees, kind="stable"), ratios, odds, float(reward), out, scratch)
    return out


@kernel
def _round(
    a: Neighbours,
    b: Neighbours,
    by_degree: np.ndarray,
    ratios: np.ndarray,
    odds: np.ndarray,
    reward: float,
    out: Round,
    scratch: _Scratch,
) -> None:
    """Each node of A meets up to WIDTH nodes of B at once. They have one degree, so their sums take the same steps."""
    for node in range(len(odds)):
        degree = a.ptr[node + 1] - a.ptr[node]
        first = 0
        while first < len(by_degree):
            other_degree = _degree(b, by_degree[first])
            last = first + 1
            while last < min(first + WIDTH, len(by_degree)) and _degree(b, by_degree[last]) == other_degree:
                last += 1
            if min(degree, other_degree) > EXACT_DEGREE:
                for place in range(first, last):
                    _approximate_pair(a, b, node, by_degree[place], ratios, odds, reward, out, scratch)
            elif min(degree, other_degree) > 0:
                _exact_pairs(a, b, node, by_degree[first:last], ratios, odds, reward, out, scratch)
            first = last


@inlined
def _degree(graph: Neighbours, node: int) -> int:
    return graph.ptr[node + 1] - graph.ptr[node]


@inlined
def _weight(a: Neighbours, b: Neighbours, e: int, f: int, ratios: np.ndarray, odds: np.ndarray, reward: float) -> float:
    cavity = odds[np.uintp(a.end[e]), np.uintp(b.end[f])] * ratios[np.uintp(a.reverse[e]), np.uintp(b.reverse[f])]
    return reward * cavity / (1 + cavity)


@inlined
def _exact_pairs(
    a: Neighbours,
    b: Neighbours,
    node: int,
    others: np.ndarray,
    ratios: np.ndarray,
    odds: np.ndarray,
    reward: float,
    out: Round,
    scratch: _Scratch,
) -> None:
    degree, other_degree = _degree(a, node), _degree(b, others[0])
    # The node with fewer edges gives the columns, since the sums run over all sets of columns.
    rows, columns = max(degree, other_degree), min(degree, other_degree)
    stride, other_stride = (columns, 1) if degree >= other_degree else (1, columns)
    weights, minors = scratch.weights, scratch.minors
    for e in range(degree):
        for lane, other in enumerate(others):
            for f in range(other_degree):
                weight = _weight(a, b, a.ptr[node] + e, b.ptr[other] + f, ratios, odds, reward)
                weights[np.uintp(e * stride + f * other_stride), lane] = weight
    _minors(weights, rows, columns, scratch.before, scratch.after, minors)
    for lane, other in enumerate(others):
        total = scratch.after[0, lane]
        inverse = 1 / total
        for e in range(degree):
            for f in range(other_degree):
                cell = np.uintp(e * stride + f * other_stride)
                ratio = minors[cell, lane] * inverse
                out.ratios[np.uintp(a.ptr[node] + e), np.uintp(b.ptr[other] + f)] = ratio
        out.log_sums[node, other] = math.log(total)


@inlined
def _minors(
    weights: np.ndarray, rows: int, columns: int, before: np.ndarray, after: np.ndarray, minors: np.ndarray
) -> None:
    """Z without each row and column, into `minors`, and Z itself, into after[0]. A set of columns is a bit mask.

    after[row·sets + S] sums the matchings of the rows from `row` on that avoid S. In turn for each row, before[S] sums
    the matchings of the earlier rows that use exactly S.
    """
    sets = 1 << columns
    for used in range(sets):
        put(after, rows * sets + used, 0, floats(1, after))
        put(before, used, 0, floats(0, before))
    for row in range(rows - 1, -1, -1):
        here, below = row * sets, (row + 1) * sets
        for used in range(sets):
            put(after, here + used, 0, get(after, below + used, 0))
        for column in range(columns):
            weight, bit, used = get(weights, row * columns + column, 0), 1 << column, 0
            while used < sets:
                put(after, here + used, 0, get(after, here + used, 0) + weight * get(after, below + used + bit, 0))
                used = _next_without(used, bit)
    put(before, 0, 0, floats(1, before))
    for row in range(rows):
        below = (row + 1) * sets
        for column in range(columns):
            minor, bit, used = floats(0, before), 1 << column, 0
            while used < sets:
                minor = minor + get(before, used, 0) * get(after, below + used + bit, 0)
                used = _next_without(used, bit)
            put(minors, row * columns + column, 0, minor)
        # This row's part of `after` has now been read for the last time, so it can hold the old `before`.
        for used in range(sets):
            put(after, below + used, 0, get(before, used, 0))
        for column in range(columns):
            weight, bit, used = get(weights, row * columns + column, 0), 1 << column, 0
            while used < sets:
                put(before, used + bit, 0, get(before, used + bit, 0) + weight * get(after, below + used, 0))
                used = _next_without(used, bit)


@inlined
def _next_without(used: int, bit: int) -> int:
    """The next larger number in which `bit` is not set."""
    return ((used | bit) + 1) & ~bit


@inlined
def _approximate_pair(
    a: Neighbours,
    b: Neighbours,
    node: int,
    other: int,
    ratios: np.ndarray,
    odds: np.ndarray,
    reward: float,
    out: Round,
    scratch: _Scratch,
) -> None:
    """The formulas are those of `bethe_sums` in tests/alignment/reference.py."""
    rows, columns = _degree(a, node), _degree(b, other)
    weights, from_rows, from_columns, sums = scratch.flat, scratch.from_rows, scratch.from_columns, scratch.column_sums
    for e in range(rows):
        for f in range(columns):
            weights[e * columns + f] = _weight(a, b, a.ptr[node] + e, b.ptr[other] + f, ratios, odds, reward)
            from_columns[e * columns + f] = 1
    for _ in range(BETHE_PASSES):
        sums[:columns] = 1
        for e in range(rows):
            w, x, y = weights[e * columns :], from_rows[e * columns :], from_columns[e * columns :]
            row_sum = 1.0
            for f in range(columns):
                row_sum += w[f] * y[f]
            for f in range(columns):
                x[f] = 1 / (row_sum - w[f] * y[f])
                sums[f] += w[f] * x[f]
        for e in range(rows):
            w, x, y = weights[e * columns :], from_rows[e * columns :], from_columns[e * columns :]
            for f in range(columns):
                y[f] = 1 / (sums[f] - w[f] * x[f])
    log_sum = 0.0
    for e in range(rows):
        w, x, y = weights[e * columns :], from_rows[e * columns :], from_columns[e * columns :]
        row_sum = 1.0
        for f in range(columns):
            row_sum += w[f] * y[f]
            both = 1 + w[f] * x[f] * y[f]
            out.ratios[a.ptr[node] + e, b.ptr[other] + f] = x[f] * y[f] / both
            log_sum -= math.log(both)
        log_sum += math.log(row_sum)
    for f in range(columns):
        log_sum += math.log(sums[f])
    out.log_sums[node, other] = log_sum
