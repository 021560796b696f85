"""Bags of subgraphs for ESAN, built for a whole batch by index arithmetic on its device.

Every subgraph keeps all nodes of its graph. A *slot* is a pair (subgraph, node), and a *candidate* a pair (subgraph,
edge); a policy decides which candidates stay. Both are listed by subgraph and then in the batch's own order, so the
edges that stay are already sorted. The host waits for the device twice, each time to learn sizes.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from holder.kernels.allocator import free_on
from holder.kernels.graph import PreparedGraph
from holder.support.errors import check_choice
from holder.support.resources import require_memory

POLICIES = ("edge_deleted", "node_deleted", "ego", "ego_plus")
INDEX_BYTES = 100  # of index arrays while building, for each slot and each candidate
ALWAYS_FITS = 2**26  # bytes


@dataclass(frozen=True)
class Bags:
    """The subgraphs of a batch, as one graph of R rows. A row holds the state of a slot, or of several equal ones."""

    edges: PreparedGraph  # between rows
    nodes: PreparedGraph  # the slots of each subgraph, each reading its row
    node_origin: Tensor  # [R]: each row's node in the batch
    edge_origin: Tensor  # [edges]: each edge's place in the batch's edge list
    is_root: Tensor  # [R]: the k-th node of the k-th subgraph, which is the centre of an ego net
    copies: Tensor | None  # [R]: the number of slots that read each row; None if row r is slot r
    graph: Tensor  # [subgraphs]: the graph of each subgraph
    sizes: Tensor  # [graphs]: the number of subgraphs of each graph
    node_sizes: Tensor  # [nodes]: the number of subgraphs of each node's graph

    def node_mean(self, rows: Tensor) -> Tensor:
        """[R, channels] -> [nodes, channels]: each node's mean over its bag."""
        return mean_over_bag(rows, self.node_origin, self.copies, self.node_sizes)


@dataclass(frozen=True, kw_only=True)
class BaggedNodes(PreparedGraph):
    """A batch's nodes by graph, with bags that were built beforehand. The caller weights their rows in batch norm."""

    bags: Bags


def mean_over_bag(rows: Tensor, node: Tensor, copies: Tensor | None, node_sizes: Tensor) -> Tensor:
    """Each node's mean over the `node_sizes` slots that it has. Row r stands for copies[r] slots of node[r]."""
    wide = rows.to(torch.promote_types(rows.dtype, torch.float32))
    if copies is not None:
        wide = wide * copies.unsqueeze(1)
    total = wide.new_zeros(node_sizes.size(0), rows.size(1)).index_add(0, node, wide)
    return (total / node_sizes.unsqueeze(1)).to(rows.dtype)


def make_bags(
    edges: PreparedGraph,
    nodes: PreparedGraph,
    policy: str,
    *,
    hops: int = 3,
    share_isolated: bool = False,
    row_bytes: int = 0,
    edge_bytes: int = 0,
) -> Bags:
    """The bags of a batch whose nodes are listed graph by graph.

    "edge_deleted" has a subgraph for each linked pair of nodes, without the edges between them; a graph with no edges
    is its own bag. "node_deleted" has one for each node, without its edges. "ego" and "ego_plus" have one for each
    node, with the edges among the nodes that reach it in at most `hops` steps. With `share_isolated`, all slots in
    which a node lies outside an ego net share one row.

    Refuses bags that do not fit in memory, if a model needs `row_bytes` for each row and `edge_bytes` for each edge.
    """
    check_choice("subgraph policy", policy, POLICIES)
    assert edges.source is not None and edges.source_ptr is not None and edges.source_elements is not None
    device = edges.ptr.device
    edge_ptr = edges.ptr[nodes.ptr]
    node_counts, edge_counts = nodes.ptr.diff(), edge_ptr.diff()
    sizes = node_counts
    if policy == "edge_deleted":
        link, links_before = _links(edges)
        link_ptr = links_before[edge_ptr]
        sizes = link_ptr.diff().clamp(min=1)
    totals = torch.stack([sizes, sizes * node_counts, sizes * edge_counts]).sum(dim=1)
    num_subgraphs, num_slots, num_candidates = totals.tolist()
    what = f"A batch of {num_subgraphs:,} subgraphs with {num_slots:,} nodes in all"
    _require(INDEX_BYTES * (num_slots + num_candidates), what, device)

    # Subgraph s is the k[s]-th of graph[s]. Its slot for node v is v + slot_shift[s]; likewise for candidates.
    graph, k, _, _ = _repeat(sizes, torch.zeros_like(sizes), num_subgraphs)
    first_node = nodes.ptr[graph]
    slot_subgraph, node, slot_ptr, slot_shift = _repeat(node_counts[graph], first_node, num_slots)
    subgraph, edge, _, candidate_shift = _repeat(edge_counts[graph], edge_ptr[graph], num_candidates)
    shift = _take(slot_shift, subgraph)
    source, target = _take(edges.source, edge) + shift, _take(edges.index, edge) + shift
    is_root = node == _take(first_node + k, slot_subgraph)

    present = None
    if policy == "edge_deleted":
        keep = _take(link, edge) != _take(link_ptr[graph] + k, subgraph)
    else:
        present = ~is_root if policy == "node_deleted" else _balls(is_root, source, target, hops)
        keep = _take(present, source) & _take(present, target)
    inside = present if share_isolated and policy.startswith("ego") else None

    kept_before = _pointers(keep)
    if inside is None:
        num_edges, num_rows = int(kept_before[-1]), num_slots
    else:
        num_edges, num_inside = torch.stack([kept_before[-1], inside.sum()]).tolist()
        num_rows = num_inside + nodes.num_sources
    _require(row_bytes * num_rows + edge_bytes * num_edges, what, device)

    kept = _where(keep, num_edges)
    by_source = _take(edges.source_elements, edge) + _take(candidate_shift, subgraph)
    source_elements = _take(kept_before, _take(by_source, _where(_take(keep, by_source), num_edges)))
    source, target, edge = _take(source, kept), _take(target, kept), _take(edge, kept)
    slots = PreparedGraph(slot_ptr, slot_subgraph, num_slots, nodes.max_size)
    copies = None
    if inside is not None:
        transposed = _take(slot_shift, _take(_pointers(sizes)[graph] - first_node, slot_subgraph) + node)
        transposed += _take(first_node + k, slot_subgraph)
        slots, own = _share(slots, inside, node, transposed, num_inside, nodes.num_sources)
        assert slots.source is not None and slots.source_ptr is not None
        source, target, copies = _take(slots.source, source), _take(slots.source, target), slots.source_ptr.diff()
        node = torch.cat([_take(node, own), torch.arange(nodes.num_sources, device=device)])
        is_root = F.pad(_take(is_root, own), (0, nodes.num_sources))
    ptr, source_ptr = _pointers(_count(target, num_rows)), _pointers(_count(source, num_rows))
    bag_edges = PreparedGraph(ptr, target, num_rows, edges.max_size, source, source_ptr, source_elements)
    edge_origin = edge if edges.order is None else _take(edges.order, edge)
    return Bags(bag_edges, slots, node, edge_origin, is_root, copies, graph, sizes, _take(sizes, nodes.index))


