"""Align two of the user's graphs, which may differ in size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from holder.alignment.assignment import assign
from holder.alignment.clock import Clock
from holder.alignment.decoding import kept_edges
from holder.alignment.limits import check_method, check_size
from holder.alignment.pair import Pair
from holder.alignment.search import Announce, improve, search
from holder.data.sources.pairs import rewire
from holder.data.user.readers.network import Network
from holder.distances.wl import wl_colours

COLUMNS = ("source", "target", "degree", "edges_kept", "ambiguous", "source_lookalikes", "target_lookalikes")
UNMATCHED = -1
_ORDER_SEED = 2_654_435_761  # not a usual seed, whose shuffle might undo the user's own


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


def align_networks(
    source: Network,
    target: Network,
    *,
    method: str = "auto",
    scores: np.ndarray | None = None,
    clock: Clock | None = None,
    announce: Announce | None = None,
) -> Alignment:
    """Map the source's nodes to the target's so that many edges are kept.

    Names play no part. The target is searched in a shuffled order, so that ties do not favour nodes in the same place.

    The search starts from the best assignment of a model's `scores` [source nodes, target nodes], or else as `method`
    says: see `search`. `clock` limits its time and reports its progress.
    """
    check_method(method, with_model=scores is not None)
    n, sizes = check_size(source, target, method), (len(source.names), len(target.names))
    a, b = _padded_adjacency(source, n), _padded_adjacency(target, n)
    order = np.random.default_rng(_ORDER_SEED).permutation(n)
    pair, clock = Pair(a, b[np.ix_(order, order)]), clock or Clock()
    if scores is None:
        name, mapping = search(pair, method, clock, announce)
    else:
        scores = np.pad(scores, [(0, n - size) for size in sizes])[:, order]
        name, mapping = "model", improve(pair, assign(scores, clock), clock)
    mapping = order[mapping]
    kept = kept_edges(a, b, mapping).sum(1)[: sizes[0]]
    return Alignment(source, target, np.where(mapping < sizes[1], mapping, UNMATCHED)[: sizes[0]], kept, name)


def rewired(network: Network, seed: int = 0) -> Network:
    """A random graph in which each node has the degree that it has in `network`."""
    adjacency = _padded_adjacency(network, len(network.names))
    rewire(adjacency, np.random.default_rng(seed))
    return Network(network.names, np.stack(np.triu(adjacency).nonzero()))


def _padded_adjacency(network: Network, n: int) -> np.ndarray:
    """The smaller graph gets isolated nodes. A node that is matched to one of them has no partner."""
    adjacency = np.zeros((n, n), bool)
    adjacency[tuple(both_directions(network))] = True
    return adjacency
