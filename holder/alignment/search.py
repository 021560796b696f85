"""The search for a mapping: which starts suit a pair, and how each is improved. It sees nothing but the edges."""

from collections.abc import Callable

import numpy as np

from holder.alignment.assignment import assign
from holder.alignment.belief import propagate
from holder.alignment.climbing import anneal, combine, sparse_faq
from holder.alignment.clock import Clock
from holder.alignment.faq import profile_scores
from holder.alignment.isomorphism import find_isomorphism
from holder.alignment.limits import suits_belief
from holder.alignment.pair import Pair
from holder.alignment.relaxation import relax

Announce = Callable[[str, int], None]  # called with a start's name and the edges kept from it

STARTS: dict[str, Callable[[Pair, Clock], np.ndarray]] = {
    "degree_profiles": lambda pair, clock: assign(profile_scores(pair.a.dense, pair.b.dense), clock),
    "belief": propagate,
    "convex": lambda pair, clock: assign(relax(pair, clock), clock),
    "centre": lambda pair, clock: sparse_faq(pair, np.full((pair.n, pair.n), 1 / pair.n), clock),
}
_CENTRE_NODES = 500  # up to this size, "auto" can afford the start that helps least


def search(pair: Pair, method: str, clock: Clock, announce: Announce | None = None) -> tuple[str, np.ndarray]:
    """The start that did best, and the mapping. `method` is one of STARTS, or "auto" for all that suit the pair."""
    if method == "auto" and (exact := find_isomorphism(pair.a.dense, pair.b.dense, clock)) is not None:
        return "isomorphism", exact
    found: list[tuple[str, np.ndarray]] = []
    for name in suitable_starts(pair) if method == "auto" else [method]:
        if found and (pair.kept(found[-1][1]) == pair.most_kept or clock.is_up()):
            break
        found.append((name, improve(pair, STARTS[name](pair, clock), clock)))
        if announce is not None:
            announce(name, pair.kept(found[-1][1]))
    name, best = max(found, key=lambda each: pair.kept(each[1]))
    for _, mapping in found:
        best = combine(pair, best, mapping)
    return name, best


def suitable_starts(pair: Pair) -> list[str]:
    affordable = {"belief": suits_belief(pair.n, pair.a.edges, pair.b.edges), "centre": pair.n <= _CENTRE_NODES}
    return [name for name in STARTS if affordable.get(name, True)]


def improve(pair: Pair, mapping: np.ndarray, clock: Clock) -> np.ndarray:
    """FAQ from halfway between the mapping and the centre, and then annealing.

    Only changes that keep more edges are taken. Where edges do not decide, the start's own choice is the best guess.
    """
    if pair.kept(mapping) < pair.most_kept and not clock.is_up():
        mapping = combine(pair, mapping, sparse_faq(pair, (np.eye(pair.n)[mapping] + 1 / pair.n) / 2, clock))
        mapping = combine(pair, mapping, anneal(pair, mapping, clock, np.random.default_rng(0)))
    return mapping
