"""A dataset as tables of rows, from which any batch can be gathered without learning a size on the device.

There is a table for each kind of row: graphs, nodes, edges, and the parts of ESAN's bags. Each lists its rows graph by
graph. A column holds either values or *links*, which are the numbers of rows of some table, counted within the graph.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from holder.data.batch import GraphBatch
from holder.data.store import GraphStore
from holder.kernels.allocator import free_on
from holder.kernels.bags import make_bags
from holder.nn import ESAN
from holder.nn.fast.conditions import why_rows_differ
from holder.support.resources import available_memory
from holder.training.cuda_graphs.errors import Unsuitable

BAGS_SHARE = 0.25  # of the device's free memory, which the bags of all graphs may take

# Rows link only to their own kind and to later ones.
KINDS = ("bag_edges", "slots", "bag_nodes", "subgraphs", "edges", "nodes", "graphs")


@dataclass(frozen=True)
class Table:
    counts: Tensor  # [graphs]: the rows of each graph
    values: dict[str, Tensor]  # each [rows, ...]
    targets: dict[str, str]  # the kind of row that each column of links points to
    links: Tensor  # int32 [len(targets), rows]

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in (self.links, *self.values.values()))


class Tables:
    """The tables of `store`, on its device. With `esan`, also those of its bags, built `chunk` graphs at a time."""

    def __init__(self, store: GraphStore, labels: Tensor, esan: ESAN | None = None, chunk: int = 128) -> None:
        self.store, self.device = store, store.x.device
        found = _graph_tables(store, labels) | ({} if esan is None else _all_bag_tables(store, esan, chunk))
        self.by_kind = {kind: found[kind] for kind in KINDS if kind in found}
        self.kinds = list(self.by_kind)
        self.counts = torch.stack([table.counts for table in self.by_kind.values()])  # [kinds, graphs]
        self.starts = self.counts.cumsum(1) - self.counts
        self.host_counts: np.ndarray = self.counts.cpu().numpy()

    def limits(self) -> list[tuple[int, int, int]]:
        """(a, b, n): at most n padding rows of the a-th kind may link to one of the b-th. Sorted by a.

        So no padding node has more neighbours than a real one, and no padding graph or subgraph has more nodes.
        """
        degree, size = max(self.store.max_degree, 1), max(self.store.max_nodes, 1)
        return [
            (number, self.kinds.index(target), degree if kind.endswith("edges") and target.endswith("nodes") else size)
            for number, (kind, table) in enumerate(self.by_kind.items())
            for target in dict.fromkeys(table.targets.values())
            if target != kind
        ]


@dataclass
class _Builder:
    """Makes the tables of graphs that lie side by side, from links that count rows through all of them."""

    graph_of: dict[str, Tensor]  # for each kind, the graph of each row, ascending
    tables: dict[str, Table] = field(default_factory=dict)

    def add(self, kind: str, links: dict[str, tuple[str, Tensor]], **values: Tensor | None) -> None:
        graph = self.graph_of[kind]
        if "source" in links:  # the order in which the backward pass reads the rows
            links = links | {"by_source": (kind, links["source"][1].argsort(stable=True))}
        local = graph.new_empty(len(links), len(graph), dtype=torch.int32)
        for column, (target, rows) in zip(local, links.values(), strict=True):
            counts = self._counts(target)
            column.copy_(rows - (counts.cumsum(0) - counts)[graph])
        present = {name: column for name, column in values.items() if column is not None}
        self.tables[kind] = Table(self._counts(kind), present, {name: link[0] for name, link in links.items()}, local)

    def _counts(self, kind: str) -> Tensor:
        return self.graph_of[kind].bincount(minlength=len(self.graph_of["graphs"]))


def _builder(node_counts: Tensor, targets: Tensor) -> _Builder:
    nodes, graphs = torch.repeat_interleave(node_counts), torch.arange(len(node_counts), device=targets.device)
    return _Builder({"graphs": graphs, "nodes": nodes, "edges": nodes[targets]})


def _graph_tables(store: GraphStore, labels: Tensor) -> dict[str, Table]:
    edges, device = store.edges, store.x.device
    assert edges.source is not None
    builder = _builder(store.node_ptr.diff().to(device), edges.index)
    builder.add("graphs", {}, labels=labels.to(device), **store.columns_on("graph"))
    builder.add("nodes", {"index": ("graphs", builder.graph_of["nodes"])}, **store.columns_on("node"))
    ends = {"index": ("nodes", edges.index), "source": ("nodes", edges.source)}
    builder.add("edges", ends, **store.columns_on("edge"))
    return builder.tables


def _all_bag_tables(store: GraphStore, esan: ESAN, chunk: int) -> dict[str, Table]:
    share = esan.policy.startswith("ego") and not why_rows_differ(esan.layers, training=True)
    room = BAGS_SHARE * (free_on(store.x.device) or available_memory())
    parts, used = [], 0
    for graphs in torch.arange(len(store)).split(chunk):
        parts.append(_bag_tables(store.cut(graphs), esan, share))
        used += sum(table.nbytes for table in parts[-1].values())
        if used > room:
            raise Unsuitable(f"the bags of all graphs take more than {BAGS_SHARE:.0%} of the free memory")
    return {kind: _joined([part[kind] for part in parts]) for kind in parts[0]}


def _bag_tables(batch: GraphBatch, esan: ESAN, share: bool) -> dict[str, Table]:
    """With `share`, a node has one row for all ego nets that it lies outside of, and each slot links to its row."""
    bags = make_bags(batch.edges, batch.nodes, esan.policy, hops=esan.hops, share_isolated=share)
    assert bags.edges.source is not None
    builder = _builder(batch.nodes.ptr.diff(), batch.edges.index)
    row_graph, order = batch.nodes.index[bags.node_origin].sort(stable=True)  # the shared rows of all graphs came last
    place = order.argsort()
    builder.graph_of |= {
        "subgraphs": bags.graph,
        "slots": bags.graph[bags.nodes.index],
        "bag_nodes": row_graph,
        "bag_edges": builder.graph_of["edges"][bags.edge_origin],
    }
    builder.add("subgraphs", {"index": ("graphs", bags.graph)})
    links, subgraph = {"origin": ("nodes", bags.node_origin[order])}, {"index": ("subgraphs", bags.nodes.index)}
    if bags.copies is None:
        builder.add("bag_nodes", links | subgraph, is_root=bags.is_root)
    else:
        builder.add("bag_nodes", links, is_root=bags.is_root[order], copies=bags.copies[order].int())
        builder.add("slots", subgraph | {"source": ("bag_nodes", place[bags.nodes.source])})
    ends = {"index": ("bag_nodes", place[bags.edges.index]), "source": ("bag_nodes", place[bags.edges.source])}
    builder.add("bag_edges", ends | {"origin": ("edges", bags.edge_origin)})
    return builder.tables


def _joined(parts: list[Table]) -> Table:
    values = {name: torch.cat([part.values[name] for part in parts]) for name in parts[0].values}
    counts, links = torch.cat([part.counts for part in parts]), torch.cat([part.links for part in parts], dim=1)
    return Table(counts, values, parts[0].targets, links)
