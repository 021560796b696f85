"""What a layer is told about each edge: its features and its weight."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.support.errors import HolderError


class FactoredEdges(NamedTuple):
    """Edge features `codes @ table`, not multiplied out. Any layer takes them as its `edge_attr`.

    A layer then projects the few rows of the table instead of every edge. Embedded categories have this form.
    """

    codes: Tensor  # [edges, rows]
    table: Tensor  # [rows, edge_dim]


EdgeFeatures = Tensor | FactoredEdges


def multiplied_out(edge_attr: EdgeFeatures | None) -> Tensor | None:
    """The features as a plain matrix [edges, edge_dim]."""
    return edge_attr.codes @ edge_attr.table if isinstance(edge_attr, FactoredEdges) else edge_attr


def project(edge_attr: EdgeFeatures, weight: Tensor) -> Tensor:
    """edge_attr·weightᵀ."""
    if isinstance(edge_attr, FactoredEdges):
        return edge_attr.codes @ (edge_attr.table @ weight.T)
    return F.linear(edge_attr, weight)


def map_rows(edge_attr: EdgeFeatures | None, function: Callable[[Tensor], Tensor]) -> EdgeFeatures | None:
    """Apply a function that selects or repeats edges."""
    if isinstance(edge_attr, FactoredEdges):
        return FactoredEdges(function(edge_attr.codes), edge_attr.table)
    return None if edge_attr is None else function(edge_attr)


def checked_features(
    edge_attr: EdgeFeatures | None, edge_dim: int | None, num_edges: int, dtype: torch.dtype
) -> EdgeFeatures | None:
    """The features with the shape [num_edges, edge_dim] and this dtype. Refuses any that do not fit."""
    if edge_attr is None:
        if edge_dim is not None:
            raise HolderError(f"The layer was built with edge_dim={edge_dim} but got no edge_attr. Pass it.")
        return None
    if isinstance(edge_attr, FactoredEdges):
        shape = [edge_attr.codes.size(0), edge_attr.table.size(1)]
    elif isinstance(edge_attr, Tensor):
        edge_attr = edge_attr.unsqueeze(1) if edge_attr.dim() == 1 else edge_attr
        shape = list(edge_attr.shape)
    else:
        raise HolderError(f"edge_attr must be a tensor; got {type(edge_attr).__name__}. Pass a size as size=.")
    if edge_dim is None:
        raise HolderError(
            f"The layer got edge features but has no edge_dim. Build it with edge_dim={shape[-1] if shape else 1}, "
            "or leave them out. Pass weights as edge_weight=."
        )
    if shape != [num_edges, edge_dim]:
        raise HolderError(f"edge_attr must have shape {[num_edges, edge_dim]}; got {shape}.")
    return map_rows(edge_attr, lambda rows: rows.to(dtype))
