"""The prepared graph: which rows belong to which group, worked out once and shared by every layer."""

from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from holder.kernels.fallback import can_read_values, is_exported
from holder.kernels.library import register_check
from holder.support.errors import HolderError

UNKNOWN_SIZE = 2**31 - 1  # `max_size` of a graph that is prepared where values cannot be read, as under torch.compile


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

    @property
    def batch(self) -> Tensor:
        """The group of each row, where the elements are the rows: PyG's `batch`, if this is a batch's nodes."""
        return self.index if self.source is None else self.index.scatter(0, self.source, self.index)

    def to(self, device: torch.device | str) -> "PreparedGraph":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {name: v.to(device) for name, v in values.items() if isinstance(v, Tensor)}
        return replace(self, **moved)

    def check_lengths(self) -> None:
        """Refuse tensors whose lengths do not fit each other. It reads no values, so it never waits for a GPU."""
        elements = self.index.shape
        if self.source is None:
            fits = self.source_ptr is None and self.source_elements is None and elements == (self.num_sources,)
        else:
            fits = (
                self.source_ptr is not None
                and self.source_elements is not None
                and self.source.shape == self.source_elements.shape == elements
                and self.source_ptr.shape == (self.num_sources + 1,)
            )
        if not (fits and len(elements) == self.ptr.dim() == 1 and self.ptr.numel() > 0):
            raise damaged_graph()
        if elements[0] and not (self.num_sources and self.num_groups):
            raise damaged_graph()

    def of_elements(self) -> "PreparedGraph":
        """The same groups, for a tensor that already has one row for each element."""
        return PreparedGraph(self.ptr, self.index, self.index.numel(), self.max_size)

    def gather(self, rows: Tensor) -> Tensor:
        """[N, ...] -> [E, ...]: the row that each element reads."""
        return rows if self.source is None else rows.index_select(0, self.source)

    def arrange(self, edge_rows: Tensor) -> Tensor:
        """[E, ...]: from the caller's order to the order of the elements."""
        return edge_rows if self.order is None else edge_rows.index_select(0, self.order)

    def repeat(self, times: int) -> "PreparedGraph":
        """Disjoint copies of the graph, one after the other."""
        copies = torch.arange(times, device=self.ptr.device).unsqueeze(1)
        count = self.index.numel()

        def shifted(values: Tensor | None, step: int) -> Tensor | None:
            return None if values is None else (values + step * copies).flatten()

        def pointers(ptr: Tensor) -> Tensor:
            return torch.cat([ptr[:1], (ptr[1:] + count * copies).flatten()])

        return PreparedGraph(
            pointers(self.ptr),
            (self.index + self.num_groups * copies).flatten(),
            self.num_sources * times,
            self.max_size,
            shifted(self.source, self.num_sources),
            None if self.source_ptr is None else pointers(self.source_ptr),
            shifted(self.source_elements, count),
            shifted(self.order, count),
        )

    @classmethod
    def from_edge_index(
        cls, edge_index: Tensor, num_sources: int, num_targets: int | None = None, *, reverse: bool = False
    ) -> "PreparedGraph":
        """Group the edges (source, target) by target. With `reverse` they are (target, source)."""
        num_targets = num_sources if num_targets is None else num_targets
        if reverse:
            target, source = checked_edges(edge_index, num_targets, num_sources)
        else:
            source, target = checked_edges(edge_index, num_sources, num_targets)
        return cls._grouped(source, target, num_sources, num_targets)

    @classmethod
    def from_index(cls, index: Tensor, num_groups: int) -> "PreparedGraph":
        """Put row i into group index[i]. The index may be in any order."""
        index = _checked(index, num_groups, "index", "groups (dim_size)")
        if can_read_values() and bool((index[:-1] <= index[1:]).all()):
            ptr = _pointers(index, num_groups)
            return cls(ptr, index, index.numel(), largest_group(ptr))
        return cls._grouped(torch.arange(index.numel(), device=index.device), index, index.numel(), num_groups)

    @classmethod
    def from_ptr(cls, ptr: Tensor, num_rows: int | None = None) -> "PreparedGraph":
        """Put the rows ptr[g]:ptr[g + 1] into group g."""
        ptr = _as_int64(ptr, "ptr").clone()  # the caller may go on to change its own
        if num_rows is None:
            num_rows = int(ptr[-1]) if ptr.numel() else 0
        if is_exported():
            covers = (ptr[0] == 0) & (ptr[-1] == num_rows) & (ptr[1:] >= ptr[:-1]).all()
            torch._assert_async(covers, "ptr must rise from 0 to the number of rows.")
            index = torch.searchsorted(ptr[1:], torch.arange(num_rows, device=ptr.device), right=True)
        else:
            index = torch.ops.holder.expand_ptr(ptr, num_rows)
        return cls(ptr, index, num_rows, largest_group(ptr))

    @classmethod
    def _grouped(cls, source: Tensor, target: Tensor, num_sources: int, num_groups: int) -> "PreparedGraph":
        index, order = _sort(target, num_groups)
        source = source.index_select(0, order)
        ptr = _pointers(index, num_groups)
        by_source, source_elements = _sort(source, num_sources)
        source_ptr = _pointers(by_source, num_sources)
        return cls(ptr, index, num_sources, largest_group(ptr), source, source_ptr, source_elements, order)


