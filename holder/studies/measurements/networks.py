"""The search of `holder align` on benchmark pairs whose true mapping is known."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from holder.alignment.clock import Clock
from holder.alignment.faq import BASELINES
from holder.alignment.limits import check_method
from holder.alignment.pair import Pair
from holder.alignment.search import search
from holder.data.io.cache import fetch
from holder.data.sources.networks import FILES, real_network
from holder.data.sources.pairs import alignment_pairs, noisy_copies
from holder.support.errors import HolderError, check_choice


def benchmark(
    folder: Path,
    seed: int,
    graphs: str,
    noise: float,
    pairs: int,
    method: str = "auto",
    time_limit: float | None = None,
    baselines: tuple[str, ...] = (),
) -> dict[str, Any]:
    """Means over the pairs. The score is the share of nodes matched correctly, in percent.

    `baselines` names starts of SciPy's FAQ, of which the best is counted on the same pairs.
    """
    check_method(method, with_model=False)
    for name in baselines:
        check_choice("baseline", name, BASELINES)
    if pairs < 1:
        raise HolderError(f"pairs is the number of test pairs, at least 1, not {pairs}.")
    rows = []
    for a, b, truth in _pairs(graphs, noise, pairs, seed):
        started = time.process_time()
        pair = Pair(a, b)
        start, mapping = search(pair, method, Clock(time_limit))
        seconds = time.process_time() - started
        row = {"start": start, "edges": pair.kept(mapping), "true_edges": pair.kept(truth), "seconds": seconds}
        row |= {"nodes": 100 * float((mapping == truth).mean())}
        if baselines:
            row["baseline_edges"] = max(pair.kept(BASELINES[name](a * 1.0, b * 1.0)) for name in baselines)
        rows.append(row)
    by_pair: dict[str, list[Any]] = {key: [row[key] for row in rows] for key in rows[0]}
    means = {key: float(np.mean(values)) for key, values in by_pair.items() if key != "start"}
    data = {**means, "by_pair": by_pair}
    return {"metric": "percent of nodes right", "mean": means["nodes"], "scores": by_pair["nodes"], "data": data}


def fetch_networks() -> None:
    for file in FILES.values():
        fetch(file)


def _pairs(graphs: str, noise: float, count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Both adjacency matrices and the true mapping. The second graph is always relabelled."""
    check_choice("graphs", graphs, ["erdos_renyi", "yeast", "netscience", "euroroad"])
    if graphs == "erdos_renyi":
        store: Any = alignment_pairs(
            nodes=500, density=4 / 500, noise=noise, train=0, val=0, test=count, seed=seed
        ).store
        yield from zip(*store.adjacency.numpy(), store.y.numpy(), strict=True)
        return
    if not 0 <= noise <= 1:
        raise HolderError(f"The noise must be between 0 and 1, not {noise}.")
    if graphs == "yeast":  # its noisy copies are published
        first, second, noise = real_network("yeast0"), real_network(f"yeast{100 * noise:g}"), 0
    else:
        first = second = real_network(graphs)
    rng, density = np.random.default_rng(seed), first.sum() / (first.size - len(first))
    for _ in range(count):
        (copy,), (truth,) = noisy_copies(rng, second[None], density, noise)
        yield first, copy, truth
