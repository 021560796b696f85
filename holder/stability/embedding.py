"""Calling anyone's model on graphs, and measuring how much of its output is rounding."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn.aggr import Aggregation

from holder.support.errors import HolderError

Model = Callable[..., Any]
"""A function of a PyG Batch, a module of (x, edge_index, batch), or a PyG Aggregation. Each gives one row a graph."""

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


def embed_graphs(model: Model, graphs: Sequence[Data], batch_size: int = 128) -> Tensor:
    batches = (Batch.from_data_list(list(graphs[at : at + batch_size])) for at in range(0, len(graphs), batch_size))
    out = torch.cat([embed_batch(model, batch) for batch in batches])
    if not out.isfinite().all():
        place = int((~out.isfinite()).any(dim=1).nonzero()[0])
        raise HolderError(f"The embedding of graph {place} holds NaN or infinity. Check the model's weights and input.")
    return out
