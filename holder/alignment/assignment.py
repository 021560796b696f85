"""Linear assignments that keep to a time limit. One of 5,000 nodes can take a minute, and cannot be interrupted."""

import numpy as np

from holder.alignment.clock import Clock
from holder.alignment.decoding import decode

_SECONDS_A_STEP = 1e-9  # assigning r rows among n columns takes up to r²·n steps
_LEAST_SECONDS = 1.0


def assign(scores: np.ndarray, clock: Clock) -> np.ndarray:
    """`decode` of square scores, if there is time. Otherwise blocks of rows choose in turn, the best scores first."""
    n = len(scores)
    affordable = max(clock.left(), _LEAST_SECONDS) / _SECONDS_A_STEP
    if n**3 <= affordable:
        return decode(scores)
    clock.stopped = True
    mapping, free = np.empty(n, int), np.arange(n)
    for rows in np.array_split(np.argsort(-scores.max(1)), int(n**3 / affordable) + 1):
        chosen = decode(scores[np.ix_(rows, free)])
        mapping[rows], free = free[chosen], np.delete(free, chosen)
    return mapping
