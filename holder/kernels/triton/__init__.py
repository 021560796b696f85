"""The back end for GPUs. The contract is in `dispatch`, and the limits are in docs/reference/gpu.md."""

import torch
from torch import Tensor

from holder.kernels.graph import PreparedGraph
from holder.kernels.triton import adapt, sort, sort_gradients
from holder.kernels.triton.guard import Guard

MAX_SORT_SIZE = 8192  # ranking by comparison is quadratic in the size of a group
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)

guard = Guard()
sort_forward = guard.checked(sort.sort_forward)
sort_backward = guard.checked(sort_gradients.sort_backward)
adapt_forward = guard.checked(adapt.adapt_forward)
adapt_backward = guard.checked(adapt.adapt_backward)


def supports(function: str, graph: PreparedGraph, values: Tensor) -> bool:
    """Whether this back end takes a call. It is decided on the host, from the dtype and the largest group."""
    too_large = function == "sort_forward" and graph.max_size > MAX_SORT_SIZE
    return values.dtype in _DTYPES and not too_large
