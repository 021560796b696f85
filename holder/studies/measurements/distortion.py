"""How evenly a model keeps a dataset's graphs apart before any training."""

import math
import statistics
from pathlib import Path
from typing import Any

from holder.config.schema import Config
from holder.stability import audit_models
from holder.studies.audits.subjects import architecture_subject
from holder.training.build.datasets import load_data


def untrained(folder: Path, seed: int, config: Config, draws: int = 3, pairs: int = 2000) -> dict[str, Any]:
    """The median, over `draws` of the weights, of the ratio's 99% quantile over its 1% quantile.

    It is None if that is infinite, as when the model collapses more than 1% of the pairs.
    """
    dataset = load_data(config).dataset
    subject = architecture_subject(config.model.name, config, dataset, draws)
    graphs = [dataset.store.graph(place) for place in range(len(dataset))]
    (audited,) = audit_models([subject], graphs, max_pairs=pairs, seed=seed, distortion_only=True).models
    median = statistics.median(report.spread.wide for report in audited.reports if report.spread)
    return {"metric": "ratio", "mean": median if math.isfinite(median) else None}
