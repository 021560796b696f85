"""Node classification on a graph with hubs: one PyG model, with GCNConv swapped for SortConv or FSWConv.

python examples/node_classification.py               Cora, which PyG downloads into outputs/planetoid
python examples/node_classification.py --generated   a generated graph, with no download
"""

import argparse
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCNConv
from torch_geometric.utils import degree, remove_self_loops, to_undirected

from holder.nn import FSWConv, SortConv

MakeConv = Callable[[int, int], nn.Module]


def convolutions(graph: Data) -> dict[str, MakeConv]:
    """Sort needs room for the largest hub, which shrinks the messages of small nodes. FSW needs none."""
    max_degree = int(degree(graph.edge_index[1]).max())
    return {
        "GCNConv": GCNConv,
        "SortConv": lambda inputs, outputs: SortConv(inputs, outputs, max_degree, init="scaled"),
        "FSWConv": lambda inputs, outputs: FSWConv(inputs, outputs, init="scaled"),
    }


class Net(nn.Module):
    def __init__(self, conv: MakeConv, in_channels: int, classes: int, width: int = 32) -> None:
        super().__init__()
        self.first, self.second = conv(in_channels, width), conv(width, width)
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for conv in (self.first, self.second):
            x = conv(F.dropout(x, 0.5, self.training), edge_index).relu()
        return self.head(x)


def accuracy_of(conv: MakeConv, graph: Data, epochs: int, seed: int = 0) -> float:
    """The test accuracy at the epoch with the best validation accuracy."""
    torch.manual_seed(seed)
    model = Net(conv, graph.num_features, int(graph.y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    history = []
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = model.train()(graph.x, graph.edge_index)
        F.cross_entropy(logits[graph.train_mask], graph.y[graph.train_mask]).backward()
        optimizer.step()
        with torch.no_grad():
            right = (model.eval()(graph.x, graph.edge_index).argmax(1) == graph.y).float()
        history.append((float(right[graph.val_mask].mean()), float(right[graph.test_mask].mean())))
    return max(history, key=lambda scores: scores[0])[1]


def hub_graph(nodes: int = 600, classes: int = 3, seed: int = 0) -> Data:
    """Communities with a few hubs each. A node's own features say little of its class, and its neighbours' more."""
    generator = torch.Generator().manual_seed(seed)
    y = torch.arange(nodes) % classes
    popularity = torch.arange(1, nodes + 1) ** -0.8
    attraction = popularity * torch.where(y[:, None] == y, 1.0, 0.04)
    targets = torch.multinomial(attraction, 4, generator=generator).flatten()
    edge_index = torch.stack([torch.arange(nodes).repeat_interleave(4), targets])
    edge_index = to_undirected(remove_self_loops(edge_index)[0])
    x = torch.randn(nodes, 16, generator=generator) + F.one_hot(y, 16)
    part = torch.randperm(nodes, generator=generator) % 4
    return Data(x, edge_index, y=y, train_mask=part < 2, val_mask=part == 2, test_mask=part == 3)


def main(arguments: list[str] | None = None) -> dict[str, float]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--generated", action="store_true")
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args(arguments)
    graph = hub_graph() if options.generated else Planetoid("outputs/planetoid", "Cora")[0]
    degrees = degree(graph.edge_index[1])
    print(f"{graph.num_nodes} nodes, of median degree {int(degrees.median())} and largest degree {int(degrees.max())}")
    scores = {name: accuracy_of(conv, graph, options.epochs) for name, conv in convolutions(graph).items()}
    for name, score in scores.items():
        print(f"{name:<9} test accuracy {score:.1%} (one seed, untuned)")
    return scores


if __name__ == "__main__":
    main()
