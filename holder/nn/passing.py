"""A PyG MessagePassing that makes one message for each edge only while something looks at the messages."""

from operator import attrgetter
from typing import Any, NoReturn, TypeGuard

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError, check_choice

FLOWS = ("source_to_target", "target_to_source")
STEPS = ("propagate", "message", "aggregate", "update")
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_OWN_HOOKS, _GLOBAL_HOOKS = attrgetter(*_HOOKS), attrgetter(*(f"_global{name}" for name in _HOOKS))

Size = tuple[int | None, int | None] | None


class FusedMessagePassing(MessagePassing):
    """A subclass calls `propagate` if `is_observed`, and else goes from nodes to aggregates in one kernel."""

    _replaces_a_step = False

    def __init_subclass__(cls, **options: Any) -> None:
        """The kernel stands for the steps of a direct subclass. Note here if a later one replaces any of them.

        torch.compile cannot compare methods during a call.
        """
        super().__init_subclass__(**options)
        fused = cls.__mro__[cls.__mro__.index(FusedMessagePassing) - 1]
        cls._replaces_a_step = any(getattr(cls, step) is not getattr(fused, step) for step in STEPS)

    def __init__(self, flow: str = "source_to_target") -> None:
        check_choice("flow", flow, FLOWS)
        super().__init__(aggr=None, flow=flow)

    @property
    def is_observed(self) -> bool:
        """Whether an explainer, a replaced step, or one of PyG's hooks or options needs a call of `propagate`."""
        return bool(
            self.explain
            or self._replaces_a_step
            or any(step in self.__dict__ for step in STEPS)
            or self.decomposed_layers != 1
            or self._propagate_forward_pre_hooks
            or self._propagate_forward_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
            or self._message_and_aggregate_forward_pre_hooks
            or self._message_and_aggregate_forward_hooks
        )

    def explain_message(self, inputs: Tensor, dim_size: int) -> Tensor:
        """Leave the messages as they are: an edge mask acts as edge weights, through `masked`.

        PyG would scale them. A message of zeros is still an element of a multiset, where a weight of 0 removes it.
        """
        return inputs

    def masked(self, weight: Tensor | None, num_edges: int) -> Tensor | None:
        """The edge weights [edges, 1] times an explainer's mask, unless `explain_message` has been replaced."""
        replaced = getattr(self.explain_message, "__func__", None) is not FusedMessagePassing.explain_message
        if not self.explain or replaced:
            return weight
        mask = self._edge_mask
        if mask is None or mask.numel() != num_edges:
            found = "no edge mask" if mask is None else f"an edge mask of {mask.numel()} entries"
            raise HolderError(
                f"The layer is being explained with {found}, but runs on {num_edges} edges. An explainer can mask only "
                "a model that passes messages along the edges it is given, which ESAN does not."
            )
        mask = (mask.sigmoid() if self._apply_sigmoid else mask).reshape(num_edges, 1)
        return mask if weight is None else weight * mask

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG writes a `propagate` for TorchScript to a temporary file and never removes it. Skip that."""

    def __prepare_scriptable__(self) -> NoReturn:
        raise HolderError(f"{type(self).__name__} does not support TorchScript. Use torch.export or torch.compile.")

    def __repr__(self) -> str:
        return Module.__repr__(self)  # with the parts, which PyG's leaves out


def has_hooks(module: Module) -> bool:
    """Whether a call of this module would run one of torch's hooks, global ones included."""
    return any(_OWN_HOOKS(module)) or any(_GLOBAL_HOOKS(torch.nn.modules.module))


def along(flow: str, pair: tuple) -> tuple[Any, Any]:
    """A pair in the order of the rows of edge_index, as (sender, receiver); or the other way round."""
    first, second = pair
    return (second, first) if flow == "target_to_source" else (first, second)


def is_matrix(x: object) -> TypeGuard[Tensor]:
    return isinstance(x, Tensor) and x.dim() >= 2


def stated_size(edge_index: object) -> Size:
    """The numbers of nodes on both sides, if this form of the edges holds them."""
    if isinstance(edge_index, PreparedGraph):
        return edge_index.num_sources, edge_index.num_groups
    if isinstance(edge_index, EdgeIndex):
        return edge_index.sparse_size()
    if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
        return edge_index.size(1), edge_index.size(0)
    return None
