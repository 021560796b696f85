"""The augmented Wasserstein distance between multisets."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from holder.support.errors import HolderError
from holder.support.resources import require_memory


def wasserstein(
    x: ArrayLike, y: ArrayLike, *, p: float = 1, size: int | None = None, blank: ArrayLike | None = None
) -> float:
    """(min over permutations π of Σ_i ‖x_i − y_π(i)‖_p^p)^(1/p), once both are padded with `blank` to `size` elements.

    `x` and `y` hold one element a row; a vector is a multiset of numbers. `size` defaults to the larger of the two
    and `blank` to 0. The sum is not divided by the size. For p = 1 further padding changes nothing.
    """
    if not 1 <= p < np.inf:
        raise HolderError(f"p must be finite and at least 1, not {p}.")
    first, second = _elements(x, "x"), _elements(y, "y")
    widths = {rows.shape[1] for rows in (first, second) if len(rows)} or {first.shape[1]}
    if len(widths) > 1:
        raise HolderError(
            f"x has elements of width {first.shape[1]} and y of width {second.shape[1]}: make them equal."
        )
    width, larger = widths.pop(), max(len(first), len(second))
    if size is not None and size < larger:
        raise HolderError(f"size={size} is less than the {larger} elements given. Raise it, or leave it out.")
    # Once every element can have a blank of its own, further blanks only meet each other.
    size = larger if size is None else min(size, len(first) + len(second))
    padding = blank_vector(blank, width)
    first, second = (
        np.concatenate([rows.reshape(len(rows), width), np.tile(padding, (size - len(rows), 1))])
        for rows in (first, second)
    )
    if width == 1:  # on a line, the optimal assignment keeps the order
        return _norm(np.sort(first, axis=0) - np.sort(second, axis=0), p)
    require_memory(16 * size**2, f"Matching {size:,} elements", "Compare samples of the multisets.")
    from scipy.optimize import linear_sum_assignment  # slow to import, and TMD has its own solver

    scale = _scale(np.ptp(np.concatenate([first, second]), axis=0)) if size else 1.0
    rows, columns = linear_sum_assignment(cdist(first / scale, second / scale, "minkowski", p=p) ** p)
    return _norm(first[rows] - second[columns], p)


def _norm(gaps: np.ndarray, p: float) -> float:
    scale = _scale(gaps)
    return scale * float(np.sum(np.abs(gaps / scale) ** p) ** (1 / p))


def _scale(gaps: np.ndarray) -> float:
    """A power of two near the largest gap. Dividing by it is exact, and keeps p-th powers within float64."""
    return float(np.ldexp(1.0, np.frexp(np.abs(gaps).max(initial=0))[1]))


def blank_vector(blank: ArrayLike | None, width: int) -> np.ndarray:
    """The blank as float64 [width]. A number stands for that number in every coordinate, and None for 0."""
    vector = _finite(0.0 if blank is None else blank, "The blank").ravel()
    if len(vector) not in (1, width):
        raise HolderError(f"The blank has {len(vector)} entries and the features have {width}: make them equal.")
    return np.broadcast_to(vector, width).copy()


def _elements(values: ArrayLike, name: str) -> np.ndarray:
    array = _finite(values, name)
    if array.ndim not in (1, 2):
        raise HolderError(f"{name} has shape {list(array.shape)}. Give a multiset as [elements] or [elements, width].")
    return array[:, None] if array.ndim == 1 else array


def _finite(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values.detach().cpu().double() if isinstance(values, torch.Tensor) else values, np.float64)
    except (TypeError, ValueError):
        raise HolderError(f"{name} must be a tensor, an array or a list of numbers, with rows of one length.") from None
    if not np.isfinite(array).all():
        raise HolderError(f"{name} holds NaN or infinity. Replace or remove those values.")
    return array
