"""Every graph of a dataset, collated and sorted once, so that a batch is only index arithmetic."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from holder.data.arrays import DeviceArrays, HostArrays
from holder.data.batch import GraphBatch
from holder.data.columns import Columns
from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError

if TYPE_CHECKING:
    from torch_geometric.data import Data

Indices = Tensor | np.ndarray | Sequence[int]


@dataclass(frozen=True, eq=False)
class GraphStore(Columns):
    """G graphs as one graph. Edges are sorted by target, so each graph's are contiguous.

    Build one with `from_graphs` or `from_edges`, and add to it with `with_columns`.
    """

    edges: PreparedGraph
    node_ptr: Tensor  # [G + 1]; this and the next two stay on the CPU
    edge_ptr: Tensor  # [G + 1]
    max_degrees: Tensor  # [G]: the largest in-degree in each graph

    @classmethod
    def from_edges(
        cls, x: Tensor, edge_index: Tensor, node_ptr: Tensor, edge_attr: Tensor | None = None, y: Tensor | None = None
    ) -> "GraphStore":
        """Collate edges that number the nodes through all graphs. No edge may join two graphs."""
        edges = PreparedGraph.from_edge_index(edge_index, len(x))
        max_degrees = node_ptr.new_zeros(len(node_ptr) - 1)
        max_degrees.scatter_reduce_(0, torch.repeat_interleave(node_ptr.diff()), edges.ptr.diff(), "amax")
        store = cls(replace(edges, order=None), node_ptr, edges.ptr[node_ptr], max_degrees, columns={})
        return store.with_columns(
            x=x.contiguous(), edge_attr=None if edge_attr is None else edge_attr[edges.order], y=y
        )

    @classmethod
    def from_local_edges(
        cls,
        x: Tensor,
        edge_index: Tensor,
        node_counts: Tensor,
        edge_counts: Tensor,
        edge_attr: Tensor | None = None,
        y: Tensor | None = None,
    ) -> "GraphStore":
        """Collate edges that are listed graph by graph, and number each graph's nodes from 0."""
        graph = torch.repeat_interleave(edge_counts)
        outside = ((edge_index < 0) | (edge_index >= node_counts[graph])).any(0).nonzero()
        if len(outside):
            edge = int(outside[0])
            raise HolderError(
                f"Graph {int(graph[edge])} has {int(node_counts[graph[edge]])} nodes, and its edge "
                f"{tuple(edge_index[:, edge].tolist())} points outside them. Number each graph's nodes from 0."
            )
        node_ptr = torch.cat([node_counts.new_zeros(1), node_counts.cumsum(0)])
        return cls.from_edges(x, edge_index + node_ptr[graph], node_ptr, edge_attr, y)

    @classmethod
    def from_graphs(cls, graphs: Sequence["Data"]) -> "GraphStore":
        """Collate PyG graphs with `x`, and optionally `edge_index`, `edge_attr` and `y` of shape [], [T] or [1, T]."""
        graphs = list(graphs)
        if not graphs:
            raise HolderError("There are no graphs. Give at least one.")
        xs = [graph.x for graph in graphs]
        x = _joined("x", xs)
        if x is None:
            raise HolderError("The graphs have no node features. Set x, for example to torch.ones(num_nodes, 1).")
        edges = [_edge_index(graph, number) for number, graph in enumerate(graphs)]
        edge_attr = _joined("edge_attr", [graph.edge_attr for graph in graphs], [e.shape[1] for e in edges])
        labels = [None if graph.y is None else torch.as_tensor(graph.y) for graph in graphs]
        y = _joined("y", [None if label is None else label.reshape(1, -1) for label in labels])
        if y is not None and all(label is not None and label.dim() == 0 for label in labels):
            y = y[:, 0]
        counts = torch.tensor([len(rows) for rows in xs]), torch.tensor([e.shape[1] for e in edges])
        return cls.from_local_edges(x, torch.cat(edges, 1), *counts, edge_attr, y)

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def max_degree(self) -> int:
        return self.edges.max_size

    @property
    def max_nodes(self) -> int:
        return int(self.node_ptr.diff().max()) if len(self) else 0

    @property
    def nbytes(self) -> int:
        values = [*self.columns.values(), *vars(self.edges).values()]
        return sum(value.nbytes for value in values if isinstance(value, Tensor))

    def graphs_of(self, rows: Tensor) -> Tensor:
        """The graph of each of these rows of labels."""
        return torch.searchsorted(self.node_ptr, rows, right=True) - 1 if self.levels["y"] == "node" else rows

    def cut(self, indices: Indices) -> GraphBatch:
        """The graphs with these numbers, in this order. Sizes come from the CPU, so a GPU is never waited for."""
        arrays: Any = HostArrays() if self.x.is_cpu else DeviceArrays(self.x.device)
        chosen = np.asarray(indices.numpy() if isinstance(indices, Tensor) else indices, dtype=np.int64)
        if self.levels["y"] == "node" and len(self) == 1 and chosen.tolist() == [0]:  # each full-batch step: no copy
            count = len(self.x)
            whole = PreparedGraph(self.node_ptr.to(self.x.device), self.edges.ptr.new_zeros(count), count, count)
            return GraphBatch(self.edges, whole, columns=self.columns, levels=self.levels)
        node_shift, node_counts, node_ptr = _packed(self.node_ptr.numpy(), chosen)
        edge_shift, edge_counts, edge_ptr = _packed(self.edge_ptr.numpy(), chosen)
        num_nodes, num_edges = int(node_ptr[-1]), int(edge_ptr[-1])

        # A row's place in the store is its place in the batch plus its graph's shift.
        shifts = np.array([node_shift, edge_shift, np.arange(len(chosen))])
        of_node = arrays.spread(shifts, node_counts, num_nodes)
        of_edge = arrays.spread(shifts[:2], edge_counts, num_edges)
        nodes, edges = arrays.arange(num_nodes) + of_node[0], arrays.arange(num_edges) + of_edge[1]
        take, tensor, stored = arrays.take, arrays.tensor, self.edges
        rows = {"node": nodes, "edge": edges, "graph": arrays.sent(chosen)}
        return GraphBatch(
            columns={name: tensor(take(values, rows[self.levels[name]])) for name, values in self.columns.items()},
            levels=self.levels,
            edges=PreparedGraph(
                ptr=tensor(arrays.append(take(stored.ptr, nodes) - of_node[1], num_edges)),
                index=tensor(take(stored.index, edges) - of_edge[0]),
                num_sources=num_nodes,
                max_size=int(self.max_degrees.numpy()[chosen].max(initial=0)),
                source=tensor(take(stored.source, edges) - of_edge[0]),
                source_ptr=tensor(arrays.append(take(stored.source_ptr, nodes) - of_node[1], num_edges)),
                source_elements=tensor(take(stored.source_elements, edges) - of_edge[1]),
            ),
            nodes=PreparedGraph(
                tensor(arrays.sent(node_ptr)), tensor(of_node[2]), num_nodes, int(node_counts.max(initial=0))
            ),
        )

    def subset(self, indices: Indices) -> "GraphStore":
        batch = self.cut(indices)
        node_ptr, edge_ptr = batch.nodes.ptr.cpu(), batch.edges.ptr[batch.nodes.ptr].cpu()
        max_degrees = self.max_degrees[torch.as_tensor(indices, dtype=torch.int64)]
        return GraphStore(batch.edges, node_ptr, edge_ptr, max_degrees, columns=batch.columns, levels=self.levels)

    def graph(self, number: int) -> "Data":
        """One graph as PyG holds it. `y` has shape [] or [1, targets]."""
        from torch_geometric.data import Data

        batch = self.cut([range(len(self))[number]])
        if batch.y is not None and batch.y.dim() == 1 and self.levels["y"] == "graph":
            batch = batch.with_columns(y=batch.y[0])
        return Data(edge_index=batch.edges.edge_index, **batch.columns)

    def to(self, device: torch.device | str) -> "GraphStore":
        columns = {name: values.to(device) for name, values in self.columns.items()}
        return replace(self, edges=self.edges.to(device), columns=columns)

    def digest(self) -> str:
        """The SHA-256 of the graphs, features, labels and masks. Other columns, such as an encoding, are left out."""
        digest = hashlib.sha256()
        masks = [self.columns["masks"]] if "masks" in self.columns else []
        for tensor in (self.node_ptr, self.edges.ptr, self.edges.source, self.x, self.edge_attr, self.y, *masks):
            digest.update(b"none" if tensor is None else f"{tensor.dtype}{list(tensor.shape)}".encode())
            if tensor is not None:
                digest.update(np.ascontiguousarray(tensor.cpu().numpy()).data)
        return digest.hexdigest()

    def extras_suffix(self) -> str:
        """What a hash of the data ends in: a dash and a hash of the `extras`, or "" if there are none."""
        digest = hashlib.sha256()
        for name, tensor in self.extras.items():
            digest.update(f"{name}{tensor.dtype}{list(tensor.shape)}".encode() + tensor.cpu().numpy().tobytes())
        return f"-{digest.hexdigest()[:12]}" if self.extras else ""

    def state(self) -> dict[str, Any]:
        """The arguments of `from_local_edges` that give this store again, less its other columns."""
        first_node = self.node_ptr[:-1].repeat_interleave(self.edge_ptr.diff())
        return {
            "x": self.x,
            "edge_index": self.edges.edge_index - first_node,
            "node_counts": self.node_ptr.diff(),
            "edge_counts": self.edge_ptr.diff(),
            "edge_attr": self.edge_attr,
            "y": self.y,
        }


