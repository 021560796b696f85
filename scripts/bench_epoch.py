"""An NCI1 epoch under `holder train`, against a bare loop over the same model and against PyG's stock GIN.

Each time covers training and validation of one fold. They take turns, and the best epoch of each counts.
"""

import argparse
import tempfile
import time

import torch
import torch.nn.functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GIN, global_add_pool

from holder.config.compose import compose
from holder.training.build.datasets import load_data, parts_of
from holder.training.build.models import apply_model, build_model, make_data_spec
from holder.training.build.optimizers import make_optimizer
from holder.training.experiment import run_experiment

EPOCHS = 4


def holder_epochs(overrides, clock):
    """The time between the reports of two epochs, which holds all that the trainer does."""
    ends = []
    with tempfile.TemporaryDirectory() as folder:
        config = compose([*overrides, f"run_dir={folder}", f"trainer.max_epochs={EPOCHS + 1}"])
        run_experiment(config, only=["fold0"], report=lambda message: "row" in message and ends.append(clock()))
    return torch.tensor(ends, dtype=torch.float64).diff().tolist()[:-1]


def loop_epochs(model, forward, optimizer, train, val, clock):
    times = []
    for _ in range(EPOCHS):
        start = clock()
        model.train()
        for batch in train:
            optimizer.zero_grad()
            F.cross_entropy(forward(batch), batch.y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            sum(int((forward(batch).argmax(1) == batch.y).sum()) for batch in val)
        times.append(clock() - start)
    return times[1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", default=["model=sortmpnn"])
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    overrides, clock = ["dataset=nci1", "trainer.accelerator=cpu", *arguments.overrides], time.process_time
    config = compose(overrides)
    dataset = load_data(config).dataset
    parts = [graphs[torch.randperm(len(graphs))] for graphs in parts_of(config, dataset, 0).values()]

    model = build_model(config, make_data_spec(config, dataset))
    batches = [[dataset.store.cut(batch) for batch in graphs.split(config.batch_size)] for graphs in parts]
    bare = (model, lambda batch: apply_model(model, batch), make_optimizer(config, model), *batches)

    graphs = [[dataset.store.graph(int(number)) for number in part] for part in parts]
    loaders = [DataLoader(part, config.batch_size, shuffle=True) for part in graphs]

    def stock(dropout):
        gin = GIN(dataset.node_features.width, config.model.width, config.model.depth, dropout=dropout)
        head = torch.nn.Linear(config.model.width, dataset.task.out_channels)
        both = torch.nn.ModuleList([gin, head])

        def forward(batch):
            return head(global_add_pool(gin(batch.x, batch.edge_index), batch.batch))

        return both, forward, torch.optim.Adam(both.parameters()), *loaders

    loops = {
        "bare loop, ready-made batches": bare,
        "PyG's GIN and DataLoader": stock(0.0),
        f"the same with the recipe's dropout, {config.model.dropout}": stock(config.model.dropout),
    }
    times = {name: [] for name in ("holder train", *loops)}
    for _ in range(arguments.rounds):
        times["holder train"] += holder_epochs(overrides, clock)
        for name, loop in loops.items():
            times[name] += loop_epochs(*loop, clock)
    print(f"| {config.model.name} on {dataset.name}, one thread | seconds an epoch | holder train over this |")
    print("|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {min(seconds):.3f} | {min(times['holder train']) / min(seconds):.2f} |")


if __name__ == "__main__":
    main()
