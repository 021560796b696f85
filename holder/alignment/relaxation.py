"""The convex relaxation, min ‖AP − PB‖² over doubly stochastic P, by entropic mirror descent."""

from collections.abc import Callable
from functools import partial

import numpy as np

from holder.alignment.clock import Clock
from holder.alignment.kernels.commutator import commutator
from holder.alignment.pair import Pair

STEPS = 400
_MOMENTUM = 0.9
_SINKHORN_PASSES = 5
_LEAST_LOG = -30.0  # smaller entries would soon be subnormal floats, which are slow
_DENSE = 0.1  # above this density, dense products are faster than the sparse kernel


def relax(pair: Pair, clock: Clock, steps: int = STEPS) -> np.ndarray:
    """The matrix P, in float32, after `steps` steps from the uniform one.

    With R = AP − PB, a step is V ← 0.9·V + AR − RB and log P ← log P − rate·V, and then Sinkhorn's scaling. The
    objective's curvature along P_ij is the sum of the degrees of i and j, so the rate is 1 over their typical sum.
    """
    commute = _commutator_of(pair)
    degrees = sum(np.sqrt(np.square(graph.neighbours.degrees).mean()) for graph in (pair.a, pair.b))
    rate = np.float32(1 / max(degrees, 1))
    plan = np.full((pair.n, pair.n), 1 / pair.n, np.float32)
    logs, velocity = np.zeros_like(plan), np.zeros_like(plan)
    for _ in clock.steps("Convex relaxation", steps):
        velocity *= _MOMENTUM
        velocity += commute(commute(plan))
        logs -= np.multiply(velocity, rate, out=plan)
        _balance(logs, plan)
    return plan


def _commutator_of(pair: Pair) -> Callable[[np.ndarray], np.ndarray]:
    """X ↦ AX − XB"""
    if pair.a.edges + pair.b.edges < _DENSE * pair.n**2:
        return partial(commutator, pair.a.neighbours, pair.b.neighbours)
    a, b = pair.a.dense.astype(np.float32), pair.b.dense.astype(np.float32)
    return lambda x: a @ x - x @ b


def _balance(logs: np.ndarray, plan: np.ndarray) -> None:
    """Scale exp(logs) so that its rows and columns sum to about 1. It goes into `plan`, and `logs` follows it."""
    logs -= logs.max(1, keepdims=True)
    np.exp(np.maximum(logs, _LEAST_LOG, out=plan), out=plan)
    columns = np.ones(len(plan), plan.dtype)
    for _ in range(_SINKHORN_PASSES):
        rows = 1 / (plan @ columns)
        columns = 1 / (rows @ plan)
    plan *= rows[:, None]
    plan *= columns
    logs += np.log(columns)
