"""An NCI1 epoch under `holder train`, against a bare loop over the same model and against PyG's stock GIN.

Each time covers training and validation of one fold. The best epoch of each counts.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GIN, global_add_pool

from benchmarks.timing import Options, Row, Step, timed
from holder.config.compose import compose
from holder.config.user_classes import path_of
from holder.runs.fits import fits_of
from holder.training.build.datasets import load_data, parts_of
from holder.training.build.models import build_model, make_data_spec
from holder.training.build.optimizers import make_optimizer
from holder.training.experiment import run_experiment

EPOCHS = 3


def holder_epochs(overrides: list[str], clock: Callable[[], float]) -> list[float]:
    """The times between the reports of a fit's epochs, which hold all that the trainer does. The last is left out."""
    ends = []
    with tempfile.TemporaryDirectory() as folder:
        config = compose([*overrides, f"run_dir={folder}", f"trainer.max_epochs={EPOCHS + 2}"])
        first = [next(iter(fits_of(config)))]
        run_experiment(config, only=first, report=lambda message: "row" in message and ends.append(clock()))
    return [end - start for start, end in pairwise(ends[:-1])]


def epochs_in_turn(overrides: list[str], plain: Step, options: Options) -> Row:
    """Holder and a plain loop take turns, and holder's time holds all that it does between two epochs."""
    ours: list[float] = []
    theirs: list[float] = []

    class TakeTurns(pl.Callback):
        resumed = 0.0

        def on_train_epoch_start(self, *_: object) -> None:
            began = time.process_time()
            ours.append(began - self.resumed)
            plain()
            self.resumed = time.process_time()
            theirs.append(self.resumed - began)

    with tempfile.TemporaryDirectory() as folder:
        turns = f"+callbacks.turns._target_={path_of(TakeTurns)}", f"trainer.max_epochs={3 if options.quick else 9}"
        run_experiment(compose([*overrides, *turns, "trainer=cpu", f"run_dir={folder}"]))
    ratio = statistics.median(a / b for a, b in zip(ours[2:], theirs[2:], strict=True))
    return {"holder, s": statistics.median(ours[2:]), "÷ a plain PyG loop": ratio}


def plain_epoch(
    model: nn.Module, forward: Callable[[Any], Tensor], optimizer: torch.optim.Optimizer, train: Iterable, val: Iterable
) -> Step:
    def epoch() -> None:
        model.train()
        for batch in train:
            optimizer.zero_grad()
            F.cross_entropy(forward(batch), batch.y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            sum(int((forward(batch).argmax(1) == batch.y).sum()) for batch in val)

    return epoch


def compare(name: str, quick: bool) -> Row:
    overrides = [f"dataset={'mutag' if quick else 'nci1'}", "trainer.accelerator=cpu", f"model={name}"]
    config = compose(overrides)
    dataset = load_data(config).dataset
    parts = [graphs[torch.randperm(len(graphs))] for graphs in parts_of(config, dataset, 0).values()]
    model = build_model(config, make_data_spec(config, dataset))
    batches = [[dataset.store.cut(batch) for batch in graphs.split(config.batch_size)] for graphs in parts]
    graphs = [[dataset.store.graph(int(number)) for number in part] for part in parts]
    loaders = [DataLoader(part, config.batch_size, shuffle=True) for part in graphs]

    def stock(dropout: float) -> Step:
        gin = GIN(dataset.node_features.width, config.model.width, config.model.depth, dropout=dropout)
        head = nn.Linear(config.model.width, dataset.task.out_channels)
        both = nn.ModuleList([gin, head])

        def forward(batch: Any) -> Tensor:
            return head(global_add_pool(gin(batch.x, batch.edge_index), batch.batch))

        return plain_epoch(both, forward, torch.optim.Adam(both.parameters()), *loaders)

    peers = {
        "a bare loop": plain_epoch(model, lambda b: b.feed(model), make_optimizer(config, model), *batches),
        "stock GIN": stock(0.0),
        "stock GIN with dropout": stock(config.model.dropout),
    }
    ours = min(holder_epochs(overrides, time.process_time))
    ratios = {f"÷ {peer}": ours / min(timed(epoch) for _ in range(EPOCHS)) for peer, epoch in peers.items()}
    return {"Model": name, "Seconds": ours} | ratios


def measure(options: Options) -> Iterator[Row]:
    for name in ("sortmpnn", "adaptmpnn"):
        yield compare(name, options.quick)
