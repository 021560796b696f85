"""What a layer is told about each edge: its features and its weight."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from holder.kernels.fallback import is_exported
from holder.kernels.library import register_check
from holder.kernels.products import linear
from holder.support.errors import HolderError

_NOT_A_MASS = (
    "This aggregation reads edge_weight as mass, so each weight must be finite and at least 0. Pass signed values as "
    "edge_attr with edge_dim=1, or use the sort aggregation or a sum."
)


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
        return linear(edge_attr.codes, (edge_attr.table @ weight.T).T)
    return linear(edge_attr, weight)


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


def checked_weights(edge_weight: Tensor | None, num_edges: int, dtype: torch.dtype) -> Tensor | None:
    """The weights as a column [num_edges, 1], in at least float32 and at least `dtype`."""
    if edge_weight is None:
        return None
    if not isinstance(edge_weight, Tensor) or list(edge_weight.shape) not in ([num_edges], [num_edges, 1]):
        found = list(edge_weight.shape) if isinstance(edge_weight, Tensor) else type(edge_weight).__name__
        raise HolderError(f"edge_weight must be a tensor with one number for each of {num_edges} edges; got {found}.")
    return edge_weight.reshape(num_edges, 1).to(torch.promote_types(dtype, torch.float32))


def sparse_edges(adjacency: Tensor, edge_dim: int | None) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The edge_index, edge_attr and edge_weight of a sparse adjacency. Its values are features only with `edge_dim`."""
    entries = adjacency.to_sparse_coo().coalesce()
    edge_index, values = entries.indices().flip(0), entries.values()
    if edge_dim is not None or values.dim() > 1:
        return edge_index, values, None
    unweighted = not values.requires_grad and bool((values == 1).all())
    return edge_index, None, None if unweighted else values


def as_mass(weight: Tensor) -> Tensor:
    """The weights, if each is finite and at least 0."""
    valid = (weight.isfinite() & (weight >= 0)).all()
    if is_exported():
        torch._assert_async(valid, _NOT_A_MASS)
        return weight
    return weight * torch.ops.holder.check_mass(valid)  # a compiler drops an operator whose result is not used


def _check_mass(valid: Tensor) -> Tensor:
    if not valid:
        raise HolderError(_NOT_A_MASS)
    return valid.clone()


register_check("check_mass", _check_mass, lambda valid: torch.empty_like(valid))
