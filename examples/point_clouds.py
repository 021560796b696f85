"""Classify point clouds with a sort readout: python examples/point_clouds.py

The clouds are a sphere, a ball and a Gaussian, all with mean 0 and the identity as covariance. The sorted projections
of the raw coordinates tell them apart. Their mean cannot, unless a network first works on each point.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn.aggr import Aggregation, MeanAggregation

from holder.nn import SortAggregation

MAX_POINTS = 128
WIDTH = 32


def cloud(shape: int, generator: torch.Generator) -> Data:
    size = int(torch.randint(MAX_POINTS - 16, MAX_POINTS + 1, (), generator=generator))
    points = torch.randn(size, 3, generator=generator)
    if shape == 0:
        points = 3**0.5 * F.normalize(points)
    elif shape == 1:
        points = 5**0.5 * F.normalize(points) * torch.rand(size, 1, generator=generator) ** (1 / 3)
    return Data(pos=points, y=shape)


def clouds(count: int, seed: int) -> Batch:
    generator = torch.Generator().manual_seed(seed)
    return Batch.from_data_list([cloud(number % 3, generator) for number in range(count)])


class Classifier(nn.Module):
    def __init__(self, readout: Aggregation, channels: int) -> None:
        super().__init__()
        self.readout = readout
        self.head = nn.Sequential(nn.BatchNorm1d(channels), nn.Linear(channels, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 3))

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.readout(batch.pos, batch.batch, dim_size=batch.num_graphs))


def accuracy_of(model: nn.Module, train: Batch, test: Batch, steps: int) -> float:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        F.cross_entropy(model(train), train.y).backward()
        optimizer.step()
    with torch.no_grad():
        return float((model.eval()(test).argmax(1) == test.y).float().mean())


def main(arguments: list[str] | None = None) -> dict[str, float]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=100)
    steps = parser.parse_args(arguments).steps
    train, test = clouds(150, seed=0), clouds(150, seed=1)
    torch.manual_seed(0)
    models = {
        "sort": Classifier(SortAggregation(3, WIDTH, MAX_POINTS), WIDTH),
        "mean": Classifier(MeanAggregation(), 3),
    }
    scores = {name: accuracy_of(model, train, test, steps) for name, model in models.items()}
    for name, score in scores.items():
        print(f"{name} readout: test accuracy {score:.1%} (one seed; chance is 33%)")
    return scores


if __name__ == "__main__":
    main()
