"""An epoch of a user's layer under holder, against the same network in a plain PyG loop. One thread."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATv2Conv, global_add_pool

from holder.config.compose import compose
from holder.config.user_classes import path_of
from holder.training.build.datasets import load_data, parts_of
from holder.training.experiment import run_experiment

DEPTH, BATCH = 3, 64


class Plain(nn.Module):
    def __init__(self, in_channels: int, width: int, classes: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(GATv2Conv(width if layer else in_channels, width) for layer in range(DEPTH))
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(global_add_pool(x, batch))


def plain_epoch(model: Plain, train: list[Data], val: list[Data]) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters())
    loaders = DataLoader(train, BATCH, shuffle=True), DataLoader(val, BATCH)

    def epoch() -> None:
        model.train()
        for batch in loaders[0]:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch.x, batch.edge_index, batch.batch), batch.y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            for batch in loaders[1]:
                model(batch.x, batch.edge_index, batch.batch).argmax(1).eq(batch.y).sum().item()

    return epoch


def compare(name: str, width: int, epochs: int) -> str:
    """A row of the table. The two loops take turns, and holder's time holds all that it does between two epochs."""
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
                *(f"dataset={name}", "model=mpnn", "model.layer=torch_geometric.nn.GATv2Conv", "recipe=none"),
                *(f"model.width={width}", f"model.depth={DEPTH}", "model.activation=relu", "model.head_layers=1"),
                *("protocol=holdout", f"batch_size={BATCH}", f"trainer.max_epochs={epochs + 2}", "trainer=cpu"),
                *(f"+callbacks.turns._target_={path_of(TakeTurns)}", f"run_dir={folder}"),
            ]
        )
        dataset = load_data(config).dataset
        parts, store = parts_of(config, dataset, 0), dataset.store
        train, val = (
            [
                Data(store.graph(i).x, store.graph(i).edge_index, y=store.y[i].long().view(1))
                for i in parts[part].tolist()
            ]
            for part in ("train", "val")
        )
        model = Plain(dataset.node_features.width, width, len(store.y.unique()))
        epoch = plain_epoch(model, train, val)
        run_experiment(config)
    ratio = statistics.median(a / b for a, b in zip(ours[2:], theirs[2:], strict=True))
    seconds = [f"{statistics.median(times[2:]):.3f}" for times in (theirs, ours)]
    return f"| {dataset.name} | {width} | {' | '.join(seconds)} | {ratio:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["mutag", "proteins", "nci1"])
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=7)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Dataset | Width | Plain PyG, s | holder, s | Ratio |\n|---|--:|--:|--:|--:|")
    for dataset_name in arguments.datasets:
        print(compare(dataset_name, arguments.width, arguments.epochs), flush=True)
