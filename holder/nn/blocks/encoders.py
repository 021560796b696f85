"""Turning raw features and positional encodings into a model's input."""

from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from holder.kernels.fallback import use_reference
from holder.kernels.products import linear
from holder.nn.blocks.pointwise import finish_rows
from holder.nn.norm import BatchNorm
from holder.support.errors import HolderError, check_choice

MULTI_HOT_UP_TO = 256  # categories


class CategoricalEncoder(nn.Module):
    """Σ_c table_c[x[:, c]], for int64 x [rows, columns] whose column c holds values below cardinalities[c].

    The tables are blocks of one matrix, `weight`, and each starts Xavier-uniform, or from N(0, 1) with init="normal".
    """

    offsets: Tensor
    limits: Tensor
    may_wait = True  # whether eval mode waits for a GPU, in order to name a category that is out of range

    def __init__(self, cardinalities: Sequence[int], out_channels: int, init: str = "xavier") -> None:
        super().__init__()
        check_choice("init of an embedding", init, ("xavier", "normal"))
        self.cardinalities, self.init = tuple(cardinalities), init
        self.out_channels = out_channels
        self.weight = nn.Parameter(torch.empty(sum(cardinalities), out_channels))
        self.register_buffer("offsets", torch.tensor([0, *accumulate(cardinalities)][:-1]), persistent=False)
        self.register_buffer("limits", torch.tensor(self.cardinalities), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for table in self.weight.detach().split(self.cardinalities):
            (nn.init.normal_ if self.init == "normal" else nn.init.xavier_uniform_)(table)

    def forward(self, x: Tensor) -> Tensor:
        rows = self._rows(x)
        if len(self.weight) <= MULTI_HOT_UP_TO:  # its backward pass is one product, where a lookup's has to sort
            return linear(self._multi_hot(rows), self.weight.T)
        return F.embedding(rows, self.weight).sum(dim=1)

    def multi_hot(self, x: Tensor) -> Tensor:
        """[rows, categories of all columns]: the matrix whose product with `weight` is the encoding."""
        return self._multi_hot(self._rows(x))

    def _multi_hot(self, rows: Tensor) -> Tensor:
        zeros = self.weight.new_zeros(rows.size(0), self.weight.size(0))
        return zeros.scatter(1, rows, 1.0) if use_reference() else zeros.scatter_(1, rows, 1.0)

    def _rows(self, x: Tensor) -> Tensor:
        """The rows of `weight` that each row of x adds up."""
        x = x.unsqueeze(1) if x.dim() == 1 else x
        if x.is_floating_point() or x.shape[1:] != self.limits.shape:
            raise HolderError(
                f"Categories must be integers of shape [rows, {len(self.limits)}], but are {x.dtype} {list(x.shape)}."
            )
        if (self.training or not self.may_wait) and not x.is_cpu and not use_reference():
            if len(self.cardinalities) == 1 and not x.is_mps:  # CUDA checks the lookup, and there is no next table
                return x.long()
            inside = (x % self.limits == x).all()
            torch._assert_async(inside, "A category is outside the range that the model was built for.")
            return x + self.offsets
        outside = (x < 0) | (x >= self.limits)
        if use_reference():  # values cannot be read here, so let the lookup fail on a row that does not exist
            return torch.where(outside, self.weight.size(0), x + self.offsets)
        if outside.any():
            row, column = outside.nonzero()[0].tolist()
            raise HolderError(
                f"Feature column {column} holds the category {int(x[row, column])}, but the model knows only 0 to "
                f"{self.cardinalities[column] - 1}. Featurise the graphs as in training, or train on data that has it."
            )
        return x + self.offsets


class LinearEncoder(nn.Linear):
    """A linear map of float features [rows, in_channels]."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.out_channels = out_channels


def make_encoder(
    width: int, cardinalities: Sequence[int], out_channels: int, init: str = "xavier"
) -> CategoricalEncoder | LinearEncoder:
    """The encoder of `width` feature columns: embeddings from `init` if they have `cardinalities`; else linear."""
    if out_channels < 1:
        raise HolderError(
            f"The features are left {out_channels} channels. Make the model wider than its positional encoding."
        )
    return (
        CategoricalEncoder(cardinalities, out_channels, init) if cardinalities else LinearEncoder(width, out_channels)
    )


class RWSEEncoder(nn.Module):
    """Batch norm and a linear map of the return probabilities [nodes, steps] of random walks."""

    def __init__(self, steps: int, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.norm = BatchNorm(steps)
        self.linear = nn.Linear(steps, out_channels)

    def forward(self, encoding: Tensor) -> Tensor:
        return self.linear(finish_rows(encoding, self.norm))


class LapPEEncoder(nn.Module):
    """Σ_k MLP(entry_k, eigenvalue_k) over the Laplacian eigenpairs [nodes, k, 2] whose eigenvalue is not NaN.

    The MLP is 2 → 2·out_channels → out_channels with ReLU after both. Training flips the sign of each eigenvector at
    random, once a batch.
    """

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.mlp = nn.Sequential(
            nn.Linear(2, 2 * out_channels), nn.ReLU(), nn.Linear(2 * out_channels, out_channels), nn.ReLU()
        )

    def forward(self, encoding: Tensor) -> Tensor:
        exists = ~encoding[..., 1:].isnan()
        pairs = torch.where(exists, encoding, 0)
        if self.training:
            signs = torch.randint(2, (pairs.size(1), 1), device=pairs.device, dtype=pairs.dtype) * 2 - 1
            pairs = pairs * F.pad(signs, (0, 1), value=1)
        return (self.mlp(pairs) * exists).sum(dim=1)
