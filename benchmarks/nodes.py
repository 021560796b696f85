"""A full-batch epoch of GCN on minesweeper under holder, against the same network in a plain PyG loop."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from benchmarks.epoch import epochs_in_turn
from benchmarks.timing import Options, Row
from holder.config.compose import compose
from holder.data.dataset import GraphDataset
from holder.training.build.datasets import load_data

DEPTH, WIDTH = 12, 64


class Plain(nn.Module):
    def __init__(self, in_channels: int, with_linear: bool) -> None:
        super().__init__()
        widths = [in_channels, *[WIDTH] * (DEPTH - 1)]
        self.convs = nn.ModuleList(GCNConv(width, WIDTH) for width in widths)
        self.linears = nn.ModuleList(nn.Linear(width, WIDTH) for width in widths if with_linear)
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in widths)
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            x = conv(x, edge_index) + self.linears[layer](x) if self.linears else conv(x, edge_index)
            x = F.dropout(norm(x).relu(), 0.2, self.training)
        return self.head(x)


def plain_epoch(dataset: GraphDataset, with_linear: bool) -> Callable[[], None]:
    graph, train, val = dataset.store.graph(0), dataset.folds[0]["train"], dataset.folds[0]["val"]
    model = Plain(graph.num_features, with_linear)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def epoch() -> None:
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(model.train()(graph.x, graph.edge_index)[train], graph.y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            roc_auc_score(graph.y[val], model.eval()(graph.x, graph.edge_index)[val])

    return epoch


def measure(options: Options) -> Iterator[Row]:
    for layer in ("gcn_linear", "gcn"):
        run = f"dataset=heterophilous dataset.name=minesweeper model=gcn model.layer={layer} protocol=holdout".split()
        plain = plain_epoch(load_data(compose(run)).dataset, with_linear=layer == "gcn_linear")
        yield {"model.layer": layer, **epochs_in_turn(run, plain, options)}
