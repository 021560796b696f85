"""A dataset: its graphs, and what they mean."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from holder.data.cache import cached
from holder.data.schema import Features, Task
from holder.data.store import GraphStore


@dataclass(frozen=True, eq=False)
class GraphDataset:
    """Graphs with labels. Change a field with `dataclasses.replace`."""

    name: str
    store: GraphStore
    task: Task
    node_features: Features
    edge_features: Features | None = None
    split: dict[str, Tensor] | None = None  # the dataset's own "train", "val" and "test"
    units: Tensor | None = None  # [graphs]: graphs with one number stay on one side of any split
    notes: tuple[str, ...] = ()  # things to tell the user

    def __len__(self) -> int:
        return len(self.store)


def cached_dataset(key: dict[str, Any], build: Callable[[], GraphDataset]) -> GraphDataset:
    """Build a dataset once for each key. After that it needs neither its source files nor what read them."""

    def state() -> dict[str, Any]:
        dataset = build()
        return vars(dataset) | {
            "store": dataset.store.state(),
            "task": asdict(dataset.task),
            "node_features": asdict(dataset.node_features),
            "edge_features": dataset.edge_features and asdict(dataset.edge_features),
        }

    saved = cached(key, state)
    saved["store"] = GraphStore.from_local_edges(**saved["store"])
    saved["task"] = Task(**saved["task"])
    saved["node_features"] = Features(**saved["node_features"])
    saved["edge_features"] = saved["edge_features"] and Features(**saved["edge_features"])
    return GraphDataset(**saved)
