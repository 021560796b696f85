"""A full-batch epoch of GCN on minesweeper under holder, against the same network in a plain PyG loop."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from benchmarks.timing import Options, Row
from holder.config.compose import compose
from holder.config.user_classes import path_of
from holder.data.dataset import GraphDataset
from holder.training.build.datasets import load_data
from holder.training.experiment import run_experiment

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


def compare(layer: str, epochs: int) -> Row:
    """The two loops take turns, and holder's time holds all that it does between two epochs."""
    ours: list[float] = []
    theirs: list[float] = []

    class TakeTurns(pl.Callback):
        resumed = 0.0

        def on_train_epoch_start(self, *_: object) -> None:
            began = time.process_time()
            ours.append(began - self.resumed)
            epoch()
            self.resumed = time.process_time()
            theirs.append(self.resumed - began)

    with tempfile.TemporaryDirectory() as folder:
        config = compose(
            [
                *("dataset=heterophilous", "dataset.name=minesweeper", "model=gcn", f"model.layer={layer}"),
                *("protocol=holdout", f"trainer.max_epochs={epochs + 2}", "trainer=cpu"),
                *(f"+callbacks.turns._target_={path_of(TakeTurns)}", f"run_dir={folder}"),
            ]
        )
        epoch = plain_epoch(load_data(config).dataset, with_linear=layer == "gcn_linear")
        run_experiment(config)
    ratio = statistics.median(a / b for a, b in zip(ours[2:], theirs[2:], strict=True))
    return {"model.layer": layer, "holder, s": statistics.median(ours[2:]), "÷ a plain PyG loop": ratio}


def measure(options: Options) -> Iterator[Row]:
    for layer in ("gcn_linear", "gcn"):
        yield compare(layer, 1 if options.quick else 7)
