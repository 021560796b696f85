"""The compiled core of the Tree Mover's Distance: serial kernels that release the GIL.

A table holds the distances between trees of one depth. Tables of small depth are shared by all pairs of graphs, with
a row for each kind of tree in the whole forest. Deeper ones are filled again for each pair, with a row for each slot.
"""

from typing import NamedTuple

import numpy as np

from holder.distances.forest import Features, Forest, Lists
from holder.kernels.numba.runtime import inlined, kernel


class Scratch(NamedTuple):
    """Room for matching up to n trees with as many."""

    cost: np.ndarray  # [n · n]
    nodes: np.ndarray  # [2, n], int64: the places on each side that are left to match
    reals: np.ndarray  # [3, n]: the solver's potentials and path lengths
    links: np.ndarray  # [4, n], int64: the solver's matching and paths

    @classmethod
    def of(cls, n: int) -> "Scratch":
        return cls(np.empty(n * n), np.empty((2, n), np.int64), np.empty((3, n)), np.empty((4, n), np.int64))


@kernel
def _assign(cost: np.ndarray, rows: int, columns: int, reals: np.ndarray, links: np.ndarray) -> None:
    """A cheapest assignment for rows ≤ columns, by shortest augmenting paths.

    links[0] gets each row's column, and links[1] each column's row, or −1.
    """
    column_of, row_of, came_from, unseen = links[0], links[1], links[2], links[3]
    row_price, column_price, length = reals[0], reals[1], reals[2]
    for j in range(columns):
        row_of[j] = -1
        column_price[j] = 0.0
    for start in range(rows):
        for j in range(columns):
            unseen[j] = j
            length[j] = np.inf
        row_price[start] = 0.0
        i, j, left, reach = start, 0, columns, 0.0
        while i >= 0:
            best, lowest, base = 0, np.inf, reach - row_price[i]
            for place in range(left):
                j = unseen[place]
                through = base + cost[i * columns + j] - column_price[j]
                if through < length[j]:
                    length[j] = through
                    came_from[j] = i
                if length[j] < lowest or (length[j] == lowest and row_of[j] < 0):
                    best, lowest = place, length[j]
            left -= 1
            j = unseen[best]
            unseen[best], unseen[left] = unseen[left], j
            i, reach = row_of[j], lowest
        row_price[start] += reach
        for place in range(left + 1, columns):
            seen = unseen[place]
            row_price[row_of[seen]] += reach - length[seen]
            column_price[seen] -= reach - length[seen]
        while i != start:
            i = came_from[j]
            row_of[j] = i
            column_of[i], j = j, column_of[i]


@inlined
def _feature_distance(features: Features, a: int, b: int) -> float:
    if len(features.table):
        return features.table[a, b]
    rows, p, total = features.rows, features.p, 0.0
    for c in range(features.categories):
        if rows[a, c] != rows[b, c]:
            total = 1.0 if p == np.inf else total + 2.0  # two one-hot vectors differ by 1 in two places
    for c in range(features.categories, rows.shape[1]):
        gap = abs(rows[a, c] - rows[b, c])
        if p == np.inf:
            total = max(total, gap)
        else:
            total += gap * gap if p == 2 else gap if p == 1 else gap**p
    return np.sqrt(total) if p == 2 else total if p == 1 or p == np.inf else total ** (1 / p)


@kernel
def fill_features(features: Features, out: np.ndarray) -> None:
    """out[a, b] = the distance between the features a and b."""
    for a in range(len(out)):
        for b in range(a + 1):
            out[a, b] = out[b, a] = _feature_distance(features, a, b)


@inlined
def _cost(
    a: int, b: int, node: np.ndarray, edge: np.ndarray, edges: Features, table: np.ndarray, index: np.ndarray
) -> float:
    """The cost of matching the places a and b of some lists: the distance of their trees, plus that of their edges."""
    trees = table[index[node[a]], index[node[b]]]
    if len(edges.rows) < 2:
        return trees
    return trees + _feature_distance(edges, edge[a], edge[b])


