"""The pairs that an audit compares, and what their distances show."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from holder.distances.wl import wl_classes
from holder.stability.ceiling import as_read
from holder.stability.distortion import embedding_distances, sample_pairs
from holder.stability.report import Pair, Pairs, Report

ABOVE_NOISE = 100  # times the noise: no rounding explains such a distance
_NEIGHBOURS = 5
_WORST = 10
_POINTS = 5000


def choose_pairs(
    graphs: Sequence[Data], embeddings: Tensor, depth: int, most: int, rng: np.random.Generator
) -> np.ndarray:
    """All pairs, or a sample and the nearest embeddings: a sample alone would miss the few that collapse."""
    pairs = sample_pairs(len(graphs), most, rng)
    if len(pairs) == math.comb(len(graphs), 2):
        return pairs
    from sklearn.neighbors import NearestNeighbors

    classes = wl_classes(as_read(graphs, edge_features=False), depth=depth)
    distinct = np.unique(classes, return_index=True)[1]  # one graph a class, or duplicates would crowd the others out
    found = [pairs, np.stack([distinct[classes], np.arange(len(graphs))], axis=1)]
    if len(distinct) > 1:
        rows = embeddings.double().numpy()[distinct]
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(distinct) - 1)).fit(rows - rows.mean(axis=0))
        found += [np.stack([distinct, distinct[near]], axis=1) for near in search.kneighbors(return_distance=False).T]
    pairs = np.unique(np.sort(np.concatenate(found)), axis=0)
    return pairs[pairs[:, 0] < pairs[:, 1]]


def compare_pairs(
    name: str,
    depth: int,
    graphs: Sequence[Data],
    embeddings: Tensor,
    noise: np.ndarray,
    pairs: np.ndarray,
    tmd: np.ndarray,
    unseen: str,
    rng: np.random.Generator,
) -> Report:
    distance, floor, apart = embedding_distances(embeddings, pairs), noise[pairs].sum(axis=1), tmd > 0
    collapsed = apart & (distance <= floor)
    ratio = distance / np.where(apart, tmd, 1)

    def worst(chosen: np.ndarray, key: np.ndarray) -> Pairs:
        order = np.flatnonzero(chosen)[np.argsort(key[chosen], kind="stable")[:_WORST]]
        rows = zip(
            *pairs[order].T.tolist(), *(values[order].tolist() for values in (tmd, distance, floor)), strict=True
        )
        return Pairs(int(chosen.sum()), [Pair(*row) for row in rows])

    report = Report(
        name=name,
        depth=int(depth),
        graphs=len(graphs),
        width=embeddings.shape[1],
        precision=str(embeddings.dtype).removeprefix("torch."),
        pairs=len(pairs),
        all_pairs=len(pairs) == math.comb(len(graphs), 2),
        equivalent=int((~apart).sum()),
        collapsed=worst(collapsed, -tmd),
        bfloat16=worst(apart & (embedding_distances(embeddings.bfloat16(), pairs) == 0), -tmd),
        closest=worst(apart, ratio),
    )
    report.drawn = {
        place: graphs[place]
        for kind in (report.collapsed, report.bfloat16, report.closest)
        for pair in kind.worst
        for place in (pair.first, pair.second)
    }
    shown = [rng.permutation(np.flatnonzero(kind))[:_POINTS] for kind in (apart & ~collapsed, collapsed)]
    extremes = np.flatnonzero(apart)[[ratio[apart].argmin(), ratio[apart].argmax()]] if apart.any() else shown[0]
    report.points = np.stack([tmd, distance, collapsed], axis=1)[np.unique(np.concatenate([*shown, extremes]))]

    if not apart.any():
        report.withheld["constants"] = f"No two of these graphs have a positive TMD at depth {depth}."
        return report
    report.lower = float(ratio[apart].min())
    if unseen:
        report.withheld["upper constant and distortion"] = f"The model reads {unseen}, which TMD does not see."
    elif beyond := int((~apart & (distance > ABOVE_NOISE * floor)).sum()):
        report.withheld["upper constant and distortion"] = (
            f"The model separates {beyond:,} pairs whose TMD is 0: it is deeper than {depth} layers, reads more than "
            "features and edges, or tells the blank's feature from padding."
        )
    else:
        report.upper = float(ratio[apart].max())
        report.distortion = math.inf if collapsed.any() else report.upper / report.lower
    relative = noise.max() / max(float(embeddings.double().norm(dim=1).max()), np.finfo(float).tiny)
    if relative > max(1e-3, ABOVE_NOISE * torch.finfo(embeddings.dtype).eps):
        report.notes.append(
            f"Relabelling a graph moves its embedding by up to {relative:.1%} of the largest norm, which is more than "
            "rounding, and pairs closer than that count as collapsed. Is the model in training mode, or does it "
            "depend on the order of the nodes?"
        )
    return report
