"""The CPU back end, compiled by numba. The contract is in `holder.kernels.dispatch`."""

from holder.kernels.numba.launch import adapt_backward, adapt_forward, sort_backward, sort_forward

__all__ = ["adapt_backward", "adapt_forward", "sort_backward", "sort_forward"]
