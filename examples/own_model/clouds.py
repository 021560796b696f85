"""A dataset of your own, whose label depends on `pos` alone.

holder train dataset=clouds:stretched 'dataset.node_features=[pos]'
"""

import torch
from torch_geometric.data import Data


def stretched(graphs: int = 200, points: int = 8) -> list[Data]:
    """Rings of random points, stretched along the first axis or along the second. The label names the axis."""
    ring = torch.stack([torch.arange(points), torch.arange(points).roll(1)])
    edge_index = torch.cat([ring, ring.flip(0)], dim=1)
    clouds = []
    for number in range(graphs):
        pos = torch.randn(points, 2)
        pos[:, number % 2] *= 5
        clouds.append(Data(x=torch.ones(points, 1), edge_index=edge_index, pos=pos, y=torch.tensor([number % 2])))
    return clouds
