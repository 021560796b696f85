"""PyG datasets whose `transform` is random, so that each access gives another graph."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Dataset, Subset
from torch_geometric.data import Data

from holder.support.errors import HolderError


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside, torch, NumPy and Python draw from this seed. Afterwards their generators are as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def has_transform(dataset: Any) -> bool:
    if isinstance(dataset, Subset | ConcatDataset):
        return any(map(has_transform, [dataset.dataset] if isinstance(dataset, Subset) else dataset.datasets))
    return isinstance(dataset, Dataset) and hasattr(dataset, "__len__") and bool(getattr(dataset, "transform", None))


def first_draw(dataset: Any) -> list[Any]:
    """The dataset's graphs. If reading them drew random numbers, each can be `drawn_again`."""
    with_state = _generators()
    graphs = [dataset[number] for number in range(len(dataset))]
    if _generators() != with_state:
        for number, graph in enumerate(graphs):
            if isinstance(graph, Data):  # PyG keeps a name with an underscore out of the graph's attributes
                graph._draw = partial(_draw, dataset, number, graph.y)
    return graphs


def is_random(graph: Data) -> bool:
    return hasattr(graph, "_draw")


def drawn_again(graph: Data) -> Data:
    return graph._draw() if is_random(graph) else graph


def _draw(dataset: Any, number: int, first_y: Any) -> Data:
    new = dataset[number]
    if first_y is not None and not torch.equal(*(torch.as_tensor(y).double().nan_to_num() for y in (first_y, new.y))):
        raise HolderError(
            "The dataset's random transform changes y, and holder reads the labels once. Use a transform that keeps y,"
            " or give list(dataset), which is one fixed draw."
        )
    return new


def _generators() -> tuple[Any, ...]:
    _, key, *place = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(key).tobytes(), place, torch.get_rng_state().numpy().tobytes()
