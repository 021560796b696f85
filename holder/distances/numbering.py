"""Giving equal things equal numbers, exactly: by sorting, not by hashing."""

import numpy as np


def count_of(colours: np.ndarray) -> int:
    return int(colours.max(initial=-1)) + 1


def number_tuples(*arrays: np.ndarray) -> np.ndarray:
    """Number the distinct tuples (a[i], b[i], ...) 0, 1, ...; the result has the arrays' shape."""
    first, *others = (np.unique(array.ravel(), return_inverse=True)[1] for array in arrays)
    for other in others:
        first = np.unique(first * count_of(other) + other, return_inverse=True)[1]
    return first.reshape(arrays[0].shape)


def number_rows(rows: np.ndarray) -> np.ndarray:
    """Number the distinct rows of a matrix 0, 1, ..."""
    if rows.size == 0:
        return np.zeros(len(rows), np.int64)
    rows = np.ascontiguousarray(rows)
    return np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), return_inverse=True)[1]


def number_multisets(own: np.ndarray, group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Number the distinct (own[g], multiset of the values in group g). Groups of one size make one matrix."""
    base = max(count_of(values), 1)
    values = np.sort(group * base + values) % base
    sizes = np.bincount(group, minlength=len(own))
    starts = sizes.cumsum() - sizes
    numbers, used = np.empty(len(own), np.int64), 0
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size)
        within = number_rows(np.column_stack([own[members], values[starts[members, None] + np.arange(size)]]))
        numbers[members] = used + within
        used += count_of(within)
    return numbers
