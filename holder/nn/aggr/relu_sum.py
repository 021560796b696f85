"""The sum of ReLUs."""

from torch import Tensor

from holder.nn.aggr.activation_sum import ActivationSum


class ReLUSumAggregation(ActivationSum):
    """Channel c is Σ_j ReLU(a_c·x_j − b_c), with b_c drawn from U[−bias_range, bias_range].

    Lower-Hölder in expectation with exponent 3/2 if `bias_range` exceeds the norm of every element.
    """

    def activate(self, p: Tensor) -> Tensor:
        return p.relu()
