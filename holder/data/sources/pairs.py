"""Pairs for graph alignment: a random graph, and a relabelled copy with some edges changed."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.data.batch import GraphBatch
from holder.data.dataset import PARTS, GraphDataset
from holder.data.schema import Features, Task
from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

FAMILIES = ("erdos_renyi", "regular")
_CELLS_A_DRAW = 2**18
_SWAPS_AN_EDGE = 20


@dataclass(frozen=True, eq=False)
class PairStore:
    """P pairs of undirected graphs on n nodes. It cuts batches as a GraphStore does, with a pair for a graph."""

    adjacency: Tensor  # bool [2, P, n, n]: the first graphs and the second
    y: Tensor  # int64 [P, n]: node i of the first graph is node y[i] of the second
    edge_counts: Tensor  # [P], always on the CPU: the directed edges of both graphs
    max_degree: int

    @classmethod
    def from_adjacency(cls, adjacency: np.ndarray, mapping: np.ndarray) -> "PairStore":
        degrees = adjacency.sum(-1, dtype=np.int32)
        counts = torch.from_numpy(degrees.sum((0, 2), dtype=np.int64))
        return cls(torch.from_numpy(adjacency), torch.from_numpy(mapping), counts, int(degrees.max(initial=0)))

    def __len__(self) -> int:
        return len(self.y)

    @property
    def max_nodes(self) -> int:
        return self.y.shape[1]

    @property
    def nbytes(self) -> int:
        return self.adjacency.nbytes + self.y.nbytes

    def to(self, device: torch.device | str) -> "PairStore":
        return replace(self, adjacency=self.adjacency.to(device), y=self.y.to(device))

    def digest(self) -> str:
        digest = hashlib.sha256(str(tuple(self.adjacency.shape)).encode())
        digest.update(np.packbits(self.adjacency.cpu().numpy()).tobytes())
        digest.update(self.y.cpu().numpy().tobytes())
        return digest.hexdigest()

    def cut(self, indices: Tensor) -> GraphBatch:
        """2·B graphs with the feature 1: the first of each pair, then the second of each. y is the mappings [B, n]."""
        n, device = self.max_nodes, self.y.device
        graphs, on_device = 2 * len(indices), indices.to(device)
        rows = self.adjacency[:, on_device].reshape(graphs * n, n)
        target, column = torch.nonzero_static(rows, size=int(self.edge_counts[indices].sum())).T.contiguous()
        source = target - target % n + column
        ptr = torch.searchsorted(target, torch.arange(graphs * n + 1, device=device))
        # The graphs are undirected, so a node is read by the reverses of its own edges.
        reverse = rows.flatten().cumsum(0)[source * n + target % n] - 1
        edges = PreparedGraph(ptr, target, graphs * n, self.max_degree, source, ptr, reverse)
        graph = torch.arange(graphs * n, device=device) // n
        nodes = PreparedGraph(torch.arange(graphs + 1, device=device) * n, graph, graphs * n, n)
        return GraphBatch(edges, nodes, columns={"x": torch.ones(graphs * n, 1, device=device), "y": self.y[on_device]})


def alignment_pairs(
    family: str = "erdos_renyi",
    nodes: int = 50,
    density: float = 0.2,
    noise: float = 0.05,
    train: int = 20000,
    val: int = 1000,
    test: int = 1000,
    seed: int = 0,
) -> GraphDataset:
    """Erdős-Rényi graphs with edge probability p = `density`, or regular graphs of degree round(p·nodes), in pairs.

    The second graph loses each edge with probability `noise` and gains each non-edge with probability
    noise·p/(1 − p), which keeps the density. It is then relabelled at random. Each split has a random stream of its
    own, so the test pairs do not depend on `train`, and fewer pairs are the first of more.
    """
    _check(family, nodes, density, noise, min(train, val, test), seed)
    total = train + val + test
    require_memory(
        2.0 * (total + 20) * nodes**2, f"A set of {total:,} pairs of {nodes:,} nodes", "Ask for fewer pairs."
    )
    adjacency, mapping = np.empty((2, total, nodes, nodes), bool), np.empty((total, nodes), np.int64)
    split, start, step = {}, 0, max(1, _CELLS_A_DRAW // nodes**2)
    for stream, (name, count) in enumerate(zip(PARTS, (train, val, test), strict=True)):
        rng = np.random.default_rng([seed, stream])
        for at in range(start, start + count, step):
            pairs, truth = _draw(rng, family, step, nodes, density, noise)
            taken = min(step, start + count - at)
            adjacency[:, at : at + taken], mapping[at : at + taken] = pairs[:, :taken], truth[:taken]
        split[name] = torch.arange(start, start + count)
        start += count
    store: Any = PairStore.from_adjacency(adjacency, mapping)
    return GraphDataset("alignment", store, Task("alignment", "accuracy", ("node",)), Features("float", 1), split=split)


def _check(family: str, nodes: int, density: float, noise: float, fewest: int, seed: int) -> None:
    check_choice("family", family, FAMILIES)
    if nodes < 2 or fewest < 0 or seed < 0:
        raise HolderError("Alignment pairs need at least 2 nodes, and the seed and the counts cannot be negative.")
    if not 0 < density < 1:
        raise HolderError(f"The density is a probability strictly between 0 and 1, not {density}.")
    if not 0 <= noise <= (most := min(1, (1 - density) / density)):
        raise HolderError(f"At density {density} the noise must be between 0 and {most:g}, not {noise}.")
    degree = round(density * nodes)
    if family == "regular" and (not 0 < degree < nodes or degree * nodes % 2):
        raise HolderError(
            f"Density {density} asks for degree {degree} on {nodes} nodes. A regular graph needs a degree from 1 to "
            f"{nodes - 1}, and an even degree or node count. Change the density or the nodes."
        )


def _draw(
    rng: np.random.Generator, family: str, count: int, n: int, density: float, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Adjacency matrices [2, count, n, n] and the true mappings [count, n]."""
    if family == "regular":
        first = _regular_graphs(rng, count, n, round(density * n))
    else:
        first = _symmetric(rng.random((count, n, n), np.float32) < density)
    second, mapping = noisy_copies(rng, first, density, noise)
    return np.stack([first, second]), mapping


