import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from holder.data.sources.synthetic import equal_moment_pair
from holder.distances import wasserstein
from holder.support.errors import HolderError


@given(st.integers(0, 10**6), st.integers(0, 6), st.integers(1, 6), st.integers(1, 3), st.sampled_from([1, 2, 3.5]))
def test_equals_pot_on_the_padded_multisets(seed, first, second, width, p):
    rng = np.random.default_rng(seed)
    x, y, blank = rng.normal(size=(first, width)), rng.normal(size=(second, width)), rng.normal(size=width)
    for size in (None, 7, 30):
        n = size or max(first, second)
        a, b = (np.vstack([rows, np.tile(blank, (n - len(rows), 1))]) for rows in (x, y))
        expected = ot.emd2(np.ones(n), np.ones(n), (np.abs(a[:, None] - b) ** p).sum(axis=2)) ** (1 / p)
        assert wasserstein(torch.tensor(x), y, p=p, size=size, blank=blank) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("n", "w1", "w2"), [(4, 2.8284, 1.5307), (8, 3.3636, 1.3124), (16, 3.6680, 1.0169)])
def test_equal_moment_pairs(n, w1, w2):
    x, y = equal_moment_pair(n)
    assert (wasserstein(x, y), wasserstein(x, y, p=2)) == pytest.approx((w1, w2), abs=1e-4)


def test_more_blanks_shorten_w2_but_not_w1():
    assert wasserstein([-1], [1], p=2) == 2
    assert wasserstein([-1], [1], p=2, size=10**12) == pytest.approx(2**0.5)
    assert wasserstein([-1], [1], size=2) == 2


@pytest.mark.parametrize(("gap", "p"), [(1e-200, 2), (1e-4, 100), (100, 200)])
def test_powers_neither_overflow_nor_vanish(gap, p):
    assert wasserstein([gap], [0], p=p) / gap == pytest.approx(1)
    assert wasserstein([[gap, 0], [9 * gap, 0]], [[9 * gap, 0], [0, 0]], p=p) / gap == pytest.approx(1)


def test_empty_multisets():
    assert wasserstein([], []) == 0
    assert wasserstein([], [[3, -4]]) == 7


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, 3], {"size": 2}, "less than the 3 elements"),
        ([[1, 2]], {}, "width 2 and y of width 1"),
        ([float("nan")], {}, "NaN"),
        ([1], {"p": 0.5}, "at least 1"),
        ([1], {"blank": [0, 0]}, "blank has 2 entries"),
        ([[1, 2], [3]], {}, "rows of one length"),
        ([[[1]]], {}, "shape"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(HolderError, match=message):
        wasserstein(x, [1], **options)
