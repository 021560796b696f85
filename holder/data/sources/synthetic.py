"""Davidson and Dym's hard pairs: graphs and multisets that differ by ε, and that sums can barely tell apart."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import GraphDataset
from holder.data.schema import Features, Task
from holder.data.store import GraphStore
from holder.support.errors import HolderError
from holder.support.resources import require_memory

if TYPE_CHECKING:
    from torch_geometric.data import Data

MAX_HEIGHT = 10
MAX_SIZE = 1024

_BYTES_PER_NODE = 500  # at the peak of collating


def eps_tree_pair(height: int, eps: float, dtype: torch.dtype = torch.float32) -> tuple["Data", "Data"]:
    """The two ε-trees of this height, with labels 0 and 1.

    Start from leaves a, b, c, d = ε, −ε, 2ε, −2ε, and write (…) for a new root of feature 0. Repeat height − 2 times:
    a, b, c, d ← (a,b,a,b), (c,d,c,d), (a,b,c,d), (a,b,c,d). The trees are (a,b) and (c,d), with 1 added to every
    feature. Their TMD is 0 below depth height − 2, and 2^(height − 1)·ε at that depth.
    """
    _check_height(height)
    a: Any
    b: Any
    c: Any
    d: Any
    a, b, c, d = eps, -eps, 2 * eps, -2 * eps
    for _ in range(height - 2):
        a, b, c, d = (a, b, a, b), (c, d, c, d), (a, b, c, d), (a, b, c, d)
    return _tree((a, b), 1.0, 0, dtype), _tree((c, d), 1.0, 1, dtype)


def relu_blind_pair(eps: float, dtype: torch.dtype = torch.float32) -> tuple["Data", "Data"]:
    """The pair of appendix F.2: a TMD of 4ε at depth 2, which two layers of width-1 ReLU sums never see.

    With A = (−ε, ε), B = (1 − ε, 1 + ε), C = (0, 0) and D = (1, 1), the trees are ((A,B),(C,D)) and ((A,D),(C,B)).
    """
    if not 0 < eps < 0.5:
        raise HolderError(f"This pair needs 0 < eps < 0.5, not {eps}.")
    a, b, c, d = (-eps, eps), (1 - eps, 1 + eps), (0.0, 0.0), (1.0, 1.0)
    return _tree(((a, b), (c, d)), 0.0, 0, dtype), _tree(((a, d), (c, b)), 0.0, 1, dtype)


def equal_moment_pair(
    n: int, eps: float = 1.0, dtype: torch.dtype = torch.float32, *, outliers: bool = False
) -> tuple[Tensor, Tensor]:
    """Two multisets [n, 1] whose first n − 1 moments are equal, scaled by ε. `outliers` appends an unscaled ±2.

    Start from {0, 2} and {1, 1}. To double n: subtract the joint minimum, take square roots, append the negatives.
    """
    if not 2 <= n <= MAX_SIZE or n & (n - 1):
        raise HolderError(f"The size of equal-moment multisets must be a power of 2 from 2 to {MAX_SIZE}, not {n}.")
    pair = torch.tensor([[0.0, 2.0], [1.0, 1.0]], dtype=torch.float64)
    while pair.shape[1] < n:
        roots = (pair - pair.min()).sqrt()
        pair = torch.cat([-roots, roots], dim=1)
    pair = pair * eps
    if outliers:
        pair = torch.cat([pair, pair.new_tensor([[-2.0, 2.0]] * 2)], dim=1)
    first, second = pair.to(dtype).unsqueeze(2)
    return first, second


def eps_trees(height: int = 4, pairs: int = 100) -> GraphDataset:
    """Table 2's dataset: a pair of ε-trees for each of `pairs` evenly spaced ε."""
    _check_height(height)
    scales = _scales(pairs, 0.1, 1.0, nodes=4 ** (height - 1))
    return _paired("eps_trees", [tree for eps in scales for tree in eps_tree_pair(height, eps)])


def equal_moments(size: int = 8, outliers: bool = False, pairs: int = 100) -> GraphDataset:
    """Figure 7's dataset: a pair of equal-moment multisets for each ε, as graphs with no edges."""
    from torch_geometric.data import Data

    graphs = [
        Data(x, y=torch.tensor(label))
        for eps in _scales(pairs, 0.01, 0.1, nodes=min(size, MAX_SIZE))
        for label, x in enumerate(equal_moment_pair(size, eps, outliers=outliers))
    ]
    return _paired("equal_moments", graphs)


def _check_height(height: int) -> None:
    if not 2 <= height <= MAX_HEIGHT:
        raise HolderError(f"The height of ε-trees must be from 2 to {MAX_HEIGHT}, not {height}.")


def _scales(pairs: int, low: float, high: float, nodes: int) -> list[float]:
    if pairs < 1:
        raise HolderError(f"The number of pairs must be at least 1, not {pairs}.")
    require_memory(2 * pairs * (nodes + 10) * _BYTES_PER_NODE, f"A dataset of {pairs:,} pairs", "Ask for fewer pairs.")
    return np.linspace(low, high, pairs).tolist()


def _paired(name: str, graphs: Sequence["Data"]) -> GraphDataset:
    task = Task("multiclass", "accuracy", ("label",), (("0", "1"),))
    units = torch.arange(len(graphs)) // 2
    return GraphDataset(name, GraphStore.from_graphs(graphs), task, Features("float", 1), units=units)


def _tree(root: tuple[Any, ...], offset: float, label: int, dtype: torch.dtype) -> "Data":
    """The undirected tree of nested tuples: a number is a leaf, and a tuple a node of feature 0. Node 0 is the root."""
    from torch_geometric.data import Data

    nodes: list[Any] = [root]
    parents: list[int] = []
    for number, node in enumerate(nodes):  # grows while it is read
        if isinstance(node, tuple):
            nodes.extend(node)
            parents.extend([number] * len(node))
    x = torch.tensor([[offset + (0.0 if isinstance(node, tuple) else node)] for node in nodes], dtype=dtype)
    down = torch.stack([torch.tensor(parents), torch.arange(1, len(nodes))])
    return Data(x, torch.cat([down, down.flip(0)], dim=1), y=torch.tensor(label))
