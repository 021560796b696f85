"""The sizes and speeds of the peptides models (Tables 6 and 7)."""

import statistics
from pathlib import Path
from typing import Any

from holder.config.compose import compose
from holder.config.schema import Config
from holder.data.molecules import ATOM_FEATURES, BOND_FEATURES
from holder.data.sources.peptides import TASKS
from holder.nn.combine import make_combine
from holder.runs.folder import RunFolder
from holder.training.build.data_spec import DataSpec
from holder.training.build.models import build_model, count_parameters
from holder.training.experiment import run_experiment

MAX_DEGREE, MAX_NODES = 5, 444  # of both peptides sets


def allocated(config: Config) -> int:
    """The parameters of a peptides model, counted without its data."""
    task = TASKS[str(config.dataset.name)]
    data_spec = DataSpec(task, ATOM_FEATURES, BOND_FEATURES, MAX_DEGREE, MAX_NODES, config.model.width)
    return count_parameters(build_model(config, data_spec))


def parameters(folder: Path, seed: int, model: str, budget: str | None = None) -> dict[str, Any]:
    """The authors also count a combine in the readout, and bond embeddings in GCN, that nothing reads."""
    recipe = f"{model}/peptides_struct" + (f"_{budget}" if budget else "")
    config = compose([f"model={model}", "dataset=peptides_struct", f"recipe={recipe}"])
    width, count = config.model.width, allocated(config)
    if config.combine is None:
        unused = sum(BOND_FEATURES.cardinalities) * width
    else:
        unused = count_parameters(make_combine(config.combine, width, width, width))
    data = {"allocated": count, "with_unused": count + unused, "width": width}
    return {"metric": "parameters", "mean": count, "data": data}


def epoch_seconds(folder: Path, seed: int, config: Config) -> dict[str, Any]:
    result = run_experiment(config)
    assert result is not None
    history = RunFolder.of(config).summary("holdout")["history"]
    seconds = [row["seconds"] for row in history[1:] or history]
    facts = {key: result[key] for key in ("code", "commit", "device", "backend", "parameters", "threads")}
    return {"metric": "seconds", "mean": statistics.fmean(seconds), "scores": seconds, **facts}
