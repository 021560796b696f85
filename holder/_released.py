"""Names of released versions that nothing in holder uses now. `holder._moved` serves them under their old paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from holder.config.registry import AGGREGATIONS, LAYERS, SOURCES
from holder.config.schema import Config
from holder.data.schema import Task
from holder.data.user.readers.grid import Grid, text_grid
from holder.distances.wl import wl_classes
from holder.runs.protocols import protocol_of
from holder.stability.ceiling import as_read
from holder.stability.embedding import Embedded
from holder.stability.pairs import Chosen, nearest_pairs, report_on_pairs
from holder.stability.report import Report
from holder.training.build.aggregations import configured_aggregation
from holder.training.build.blueprint import Blueprint
from holder.training.results.held_out import MAX_DRAWN_TARGETS, draw_held_out
from holder.training.tasks.base import objective_of
from holder.training.tasks.classification import Classification

AGGREGATION_KEYS = {name: part.keys for name, part in AGGREGATIONS.items()}
LAYER_KEYS = {name: part.keys for name, part in LAYERS.items()}
DATASET_KEYS = {name: part.keys for name, part in SOURCES.items()}
SLIDES_LAYERS = tuple(name for name, layer in LAYERS.items() if not layer.in_stack)
OWN_DATA = ("file", "memory")

aggregation_factory = configured_aggregation
standardised = Blueprint.standardised
in_units = Blueprint.in_units
MAX_TARGETS = MAX_DRAWN_TARGETS


def loss_sum(task: Task, outputs: Tensor, y: Tensor) -> Tensor:
    return objective_of(task).loss_sum(outputs, y)


def label_counts(task: Task, y: Tensor | None, graphs: int) -> Tensor:
    return objective_of(task).label_counts(y, graphs)


def score(task: Task, outputs: Tensor, y: Tensor) -> float:
    return objective_of(task).score(outputs, y)


def class_names(task: Task, target: int) -> tuple[str, ...]:
    return Classification(task).class_names(target)


def written(task: Task, target: int, labels: Any) -> Any:
    return objective_of(task).written(target, labels)


def split_seed(config: Config) -> int:
    return protocol_of(config).split_seed


def choose_pairs(
    graphs: Sequence[Data], embeddings: Tensor, depth: int, most: int, rng: np.random.Generator
) -> np.ndarray:
    classes = wl_classes(as_read(graphs, edge_features=False), depth=depth)
    return Chosen.of(len(graphs), most, [nearest_pairs(embeddings, classes)], rng).pairs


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
    chosen = Chosen(pairs, np.ones(len(pairs), bool))
    return report_on_pairs(name, depth, graphs, Embedded(embeddings, noise), chosen, tmd, unseen, rng)


def split_options(config: Config) -> dict[str, Any]:
    split = "none" if protocol_of(config).has_folds else config.dataset.split
    return {"split": split, "fractions": config.protocol.fractions, "seed": split_seed(config)}


def plot_held_out(folder: Path, task: Task, outputs: Any, y: Any, title: str) -> None:
    draw_held_out(folder, objective_of(task), outputs, y, title)


def text_grids(text: str, path: Path, separators: str) -> list[Grid]:
    return [text_grid(text, path, separator) for separator in separators]


def render(report: Report) -> str:
    return report.html()
