"""The prepared graph: which rows belong to which group, worked out once and shared by every layer."""

from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class PreparedGraph:
    """E elements in G groups, each element reading one of N source rows. All tensors are int64.

    For message passing the elements are the edges and the groups are their targets. For a readout the elements are
    the nodes and the groups are the graphs. Elements are listed by group, and within a group in the caller's order.
    """

    ptr: Tensor  # [G + 1]: group g holds the elements ptr[g]:ptr[g + 1]
    index: Tensor  # [E]: the group of each element, ascending
    num_sources: int  # N
    max_size: int  # at least the size of the largest group
    source: Tensor | None = None  # [E]: the row that each element reads; None if element e reads row e
    source_ptr: Tensor | None = None  # [N + 1]: row s is read by source_elements[source_ptr[s]:source_ptr[s + 1]]
    source_elements: Tensor | None = None  # [E]; both are None if `source` is
    order: Tensor | None = None  # [E]: each element's place in the caller's edge list; None if it is the same

    @property
    def num_groups(self) -> int:
        return self.ptr.numel() - 1

    @property
    def edge_index(self) -> Tensor:
        """The edges as PyG takes them, in the caller's order."""
        source = torch.arange(self.num_sources, device=self.ptr.device) if self.source is None else self.source
        edges = torch.stack([source, self.index])
        return edges if self.order is None else torch.empty_like(edges).index_copy_(1, self.order, edges)

    def to(self, device: torch.device | str) -> "PreparedGraph":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: v.to(device) if isinstance(v, Tensor) else v for name, v in values.items()})

    @classmethod
    def from_edge_index(cls, edge_index: Tensor, num_sources: int, num_targets: int | None = None) -> "PreparedGraph":
        """Group the edges (source, target) by target."""
        index, order = edge_index[1].sort(stable=True)
        source = edge_index[0][order]
        ptr = _pointers(index, num_sources if num_targets is None else num_targets)
        by_source, source_elements = source.sort(stable=True)
        source_ptr = _pointers(by_source, num_sources)
        return cls(ptr, index, num_sources, _largest(ptr), source, source_ptr, source_elements, order)

    @classmethod
    def from_index(cls, index: Tensor, num_groups: int) -> "PreparedGraph":
        """Put row i into group index[i]. The index may be in any order."""
        rows = torch.arange(index.numel(), device=index.device)
        return cls.from_edge_index(torch.stack([rows, index]), index.numel(), num_groups)

    @classmethod
    def from_ptr(cls, ptr: Tensor) -> "PreparedGraph":
        """Put the rows ptr[g]:ptr[g + 1] into group g."""
        index = torch.repeat_interleave(ptr.diff())
        return cls(ptr, index, index.numel(), _largest(ptr))


def _pointers(ascending: Tensor, count: int) -> Tensor:
    return torch.searchsorted(ascending, torch.arange(count + 1, device=ascending.device))


def _largest(ptr: Tensor) -> int:
    return int(ptr.diff().max()) if ptr.numel() > 1 else 0