def noisy_copies(
    rng: np.random.Generator, first: np.ndarray, density: float, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Relabelled copies of the graphs [count, n, n], with noise as in `alignment_pairs`; and the true mappings."""
    count, n, _ = first.shape
    draw = rng.random((count, n, n), np.float32)
    noisy = _symmetric((first & (draw >= noise)) | (~first & (draw < noise * density / (1 - density))))
    mapping = rng.permuted(np.tile(np.arange(n), (count, 1)), axis=1)
    second = [graph[inverse][:, inverse] for graph, inverse in zip(noisy, mapping.argsort(), strict=True)]
    return np.stack(second), mapping


def _symmetric(matrices: np.ndarray) -> np.ndarray:
    upper = np.triu(matrices, 1)
    return upper | upper.swapaxes(-1, -2)


def _regular_graphs(rng: np.random.Generator, count: int, n: int, degree: int) -> np.ndarray:
    """Random edge swaps from a circulant graph. That chain tends to the uniform law on regular graphs."""
    if 2 * degree >= n:  # few swaps succeed in a dense graph, so draw its complement
        return _symmetric(~_regular_graphs(rng, count, n, n - 1 - degree))
    gap = (np.arange(n) - np.arange(n)[:, None]) % n
    circulant = _symmetric((np.minimum(gap, n - gap) <= degree // 2) | ((2 * gap == n) & (degree % 2 == 1)))
    graphs, edges = np.tile(circulant, (count, 1, 1)), np.argwhere(np.triu(circulant))
    for graph in graphs if degree else ():
        proposals = rng.integers(2 * len(edges), size=(_SWAPS_AN_EDGE * len(edges), 2), dtype=np.int32)
        _compiled_swaps()(graph, edges.copy(), proposals)
    return graphs


def rewire(adjacency: np.ndarray, rng: np.random.Generator) -> None:
    """Swap the ends of random edges in place. The degrees stay, and little else does."""
    edges = np.argwhere(np.triu(adjacency))
    for _ in range(_SWAPS_AN_EDGE if len(edges) else 0):
        _compiled_swaps()(adjacency, edges, rng.integers(2 * len(edges), size=(len(edges), 2), dtype=np.int32))


@cache
def _compiled_swaps() -> Callable[[np.ndarray, np.ndarray, np.ndarray], None]:
    import numba

    return numba.njit(_swap_edges)


def _swap_edges(graph: np.ndarray, edges: np.ndarray, proposals: np.ndarray) -> None:
    """Turn ab and cd into ad and cb, where the graph stays simple. A proposal is two numbers 2·edge + end."""
    for step in range(len(proposals)):
        e, e_end = proposals[step, 0] >> 1, proposals[step, 0] & 1
        f, f_end = proposals[step, 1] >> 1, proposals[step, 1] & 1
        a, b, c, d = edges[e, 1 - e_end], edges[e, e_end], edges[f, 1 - f_end], edges[f, f_end]
        if a != d and c != b and not graph[a, d] and not graph[c, b]:
            graph[a, b] = graph[b, a] = graph[c, d] = graph[d, c] = False
            graph[a, d] = graph[d, a] = graph[c, b] = graph[b, c] = True
            edges[e, e_end], edges[f, f_end] = d, b