@inlined
def _transport(
    lists: Lists,
    k: int,
    first: int,
    second: int,
    edges: Features,
    table: np.ndarray,
    index: np.ndarray,
    scratch: Scratch,
) -> float:
    """The padded Wasserstein distance between the lists `first` and `second` at depth k.

    The trees at the nodes u and v are table[index[u], index[v]] apart. Swapping the lists changes no bit of the result.
    """
    cost, places, reals, links = scratch
    node, edge, kind, mass = lists.node[k], lists.edge[k], lists.kind[k], lists.mass[k]
    # By the triangle inequality, some optimal plan matches equal trees with each other.
    i, i_end, j, j_end = lists.ptr[first], lists.ptr[first + 1], lists.ptr[second], lists.ptr[second + 1]
    left = right = 0
    while i < i_end or j < j_end:
        if j == j_end or (i < i_end and kind[i] < kind[j]):
            places[0, left] = i
            i, left = i + 1, left + 1
        elif i == i_end or kind[j] < kind[i]:
            places[1, right] = j
            j, right = j + 1, right + 1
        else:
            i, j = i + 1, j + 1
    if left == 1 and right == 1:
        return _cost(places[0, 0], places[1, 0], node, edge, edges, table, index)

    # The shorter side gives the rows. A column that stays free goes to a blank, so matching it saves its mass.
    short = 1 if right < left or (right == left > 0 and kind[places[1, 0]] < kind[places[0, 0]]) else 0
    rows, columns = min(left, right), max(left, right)
    for j in range(columns):
        v = places[1 - short, j]
        saved = mass[v] if rows < columns else 0.0
        for i in range(rows):
            u = places[short, i]
            cost[i * columns + j] = _cost(v if short else u, u if short else v, node, edge, edges, table, index) - saved
    if rows <= 2 and columns <= 4:  # most neighbourhoods of a molecule: try every assignment
        one, two, lowest = 0, -1, np.inf
        for i in range(columns if rows else 0):
            for j in range(columns if rows == 2 else 1):
                tried = cost[i] if rows == 1 else np.inf if i == j else cost[i] + cost[columns + j]
                if tried < lowest:
                    one, two, lowest = i, j, tried
        for j in range(columns):
            links[1, j] = 0 if rows and j == one else 1 if rows == 2 and j == two else -1
    else:
        _assign(cost, rows, columns, reals, links)
    total = 0.0  # from the table, not from `cost`, where small distances were rounded against large masses
    for j in range(columns):
        v = places[1 - short, j]
        if links[1, j] < 0:
            total += mass[v]
        else:
            u = places[short, links[1, j]]
            total += _cost(v if short else u, u if short else v, node, edge, edges, table, index)
    return total


@kernel
def fill_table(
    forest: Forest,
    k: int,
    first: np.ndarray,
    second: np.ndarray,
    below: np.ndarray,
    index: np.ndarray,
    out: np.ndarray,
    scratch: Scratch,
) -> None:
    """out[i, j] = the distance between the trees of depth k at the nodes first[i] and second[j].

    `below` is the table of depth k − 1, which `index` [N] leads into.
    """
    feature, kind, weight = forest.kind[0], forest.kind[k], forest.weights[k]
    for i, u in enumerate(first):
        for j, v in enumerate(second):
            out[i, j] = 0.0 if kind[u] == kind[v] else _feature_distance(forest.nodes, feature[u], feature[v])
    if k == 0:
        return
    for i, u in enumerate(first):
        for j, v in enumerate(second):
            out[i, j] += weight * _transport(forest.children, k - 1, u, v, forest.edges, below, index, scratch)


@kernel
def compare_graphs(
    forest: Forest,
    first: np.ndarray,
    second: np.ndarray,
    shared: np.ndarray,
    shared_depth: int,
    tables: np.ndarray,
    kinds: np.ndarray,
    out: np.ndarray,
    scratch: Scratch,
) -> None:
    """out[i] = the TMD between the graphs first[i] and second[i].

    `shared` is the table of depth `shared_depth`, which is −1 if there is none. `tables` [2, s, s] and `kinds` [2, s]
    are room for graphs of up to s slots.
    """
    depth, ptr, edges = len(forest.weights) - 1, forest.members.ptr, forest.edges
    no_edges = Features(edges.rows[:0], 0, edges.p, edges.mass, edges.table)  # a root has no parent
    for pair in range(len(out)):
        g, h = first[pair], second[pair]
        table, index = shared, forest.kind[max(shared_depth, 0)]
        for k in range(shared_depth + 1, depth + 1):
            members, slot = forest.members.node[k], forest.slot[k]
            rows = columns = 0
            for node in members[ptr[g] : ptr[g + 1]]:
                kinds[0, slot[node]], rows = node, slot[node] + 1
            for node in members[ptr[h] : ptr[h + 1]]:
                kinds[1, slot[node]], columns = node, slot[node] + 1
            fill_table(forest, k, kinds[0, :rows], kinds[1, :columns], table, index, tables[k % 2], scratch)
            table, index = tables[k % 2], slot
        out[pair] = _transport(forest.members, depth, g, h, no_edges, table, index, scratch)
