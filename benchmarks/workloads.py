"""What the benchmarks of steps run: generated graphs, the paper's models, and their peers on PyG's stock layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data
from torch_geometric.utils import k_hop_subgraph, to_undirected

from benchmarks.timing import Step
from holder import nn as ours
from holder.data.batch import GraphBatch
from holder.data.store import GraphStore

ATOMS = (119, 5, 12, 12, 10, 6, 6, 2, 2)


def molecules(count: int, mean_nodes: float, spread: float, max_nodes: int, nodes_a_ring: int) -> list[Data]:
    """Chains with short branches and some rings, of degree at most 4 and with no features yet."""
    random = np.random.default_rng(0)
    sizes = random.gamma(spread**-2, size=count)
    graphs = []
    for size in (sizes * mean_nodes / sizes.mean()).round().clip(6, max_nodes).astype(int).tolist():
        nodes = np.arange(1, size)
        parents = (nodes - 1 - (random.random(size - 1) < 0.3)).clip(0)
        starts = np.arange(0, size - 5, nodes_a_ring)
        edges = torch.from_numpy(np.stack([np.r_[parents, starts], np.r_[nodes, starts + 5]]))
        graphs.append(Data(edge_index=to_undirected(edges), num_nodes=size))
    return graphs


def nci1_graphs(count: int) -> list[Data]:
    return [
        Data(F.one_hot(torch.randint(37, (g.num_nodes,)), 37).float(), g.edge_index)
        for g in molecules(count, 29.9, 0.45, 111, 8)
    ]


def peptide_graphs(count: int) -> list[Data]:
    def atoms(size: int) -> Tensor:
        return torch.stack([torch.randint(values, (size,)) for values in ATOMS], dim=1)

    return [
        Data(atoms(g.num_nodes), g.edge_index, encoding=torch.rand(g.num_nodes, 20))
        for g in molecules(count, 150.9, 0.55, 444, 45)
    ]


def zinc_graphs(count: int) -> list[Data]:
    return [
        Data(torch.randint(21, (g.num_nodes, 1)), g.edge_index, torch.randint(1, 4, (g.num_edges, 1)))
        for g in molecules(count, 23.2, 0.2, 37, 8)
    ]


def nci1_sort() -> ours.GraphPredictor:
    options: dict[str, Any] = {"blank": "iterative", "collapse": "vector", "bias": True, "init": "tu", "dropout": 0.1}
    backbone = ours.SortMPNN(37, 64, 5, max_degree=4, max_nodes=111, combine="ltsum", **options)
    return ours.GraphPredictor(backbone, ours.Head(64, 2, 3))


def nci1_adapt() -> ours.GraphPredictor:
    options: dict[str, Any] = {"add_sum": True, "reduce": "sum", "mix": "vector", "bias": True, "init": "tu"}
    return ours.GraphPredictor(ours.AdaptMPNN(37, 32, 5, combine="ltsum", dropout=0.2, **options), ours.Head(32, 2, 2))


def _peptide_model(backbone: ours.LayerStack, dropout: float) -> ours.GraphPredictor:
    width = backbone.in_channels
    return ours.GraphPredictor(
        backbone,
        ours.Head(width, 10, 3, activation="gelu", dropout=dropout),
        encoder=ours.CategoricalEncoder(ATOMS, width - 28),
        positional_encoder=ours.RWSEEncoder(20, 28),
    )


_LRGB: dict[str, Any] = {"bias": True, "norm": "batch", "dropout": 0.05, "residual": True, "init": "lrgb"}


def peptides_sort() -> ours.GraphPredictor:
    return _peptide_model(ours.SortMPNN(165, 165, 4, max_degree=5, max_nodes=444, collapse="vector", **_LRGB), 0.05)


def peptides_adapt() -> ours.GraphPredictor:
    options = {"combine": "linear_combination", "add_sum": True, "reduce": "sum", "mix": "vector", **_LRGB}
    return _peptide_model(ours.AdaptMPNN(220, 220, 6, **options), 0.05)


def _zinc_model(width: int, depth: int, **options: Any) -> ours.GraphPredictor:
    bonds = partial(ours.CategoricalEncoder, [4])
    backbone = ours.ESAN(
        width, width, depth, edge_encoder=bonds, norm="batch", activation="relu", jumping_input=True, **options
    )
    head = ours.Head(96, 1, 2, hidden_channels=192)
    return ours.GraphPredictor(backbone, head, encoder=ours.CategoricalEncoder([21], width))


def zinc_sort() -> ours.GraphPredictor:
    sort = partial(ours.aggregation_factory, ours.SortAggregation, project_blank=False, bias=True, init="esan")
    return _zinc_model(50, 5, conv=ours.multiset_conv(sort(4), init="esan"), readout=sort(37), jumping_knowledge="sum")


def zinc_gin() -> ours.GraphPredictor:
    return _zinc_model(64, 4, conv=ours.baseline_conv("gin", train_eps=True, mlp_norm="batch"), jumping_knowledge="cat")


def predict(model: nn.Module, batch: GraphBatch) -> Tensor:
    return batch.feed(model)


def training_step(model: nn.Module, forward: Callable[[], Tensor]) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        forward().abs().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    return step


def our_step(model: nn.Module, store: GraphStore) -> Step:
    """A step on all graphs of the store, which includes cutting the batch."""
    indices = torch.arange(len(store))
    return training_step(model, lambda: predict(model, store.cut(indices)))


class StockGIN(nn.Module):
    """PyG's GIN, as deep and wide as SortMPNN on NCI1."""

    def __init__(self) -> None:
        super().__init__()
        self.gin = pyg.GIN(37, 64, 5, norm="batch_norm", dropout=0.1)
        self.head = pyg.MLP([64, 64, 64, 2], norm=None)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(pyg.global_add_pool(self.gin(batch.x, batch.edge_index), batch.batch, batch.num_graphs))


