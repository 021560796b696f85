"""Time the Tree Mover's Distance, each figure beside its peer in the same run. Times are CPU seconds.

python scripts/bench_tmd.py mutag esol nci1 --depth 3
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.data import Data

from holder.distances import tmd_matrix, tmd_nearest
from holder.distances.tmd_plain import plain_tmd
from holder.stability.distortion import sample_pairs
from holder.training.build.by_name import open_dataset

HEADER = ("dataset", "what", "seconds", "peer", "its seconds", "ratio", "check")


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def with_floats(graph: Data) -> Data:
    """The same graph for the plain version: categories one-hot, and the edges' category 0 at the origin."""
    x, edge_attr = graph.x, graph.edge_attr
    if not x.is_floating_point():
        x = F.one_hot(x, 128).flatten(1).float()
    if edge_attr is not None and not edge_attr.is_floating_point():
        edge_attr = (F.one_hot(edge_attr, 128) - F.one_hot(torch.tensor(0), 128)).flatten(1).float()
    return Data(x, graph.edge_index, edge_attr)


def measure(name: str, args: argparse.Namespace) -> None:
    store = open_dataset(name).store
    graphs = [store.graph(place) for place in np.random.default_rng(0).permutation(len(store))[: args.graphs]]
    options = {"depth": args.depth, "jobs": args.jobs}
    tmd_matrix(graphs[:10], **options)  # compiles

    def show(what: str, seconds: float, peer: str, peer_seconds: float, check: str) -> None:
        cells = (f"{name}, {len(graphs):,} graphs", what, f"{seconds:.2f}", peer, f"{peer_seconds:,.2f}")
        print("|", " | ".join([*cells, f"{seconds / peer_seconds:.2g}", check]), "|", flush=True)

    def against_plain(matrix: np.ndarray, edge_features: bool) -> tuple[str, float]:
        """The largest difference on a sample of the pairs, and the time that all pairs would take at its rate."""
        sample = sample_pairs(len(graphs), args.sample, np.random.default_rng(0))
        pairs = [(with_floats(graphs[i]), with_floats(graphs[j])) for i, j in sample]
        plain, seconds = timed(lambda: [plain_tmd(*p, depth=args.depth, edge_features=edge_features) for p in pairs])
        difference = np.abs(matrix[tuple(sample.T)] - plain).max()
        return f"within {difference:.0e} of plain", seconds / len(sample) * len(graphs) * (len(graphs) - 1) / 2

    def against_full(what: str, inputs: list[list[Data]], full: np.ndarray, full_seconds: float) -> None:
        found, seconds = timed(partial(tmd_nearest, *inputs, k=5, **options))
        same = (found.indices == full.argsort(axis=1, kind="stable")[:, :5]).all()
        show(what, seconds, "the full matrix", full_seconds, "same neighbours" if same else "OTHER NEIGHBOURS")

    matrix, seconds = timed(partial(tmd_matrix, graphs, **options))
    check, plain_seconds = against_plain(matrix, False)
    show("matrix", seconds, f"plain recursion, from {args.sample} pairs", plain_seconds, check)
    if store.edge_attr is not None:
        with_edges, edge_seconds = timed(partial(tmd_matrix, graphs, edge_features=True, **options))
        show("matrix with edge features", edge_seconds, "without them", seconds, against_plain(with_edges, True)[0])
    np.fill_diagonal(matrix, np.inf)
    against_full("5 nearest among themselves", [graphs], matrix, seconds)
    inputs = [graphs[: len(graphs) // 5], graphs[len(graphs) // 5 :]]
    against_full("5 nearest of a fifth in the rest", inputs, *timed(partial(tmd_matrix, *inputs, **options)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["mutag"], help="datasets or files")
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--jobs", type=int, help="threads (default: all cores)")
    parser.add_argument("--graphs", type=int, default=1200, help="a larger dataset is sampled down to this")
    parser.add_argument("--sample", type=int, default=30, help="pairs for the plain version")
    args = parser.parse_args()
    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    for name in args.names:
        measure(name, args)


if __name__ == "__main__":
    main()
