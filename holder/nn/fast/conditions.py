"""What a fast path must know before it takes over from a module."""

from collections.abc import Iterator
from operator import attrgetter

import torch
from torch import Tensor, nn
from torch_geometric import nn as pyg

from holder.kernels.dispatch import backend_name
from holder.kernels.fallback import use_reference
from holder.nn.passing import has_hooks

FUSE_FROM = 2**13  # entries; below this, torch's own operations cost less than a call of the kernel

# PyG's classes whose result for a node depends only on that node and its neighbours.
_LOCAL = {
    *(nn.ModuleList, nn.Sequential, nn.Identity, nn.Linear, nn.LayerNorm, pyg.Linear),
    *(nn.ReLU, nn.GELU, nn.ELU, nn.SiLU, nn.LeakyReLU, nn.Tanh, nn.Sigmoid),
    *(pyg.SumAggregation, pyg.MeanAggregation, pyg.MaxAggregation),
    *(pyg.GINConv, pyg.GINEConv, pyg.GCNConv, pyg.SAGEConv, pyg.GATConv),
}
_PYG_STEPS = ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
_PYG_HOOKS = attrgetter(*(f"_{step}_forward_{kind}" for step in _PYG_STEPS for kind in ("hooks", "pre_hooks")))


def suits_numba(rows: Tensor, entries: int | None = None) -> bool:
    """Whether work on (so many entries of) a matrix like `rows` goes to the numba kernels."""
    return (
        not use_reference()
        and rows.is_cpu
        and rows.dim() == 2
        and (entries is None or entries >= FUSE_FROM)
        and rows.dtype in (torch.float32, torch.float64)
        and backend_name(rows.device) == "numba"
    )


def is_built_in(module: nn.Module) -> bool:
    """Whether the module's class is one of holder's, and not a subclass that may compute something else."""
    return type(module).__module__.startswith("holder.")


def is_watched(module: nn.Module) -> bool:
    """Whether the module has hooks or an edge mask, so that its own `forward` must run."""
    return has_hooks(module) or (isinstance(module, pyg.MessagePassing) and _is_watched_by_pyg(module))


def _is_watched_by_pyg(conv: pyg.MessagePassing) -> bool:
    return bool(conv.explain) or conv.flow != "source_to_target" or any(_PYG_HOOKS(conv))


def inside(module: nn.Module) -> Iterator[nn.Module]:
    """All modules inside this one. Several times faster than `module.modules()`, which also builds their names."""
    pending = [module]
    while pending:
        children = [child for child in pending.pop()._modules.values() if child is not None]
        yield from children
        pending += children


def why_rows_differ(layers: nn.Module, training: bool | None = None) -> str | None:
    """Why two nodes with equal neighbourhoods cannot share one row in these layers, or None if they can.

    The answer is for the modules' present mode, unless `training` is given.
    """
    for module in inside(layers):
        if isinstance(module, nn.Dropout):
            if module.p > 0 and (module.training if training is None else training):
                return "dropout gives each node a mask of its own"
        elif not (is_built_in(module) or type(module) in _LOCAL) or not getattr(type(module), "is_local", True):
            return f"{type(module).__name__} is not known to treat equal nodes alike"
        if is_watched(module):
            return f"a hook or mask on {type(module).__name__} must see every node"
    return None
