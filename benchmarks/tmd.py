"""The Tree Mover's Distance at depth 3, beside the plain recursion and the full matrix. Times are seconds."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.data import Data

from benchmarks.timing import Options, Row, timed
from holder.distances import tmd_matrix, tmd_nearest
from holder.stability.distortion import sample_pairs
from holder.training.build.by_name import named_config
from holder.training.build.datasets import load_data
from tests.distances.plain import plain_tmd

DEPTH = 3
MOST_GRAPHS = 1200  # a larger dataset is sampled down to this
PLAIN_PAIRS = 30  # the plain recursion's time is scaled up from so many


def with_floats(graph: Data) -> Data:
    """The same graph for the plain recursion, with its categories one-hot."""
    x = graph.x if graph.x.is_floating_point() else F.one_hot(graph.x, 128).flatten(1).float()
    return Data(x, graph.edge_index)


def compare(name: str, most: int) -> Row:
    store = load_data(named_config(name)).dataset.store
    graphs = [store.graph(place) for place in np.random.default_rng(0).permutation(len(store))[:most]]
    settings = {"depth": DEPTH, "jobs": torch.get_num_threads()}
    tmd_matrix(graphs[:10], **settings)  # compiles
    tmd_nearest(graphs[:10], k=5, **settings)

    sample = sample_pairs(len(graphs), PLAIN_PAIRS, np.random.default_rng(0))
    pairs = [(with_floats(graphs[i]), with_floats(graphs[j])) for i, j in sample]
    plain = timed(lambda: [plain_tmd(*pair, depth=DEPTH, edge_features=False) for pair in pairs]) / len(pairs)
    fifth, rest = graphs[: len(graphs) // 5], graphs[len(graphs) // 5 :]
    has_edges = store.edge_attr is not None
    return {
        "Graphs": f"{name}, {len(graphs):,}",
        "Matrix": timed(lambda: tmd_matrix(graphs, **settings)),
        "Plain recursion on SciPy": plain * len(graphs) * (len(graphs) - 1) / 2,
        "Matrix with edge features": timed(lambda: tmd_matrix(graphs, edge_features=True, **settings))
        if has_edges
        else "",
        "5 nearest of each graph": timed(lambda: tmd_nearest(graphs, k=5, **settings)),
        "5 nearest of a fifth in the rest": timed(lambda: tmd_nearest(fifth, rest, k=5, **settings)),
        "Their matrix": timed(lambda: tmd_matrix(fifth, rest, **settings)),
    }


def measure(options: Options) -> Iterator[Row]:
    for name in ["mutag"] if options.quick else ["mutag", "esol", "nci1"]:
        yield compare(name, 20 if options.quick else MOST_GRAPHS)
