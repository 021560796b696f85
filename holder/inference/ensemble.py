"""Trained models applied to a stream of new graphs, one chunk at a time."""

import inspect
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.config.checks import has_stack
from holder.data.batch import GraphBatch
from holder.data.encodings import MAX_NODES, encoded
from holder.data.store import GraphStore
from holder.data.user.inputs import Chunk, InputSpec
from holder.data.user.readers.source import Row
from holder.inference.trained import Member, Trained
from holder.nn.adapters.model import UserModel
from holder.nn.aggr import SortAggregation
from holder.support.errors import HolderError
from holder.training.build.aggregations import aggregation_class
from holder.training.results.unseen import unseen_flags
from holder.training.tasks.answers import Answers

BATCH_SIZE = 128
# Sort's weights are stretched to these multiples of its room, about as far as that has been measured to work.
MAX_STRETCH = {"nodes": 3.0, "neighbours": 1.5}
_LARGER_HINT = "Train on such graphs too, or with model=fswmpnn, which has no maximum."


@dataclass(frozen=True)
class Predicted:
    """A chunk's rows, in order. Where `errors` has a reason, `answers` and `embeddings` are NaN.

    For labels on nodes, a graph's row is there once for each node, with the node's number as one more cell.
    """

    rows: list[Row]
    answers: Answers
    embeddings: np.ndarray  # float32 [rows, width]: the models' embeddings side by side
    warnings: list[str]
    errors: list[str]
    outputs: np.ndarray  # [models, rows, outputs]: `answers` before decoding


def spelling_note(chiral: int) -> str:
    return (
        f"Chiral molecules: {chiral:,}. This model reads OGB's chirality, so their predictions depend on the order"
        " in which their atoms are written. A model trained with dataset.chirality=cip does not."
    )


class Warnings:
    """How many of the predicted rows have each kind of warning."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.chiral = 0

    def add(self, found: Predicted, spec: InputSpec) -> None:
        for row, warning in zip(found.rows, found.warnings, strict=True):
            self.counts.update({part.partition(":")[0] for part in warning.split("; ") if part})
            self.chiral += spec.follows_spelling(row.graph)

    def notes(self) -> list[str]:
        counted = [f'Rows with the warning "{warning}": {count:,}.' for warning, count in self.counts.most_common()]
        return [spelling_note(self.chiral), *counted] if self.chiral else counted


@dataclass(frozen=True)
class _Room:
    """The largest group that a model's aggregations were built for, in its layers or in its readout."""

    readout: bool
    size: int
    limit: float  # up to this size, a larger group is still predicted

    def excesses(self, store: GraphStore) -> Iterator[tuple[int, str, bool]]:
        """Each graph with a larger group, that fact in words, and whether it is within the limit."""
        sizes = store.node_ptr.diff() if self.readout else store.max_degrees
        for graph in (sizes > self.size).nonzero().flatten().tolist():
            what = f"{sizes[graph]:,} nodes" if self.readout else f"a node with {sizes[graph]:,} neighbours"
            yield graph, f"{what}, where the model was built for {self.size:,}", int(sizes[graph]) <= self.limit


