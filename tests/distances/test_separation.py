import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from holder.distances.separation import FLOOR, Separation, count_pairs
from holder.support.errors import HolderError

GRAPHS = [Data(torch.tensor([[0.0], [1.0], [2.0], [k]]), torch.zeros(2, 0, dtype=torch.long)) for k in (3.0, 3.0, 4.0)]
ONE_GROUP = np.zeros(3, int)


def sums(graphs):
    return torch.stack([graph.x.double().sum(0) for graph in graphs])


@given(st.integers(0, 999))
def test_counts_are_those_of_a_loop_over_pairs(seed):
    rng = np.random.default_rng(seed)
    points, labels = rng.integers(2, size=(12, 2)) + 1e-12 * rng.random((12, 2)), rng.integers(2, size=(2, 12))
    pairs = [(i, j) for i, j in itertools.combinations(range(12), 2) if (labels[:, i] == labels[:, j]).all()]
    assert count_pairs(*labels) == len(pairs)
    assert Separation(points, 0).separated(*labels) == sum(abs(points[i] - points[j]).max() > 0.5 for i, j in pairs)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_rounding_separates_nothing_even_when_copies_agree_exactly(scale):
    rounding = 1 + 1e-15 * torch.arange(3, dtype=torch.float64)[:, None]
    separation = Separation.measure(lambda graphs: scale * sums(graphs) * rounding, GRAPHS, ONE_GROUP)
    assert (separation.noise, separation.threshold) == (0, FLOOR)
    assert separation.separated(ONE_GROUP) == 2


def test_an_embedding_that_reads_node_numbers_gets_no_credit():
    separation = Separation.measure(lambda graphs: torch.stack([g.x[:, 0].double() for g in graphs]), GRAPHS, ONE_GROUP)
    assert separation.separated(ONE_GROUP) == 0


def test_single_precision_is_refused():
    with pytest.raises(HolderError, match="float64"):
        Separation.measure(lambda graphs: sums(graphs).float(), GRAPHS, ONE_GROUP)
