"""The pairs that an audit compares, and what their distances show."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from holder.stability.distortion import FEWEST_PAIRS, Spread, embedding_distances, sample_pairs
from holder.stability.embedding import ABOVE_NOISE, Embedded
from holder.stability.findings import Pair, Pairs
from holder.stability.report import Report

_NEIGHBOURS = 5
_WORST = 10
_POINTS = 5000


@dataclass(frozen=True)
class Chosen:
    """The pairs [P, 2] that all models are compared on. Only the `random` ones [P] give unbiased quantiles."""

    pairs: np.ndarray
    random: np.ndarray

    @classmethod
    def of(cls, size: int, most: int, nearest: Iterable[np.ndarray], rng: np.random.Generator) -> "Chosen":
        """All pairs of `size` graphs, or a sample and the `nearest`: a sample would miss the few that collapse."""
        sample = sample_pairs(size, most, rng)
        if len(sample) == math.comb(size, 2):
            return cls(sample, np.ones(len(sample), bool))
        pairs, first = np.unique(np.sort(np.concatenate([sample, *nearest])), axis=0, return_index=True)
        different = pairs[:, 0] < pairs[:, 1]
        return cls(pairs[different], first[different] < len(sample))


def nearest_pairs(embeddings: Tensor, classes: np.ndarray) -> np.ndarray:
    """Each graph with the first of its class, and those with their nearest embeddings.

    `classes` numbers the graphs that no model of this kind can separate. Their duplicates would crowd the others out.
    """
    from sklearn.neighbors import NearestNeighbors

    distinct = np.unique(classes, return_index=True)[1]
    found = [np.stack([distinct[classes], np.arange(len(classes))], axis=1)]
    if len(distinct) > 1:
        rows = embeddings.double().numpy()[distinct]
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(distinct) - 1)).fit(rows - rows.mean(axis=0))
        found += [np.stack([distinct, distinct[near]], axis=1) for near in search.kneighbors(return_distance=False).T]
    return np.concatenate(found)


def report_on_pairs(
    name: str,
    depth: int,
    graphs: Sequence[Data],
    embedded: Embedded,
    chosen: Chosen,
    tmd: np.ndarray,
    unseen: str,
    rng: np.random.Generator,
) -> Report:
    """The report on one set of weights, as far as distances go. `unseen` is what the model reads and TMD does not."""
    embeddings, pairs = embedded.rows, chosen.pairs
    distance, floor, apart = embedding_distances(embeddings, pairs), embedded.noise[pairs].sum(axis=1), tmd > 0
    collapsed = apart & (distance <= floor)
    ratio = distance / np.where(apart, tmd, 1)

    def worst(kind: np.ndarray, key: np.ndarray) -> Pairs:
        order = np.flatnonzero(kind)[np.argsort(key[kind], kind="stable")[:_WORST]]
        rows = zip(
            *pairs[order].T.tolist(), *(values[order].tolist() for values in (tmd, distance, floor)), strict=True
        )
        return Pairs(int(kind.sum()), [Pair(*row) for row in rows])

    report = Report(
        name=name,
        depth=int(depth),
        graphs=len(graphs),
        width=embeddings.shape[1],
        precision=embedded.precision,
        pairs=len(pairs),
        all_pairs=len(pairs) == math.comb(len(graphs), 2),
        equivalent=int((~apart).sum()),
        collapsed=worst(collapsed, -tmd),
        bfloat16=worst(apart & (embedding_distances(embeddings.bfloat16(), pairs) == 0), -tmd),
        closest=worst(apart, ratio),
        spread=Spread.of(np.where(collapsed, 0, ratio)[apart & chosen.random]),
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
            "TMD was given, or tells the blank's feature from padding."
        )
    else:
        report.upper = float(ratio[apart].max())
        report.distortion = math.inf if collapsed.any() else report.upper / report.lower
    relative = embedded.noise.max() / max(float(embeddings.double().norm(dim=1).max()), np.finfo(float).tiny)
    if relative > max(1e-3, ABOVE_NOISE * torch.finfo(embeddings.dtype).eps):
        report.notes.append(
            f"Relabelling a graph moves its embedding by up to {relative:.1%} of the largest norm, which is more than "
            "rounding, and pairs closer than that count as collapsed. Is the model in training mode, or does it "
            "depend on the order of the nodes?"
        )
    if report.spread is not None and report.spread.pairs < FEWEST_PAIRS:
        report.notes.append(f"The quantiles say little: the random pairs of positive TMD number {report.spread.pairs}.")
    return report
