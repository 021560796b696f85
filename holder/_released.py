"""Names of released versions that nothing in holder uses now. `holder._moved` serves them under their old paths."""

from typing import Any

from torch import Tensor

from holder.config.registry import AGGREGATIONS, LAYERS, SOURCES
from holder.config.schema import Config
from holder.data.schema import Task
from holder.runs.protocols import protocol_of
from holder.training.build.aggregations import configured_aggregation
from holder.training.build.blueprint import Blueprint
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
