"""Steps of annealing, which exchange the partners of two nodes."""

import numpy as np

from holder.alignment.kernels.neighbours import Neighbours
from holder.kernels.numba.runtime import inlined, kernel


@kernel
def swap_partners(
    a: Neighbours,
    b: Neighbours,
    linked: np.ndarray,
    mapping: np.ndarray,
    inverse: np.ndarray,
    draws: np.ndarray,
    least_gains: np.ndarray,
) -> int:
    """Change the permutation `mapping` and its `inverse` in place, and return the change in the edges kept.

    `linked` is B's adjacency matrix, as bytes. A row of `draws`, in [0, 1), picks a node, a neighbour of it, and a
    neighbour of that one's partner. This becomes the node's partner, if the gain is at least that step's least gain.
    """
    change = 0
    for step in range(len(draws)):
        node = int(draws[step, 0] * len(mapping))
        if a.ptr[node] == a.ptr[node + 1]:
            continue
        anchor = mapping[_pick(a, node, draws[step, 1])]
        if b.ptr[anchor] == b.ptr[anchor + 1]:
            continue
        old, new = mapping[node], _pick(b, anchor, draws[step, 2])
        if new == old:
            continue
        rival = inverse[new]
        gain = _gain(a, linked, mapping, node, rival) + _gain(a, linked, mapping, rival, node)
        if gain >= least_gains[step]:
            mapping[node], mapping[rival] = new, old
            inverse[new], inverse[old] = node, rival
            change += gain
    return change


@inlined
def _pick(graph: Neighbours, node: int, draw: float) -> int:
    return graph.end[graph.ptr[node] + int(draw * (graph.ptr[node + 1] - graph.ptr[node]))]


@inlined
def _gain(a: Neighbours, linked: np.ndarray, mapping: np.ndarray, node: int, rival: int) -> int:
    """How many more of the node's edges are kept once it has the rival's partner. An edge between them stays as is."""
    old, new, gain = linked[mapping[node]], linked[mapping[rival]], np.intp(0)
    for edge in range(a.ptr[node], a.ptr[node + 1]):
        neighbour = np.uintp(a.end[np.uintp(edge)])
        if neighbour != rival:
            partner = np.uintp(mapping[neighbour])
            gain += np.intp(new[partner]) - np.intp(old[partner])
    return int(gain)
