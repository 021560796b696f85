"""Belief propagation over the mappings of two sparse graphs.

The model is that B is A relabelled, with some edges lost and others added at random. The odds that i and i′ are
partners then follow from those of their neighbours, by a sum over all matchings of their edges (Ganassali, Massoulié
and Lelarge 2021; Piccioli, Semerjian, Sicuro and Zdeborová 2021): see `kernels.matchings`. Their recursion treats each
pair of nodes alone. Here the pairs also compete, since a node has one partner, so that sure matches rule out others.
"""

from dataclasses import dataclass

import numpy as np

from holder.alignment.assignment import assign
from holder.alignment.clock import Clock
from holder.alignment.kernels.matchings import matching_round
from holder.alignment.pair import Pair

ROUNDS = 48
_ROUNDS_A_CHECK = 4
_PATIENCE = 3  # checks with no better mapping
# The noise starts near the most that can be aligned at all: to assume too much costs far less than too little.
_MOST_NOISE, _LEAST_NOISE = 0.35, 0.05
_DAMPING = 0.2
_COMPETITION_PASSES = 2
_MOST_LOG_ODDS = 60


@dataclass(frozen=True)
class NoiseModel:
    """Each pair of nodes is an edge of both graphs, of one, or of neither, independently of the others."""

    pair: Pair
    noise: float  # 0 if the true mapping keeps all that a mapping can, 1 if it keeps what a random one does

    @classmethod
    def estimated(cls, pair: Pair, kept: int) -> "NoiseModel":
        """The model under which the true mapping keeps this many edges."""
        noise = (pair.most_kept - kept) / (pair.most_kept - pair.kept_at_random)
        return cls(pair, float(np.clip(noise, _LEAST_NOISE, _MOST_NOISE)))

    @property
    def shared(self) -> float:
        return (1 - self.noise) * self.pair.most_kept + self.noise * self.pair.kept_at_random

    @property
    def reward(self) -> float:
        """A mapping that keeps one more edge is 1 + reward times as likely."""
        only_a, only_b = self.pair.a.edges - self.shared, self.pair.b.edges - self.shared
        neither = self.pair.node_pairs - only_a - only_b - self.shared
        return self.shared * neither / (only_a * only_b) - 1

    @property
    def unshared(self) -> float:
        """The probability that an edge of A and an edge of B are each in their own graph only."""
        return (1 - self.shared / self.pair.a.edges) * (1 - self.shared / self.pair.b.edges)


def propagate(pair: Pair, clock: Clock) -> np.ndarray:
    """The best of the mappings that the beliefs give every few rounds. Each also gives a new estimate of the noise."""
    best, most, waited = np.arange(pair.n), -1, 0
    if pair.most_kept <= pair.kept_at_random:  # a graph is empty or complete
        return best
    a, b, model = pair.a.neighbours, pair.b.neighbours, NoiseModel(pair, _MOST_NOISE)
    ratios = np.ones((len(a.end), len(b.end)), np.float32)
    log_odds, from_columns = np.full((pair.n, pair.n), -np.log(pair.n)), np.zeros((pair.n, pair.n))
    for step in clock.steps("Belief propagation", ROUNDS):
        # A message leaves out one edge on each side, and with them the cost of their having no counterpart.
        odds = np.exp(log_odds) / (model.unshared if step else 1)
        ratios, log_sums = matching_round(a, b, ratios, odds, model.reward)
        for _ in range(_COMPETITION_PASSES):
            from_rows = -log_sum_of_others(log_sums + from_columns, axis=1)
            from_columns = -log_sum_of_others(log_sums + from_rows, axis=0)
        fresh = np.clip(log_sums + from_rows + from_columns, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        log_odds = fresh + _DAMPING * (log_odds - fresh) if step else fresh
        if (step + 1) % _ROUNDS_A_CHECK == 0 or clock.is_up():
            mapping = assign(1 / (1 + np.exp(-log_odds)), clock)
            kept, waited = pair.kept(mapping), waited + 1
            if kept > most:
                best, most, waited = mapping, kept, 0
            if waited == _PATIENCE or most == pair.most_kept:
                break
            model = NoiseModel.estimated(pair, most)
    return best


def log_sum_of_others(logs: np.ndarray, axis: int) -> np.ndarray:
    """For each entry, log Σ exp over the other entries along the axis. That sum counts as at least 1e−12 of the top."""
    top = logs.max(axis, keepdims=True)
    terms = np.exp(logs - top)
    return top + np.log(np.maximum(terms.sum(axis, keepdims=True) - terms, 1e-12))
