"""Calling anyone's model on graphs: what it reads of them, and how much of its output is rounding."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn.aggr import Aggregation

from holder.distances.graphs import relabelled
from holder.support.errors import HolderError

Model = Callable[..., Any]
"""A function of a PyG Batch, a module of (x, edge_index, batch), or a PyG Aggregation. Each gives one row a graph."""

ABOVE_NOISE = 100  # times the noise: no rounding explains such a distance
_COPIES = 3  # relabelled copies of each graph
_BATCH_SIZE = 128
_WRAPPER = """Pool node states into one row a graph:

    from torch_geometric.nn import global_add_pool

    def embed(batch):
        return global_add_pool(model(batch.x, batch.edge_index), batch.batch, size=batch.num_graphs)"""


def embed_batch(model: Model, batch: Batch) -> Tensor:
    """The model's output [graphs, width] on the CPU, in the model's own precision."""
    if not callable(model):
        raise HolderError(f"The model must be a module or a function of a PyG Batch, not a {type(model).__name__}.")
    batch = batch.clone()  # models may write to their input
    parameters: Any = {}
    if isinstance(model, nn.Module):
        parameters = inspect.signature(model.forward).parameters
        if (tensor := next(chain(model.parameters(), model.buffers()), None)) is not None:
            batch = batch.to(tensor.device)
    with torch.no_grad(), _integers_explained(batch):
        if isinstance(model, Aggregation):
            out = model(batch.x, batch.batch, dim_size=batch.num_graphs)
        elif "edge_index" in parameters:
            extras = {"batch": batch.batch} if "batch" in parameters else {}
            # holder's own models refuse edge features that they were not built for.
            if "edge_attr" in parameters and getattr(model, "reads_edge_attr", getattr(model, "edge_dim", True)):
                extras["edge_attr"] = batch.edge_attr
            extras |= {name: batch[name] for name in node_attributes(batch) if name in parameters}
            out = model(batch.x, batch.edge_index, **extras)
        else:
            out = model(batch)
    if not isinstance(out, Tensor) or not out.is_floating_point():
        found = f"a tensor of {out.dtype}" if isinstance(out, Tensor) else f"a {type(out).__name__}"
        raise HolderError(f"The model must return one float tensor [graphs, width], and returned {found}.")
    if out.ndim != 2 or len(out) != batch.num_graphs or out.shape[1] == 0:
        way_out = _WRAPPER if out.ndim and len(out) != batch.num_graphs else "Use out.reshape(batch.num_graphs, -1)."
        raise HolderError(
            f"The model must give one row a graph, but for {batch.num_graphs} graphs with {batch.num_nodes} nodes it "
            f"gave the shape {list(out.shape)}. {way_out}"
        )
    return out.detach().cpu()


@contextmanager
def _integers_explained(batch: Batch) -> Iterator[None]:
    integers = batch.x is not None and not batch.x.is_floating_point()
    try:
        yield
    except RuntimeError as error:
        if not integers or "Long" not in str(error):
            raise
        raise HolderError(
            f"The node features are integers, as those of molecules are, and the model raised: {error}. "
            "Embed them in the model, or call batch.x.float()."
        ) from error


def batched(graphs: Sequence[Data], size: int) -> list[Batch]:
    return [Batch.from_data_list(list(graphs[at : at + size])) for at in range(0, len(graphs), size)]


def _embed_finite(model: Model, batches: Sequence[Batch]) -> Tensor:
    out = torch.cat([embed_batch(model, batch) for batch in batches])
    if not out.isfinite().all():
        place = int((~out.isfinite()).any(dim=1).nonzero()[0])
        raise HolderError(f"The embedding of graph {place} holds NaN or infinity. Check the model's weights and input.")
    return out


def node_attributes(graph: Data) -> list[str]:
    """The names of the float tensors with a row for each node, other than `x`: what a model may read as an encoding."""
    size = graph.num_nodes
    return [
        name
        for name, value in graph.items()
        if name not in ("x", "y") and "edge" not in name
        if isinstance(value, Tensor) and value.is_floating_point() and value.shape[:1] == (size,)
    ]


@dataclass(frozen=True)
class Embedded:
    """One model's embeddings of all graphs."""

    rows: Tensor  # [graphs, width], in the model's precision
    noise: np.ndarray  # [graphs]: how far rounding and relabelling move a row

    @property
    def precision(self) -> str:
        return str(self.rows.dtype).removeprefix("torch.")


class Embedder:
    """Graphs and relabelled copies of them, put in batches once for all the models of an audit."""

    def __init__(self, graphs: Sequence[Data], seed: int, batch_size: int | None = None) -> None:
        generator, self.batch_size = torch.Generator().manual_seed(seed), batch_size or _BATCH_SIZE
        self.graphs, self.batches = graphs, batched(graphs, self.batch_size)
        self.copies = [batched([relabelled(g, generator) for g in graphs], self.batch_size) for _ in range(_COPIES)]

    def embed(self, model: Model) -> Embedded:
        rows = _embed_finite(model, self.batches)
        noise = torch.finfo(rows.dtype).eps * rows.double().norm(dim=1)
        for batches in self.copies:
            noise = torch.maximum(noise, (_embed_finite(model, batches).double() - rows.double()).norm(dim=1))
        return Embedded(rows, noise.numpy())

    def encodings_read(self, model: Model, embedded: Embedded) -> tuple[str, ...]:
        names = set.intersection(*(set(node_attributes(batch)) for batch in self.batches))
        return tuple(name for name in sorted(names) if self.reads(model, embedded, name))

    def reads(self, model: Model, embedded: Embedded, name: str) -> bool:
        """Whether embeddings move when every node, or every edge, is given the same row of this attribute."""
        tables = [getattr(batch, name, None) for batch in self.batches]
        row = next((table[:1] for table in tables if table is not None and len(table)), None)
        if row is None:
            return False
        changed = [copy.copy(batch) for batch in self.batches]
        for batch, table in zip(changed, tables, strict=True):
            if table is not None:
                batch[name] = row.repeat_interleave(len(table), dim=0)
        moved = (torch.cat([embed_batch(model, batch) for batch in changed]) - embedded.rows).double().norm(dim=1)
        return not (moved.numpy() <= ABOVE_NOISE * embedded.noise).all()  # NaN counts as moved