def checked_edges(edge_index: Tensor, num_sources: int, num_targets: int) -> tuple[Tensor, Tensor]:
    """The sources and the targets as int64, if they are all within range."""
    if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
        raise HolderError("A model takes no sparse adjacency. Convert it with torch_geometric.utils.to_edge_index.")
    if not isinstance(edge_index, Tensor) or edge_index.dim() != 2 or edge_index.size(0) != 2:
        found = list(edge_index.shape) if isinstance(edge_index, Tensor) else type(edge_index).__name__
        raise HolderError(f"edge_index must be a tensor of shape [2, edges], sources above targets; got {found}.")
    source = _checked(edge_index[0], num_sources, "edge_index[0]", "nodes")
    return source, _checked(edge_index[1], num_targets, "edge_index[1]", "nodes")


def damaged_graph() -> HolderError:
    return HolderError(
        "The tensors of this PreparedGraph do not fit each other. Build it with from_edge_index, from_index or "
        "from_ptr, and do not change its tensors afterwards."
    )


def largest_group(ptr: Tensor) -> int:
    """The size of the largest group. On a GPU this waits for the device."""
    if not can_read_values():
        return UNKNOWN_SIZE
    return int(ptr.diff().max()) if ptr.numel() > 1 else 0


def _sort(index: Tensor, count: int) -> tuple[Tensor, Tensor]:
    if index.is_cpu and can_read_values() and count <= 2**16:  # NumPy has a radix sort for two bytes
        order = torch.from_numpy(index.numpy().astype("uint16").argsort(kind="stable"))
        return index.index_select(0, order), order
    if can_read_values() and count < 2**31:
        index = index.int()  # half the bytes, half the time
    ascending, order = index.sort(stable=True)
    return ascending.long(), order


def _pointers(ascending: Tensor, count: int) -> Tensor:
    if ascending.device.type == "cpu" and can_read_values():  # several times faster than searching
        return torch.bincount(ascending + 1, minlength=count + 1).cumsum_(0)
    return torch.searchsorted(ascending, torch.arange(count + 1, device=ascending.device))


def _as_int64(index: Tensor, name: str) -> Tensor:
    if index.dim() != 1 or index.is_floating_point() or index.dtype == torch.bool:
        raise HolderError(f"{name} must be a vector of integers; got {index.dtype} of shape {list(index.shape)}.")
    if hasattr(index, "as_tensor"):  # PyG's Index
        index = index.as_tensor()
    return index.long().contiguous()


def _checked(index: Tensor, count: int, name: str, things: str) -> Tensor:
    index = _as_int64(index, name)
    if is_exported():
        torch._assert_async(((index >= 0) & (index < count)).all(), f"{name} is outside the range of the {things}.")
        return index
    return torch.ops.holder.check_range(index, count, name, things)


# Checks that read values are operators, so that they also run inside a compiled graph. An exported program
# gets assertions instead, so that it runs without this package.


def _check_range(index: Tensor, count: int, name: str, things: str) -> Tensor:
    if index.numel():
        low, high = torch.stack(torch.aminmax(index)).tolist()
        if low < 0 or high >= count:
            raise HolderError(
                f"{name} holds {low if low < 0 else high}, but there are {count} {things}. Number them from 0."
            )
    return index.clone()


def _expand_ptr(ptr: Tensor, num_rows: int) -> Tensor:
    # Neighbours are compared, since their difference can overflow.
    if ptr.numel() == 0 or ptr[0] != 0 or ptr[-1] != num_rows or (ptr[1:] < ptr[:-1]).any():
        raise HolderError(f"ptr must rise from 0 to the number of rows, {num_rows}; got {ptr}.")
    return torch.repeat_interleave(ptr.diff(), output_size=num_rows)


register_check("check_range", _check_range, lambda index, *_: torch.empty_like(index))
register_check("expand_ptr", _expand_ptr, lambda ptr, num_rows: ptr.new_empty(num_rows))
