"""Faster ways to compute what the plain blocks compute.

A block offers its job to one function here, which returns the result or None. On None the block runs its own plain
code, so deleting these calls changes results only by rounding and by which dropout masks are drawn.
"""

from holder.nn.fast.models import run_esan, run_stack
from holder.nn.fast.rows import finish_rows, sum_groups
from holder.nn.fast.trees import run_trees, why_not_shared

__all__ = ["finish_rows", "run_esan", "run_stack", "run_trees", "sum_groups", "why_not_shared"]
