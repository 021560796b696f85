"""Norm, ReLU, dropout and residual as one CPU kernel, and sums of rows."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import MeanAggregation, SumAggregation

from holder.kernels.graph import PreparedGraph
from holder.kernels.sums import group_sums
from holder.nn.fast.conditions import is_built_in, is_watched, suits_numba
from holder.nn.norm import BatchNorm
from holder.support.errors import HolderError


def finish_rows(
    y: Tensor,
    norm: nn.Module | None = None,
    activation: nn.Module | None = None,
    dropout: nn.Dropout | None = None,
    residual: Tensor | None = None,
) -> Tensor | None:
    """residual + dropout(activation(norm(y))). The dropout mask is a hash of a few numbers from torch's generator."""
    if not suits_numba(y, y.numel()) or (residual is not None and residual.dtype != y.dtype):
        return None
    if dropout is not None and (not is_built_in(dropout) or is_watched(dropout)):
        return None
    from holder.kernels.numba.row_ops import FinishRows

    p = active_rate(dropout)
    if type(norm) is BatchNorm and y.dtype == norm.weight.dtype and not is_watched(norm):
        if activation is None or (type(activation) is nn.ReLU and not is_watched(activation)):
            return _with_norm(y, norm, activation is not None, p, residual)
        y = _with_norm(y, norm, False, 0.0, None)
    elif norm is not None:
        y = norm(y)
    if activation is not None:
        y = activation(y)
    if p:
        return FinishRows.apply(y.contiguous(), residual, None, None, None, False, p)
    return y if residual is None else y + residual


def sum_groups(aggregation: nn.Module, x: Tensor, groups: PreparedGraph) -> Tensor | None:
    """PyG's sum or mean of groups whose elements share rows of x."""
    kind = type(aggregation)
    if groups.source is None or kind not in (SumAggregation, MeanAggregation) or not suits_numba(x, x.numel()):
        return None
    if is_watched(aggregation):
        return None
    sums = group_sums(groups, x)
    return sums if kind is SumAggregation else sums / groups.ptr.diff().clamp(min=1).unsqueeze(1)


def active_rate(dropout: nn.Dropout | None) -> float:
    """The share of entries that it drops now, which is none outside training."""
    return float(dropout.p) if dropout is not None and dropout.training else 0.0


def _with_norm(y: Tensor, norm: Any, relu: bool, p: float, residual: Tensor | None) -> Tensor:
    from holder.kernels.numba.row_ops import FinishRows, Moments, statistics

    if y.size(1) != norm.num_features:
        raise HolderError(f"The norm was built for {norm.num_features} columns, but its input has {y.size(1)}.")
    y, weights = y.contiguous(), norm.row_weights()
    if weights is not None and weights.shape != y.shape[:1]:
        raise HolderError(f"The norm was given weights of shape {list(weights.shape)} for {len(y)} {norm.rows}.")
    count = len(y) if weights is None else float(weights.sum())
    if norm.training and count > 1:
        mean, variance = statistics(y, weights, count)
        norm.track(mean, variance * (count / max(count - 1, 1)))
        moments = Moments(mean, variance, norm.eps, count, weights)
    else:
        moments = Moments(norm.running_mean.clone(), norm.running_var.clone(), norm.eps)
    return FinishRows.apply(y, residual, norm.weight, norm.bias, moments, relu, p)
