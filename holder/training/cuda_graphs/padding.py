"""Cutting a padded batch on the device, by operations whose sizes do not depend on the graphs in it.

In each table the real rows come first, as in an ordinary batch. A padding row repeats the values of the table's first
row, and the links of the padding rows are spread evenly, in order, over the padding rows that they may point to. So
nothing real is linked to padding, and a column that was sorted stays sorted.
"""

import numpy as np
import torch
from torch import Tensor

from holder.data.batch import GraphBatch
from holder.kernels.bags import BaggedNodes, Bags
from holder.kernels.graph import PreparedGraph
from holder.training.cuda_graphs.shapes import Shape
from holder.training.cuda_graphs.tables import Tables
from holder.training.step import StepInput

Gathered = dict[str, dict[str, Tensor]]  # by kind and name


class Padder:
    """Cuts the batch whose numbers are in the buffer `graphs`, padded to one shape."""

    def __init__(self, tables: Tables, shape: Shape) -> None:
        self.tables, self.rows = tables, dict(zip(tables.kinds, shape.rows, strict=True))
        device = tables.device
        self.graphs = torch.zeros(shape.graphs, dtype=torch.int64, device=device)
        self.sizes = torch.tensor(shape.rows, device=device).unsqueeze(1)
        self.places = torch.arange(max(shape.rows) + 1, device=device)
        self.targets = {
            kind: self.sizes.new_tensor([tables.kinds.index(target) for target in table.targets.values()])
            for kind, table in tables.by_kind.items()
        }
        self.max_degree, self.max_nodes = tables.store.max_degree, tables.store.max_nodes

    def load(self, graphs: np.ndarray) -> None:
        """Send the graphs' numbers. The host does not wait, and pinned memory is not reused before the copy is done."""
        numbers = torch.from_numpy(graphs)
        self.graphs.copy_(numbers.pin_memory() if self.graphs.is_cuda else numbers, non_blocking=True)

    def cut(self) -> StepInput:
        columns = self._columns()
        graphs, nodes, edges, count = columns["graphs"], columns["nodes"], columns["edges"], len(self.graphs)
        weights = {kind: columns[kind]["real"].float() for kind in self.rows if kind not in ("slots", "subgraphs")}
        grouped = self._grouped(nodes, "graphs", "nodes", self.max_nodes)
        if "bag_nodes" in columns:
            if "copies" in columns["bag_nodes"]:
                weights["bag_nodes"] = weights["bag_nodes"] * columns["bag_nodes"]["copies"]
            grouped = BaggedNodes(**vars(grouped), bags=self._bags(columns))
        store, on = self.tables.store, {"node": nodes, "edge": edges, "graph": graphs}
        named = {name: on[store.levels[name]][name] for name in store.columns} | {"y": graphs["y"][:count]}
        by_target = self._grouped(edges, "nodes", "nodes", self.max_degree)
        batch = GraphBatch(by_target, grouped, columns=named, levels=store.levels)
        return StepInput(batch, 1 / graphs["labels"][:count].sum().clamp(min=1), weights)

    def _columns(self) -> Gathered:
        """Every column of the batch, and for each table `real`, which is false on padding."""
        counts = self.tables.counts.index_select(1, self.graphs)
        ends = counts.cumsum(1)
        starts, used = ends - counts, ends[:, -1:]
        shifts = self.tables.starts.index_select(1, self.graphs) - starts  # from the batch's rows to the tables'
        spare = self.sizes - used
        divisors = spare.clamp(min=1)
        columns: Gathered = {}
        for number, (kind, table) in enumerate(self.tables.by_kind.items()):
            place, targets = self.places[: self.rows[kind]], self.targets[kind]
            graph = torch.searchsorted(ends[number, :-1], place, right=True)
            real = place < used[number]
            stored = (place + shifts[number].index_select(0, graph)) * real
            columns[kind] = {name: values.index_select(0, stored) for name, values in table.values.items()}
            columns[kind]["real"] = real
            if table.targets:
                own = table.links.index_select(1, stored) + starts.index_select(0, targets).index_select(1, graph)
                spread = (place - used[number]) * spare.index_select(0, targets) // divisors[number]
                links = torch.where(real, own, used.index_select(0, targets) + spread)
                columns[kind] |= zip(table.targets, links, strict=True)
        return columns

    def _grouped(self, elements: dict[str, Tensor], groups: str, sources: str, max_size: int) -> PreparedGraph:
        index = elements["index"]
        ptr = self._pointers(index, groups)
        if "source" not in elements:
            return PreparedGraph(ptr, index, self.rows[sources], max_size)
        source, by_source = elements["source"], elements["by_source"]
        source_ptr = self._pointers(source.index_select(0, by_source), sources)
        return PreparedGraph(ptr, index, self.rows[sources], max_size, source, source_ptr, by_source)

    def _pointers(self, ascending: Tensor, kind: str) -> Tensor:
        return torch.searchsorted(ascending, self.places[: self.rows[kind] + 1])

    def _bags(self, columns: Gathered) -> Bags:
        rows, edges, graph = columns["bag_nodes"], columns["bag_edges"], columns["subgraphs"]["index"]
        sizes = self._pointers(graph, "graphs").diff()
        return Bags(
            edges=self._grouped(edges, "bag_nodes", "bag_nodes", self.max_degree),
            nodes=self._grouped(columns.get("slots", rows), "subgraphs", "bag_nodes", self.max_nodes),
            node_origin=rows["origin"],
            edge_origin=edges["origin"],
            is_root=rows["is_root"],
            copies=rows.get("copies"),
            graph=graph,
            sizes=sizes,
            node_sizes=sizes.clamp(min=1).index_select(0, columns["nodes"]["index"]),
        )
