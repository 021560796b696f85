"""An aggregation of your own. `python deviation.py` checks it, and `holder reproduce study.yaml` compares it."""

import torch
from torch import Tensor
from torch_geometric.nn.aggr import Aggregation


class DeviationAggregation(Aggregation):
    """With p_j = a_c·x_j, channel c is a learned mix of Σ_j p_j, Σ_j |p_j − mean p| and, `with_max`, max_j p_j.

    holder fills in `in_channels` and `out_channels`. Any other argument is set as aggregation.options.NAME.
    """

    def __init__(self, in_channels: int, out_channels: int, with_max: bool = True) -> None:
        super().__init__()
        self.out_channels, self.with_max = out_channels, with_max
        self.project = torch.nn.Linear(in_channels, out_channels)
        self.mix = torch.nn.Parameter(torch.empty(3 if with_max else 2, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.project.reset_parameters()
        torch.nn.init.normal_(self.mix, std=len(self.mix) ** -0.5)

    def forward(
        self, x: Tensor, index: Tensor, ptr: Tensor | None = None, dim_size: int | None = None, dim: int = -2
    ) -> Tensor:
        """[elements, in_channels] -> [groups, out_channels]; `index` names each element's group."""

        def reduce(values: Tensor, how: str) -> Tensor:
            return self.reduce(values, index, None, dim_size, dim, how)

        p = self.project(x)
        parts = [reduce(p, "sum"), reduce((p - reduce(p, "mean").index_select(dim, index)).abs(), "sum")]
        if self.with_max:
            parts.append(reduce(p, "max"))
        return (torch.stack(parts, dim=-2) * self.mix).sum(dim=-2)


if __name__ == "__main__":
    from holder.testing import check_aggregation

    check_aggregation(DeviationAggregation)
