"""Time ordinary and replayed training steps against PyG's stock layers, and count the operations of each.

    python scripts/bench_replay.py [--device cpu] [--quick] [--only NCI1]

The graphs are generated, with the sizes of NCI1, peptides-func and ZINC. Our steps cut their own batches; the stock
peer's are collated beforehand. On the CPU a tape stands in for the CUDA graph: the counts hold, and the times do not.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops

sys.path.insert(0, str(Path(__file__).parents[1]))

from holder.kernels.graph import PreparedGraph
from holder.nn import ESAN
from holder.nn.norm import BatchNorm
from holder.training.replay.cuda import CudaRecorder
from holder.training.replay.padding import Padder, StepInput
from holder.training.replay.replayer import ROUGH_TOLERANCE, TOLERANCE, Replayer
from holder.training.replay.shapes import Shapes
from holder.training.replay.step import Step, matmul_precision
from holder.training.replay.tables import Tables
from scripts.bench_steps import median_seconds, training_step
from scripts.step_models import WORKLOADS, StockGCN, Workload
from scripts.tape import Tape, as_on_a_gpu, tape_recorder

TARGETS = {"NCI1": 1.0, "peptides-func": 0.5, "ZINC": 1.0}  # of the replayed Sort step in float32, over the peer's
Train = Callable[[int], object]  # takes a step on the batch of that number


class ReplayableGCN(StockGCN):
    """`StockGCN` for graphs without loops. GCNConv's search for loops waits for the device, so they are added here."""

    def __init__(self) -> None:
        super().__init__()
        self.walks[0], self.dropout = BatchNorm(20), nn.Dropout(0.1)
        for conv in self.convs:
            conv.normalize = False  # type: ignore[assignment]
        self.head = nn.Sequential(
            self.head.lins[0], nn.GELU(), self.dropout, self.head.lins[1], nn.GELU(), self.dropout, self.head.lins[2]
        )

    def forward(self, x: Tensor, edges: PreparedGraph, nodes: PreparedGraph, **more: Any) -> Tensor:  # type: ignore[override]
        weighted = gcn_norm(add_self_loops(edges.edge_index, num_nodes=len(x))[0], None, len(x), add_self_loops=False)
        atoms = sum(table(column) for table, column in zip(self.atoms, x.T, strict=True))
        x = torch.cat([atoms, self.walks(more["encoding"])], dim=1)
        for conv in self.convs:
            x = x + self.dropout(F.gelu(conv(x, *weighted)))
        return self.head(pyg.global_mean_pool(x, nodes.index, nodes.num_groups))


class Bench:
    """The ways to take a step on the first batches of one generated dataset."""

    def __init__(self, workload: Workload, device: torch.device, quick: bool) -> None:
        torch.manual_seed(0)
        size = 2 if quick else workload.batch_size
        self.workload, self.device, self.graphs = workload, device, workload.graphs(size * (2 if quick else 20))
        self.store = replace(workload.store(self.graphs), y=torch.randn(len(self.graphs), 1)).to(device)
        self.batches = torch.arange(len(self.graphs)).split(size)[: 1 if quick else 5]

    def stock(self) -> Train:
        model = self.workload.peer().to(self.device)
        collated = [self.workload.collate([self.graphs[i] for i in batch]).to(self.device) for batch in self.batches]
        current: list[Any] = [None]
        step = training_step(model, lambda: model(current[0]))

        def train(number: int) -> None:
            current[0] = collated[number]
            step()

        return train

    def ordinary(self, model: nn.Module) -> Train:
        step, labels = self._step(model), torch.tensor(len(self.batches[0]), device=self.device)
        return lambda number: step(StepInput(self.store.cut(self.batches[number]), labels))

    def replayed(self, model: nn.Module, precision: str = "highest") -> tuple[Train, int]:
        """Also gives the number of operations inside the graph."""
        backbone, graphs = getattr(model, "backbone", None), torch.arange(len(self.store))
        tables = Tables(self.store, torch.ones_like(graphs), backbone if isinstance(backbone, ESAN) else None)
        shapes, step = Shapes(tables, graphs, len(self.batches[0]), shuffle=True), self._step(model)
        recorder = CudaRecorder(self.device) if self.device.type == "cuda" else tape_recorder
        replayer = Replayer(step, tables, shapes, recorder, TOLERANCE if precision == "highest" else ROUGH_TOLERANCE)
        with matmul_precision(precision):  # a graph keeps the kernels that it was captured with
            if any(replayer(batch) is None for batch in self.batches):
                sys.exit(f"A batch of {self.workload.name} fits no shape, so its step would not be timed.")
        padder = Padder(tables, shapes.all[0])
        padder.load(shapes.all[0].example)
        return lambda number: replayer(self.batches[number]), count_operations(lambda: step(padder.cut()))

    def _step(self, model: nn.Module) -> Step:
        optimizer = torch.optim.AdamW(model.to(self.device).parameters(), lr=1e-4, fused=True)
        step = Step(model, optimizer, lambda outputs, y: (outputs - y).abs().sum(), clip=1.0)
        step.rate.fill_(1e-4)
        return step


