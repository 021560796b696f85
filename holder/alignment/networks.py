"""Align two of the user's graphs, which may differ in size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from holder.alignment.decoding import UNMATCHED, count_edges, decode, kept_edges
from holder.alignment.faq import BASELINES, refine
from holder.alignment.isomorphism import find_isomorphism
from holder.data.user.readers.network import Network
from holder.distances.wl import wl_colours
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

METHODS = ("auto", *BASELINES)
MAX_NODES = 5000
COLUMNS = ("source", "target", "degree", "edges_kept", "ambiguous", "source_lookalikes", "target_lookalikes")
_ALL_STARTS_NODES = 500  # up to this size, "auto" can afford every start
_MATRICES = 16  # n × n float64 matrices that are alive at once


@dataclass(frozen=True)
class Alignment:
    """A one-to-one mapping in which every node of the smaller graph has a partner."""

    source: Network
    target: Network
    mapping: np.ndarray  # [source nodes]: the target node of each, or UNMATCHED
    kept: np.ndarray  # [source nodes]: how many of each node's edges map to edges of the target
    method: str  # what found the mapping

    @property
    def edges_kept(self) -> int:
        return int(self.kept.sum()) // 2

    def rows(self) -> list[dict[str, Any]]:
        """One row of COLUMNS for each source node.

        A node's lookalikes are the other nodes of its graph that 1-WL cannot tell from it. A match is ambiguous if
        either end has one.
        """
        degrees = np.bincount(self.source.edges.ravel(), minlength=len(self.mapping))
        own, other = lookalikes(self.source), lookalikes(self.target)
        rows = []
        for node, (name, partner) in enumerate(zip(self.source.names, self.mapping, strict=True)):
            matched = partner != UNMATCHED
            values = (
                name,
                self.target.names[partner] if matched else None,
                int(degrees[node]),
                int(self.kept[node]),
                bool(own[node] or (matched and other[partner])),
                int(own[node]),
                int(other[partner]) if matched else None,
            )
            rows.append(dict(zip(COLUMNS, values, strict=True)))
        return rows


def lookalikes(network: Network) -> np.ndarray:
    """[nodes]: how many other nodes have the same 1-WL colour."""
    colours = wl_colours(both_directions(network), np.zeros(len(network.names), np.int64))
    return np.bincount(colours)[colours] - 1


def both_directions(network: Network) -> np.ndarray:
    return np.hstack([network.edges, network.edges[::-1]])


def check_size(source: Network, target: Network) -> int:
    """The larger node count, if it is within the limits."""
    n = max(len(source.names), len(target.names))
    way_out = "Align a part of the graphs, such as a component or a k-core."
    if n > MAX_NODES:
        raise HolderError(f"Alignment takes n³ time, so it is limited to {MAX_NODES:,} nodes, not {n:,}. {way_out}")
    require_memory(8.0 * _MATRICES * n * n, f"Aligning graphs of {n:,} nodes", way_out)
    return n


def align_networks(
    source: Network, target: Network, *, method: str = "auto", scores: np.ndarray | None = None
) -> Alignment:
    """Map the source's nodes to the target's so that many edges are kept. Names play no part.

    With a model's `scores` [source nodes, target nodes], FAQ refines their best assignment. Otherwise `method` names
    FAQ's start. "auto" looks for an isomorphism, then starts from degree profiles, then on small graphs from the other
    starts too, and keeps the best.
    """
    check_choice("method", method, METHODS)
    n, sizes = check_size(source, target), (len(source.names), len(target.names))
    a, b = _padded_adjacency(source, n), _padded_adjacency(target, n)
    if scores is None:
        candidates = _untrained(a, b, method)
    elif method != "auto":
        raise HolderError(f"A model and the method {method!r} are two ways to start. Give only one of them.")
    else:
        candidates = iter([("model", refine(a, b, decode(np.pad(scores, [(0, n - size) for size in sizes]))))])
    found = []
    for name, mapping in candidates:
        kept = kept_edges(a, b, mapping).sum(1)[: sizes[0]]
        found.append(
            Alignment(source, target, np.where(mapping < sizes[1], mapping, UNMATCHED)[: sizes[0]], kept, name)
        )
        if found[-1].edges_kept == min(count_edges(a), count_edges(b)):
            break
    return max(found, key=lambda alignment: alignment.edges_kept)


def _untrained(a: np.ndarray, b: np.ndarray, method: str) -> Iterator[tuple[str, np.ndarray]]:
    names = [method]
    if method == "auto":
        if (exact := find_isomorphism(a, b)) is not None:
            yield "isomorphism", exact
        names = list(BASELINES) if len(a) <= _ALL_STARTS_NODES else ["degree_profiles"]
    for name in names:
        yield name, BASELINES[name](a, b)


def _padded_adjacency(network: Network, n: int) -> np.ndarray:
    """The smaller graph gets isolated nodes. A node that is matched to one of them has no partner."""
    adjacency = np.zeros((n, n))
    adjacency[tuple(both_directions(network))] = 1
    return adjacency
