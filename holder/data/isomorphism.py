"""Which graphs of a store are isomorphic, with equal features and extras on their nodes and edges.

Colour refinement (1-WL) gives each graph a hash. Where it leaves nodes tied, each of them is marked in turn and the
colours are refined again, which tells regular graphs apart. Stored models hold these hashes, so they never change.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from torch import Tensor

from holder.data.store import GraphStore

MAX_ROUNDS = 100
MAX_MARKING = 1_000_000  # tied nodes × (nodes + edges); a larger graph is hashed by refinement alone
MAX_SEARCH = 10_000_000  # tries × (nodes + edges), in the search for one graph's isomorphisms


class _Coloured(NamedTuple):
    nodes: np.ndarray  # a colour for each
    edges: np.ndarray
    source: np.ndarray  # counted from the graph's first node
    target: np.ndarray


def graph_hashes(store: GraphStore) -> np.ndarray:
    """int64 [graphs]. Isomorphic graphs have one hash; so do a few others, such as strongly regular ones."""
    return _hashes(*_coloured(store))


def node_hashes(store: GraphStore) -> np.ndarray:
    """int64 [nodes]. Nodes have one hash if refinement tells neither them nor their graphs apart."""
    arrays = _coloured(store)
    graphs = (_graph(*arrays, number) for number in range(len(store)))
    colours = (_refined(graph, graph.nodes, np.int64(-1)) for graph in graphs)
    return np.concatenate([own ^ _mix(own.sum()) for own in colours])


def first_isomorphic(store: GraphStore) -> np.ndarray:
    """For each graph, the first that is isomorphic to it. Past MAX_SEARCH, all with its hash count as isomorphic."""
    arrays = _coloured(store)
    hashes = _hashes(*arrays)
    order = np.argsort(hashes, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(hashes[order])) + 1, len(order))
    return _firsts(*arrays, order, ends)


def _coloured(store: GraphStore) -> tuple[_Coloured, np.ndarray, np.ndarray]:
    def colours(features: Tensor) -> np.ndarray:
        values = features[..., None].flatten(1).numpy()
        if values.dtype.kind == "f":
            values = (values + 0).astype(np.float32, copy=False).view(np.int32)  # adding turns -0 into 0
        return _row_colours(np.ascontiguousarray(values, np.int32))

    source, target = store.state()["edge_index"].contiguous().numpy()
    edges = np.zeros(len(source), np.int64) if store.edge_attr is None else colours(store.edge_attr)
    found = {"node": colours(store.x), "edge": edges}
    for name, values in store.extras.items():
        if (level := store.levels[name]) in found:  # one on the whole graph may be no more than its number
            found[level] = 31 * found[level] + colours(values)
    return _Coloured(found["node"], found["edge"], source, target), store.node_ptr.numpy(), store.edge_ptr.numpy()


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(function)


@_compiled
def _mix(value: int) -> Any:
    """SplitMix64."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))


@_compiled
def _row_colours(rows: np.ndarray) -> np.ndarray:
    colours = np.zeros(len(rows), np.int64)
    for row in range(len(rows)):
        for value in rows[row]:
            colours[row] = _mix(colours[row] + value)
    return colours


@_compiled
def _graph(store: _Coloured, node_ptr: np.ndarray, edge_ptr: np.ndarray, number: int) -> _Coloured:
    nodes, edges = slice(node_ptr[number], node_ptr[number + 1]), slice(edge_ptr[number], edge_ptr[number + 1])
    return _Coloured(store.nodes[nodes], store.edges[edges], store.source[edges], store.target[edges])


@_compiled
def _ties(colours: np.ndarray) -> tuple[np.ndarray, int]:
    """Whether each node shares its colour, and the number of colours. It fills a hash table, as sorting is slower."""
    table, tied, count = np.zeros(2 * len(colours) + 1, np.int64), np.zeros(len(colours), np.bool_), 0
    for node in range(len(colours)):
        slot = colours[node] % len(table)
        while table[slot] and colours[table[slot] - 1] != colours[node]:
            slot = (slot + 1) % len(table)
        if table[slot]:
            tied[node] = tied[table[slot] - 1] = True
        else:
            table[slot], count = node + 1, count + 1
    return tied, count


@_compiled
def _refined(graph: _Coloured, colours: np.ndarray, marked: int) -> np.ndarray:
    """The stable colours, after the node `marked`, unless it is -1, got one of its own."""
    colours = colours.copy()
    if marked >= 0:
        colours[marked] = _mix(~colours[marked])
    count = _ties(colours)[1]
    for _ in range(MAX_ROUNDS):
        heard = np.zeros(len(colours), np.int64)
        for edge in range(len(graph.edges)):
            source, target = graph.source[edge], graph.target[edge]
            heard[target] += _mix(colours[source] + 3 * graph.edges[edge] + 1)
            heard[source] += _mix(colours[target] + 5 * graph.edges[edge] + 2)
        for node in range(len(colours)):
            colours[node] = _mix(_mix(colours[node]) + heard[node])
        before, count = count, _ties(colours)[1]
        if count == before:
            break
    return colours


@_compiled
def _hashes(store: _Coloured, node_ptr: np.ndarray, edge_ptr: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(node_ptr) - 1, np.int64)
    for number in range(len(hashes)):
        graph = _graph(store, node_ptr, edge_ptr, number)
        colours = _refined(graph, graph.nodes, np.int64(-1))
        tied, hashes[number] = _ties(colours)[0], colours.sum()
        if tied.sum() * (len(colours) + len(graph.edges)) <= MAX_MARKING:
            for node in range(len(colours)):
                if tied[node]:
                    hashes[number] += _mix(_refined(graph, colours, node).sum())
    return hashes


@_compiled
def _search(one: _Coloured, other: _Coloured, budget: int) -> tuple[bool, int]:
    """Whether they are isomorphic, and the budget that is left. It pairs off tied nodes, and backtracks."""
    waiting: list[Any] = [(one.nodes, np.int64(-1), other.nodes, np.int64(-1))]
    while len(waiting) and budget > 0:
        ours, node, theirs, partner = waiting.pop()
        ours, theirs = _refined(one, ours, node), _refined(other, theirs, partner)
        budget -= len(ours) + len(one.edges)
        if ours.sum() == theirs.sum():
            tied, count = _ties(ours)
            if count == len(ours):
                return True, budget
            node = int(tied.argmax())
            for partner in range(len(theirs)):
                if theirs[partner] == ours[node]:
                    waiting.append((ours, node, theirs, partner))
    return False, budget


@_compiled
def _firsts(store: _Coloured, node_ptr: np.ndarray, edge_ptr: np.ndarray, order: np.ndarray, ends: np.ndarray) -> Any:
    """`order` lists the graphs by hash, and the graphs of each hash stop at one of `ends`."""
    firsts, start = np.arange(len(order)), 0
    for end in ends:
        members, start = order[start:end], end
        distinct, budget = [members[0]], MAX_SEARCH
        for number in members[1:]:
            graph, found, budget = _graph(store, node_ptr, edge_ptr, number), False, MAX_SEARCH
            for first in distinct:
                found, budget = _search(graph, _graph(store, node_ptr, edge_ptr, first), budget)
                if found:
                    firsts[number] = first
                    break
            if budget <= 0:
                for member in members:
                    firsts[member] = members[0]
                break
            if not found:
                distinct.append(number)
    return firsts
