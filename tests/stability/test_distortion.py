import itertools
import math

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from holder.stability import FixedPairs, audit
from holder.stability.distortion import sample_pairs
from holder.support.errors import HolderError


def points(*values):
    return [Data(torch.tensor([[float(value)]])) for value in values]


def test_nodes_of_zeros_count_in_the_probe_and_in_the_audit():
    graphs = [Data(torch.zeros(size, 1), torch.zeros(2, 0, dtype=torch.long)) for size in (1, 2, 4)]
    assert sorted(FixedPairs(graphs, depth=1).distances) == [1, 2, 3]
    report = audit(lambda batch: batch.ptr.diff().double()[:, None], graphs, depth=1)
    assert (report.equivalent, report.distortion) == (0, 1) and "blank -1" in report.summary()


def test_distortion_is_the_quotient_of_the_extreme_ratios():
    fixed = FixedPairs(points(1, 2, 4, 4), depth=1)
    assert len(fixed.pairs) == 5
    assert fixed.distortion(torch.tensor([[3.0], [6], [12], [12]])) == 1
    assert fixed.distortion(np.array([[0.0], [4], [5], [5]])) == 8
    assert fixed.distortion(torch.tensor([[0.0], [0], [5], [5]])) == math.inf


def test_pairs_are_distinct_and_follow_the_seed():
    assert sorted(map(tuple, sample_pairs(6, 99, np.random.default_rng(0)))) == list(
        itertools.combinations(range(6), 2)
    )
    some = sample_pairs(10**6, 500, np.random.default_rng(0))
    assert len(np.unique(some, axis=0)) == 500
    assert (some[:, 0] >= 0).all() and (some[:, 0] < some[:, 1]).all() and some.max() < 10**6
    graphs = points(*range(1, 40))
    first, again, other = (FixedPairs(graphs, depth=0, count=9, seed=seed) for seed in (1, 1, 2))
    assert first.pairs.tolist() == again.pairs.tolist() != other.pairs.tolist()
    assert first.distances.tolist() == np.diff(first.pairs).ravel().tolist()


def test_edge_features_and_encodings_count_but_their_rounding_does_not():
    def bond(order, pe):
        edges = torch.tensor([[0, 1], [1, 0]])
        return Data(torch.ones(2, 1), edges, torch.full((2, 1), order), pe=torch.full((2, 1), pe))

    graphs = [bond(1.0, 0.5), bond(2.0, 0.5), bond(1.0, 0.25), bond(1.0, 0.5 + 6e-8)]
    fixed = FixedPairs(graphs, depth=1, edge_features=True, encodings="pe")
    assert fixed.distances[:3].tolist() == [2, 1, 3]
    assert fixed.pairs[3:].tolist() == [[1, 3], [2, 3]]


def test_bad_input():
    for graphs in (points(1), points(1, 1, 1)):
        with pytest.raises(HolderError, match="two pairs of graphs with a positive TMD"):
            FixedPairs(graphs, depth=1)
    with pytest.raises(HolderError, match="each of 3 graphs"):
        FixedPairs(points(1, 2, 3), depth=1).distortion(torch.zeros(4, 2))
