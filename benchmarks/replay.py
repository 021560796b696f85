"""Ordinary and replayed training steps against PyG's stock layers, with the operations of each.

The graphs are generated, with the sizes of NCI1, peptides-func and ZINC. Our steps cut their own batches; the stock
peer's are collated beforehand. On the CPU a tape stands in for the CUDA graph: only the counts are given.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops

from benchmarks.timing import Options, Row, median_seconds
from benchmarks.workloads import WORKLOADS, StockGCN, Workload, training_step
from holder.kernels.graph import PreparedGraph
from holder.nn import ESAN
from holder.nn.norm import BatchNorm
from holder.training.cuda_graphs.cuda import CudaRecorder
from holder.training.cuda_graphs.padding import Padder
from holder.training.cuda_graphs.replayer import ROUGH_TOLERANCE, TOLERANCE, Replayer
from holder.training.cuda_graphs.shapes import Shapes
from holder.training.cuda_graphs.step import CapturableStep
from holder.training.cuda_graphs.tables import Tables
from holder.training.step import StepInput, matmul_precision
from tests.tape import as_on_a_gpu, count_operations, tape_recorder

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
        self.store = workload.store(self.graphs).with_columns(y=torch.randn(len(self.graphs), 1)).to(device)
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
        step, weight = self._step(model), 1 / len(self.batches[0])
        return lambda number: step(StepInput(self.store.cut(self.batches[number]), weight))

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

    def _step(self, model: nn.Module) -> CapturableStep:
        optimizer = torch.optim.AdamW(model.to(self.device).parameters(), lr=1e-4, fused=True)
        step = CapturableStep(model, optimizer, lambda outputs, y: (outputs - y).abs().sum(), clip=1.0)
        step.rate.fill_(1e-4)
        return step


def compare(workload: Workload, options: Options) -> Iterator[Row]:
    device = options.device
    bench = Bench(workload, device, options.quick or device.type == "cpu")  # the counts do not depend on the sizes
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

    runs = {key: run(train) for key, (train, _) in ways.items()}
    seconds = median_seconds(runs, options, 5) if device.type == "cuda" else {}
    for key in sorted(ways, key=lambda key: [workload.peer_name, *workload.models].index(key[0])):
        row = {"Sized like": workload.name, "Model": key[0], "Step": key[1], "Operations": ways[key][1]}
        if seconds:
            row["ms"] = 1e3 * seconds[key] / len(bench.batches)
            row["÷ PyG"] = seconds[key] / seconds[workload.peer_name, "ordinary"]
        yield row


def measure(options: Options) -> Iterator[Row]:
    with nullcontext() if options.device.type == "cuda" else as_on_a_gpu():
        for workload in WORKLOADS.values():
            yield from compare(workload, options)
