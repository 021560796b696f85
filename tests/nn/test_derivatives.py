"""Second derivatives of what the other tests leave out: edge features in layers and models, and pairs of graphs."""

from functools import partial

import pytest
import torch
from torch.func import functional_call
from torch_geometric.nn import aggr

from holder.nn import FGNN, AdaptConv, CategoricalEncoder, FSWConv, MultisetConv, SortConv, SortMPNN
from holder.nn.models.siamese import Siamese

EDGES = torch.tensor([[0, 1, 1, 2, 3, 4, 5], [1, 0, 2, 1, 5, 5, 4]])
BATCH = torch.tensor([0, 0, 0, 1, 1, 1])
SORT = partial(SortMPNN, 3, 4, 2, max_degree=2, max_nodes=3)
MODULES = {
    "sort": partial(SortConv, 3, 4, 2, edge_dim=2),
    "adapt": partial(AdaptConv, 3, 4, edge_dim=2, combine="ltsum"),
    "fsw": partial(FSWConv, 3, 3, edge_dim=2, combine="linear_combination"),
    "pyg": lambda: MultisetConv(3, 4, aggr.MeanAggregation(), edge_dim=2, combine="concat"),
    "categorical edges": partial(SORT, edge_encoder=partial(CategoricalEncoder, [2])),
    "siamese": lambda: Siamese(FGNN(3, 4, 2, edge_dim=2, readout=None)),
}


@pytest.mark.parametrize("name", MODULES)
def test_second_derivatives_are_right(name):
    torch.manual_seed(0)
    module = MODULES[name]().double()
    names, values = zip(*module.named_parameters(), strict=True)
    edge_attr = torch.randint(2, (7, 1)) if name == "categorical edges" else torch.randn(7, 2).double()
    graph = (EDGES,) if isinstance(module, MultisetConv) else (EDGES, BATCH)

    def function(x, *values):
        state = dict(zip(names, values, strict=True))
        return functional_call(module, state, (x, *graph), {"edge_attr": edge_attr}).sin()

    moved = [value.detach() + 0.01 * torch.rand_like(value) for value in values]  # off the ties that zeros make
    inputs = [value.requires_grad_() for value in (torch.randn(6, 3).double(), *moved)]
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