class StockGCN(nn.Module):
    """The GCN of Tönshoff et al. with 500K parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.atoms = nn.ModuleList(nn.Embedding(values, 207) for values in ATOMS)
        self.walks = nn.Sequential(nn.BatchNorm1d(20), nn.Linear(20, 28))
        self.convs = nn.ModuleList(pyg.GCNConv(235, 235) for _ in range(6))
        self.head = pyg.MLP([235, 235, 235, 10], norm=None, act="gelu", dropout=0.1)

    def forward(self, batch: Batch) -> Tensor:
        atoms = sum(table(column) for table, column in zip(self.atoms, batch.x.T, strict=True))
        x = torch.cat([atoms, self.walks(batch.encoding)], dim=1)
        for conv in self.convs:
            x = x + F.dropout(F.gelu(conv(x, batch.edge_index)), 0.1, self.training)
        return self.head(pyg.global_mean_pool(x, batch.batch, batch.num_graphs))


class StockDSGIN(nn.Module):
    """DS-GIN on a batch of stored subgraphs."""

    def __init__(self) -> None:
        super().__init__()
        self.atoms = nn.Embedding(21, 64)
        self.bonds = nn.ModuleList(nn.Embedding(4, 64) for _ in range(4))
        self.convs = nn.ModuleList(pyg.GINEConv(pyg.MLP([64, 64, 64]), train_eps=True) for _ in range(4))
        self.norms = nn.ModuleList(nn.BatchNorm1d(64) for _ in range(4))
        self.before_mean = nn.Sequential(nn.Linear(320, 96), nn.ELU())
        self.head = nn.Sequential(nn.Linear(96, 96), nn.ELU(), pyg.MLP([96, 192, 1], norm=None))

    def forward(self, bags: Batch) -> Tensor:
        states = [self.atoms(bags.x[:, 0])]
        for bonds, conv, norm in zip(self.bonds, self.convs, self.norms, strict=True):
            states.append(norm(conv(states[-1], bags.edge_index, bonds(bags.edge_attr[:, 0]))).relu())
        subgraphs = self.before_mean(pyg.global_add_pool(torch.cat(states, dim=1), bags.batch, bags.num_graphs))
        return self.head(pyg.global_mean_pool(subgraphs, bags.owner, bags.num_owners))


def stored_ego_nets(graphs: list[Data]) -> Batch:
    subgraphs = []
    for owner, graph in enumerate(graphs):
        for node in range(graph.num_nodes):
            keep = k_hop_subgraph(node, 3, graph.edge_index, num_nodes=graph.num_nodes)[3]
            subgraphs.append(Data(graph.x, graph.edge_index[:, keep], graph.edge_attr[keep], owner=owner))
    bags = Batch.from_data_list(subgraphs)
    bags.num_owners = len(graphs)
    return bags


@dataclass(frozen=True)
class Workload:
    name: str
    batch_size: int
    graphs: Callable[[int], list[Data]]
    models: dict[str, Callable[[], ours.GraphPredictor]]
    peer_name: str
    peer: Callable[[], nn.Module]
    collate: Callable[[list[Data]], Batch] = Batch.from_data_list

    def one_batch(self, quick: bool) -> list[Data]:
        return self.graphs(4 if quick else self.batch_size)

    @staticmethod
    def store(graphs: list[Data]) -> GraphStore:
        encoding = torch.cat([graph.encoding for graph in graphs]) if "encoding" in graphs[0] else None
        return GraphStore.from_graphs(graphs).with_columns("node", encoding=encoding)


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("NCI1", 64, nci1_graphs, {"Sort 5×64": nci1_sort, "Adapt 5×32": nci1_adapt}, "PyG GIN 5×64", StockGIN),
        Workload(
            "peptides-func",
            200,
            peptide_graphs,
            {"Sort 4×165": peptides_sort, "Adapt 6×220": peptides_adapt},
            "PyG GCN 6×235",
            StockGCN,
        ),
        Workload(
            "ZINC",
            128,
            zinc_graphs,
            {"DS-Sort 5×50, ego": zinc_sort, "DS-GIN 4×64, ego": zinc_gin},
            "PyG DS-GIN 4×64, stored ego nets",
            StockDSGIN,
            stored_ego_nets,
        ),
    ]
}