class Ensemble:
    """Models that read the same input, and answer together."""

    def __init__(self, trained: Trained) -> None:
        self.members, self.task = trained.members, trained.data_spec.task
        if self.task.level == "pair":
            raise HolderError(
                "This model aligns two graphs, and predicts nothing of one. Use holder align A B --model."
            )
        specs = [spec for member in self.members if (spec := member.data_spec.inputs)]
        self.spec: InputSpec = replace(specs[0], elements=tuple(sorted({n for spec in specs for n in spec.elements})))
        self.width: int = sum(map(_embedding_width, trained.models))
        self._rooms = list(dict.fromkeys(room for member in self.members for room in _rooms(member)))

    def predict(self, chunk: Chunk) -> Predicted:
        on_nodes, store = self.task.on_nodes, chunk.store
        sizes = [row.graph.num_nodes if on_nodes and row.graph else 1 for row in chunk.rows]
        count, owner = sum(sizes), np.repeat(np.arange(len(sizes)), sizes)  # the row that each answer belongs to
        outputs = np.full((len(self.members), count, self.task.out_channels), np.nan)
        embeddings = np.full((count, self.width), np.nan, np.float32)
        warnings, errors = [[flag] if flag else [] for flag in chunk.flags], [row.reason or "" for row in chunk.rows]
        if store is not None:
            rows = np.array([number for number, row in enumerate(chunk.rows) if row.reason is None])
            models = [(member.data_spec, member.model) for member in self.members]
            for number, flag in zip(rows, unseen_flags(models, self.spec, store), strict=True):
                warnings[number] += [flag] if flag else []
            for room in self._rooms:
                for graph, excess, is_within in room.excesses(store):
                    if is_within:
                        warnings[rows[graph]].append(f"oversize: {excess}")
                    else:
                        errors[rows[graph]] = f"The graph is too large: it has {excess}. {_LARGER_HINT}"
            usable = torch.tensor([graph for graph, row in enumerate(rows) if not errors[row]], dtype=torch.int64)
            waiting = list(usable.split(self._batch_size())) if len(usable) else []
            while waiting:
                graphs = waiting.pop()
                places = np.flatnonzero(np.isin(owner, rows[graphs.numpy()]))
                try:
                    outputs[:, places], embeddings[places] = self._apply(store.subset(graphs))
                except HolderError as error:  # a graph past some limit: find it, and spare the others
                    if len(graphs) > 1:
                        waiting += graphs.tensor_split(2)
                    else:
                        errors[owner[places[0]]] = str(error)
        errors, warnings = [errors[row] for row in owner], [warnings[row] for row in owner]
        for row in np.flatnonzero(~np.isfinite(outputs).all((0, 2))):
            errors[row] = errors[row] or "The model's output is not finite. Check the size of this graph's features."
            outputs[:, row], embeddings[row] = np.nan, np.nan
        joined = ["; ".join(texts) for texts in warnings]
        answered = [node for row in chunk.rows for node in _nodes(row)] if on_nodes else chunk.rows
        return Predicted(answered, Answers.of(self.task, outputs), embeddings, joined, errors, outputs)

    def _batch_size(self) -> int:
        """Models that hold several values for each pair of nodes keep the batches that they were trained with."""
        configs = [member.config for member in self.members]
        return min([BATCH_SIZE, *(c.batch_size for c in configs if c.esan.policy or not has_stack(c))])

    @torch.no_grad()
    def _apply(self, store: GraphStore) -> tuple[np.ndarray, np.ndarray]:
        stores: dict[tuple[str | None, int], GraphStore] = {}
        outputs: list[Tensor] = []
        embeddings: list[Tensor] = []
        for member in self.members:
            key = member.config.encoding.kind, member.config.encoding.size
            if key not in stores:
                stores[key] = _encoded(store, *key)
            output, embedding = _predict_and_embed(member.model, stores[key].cut(np.arange(len(store))))
            outputs.append(member.data_spec.in_units(output).double())
            embeddings.append(embedding)
        return torch.stack(outputs).numpy(), torch.cat(embeddings, dim=1).numpy()


def _nodes(row: Row) -> list[Row]:
    numbers = map(str, range(row.graph.num_nodes)) if row.graph else [""]
    return [replace(row, cells=(*row.cells, number)) for number in numbers]


def _embedding_width(model: Any) -> int:
    return model.embedding_channels if isinstance(model, UserModel) else model.backbone.out_channels


def _predict_and_embed(model: Any, batch: GraphBatch) -> tuple[Tensor, Tensor]:
    if isinstance(model, UserModel):
        return batch.feed(model.predict_and_embed)
    embedding = batch.feed(model.embed)
    return model.head(embedding), embedding


def _encoded(store: GraphStore, kind: str | None, size: int) -> GraphStore:
    if kind is None:
        return store
    if store.max_nodes > MAX_NODES[kind]:
        raise HolderError(f"The graph has {store.max_nodes:,} nodes, and the model's {kind} takes {MAX_NODES[kind]:,}.")
    return encoded(store, kind, size)


def _rooms(member: Member) -> Iterator[_Room]:
    config, data_spec = member.config, member.data_spec
    in_layers = config.aggregation.name if config.model.depth else None
    in_readout = None if data_spec.task.on_nodes else config.model.readout or config.aggregation.name
    for name, readout, size in ((in_layers, False, data_spec.max_degree), (in_readout, True, data_spec.max_nodes)):
        if name is not None:
            kind = aggregation_class(name, config.python_path)
            parameters = inspect.signature(kind).parameters
            # Some of PyG's would drop the elements past their maximum without a word.
            for key in sorted({"max_size", "max_num_elements"} & set(parameters)):
                options = config.aggregation.options if name == config.aggregation.name else {}
                room = options.get(key) or size
                stretch = MAX_STRETCH["nodes" if readout else "neighbours"] if data_spec.limits_stretching else math.inf
                yield _Room(readout, room, room * stretch if issubclass(kind, SortAggregation) else room)