def _links(edges: PreparedGraph) -> tuple[Tensor, Tensor]:
    """A number for each edge's unordered pair of ends, rising from graph to graph; and the pairs before each place."""
    assert edges.source is not None
    low, high = torch.minimum(edges.source, edges.index), torch.maximum(edges.source, edges.index)
    keys, order = (low * edges.num_sources + high).sort()
    before = _pointers(keys.diff(prepend=keys.new_full((1,), -1)) != 0)
    return torch.empty_like(order).scatter_(0, order, before[1:] - 1), before


def _balls(roots: Tensor, source: Tensor, target: Tensor, hops: int) -> Tensor:
    """Which slots reach a root in at most `hops` steps."""
    reached = roots.int()
    for _ in range(hops):
        reached = reached.scatter_add(0, source, _take(reached, target)).clamp_(max=1)
    return reached.bool()


def _share(
    slots: PreparedGraph, inside: Tensor, node: Tensor, transposed: Tensor, num_inside: int, num_nodes: int
) -> tuple[PreparedGraph, Tensor]:
    """Give each slot inside its ball a row, then each node one row for its other slots. Also returns the former.

    `transposed` turns the slot (k-th subgraph, j-th node) into (j-th subgraph, k-th node), so it lists slots by node.
    """
    own = _where(inside, num_inside)
    row = torch.where(inside, inside.cumsum(0) - 1, num_inside + node)
    shared = _take(transposed, _where(~_take(inside, transposed), inside.numel() - num_inside))
    num_rows = num_inside + num_nodes
    readers = _pointers(_count(row, num_rows))
    return PreparedGraph(slots.ptr, slots.index, num_rows, slots.max_size, row, readers, torch.cat([own, shared])), own


def _repeat(counts: Tensor, starts: Tensor, total: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The ranges starts[i] : starts[i] + counts[i] end to end: each entry's i, the entries, pointers, and shifts.

    Entry v of range i stands at the place v + shift[i].
    """
    ptr = _pointers(counts)
    owner = torch.repeat_interleave(counts, output_size=total)
    shift = ptr[:-1] - starts
    return owner, torch.arange(total, device=counts.device) - _take(shift, owner), ptr, shift


def _take(values: Tensor, index: Tensor) -> Tensor:
    return values.index_select(0, index)  # several times faster on the CPU than values[index]


def _pointers(counts: Tensor) -> Tensor:
    return F.pad(counts.cumsum(0), (1, 0))


def _count(index: Tensor, size: int) -> Tensor:
    return index.new_zeros(size).scatter_add_(0, index, index.new_ones(1).expand_as(index))  # bincount would wait


def _where(mask: Tensor, count: int) -> Tensor:
    found = mask.nonzero() if mask.is_cpu else torch.nonzero_static(mask, size=count)  # nonzero would wait
    return found.squeeze(1)


def _require(needed: int, what: str, device: torch.device) -> None:
    if needed <= ALWAYS_FITS:
        return
    way_out = "A bag grows with the square of its graph's size: use a smaller batch, a narrower model, or no ESAN."
    require_memory(needed, what, way_out, available=free_on(device))
