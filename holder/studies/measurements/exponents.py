"""Untrained aggregations and MPNNs on the adversarial families, in float64."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from holder.config.schema import AggregationConfig, Config
from holder.distances import wasserstein
from holder.nn.models.mpnn import MPNN
from holder.stability import Family, families
from holder.stability.embedding import embed_batch
from holder.stability.exponents import NOISE_MARGIN, estimate_exponent
from holder.support.errors import check_choice
from holder.training.build.aggregations import configured_aggregation


def exponent(
    folder: Path,
    seed: int,
    aggregation: str,
    family: str,
    n: int = 8,
    depth: int = 0,
    outliers: bool = False,
    eps: Sequence[float] | None = None,
    spacing: str = "log",
    w2: bool = False,
    width: int = 512,
    p: float = 2,
    min_draws: int = 16,
    max_draws: int = 512,
    activation: str | None = None,
    add_sum: bool | None = None,
    options: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The exponent of an aggregation on multisets, or of its MPNN on ε-trees.

    `aggregation` is a name, or the import path of a class that takes `options`. `eps` is (first, last, count), and
    `w2` takes W₂ in place of W₁.
    """
    check_choice("family", family, ["plus_minus", "equal_moments", "eps_trees"])
    check_choice("spacing", spacing, ["log", "linear"])
    space = np.geomspace if spacing == "log" else np.linspace
    scales: dict[str, Any] = {} if eps is None else {"scales": space(eps[0], eps[1], int(eps[2])).tolist()}
    if family == "eps_trees":
        pairs = families.eps_trees(depth, outliers=outliers, **scales)
    elif family == "equal_moments":
        pairs = families.equal_moments(n, outliers=outliers, **scales)
    else:
        pairs = families.plus_minus(**scales)
    if w2:
        sides = zip(pairs.graphs[0::2], pairs.graphs[1::2], strict=True)
        pairs = replace(pairs, distances=np.array([wasserstein(g.x, h.x, p=2) for g, h in sides]))

    settings = AggregationConfig(name=aggregation, activation=activation, add_sum=add_sum, options=options or {})
    fit = estimate_exponent(
        partial(_untrained, settings, pairs, width, depth if family == "eps_trees" else 0),
        pairs,
        p=p,
        min_draws=min(min_draws, max_draws),
        max_draws=max_draws,
        exact_readout=aggregation == "relu_sum" and family == "eps_trees",
        seed=seed,
    )
    data = asdict(fit) | {name: rounded(getattr(fit, name)) for name in ("distances", "gaps", "noise")}
    error = fit.interval and (fit.interval[1] - fit.interval[0]) / (2 * 1.96)
    return {"metric": "exponent", "mean": fit.slope, "std": error, "data": data}


def gap_by_width(
    folder: Path, seed: int, aggregation: str, n: int, eps: float, widths: Sequence[int], channels: int
) -> dict[str, Any]:
    """‖Δ embedding‖ / √width on one equal-moment pair: for one draw at each width, and over `channels` channels."""
    pair = families.equal_moments(n, [eps])
    gaps, noise = [], []
    for width in widths:
        first, second = _embeddings(aggregation, pair, width)
        gaps.append(_rms(first - second))
        noise.append(NOISE_MARGIN * torch.finfo(first.dtype).eps * max(_rms(first), 1))
    first, second = _embeddings(aggregation, pair, channels)
    separating = (first - second).abs() > NOISE_MARGIN * torch.finfo(first.dtype).eps * first.abs().clamp(min=1)
    data = {"widths": list(widths), "gaps": rounded(gaps), "noise": rounded(noise), "w1": float(pair.distances[0])}
    data["separating"] = float(separating.double().mean())
    return {"metric": "embedding distance", "mean": _rms(first - second), "data": data}


def variance_by_width(
    folder: Path, seed: int, aggregation: str, n: int, eps: float, widths: Sequence[int], draws: int
) -> dict[str, Any]:
    """The slope of log variance against log width, for ‖Δ embedding‖² / width on one equal-moment pair."""
    pair = families.equal_moments(n, [eps])
    variances = [
        np.var([_rms(_embeddings(aggregation, pair, width).diff(dim=0)) ** 2 for _ in range(draws)], ddof=1)
        for width in widths
    ]
    slope = float(np.polyfit(np.log(widths), np.log(variances), 1)[0]) if min(variances) > 0 else None
    return {"metric": "slope", "mean": slope, "data": {"widths": list(widths), "variances": rounded(variances)}}


def rounded(values: Iterable[Any]) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _untrained(aggregation: AggregationConfig, family: Family, width: int, depth: int) -> nn.Module:
    """The paper's model, with room for the family's graphs. At depth 0 it is the aggregation alone."""
    graph, config = family.graphs[0], Config(aggregation=aggregation, blank_method="zero")
    make = partial(configured_aggregation, config, str(aggregation.name), init="paper")
    readout = make(graph.num_nodes or 1)
    if depth == 0:
        return readout(1, width, None)
    layers = make(int(graph.edge_index[1].bincount().max()))
    return MPNN(1, width, depth, aggregation=layers, readout=readout, combine="linear_combination")


def _embeddings(aggregation: str, pair: Family, width: int) -> Tensor:
    model = _untrained(AggregationConfig(name=aggregation), pair, width, 0).double().eval()
    return embed_batch(model, Batch.from_data_list(list(pair.graphs)))


def _rms(values: Tensor) -> float:
    return float(values.square().mean().sqrt())