def _packed(ptr: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay the chosen ranges end to end: how far back each moves, their lengths, and the new pointers."""
    starts, packed = ptr[:-1].take(chosen), np.zeros(len(chosen) + 1, np.int64)
    counts = ptr[1:].take(chosen) - starts
    np.add.accumulate(counts, out=packed[1:])
    return starts - packed[:-1], counts, packed


def _edge_index(graph: "Data", number: int) -> Tensor:
    edges = graph.edge_index
    if edges is None or edges.numel() == 0:
        return torch.empty(2, 0, dtype=torch.int64)
    if edges.dim() != 2 or len(edges) != 2 or edges.is_floating_point():
        found = f"{edges.dtype} {list(edges.shape)}"
        raise HolderError(f"The edge_index of graph {number} is {found}. It must be integers of shape [2, edges].")
    return edges.cpu().long()


def _joined(name: str, parts: list[Tensor | None], counts: list[int] | None = None) -> Tensor | None:
    """The graphs' rows as one matrix, or None if no graph has any. Graph g must have counts[g] rows."""
    if all(part is None for part in parts):
        return None
    matrices: dict[int, Tensor] = {}
    for number, part in enumerate(parts):
        if part is None:
            if counts is not None and counts[number] == 0:
                continue
            raise HolderError(f"Graph {number} has no {name}, and others do. Give it to all graphs or to none.")
        if counts is not None and len(part) != counts[number]:
            raise HolderError(f"Graph {number} has {counts[number]} edges and {len(part)} rows of {name}. Match them.")
        matrices[number] = part[:, None] if part.dim() == 1 else part
    filled = {number: matrix for number, matrix in matrices.items() if len(matrix)} or matrices
    first = next(iter(filled))
    for number, matrix in filled.items():
        if matrix.shape[1:] != filled[first].shape[1:]:
            raise HolderError(
                f"The rows of {name} have shape {list(matrix.shape[1:])} in graph {number} and "
                f"{list(filled[first].shape[1:])} in graph {first}. Give all graphs the same columns."
            )
    return torch.cat(list(filled.values())).detach().cpu()
