"""The sum of a smooth activation."""

import torch
from torch import Tensor

from holder.nn.aggr.activation_sum import ActivationSum
from holder.support.errors import check_choice

_ACTIVATIONS = {"sigmoid": torch.sigmoid, "tanh": torch.tanh, "silu": torch.nn.functional.silu}


class SmoothSumAggregation(ActivationSum):
    """Channel c is Σ_j σ(a_c·x_j − b_c), for σ = "sigmoid", "tanh" or "silu" and b_c from U[−bias_range, bias_range].

    On multisets of n elements its lower-Hölder exponent is at least n.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        bias_range: float = 2.0,
        activation: str = "sigmoid",
        edge_dim: int | None = None,
    ) -> None:
        check_choice("activation", activation, _ACTIVATIONS)
        super().__init__(in_channels, out_channels, bias_range=bias_range, edge_dim=edge_dim)
        self.activation = activation

    def activate(self, p: Tensor) -> Tensor:
        return _ACTIVATIONS[self.activation](p)  # type: ignore[operator]

    def options(self) -> dict[str, object]:
        return super().options() | {"activation": self.activation}
