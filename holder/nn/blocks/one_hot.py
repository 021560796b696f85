"""Categorical columns as one-hot rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from holder.nn.blocks.encoders import CategoricalEncoder


class OneHotEncoder(CategoricalEncoder):
    """The columns' one-hot vectors side by side. A layer that projects them needs no embedding before it."""

    def __init__(self, cardinalities: Sequence[int]) -> None:
        super().__init__(cardinalities, sum(cardinalities))
        del self.weight
        self.register_buffer("weight", torch.eye(self.out_channels), persistent=False)

    def reset_parameters(self) -> None:
        if isinstance(self.weight, torch.nn.Parameter):  # not once it is the identity
            super().reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        return self.multi_hot(x)
