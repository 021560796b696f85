"""What a model does to raw features before it encodes them. Nothing here is learned."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn


class FeatureScaler(nn.Module):
    """(x − shift) / scale for each column. A column of scale 0 is not read: it gives 1, or 0 if its shift is 0."""

    shift: Tensor
    gain: Tensor
    constant: Tensor

    def __init__(self, shift: Sequence[float], scale: Sequence[float]) -> None:
        super().__init__()
        shifts, scales = torch.tensor(shift), torch.tensor(scale)
        self.register_buffer("shift", shifts, persistent=False)
        self.register_buffer("gain", torch.where(scales > 0, 1 / scales, 0), persistent=False)
        self.register_buffer("constant", ((scales == 0) & (shifts != 0)).float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.constant, x - self.shift, self.gain)


class SeenCategories(nn.Module):
    """In eval mode, a category of column c that is not in seen[c] becomes seen[c][0]. Training never meets one."""

    unseen: Tensor
    offsets: Tensor
    limits: Tensor
    usual: Tensor

    def __init__(self, cardinalities: Sequence[int], seen: Sequence[Sequence[int]]) -> None:
        super().__init__()
        offsets = [0, *accumulate(cardinalities)][:-1]
        unseen = torch.ones(sum(cardinalities), dtype=torch.bool)
        unseen[[offset + code for offset, codes in zip(offsets, seen, strict=True) for code in codes]] = False
        self.register_buffer("unseen", unseen, persistent=False)
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)
        self.register_buffer("limits", torch.tensor(cardinalities), persistent=False)
        self.register_buffer("usual", torch.tensor([codes[0] for codes in seen]), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return x
        inside = x % self.limits  # a category that is out of range stays, for the encoder to refuse
        return torch.where(self.unseen[inside + self.offsets] & (inside == x), self.usual, x)
