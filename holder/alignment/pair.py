"""Two graphs of one size, in the forms that the stages of a search read."""

import numpy as np
from scipy.sparse import csr_array

from holder.alignment.kernels.neighbours import Neighbours


class Graph:
    def __init__(self, adjacency: np.ndarray) -> None:
        """`adjacency` is a symmetric 0/1 matrix with an empty diagonal."""
        self.dense = np.ascontiguousarray(adjacency, np.uint8)
        self.sparse = csr_array(self.dense, dtype=np.float64)
        self.neighbours = Neighbours.of(self.dense)
        self.edges = int(np.count_nonzero(self.dense)) // 2


class Pair:
    """A mapping of a pair is a permutation: node i of A has the partner mapping[i] in B."""

    def __init__(self, a: np.ndarray, b: np.ndarray) -> None:
        self.a, self.b, self.n = Graph(a), Graph(b), len(a)
        self.most_kept = min(self.a.edges, self.b.edges)
        self.node_pairs = self.n * (self.n - 1) // 2
        self.kept_at_random = self.a.edges * self.b.edges / max(self.node_pairs, 1)
        self.ends = np.triu(self.a.dense).nonzero()

    def kept(self, mapping: np.ndarray) -> int:
        """How many edges of A the mapping sends to edges of B."""
        return int(np.count_nonzero(self.keeps(mapping)))

    def keeps(self, mapping: np.ndarray) -> np.ndarray:
        """For each edge of A, in the order of `ends`: 1 if the mapping keeps it, or else 0."""
        return self.b.dense[mapping[self.ends[0]], mapping[self.ends[1]]]
