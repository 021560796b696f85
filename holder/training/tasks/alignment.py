"""Matching the nodes of two graphs."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from holder.training.tasks.base import Objective


class Alignment(Objective):
    """Outputs are [pairs, n, n] scores, and labels [pairs, n]: each node's partner. A pair counts as one label."""

    kind = "alignment"

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(outputs, y, reduction="none")

    def label_counts(self, y: Tensor | None, graphs: int) -> Tensor:
        return torch.ones(graphs, dtype=torch.int64)

    def loss_sum(self, outputs: Tensor, y: Tensor) -> Tensor:
        return self._loss(outputs.float().flatten(0, 1), y.flatten()).sum() / y.size(1)

    def score(self, outputs: Tensor, y: Tensor) -> float:
        """The share of nodes that a linear assignment matches rightly."""
        from holder.alignment.decoding import decode

        pairs = zip(outputs.double().numpy(), y.numpy(), strict=True)
        return float(np.mean([decode(scores) == partners for scores, partners in pairs]))
