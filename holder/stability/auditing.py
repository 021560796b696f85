"""The audit: how far apart one model keeps the graphs of one dataset."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from holder.distances import BlankFeatureWarning, tmd_pairs
from holder.distances.graphs import listed_graphs, node_features, relabelled
from holder.distances.tree_mover import check_depth
from holder.stability import families
from holder.stability.ceiling import as_read, ceilings, duplicates
from holder.stability.embedding import Model, embed_batch, embed_graphs
from holder.stability.exponents import estimate_exponent
from holder.stability.pairs import ABOVE_NOISE, choose_pairs, compare_pairs
from holder.stability.report import Report
from holder.support.errors import HolderError

_COPIES = 3  # relabelled copies of each graph
_DEEPEST_TREES = 3


def audit(
    embed: Model,
    graphs: Iterable[Data],
    *,
    depth: int,
    labels: ArrayLike | None = None,
    regression: bool | None = None,
    splits: Mapping[str, ArrayLike] | None = None,
    categorical: bool | None = None,
    blank: ArrayLike | None = None,
    edge_features: bool | None = None,
    encodings: bool = False,
    beyond_wl: bool = False,
    max_pairs: int = 50_000,
    name: str = "model",
    seed: int = 0,
) -> Report:
    """Compare a model's embeddings of `graphs` with their Tree Mover's Distance.

    Args:
        embed: a function of a PyG Batch, or a module of (x, edge_index, batch), that gives one row a graph. A module
            is copied and put in evaluation mode. For a function, that is up to the caller.
        depth: the model's number of message-passing layers.
        labels: [graphs] or [graphs, targets], NaN where missing, for the dataset's ceiling. Default: each graph's y.
        regression: whether the labels are quantities. Default: if they are floats other than 0 and 1.
        splits: the places of each split's graphs, training first, to find duplicates across them.
        categorical: whether node features are numbers of categories. Default: if they are integers.
        blank: the feature that TMD pads with, which no node should have. Default: 0.
        edge_features: whether the model reads edge features. Default: found by changing `edge_attr`.
        encodings: whether the model reads positional encodings.
        beyond_wl: whether it is stronger than message passing, as ESAN and FGNN are.
        max_pairs: with more pairs than this, compare this many at random, and each graph with its nearest embeddings.
    """
    check_depth(depth)
    graphs = listed_graphs(graphs)
    if len(graphs) < 2:
        raise HolderError("An audit compares graphs: give at least two.")
    categorical = node_features(graphs, categorical)[1]
    targets = _labels(graphs, labels)
    if not isinstance(splits, Mapping | None):
        raise HolderError('splits maps each name to the places of its graphs, as in {"train": [0, 1], "test": [2]}.')
    places = {split: _places(split, members, len(graphs)) for split, members in (splits or {}).items()}
    model = copy.deepcopy(embed).eval() if isinstance(embed, nn.Module) else embed
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)

    embeddings = embed_graphs(model, graphs)
    noise = torch.finfo(embeddings.dtype).eps * embeddings.double().norm(dim=1)
    for _ in range(_COPIES):
        copies = embed_graphs(model, [relabelled(graph, generator) for graph in graphs])
        noise = torch.maximum(noise, (copies.double() - embeddings.double()).norm(dim=1))
    if edge_features is None:
        edge_features = _reads_edge_attr(model, graphs, embeddings, noise)
    reads = {"edge features": edge_features, "encodings": encodings, "structure beyond 1-WL": beyond_wl}
    unseen = " and ".join(part for part, read in reads.items() if read)

    pairs = choose_pairs(graphs, embeddings, depth, max_pairs, rng)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BlankFeatureWarning)
        tmd = tmd_pairs(graphs, pairs, depth=depth, categorical=categorical, blank=blank)
    report = compare_pairs(name, depth, graphs, embeddings, noise.numpy(), pairs, tmd, unseen, rng)
    report.notes += [str(warning.message) for warning in caught]

    if categorical:
        report.withheld["exponents"] = "The inputs are categories, which cannot be moved by ε."
    elif edge_features or encodings:
        report.withheld["exponents"] = "The families lack the edge features or encodings that the model reads."
    elif graphs[0].x is None or graphs[0].x.ndim > 2:
        report.withheld["exponents"] = "The graphs have no feature matrix x that the families could stand in for."
    else:
        _add_exponents(report, model, graphs[0].x, seed)

    if encodings or beyond_wl:
        report.withheld["ceiling"] = f"The model reads {unseen}, so WL-equivalent graphs set it no limit."
    elif targets is None:
        report.withheld["ceiling"] = "The graphs have no labels, one row a graph."
    else:
        if regression is None:
            regression = targets.dtype.kind == "f" and not np.isin(targets[~np.isnan(targets)], (0, 1)).all()
        report.ceilings = ceilings(as_read(graphs, edge_features), targets.astype(np.float64), regression, depth)
    if len(places) > 1:
        report.duplicates = duplicates(as_read(graphs, edge_features), places)
    else:
        report.withheld["duplicates"] = "No splits were given."
    return report


def _labels(graphs: Sequence[Data], labels: ArrayLike | None) -> np.ndarray | None:
    if labels is None:
        ys = [_as_array(graph.y) for graph in graphs if graph.y is not None]
        rows = [y.ravel() for y in ys if y.ndim == 0 or len(y) == 1]
        if len(rows) < len(graphs) or len({len(row) for row in rows}) > 1:
            return None
        labels = np.stack(rows)
    values = _as_array(labels)
    if values.ndim not in (1, 2) or len(values) != len(graphs):
        raise HolderError(f"labels needs one row for each of the {len(graphs)} graphs, not {list(values.shape)}.")
    if values.dtype.kind not in "fiub":  # the names of classes
        values = np.unique(values.astype(str), return_inverse=True)[1]
    return None if np.isnan(values).all() else values.reshape(len(graphs), -1)


def _as_array(values: ArrayLike) -> np.ndarray:
    return np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)


def _places(split: str, members: ArrayLike, size: int) -> np.ndarray:
    places = _as_array(members)
    if places.dtype == bool and places.shape == (size,):
        return np.flatnonzero(places)
    if places.ndim != 1 or (
        places.size and (places.dtype.kind not in "iu" or places.min() < 0 or places.max() >= size)
    ):
        raise HolderError(f"The split {split!r} must be a mask, or a list of places among the {size} graphs.")
    return places.astype(np.int64)


def _reads_edge_attr(model: Model, graphs: Sequence[Data], embeddings: Tensor, noise: Tensor) -> bool:
    """Whether embeddings move when every edge is given the features of one edge."""
    rows = next((graph.edge_attr for graph in graphs if graph.edge_attr is not None and len(graph.edge_attr)), None)
    if rows is None:
        return False
    changed = [copy.copy(graph) for graph in graphs]
    for graph in changed:
        graph.edge_attr = rows[:1].repeat_interleave(graph.num_edges, dim=0)
    return bool(((embed_graphs(model, changed) - embeddings).double().norm(dim=1) > ABOVE_NOISE * noise).any())


def _add_exponents(report: Report, model: Model, x: Tensor, seed: int) -> None:
    """Measure the one model along random directions of its input space, in float64 if it is a module."""
    dtype = x.dtype
    if isinstance(model, nn.Module):
        model, dtype = model.double(), torch.float64
    report.exponent_precision = str(dtype).removeprefix("torch.")

    def lifted() -> Model:
        direction = torch.randn(x.shape[1:], dtype=torch.float64)
        direction /= direction.norm()

        def embed(batch: Batch) -> Tensor:
            batch.x = (batch.x * direction).reshape(-1, *x.shape[1:]).to(dtype)
            return embed_batch(model, batch.to(x.device))

        return embed

    for family in (
        families.plus_minus(),
        families.equal_moments(4),
        families.equal_moments(4, outliers=True),
        *(families.eps_trees(depth) for depth in range(1, min(report.depth, _DEEPEST_TREES) + 1)),
    ):
        try:
            report.exponents.append(estimate_exponent(lifted, family, min_draws=16, max_draws=16, seed=seed))
        except Exception as error:  # anyone's model may refuse these graphs in any way, and the rest still stands
            reason = f"The model does not take these graphs. {type(error).__name__}: {error}"
            report.withheld[f"exponent on {family.name}"] = reason
