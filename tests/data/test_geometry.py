"""Edges from positions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from holder.data import geometry
from holder.data.geometry import Neighbourhoods
from holder.support.errors import HolderError


@given(st.integers(0, 99), st.integers(1, 30), st.sampled_from([(0.4, None), (None, 3), (0.4, 3), (None, 50)]))
def test_the_edges_are_those_of_the_table_of_distances(seed, count, rule):
    pos, (radius, neighbours) = np.random.default_rng(seed).random((count, 3)), rule
    near, distances = Neighbourhoods(*rule).spanning([pos]), cdist(pos, pos)
    reach = np.minimum(radius or np.inf, np.sort(distances)[:, min(neighbours or count, count - 1)])
    target, source = np.nonzero((distances <= reach[:, None] * geometry.TIE) & ~np.eye(count, dtype=bool))
    edges, features = near.edges(pos)
    assert edges.tolist() == [source.tolist(), target.tolist()]
    centres = np.linspace(0, near.span, 16)
    expected = np.exp(-0.5 * ((distances[source, target, None] - centres) / centres[1]) ** 2)
    np.testing.assert_allclose(features, expected, atol=1e-6)


@pytest.mark.parametrize("rule", [(1.0, None), (None, 2)])
def test_rounding_does_not_choose_among_ties(rule):
    grid = np.indices((3, 3, 3)).reshape(3, -1).T
    moved = (Rotation.random(random_state=0).apply(grid) + 7).astype(np.float32)
    near = Neighbourhoods(*rule).spanning([grid])
    assert near.edges(moved)[0].tolist() == near.edges(grid)[0].tolist() and near.edges(grid)[0].shape == (2, 108)


def test_too_many_edges_are_refused_before_they_are_built():
    with pytest.raises(HolderError, match="2,248,500 edges, and the limit is 2,000,000"):
        Neighbourhoods(1.0).spanning([np.zeros((1500, 2))])