def count_operations(step: Callable[[], object]) -> int:
    """How many operations a step dispatches that compute or move data. An aggregation's kernels count as one."""
    step()  # the optimiser makes its state
    tape = Tape()
    tape.record(step)
    return len(tape.calls)


def measure(workload: Workload, device: torch.device, quick: bool) -> tuple[list[str], str]:
    """The table rows of one workload, and the verdict on its target."""
    bench = Bench(workload, device, quick)
    eager = {(workload.peer_name, "ordinary"): bench.stock()}
    eager |= {(name, "ordinary"): bench.ordinary(build()) for name, build in workload.models.items()}
    ways = {key: (train, count_operations(lambda train=train: train(0))) for key, train in eager.items()}  # type: ignore[misc]
    models: dict[str, Any] = workload.models | (
        {workload.peer_name: ReplayableGCN} if workload.peer is StockGCN else {}
    )
    for name, build in models.items():
        ways[name, "replayed"] = bench.replayed(build())
        if device.type == "cuda":
            ways[name, "replayed, TF32"] = bench.replayed(build(), "high")

    def run(train: Train) -> Callable[[], object]:  # as in training, the host does not wait between steps
        return lambda: [train(number) for number in range(len(bench.batches))]

    seconds = median_seconds({key: run(train) for key, (train, _) in ways.items()}, device, 0 if quick else 5)
    ratios = {key: value / seconds[workload.peer_name, "ordinary"] for key, value in seconds.items()}
    rows = [
        f"| {workload.name} | {' | '.join(key)} | {ways[key][1]} | {1e3 * seconds[key] / len(bench.batches):,.2f} "
        f"| {ratios[key]:.2f} |"
        for key in sorted(ways, key=lambda key: [workload.peer_name, *workload.models].index(key[0]))
    ]
    sort, target = next(iter(workload.models)), TARGETS[workload.name]
    ratio = ratios[sort, "replayed"]
    verdict = "not judged" if quick or device.type != "cuda" else "met" if ratio <= target else "missed"
    return rows, f"- {sort}, replayed, ÷ {workload.peer_name}: {ratio:.2f} (target {target:.2f}: {verdict})"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--quick", action="store_true", help="batches of two graphs, and three rounds")
    parser.add_argument("--only", choices=list(WORKLOADS))
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    device, verdicts = options.device, []
    machine = torch.cuda.get_device_name(device) if device.type == "cuda" else "a CPU, whose times say nothing of a GPU"
    size = "two" if options.quick else "the recipes' sizes"
    print(f"Steps on generated graphs, in batches of {size}; on {machine}.\n")
    print("| Sized like | Model | Step | Operations | ms | ÷ PyG |\n|---|---|---|--:|--:|--:|")
    with nullcontext() if device.type == "cuda" else as_on_a_gpu():
        for name in [options.only] if options.only else WORKLOADS:
            rows, verdict = measure(WORKLOADS[name], device, options.quick)
            verdicts.append(verdict)
            print("\n".join(rows), flush=True)
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
