"""Positional encodings. Edge features play no part, and an edge that repeats counts once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import GraphDataset
from holder.data.io.cache import cached
from holder.data.parallel import in_chunks
from holder.data.store import GraphStore
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

MAX_SIZE = 256
MAX_NODES = {"rwse": 20_000, "lappe": 5_000}  # in one graph: the time grows as nodes × edges, and as nodes³

_WALKS = 256  # start nodes at a time, so that the walks stay in the processor's cache

_Graph = tuple[np.ndarray, np.ndarray]  # pointers by target [n + 1], and sources [edges]


def with_encoding(dataset: GraphDataset, kind: str, size: int) -> GraphDataset:
    """The dataset with `size` steps of "rwse", or `size` eigenpairs of "lappe". Computed on every core, and cached."""
    store = dataset.store
    _check(store, kind, size)

    def build() -> Tensor:
        work, long = partial(_encode, kind=kind, size=size), len(store.x) > 10**6
        return _joined(in_chunks(work, _graphs(store), f"Computing {kind}", size=200, processes=long))

    encoding = cached({"kind": kind, "size": size, "graphs": store.digest()}, build)
    if (redraw := dataset.redraw) is not None:
        dataset = replace(dataset, redraw=lambda graphs, seed: encoded(redraw(graphs, seed), kind, size))
    return replace(dataset, store=store.with_columns("node", encoding=encoding.to(store.x.device)))


def encoded(store: GraphStore, kind: str, size: int) -> GraphStore:
    """The store with the same encoding, computed here and now: for graphs that are seen once."""
    _check(store, kind, size)
    return store.with_columns("node", encoding=_joined([_encode(_graphs(store), kind, size)]).to(store.x.device))


def random_walk_encoding(ptr: np.ndarray, source: np.ndarray, steps: int) -> np.ndarray:
    """[n, steps]: the diagonals of (D⁻¹A)^k for k = 1..steps. A node with no edges has zeros."""
    from scipy.sparse import csr_array

    n = len(ptr) - 1
    # Rows are targets, so this is the transpose of D⁻¹A, whose powers have the same diagonals.
    step = csr_array((np.ones(len(source), np.float32), source, ptr), shape=(n, n), copy=True)
    step.sum_duplicates()
    step.data = 1 / np.bincount(step.indices, minlength=n)[step.indices].astype(np.float32)
    result = np.empty((n, steps), np.float32)
    for start in range(0, n, _WALKS):
        walks = np.eye(n, min(_WALKS, n - start), -start, dtype=np.float32)
        for k in range(steps):
            walks = step @ walks
            result[start : start + _WALKS, k] = walks.diagonal(-start)
    return result


def laplacian_encoding(ptr: np.ndarray, source: np.ndarray, count: int) -> np.ndarray:
    """[n, count, 2]: (entry, eigenvalue) of the lowest unit eigenvectors of D − A, with edges taken as undirected.

    A graph has only n eigenpairs, and the others are (0, NaN).
    """
    from scipy.linalg import eigh

    n = len(ptr) - 1
    result = np.tile(np.array([0, np.nan], np.float32), (n, count, 1))
    if n:
        laplacian, target = np.zeros((n, n)), np.arange(n).repeat(np.diff(ptr))
        laplacian[source, target] = laplacian[target, source] = -1
        laplacian[np.diag_indices(n)] -= laplacian.sum(axis=1)
        values, vectors = eigh(laplacian, subset_by_index=(0, min(count, n) - 1), overwrite_a=True, check_finite=False)
        result[:, : len(values), 0], result[:, : len(values), 1] = vectors, values.clip(min=0)
    return result


_ENCODINGS: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "rwse": random_walk_encoding,
    "lappe": laplacian_encoding,
}


def _check(store: GraphStore, kind: str, size: int) -> None:
    check_choice("encoding", kind, _ENCODINGS)
    if not 1 <= size <= MAX_SIZE:
        raise HolderError(f"The size of an encoding must be from 1 to {MAX_SIZE}, not {size}.")
    if store.max_nodes > MAX_NODES[kind]:
        raise HolderError(
            f"Graph {int(store.node_ptr.diff().argmax())} has {store.max_nodes:,} nodes, and {kind} takes at most "
            f"{MAX_NODES[kind]:,}. Leave that graph out, or use no encoding."
        )
    require_memory(len(store.x) * size * (8 if kind == "rwse" else 16), f"The {kind} encoding", "Lower its size.")


def _graphs(store: GraphStore) -> list[_Graph]:
    ptr, source = store.edges.ptr.cpu().numpy(), store.edges.edge_index[0].cpu().numpy()
    nodes, edges = store.node_ptr.tolist(), store.edge_ptr.tolist()
    return [
        (ptr[nodes[g] : nodes[g + 1] + 1] - edges[g], source[edges[g] : edges[g + 1]] - nodes[g])
        for g in range(len(store))
    ]


def _encode(graphs: Sequence[_Graph], kind: str, size: int) -> np.ndarray:
    return np.concatenate([_ENCODINGS[kind](ptr, source, size) for ptr, source in graphs])


def _joined(parts: list[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.concatenate(parts))
