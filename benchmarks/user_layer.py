"""An epoch of a user's layer under holder, against the same network in a plain PyG loop."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATv2Conv, global_add_pool

from benchmarks.epoch import epochs_in_turn, plain_epoch
from benchmarks.timing import Options, Row
from holder.config.compose import compose
from holder.training.build.datasets import load_data, parts_of

DEPTH, WIDTH, BATCH = 3, 64, 64


class Plain(nn.Module):
    def __init__(self, in_channels: int, width: int, classes: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(GATv2Conv(width if layer else in_channels, width) for layer in range(DEPTH))
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(global_add_pool(x, batch))


def compare(name: str, options: Options) -> Row:
    run = [
        *(f"dataset={name}", "model=mpnn", "model.layer=torch_geometric.nn.GATv2Conv", "recipe=none"),
        *(f"model.width={WIDTH}", f"model.depth={DEPTH}", "model.activation=relu", "model.head_layers=1"),
        *("protocol=holdout", f"batch_size={BATCH}"),
    ]
    config = compose(run)
    dataset = load_data(config).dataset
    parts, store = parts_of(config, dataset, 0), dataset.store
    train, val = (
        [Data(store.graph(i).x, store.graph(i).edge_index, y=store.y[i].long().view(1)) for i in parts[part].tolist()]
        for part in ("train", "val")
    )
    model = Plain(dataset.node_features.width, WIDTH, len(store.y.unique()))
    loaders = DataLoader(train, BATCH, shuffle=True), DataLoader(val, BATCH)
    optimizer = torch.optim.AdamW(model.parameters())
    plain = plain_epoch(model, lambda batch: model(batch.x, batch.edge_index, batch.batch), optimizer, *loaders)
    return {"Dataset": dataset.name, **epochs_in_turn(run, plain, options)}


def measure(options: Options) -> Iterator[Row]:
    for name in ["mutag"] if options.quick else ["mutag", "proteins", "nci1"]:
        yield compare(name, options)
