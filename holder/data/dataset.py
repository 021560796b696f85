"""A dataset: its graphs, and what they mean."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from holder.data.io.cache import cached
from holder.data.schema import Extra, Features, Task
from holder.data.store import GraphStore, Indices
from holder.support.errors import HolderError

PARTS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class GraphDataset:
    """Graphs with labels. Change a field with `dataclasses.replace`.

    Splits and `units` number the rows of the labels: the graphs, or the nodes of all graphs if the labels are on those.
    """

    name: str
    store: GraphStore
    task: Task
    node_features: Features
    edge_features: Features | None = None
    split: dict[str, Tensor] | None = None  # the dataset's own "train", "val" and "test"
    units: Tensor | None = None  # [rows]: rows with one number stay on one side of any split
    notes: tuple[str, ...] = ()  # things to tell the user
    folds: tuple[dict[str, Tensor], ...] = ()  # the split of each column of its masks; `split` is the first
    extras: tuple[Extra, ...] = ()  # the store's further columns
    redraw: Callable[[Tensor, int], GraphStore] | None = None  # (graphs, seed): those under a random transform

    def __len__(self) -> int:
        return len(self.store)

    def rows(self) -> Tensor:
        """What a split divides: the graphs, or the nodes that have a label."""
        if not self.task.on_nodes or (y := self.store.y) is None:
            return torch.arange(len(self))
        return (y >= 0 if self.task.kind == "multiclass" else ~y.isnan().all(1)).nonzero().flatten()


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


def checked_split(parts: Sequence[Indices], count: int, source: object) -> dict[str, Tensor]:
    """A publisher's training, validation and test graphs, ascending. No graph may be absent from the data or repeat."""
    split = {name: torch.as_tensor(part).long().sort().values for name, part in zip(PARTS, parts, strict=True)}
    listed = torch.cat(list(split.values()))
    if len(outside := listed[(listed < 0) | (listed >= count)]):
        raise HolderError(f"{source} names graph {int(outside[0])}, and the graphs are numbered 0 to {count - 1}.")
    if len(repeated := (listed.bincount() > 1).nonzero()):
        raise HolderError(f"{source} names graph {int(repeated[0])} twice. Each graph belongs to one part.")
    return split
