"""The distortion of the combines, as embeddings of a pair of vectors."""

from pathlib import Path
from typing import Any

import torch

from holder.nn.combine import make_combine
from holder.studies.measurements.exponents import rounded


@torch.no_grad()
def combine_distortion(
    folder: Path, seed: int, combine: str, dimension: int, pairs: int, copies: int, init: str
) -> dict[str, Any]:
    """max / min of ‖Δ output‖ / (‖Δx‖ + ‖Δy‖) over Gaussian pairs, for stacks of 1, 2, 4, … independent combines."""
    x, y = torch.randn(2, pairs, dimension) - torch.randn(2, pairs, dimension)  # combines are linear
    squares, distances = torch.zeros(pairs), x.norm(dim=1) + y.norm(dim=1)
    distortions = {}
    for count in range(1, copies + 1):
        squares += make_combine(combine, dimension, dimension, dimension, init=init)(x, y).square().sum(dim=1)
        if count.bit_count() == 1 or count == copies:
            ratios = squares.sqrt() / distances
            distortions[count] = float(ratios.max() / ratios.min())
    data = {"copies": list(distortions), "distortions": rounded(distortions.values())}
    return {"metric": "distortion", "mean": distortions[copies], "data": data}
