"""An exact mapping between two graphs that are the same, which FAQ often misses on regular or symmetric ones."""

from collections.abc import Iterator

import numpy as np

from holder.alignment.clock import Clock
from holder.distances.wl import wl_rounds

_WORK = 5 * 10**7  # edges visited before the search gives up: some seconds
_WORK_A_ROUND = 3000  # the fixed cost of a round of 1-WL, in edges


def find_isomorphism(a: np.ndarray, b: np.ndarray, clock: Clock | None = None) -> np.ndarray | None:
    """A mapping that turns the symmetric matrix `a` into `b`, or None if a bounded search finds none.

    Colour both graphs by 1-WL and pair nodes of one colour. While that breaks an edge, give one of its ends and a
    candidate partner a colour of their own, and refine again.
    """
    n, own, other = len(a), np.stack(a.nonzero()), np.stack(b.nonzero())
    if own.shape != other.shape:
        return None
    edges, work = np.hstack([own, other + n]), 0
    branches: list[Iterator[np.ndarray]] = [iter([np.zeros(2 * n, np.int64)])]
    while branches:
        start = next(branches[-1], None)
        if start is None:
            branches.pop()
            continue
        for colours in wl_rounds(edges, start):
            work += edges.shape[1] + 2 * n + _WORK_A_ROUND
            if work > _WORK or (clock is not None and clock.is_up()):
                return None
            if not np.array_equal(np.bincount(colours[:n]), np.bincount(colours[n:])):
                break
        else:
            mapping = colours[n:].argsort(kind="stable")[colours[:n].argsort(kind="stable").argsort()]
            broken = own[0, b[mapping[own[0]], mapping[own[1]]] == 0]
            if len(broken) == 0:
                return mapping
            branches.append(_guesses(colours, broken[0], n))
    return None


def _guesses(colours: np.ndarray, node: int, n: int) -> Iterator[np.ndarray]:
    for partner in n + np.flatnonzero(colours[n:] == colours[node]):
        guess = colours.copy()
        guess[node] = guess[partner] = 2 * n
        yield guess
