"""The choice of a back end, and the contract that each one keeps.

A back end is a module with four functions on contiguous tensors, without autograd. For C channels and a PreparedGraph
of E elements, G groups and N sources, element e has the value

    p[e] = values[source[e]] + edge[e]        values: [N, C];  edge: [E, C] in the order of the elements, or None

Parameters, sums, `out` and `grad` share one dtype, float32 or float64. `values` and `edge` have that dtype too, except
that Triton is also given bfloat16 and float16. Each gradient has the dtype of its tensor; grad_edge is None if `edge`
is. `base` is [C]. E, G and C are at least 1. A NaN in a group makes that channel of its output NaN.

sort_forward(graph, values, edge, weights, base, offsets, room) -> out [G, C], ranks [E, C]
sort_backward(graph, values, edge, weights, offsets, ranks, grad) -> grad_values, grad_edge, grad_weights

    A group of r elements is sorted upward together with max(room − r, 0) blanks of value 0. Ties go by the order of
    the elements, blanks last. weights is [T, C]; offsets is int64 [G], or None for zeros.

        ranks[e] = (elements of the group before e) + max(room − r, 0)·[0 < p[e]]
        out[g]   = base + Σ_e weights[offsets[g] + ranks[e]]·p[e]

    ranks has the dtype `integer_dtype(max(room, graph.max_size))`.

adapt_forward(graph, values, edge, mix, base, t, mean) -> out [G, C], codes [E, C]
adapt_backward(graph, values, edge, mix, t, mean, codes, grad) -> grad_values, grad_edge, grad_mix, grad_t

    With m = min p, M = max p, h[e] = (p[e] − m) − t·(M − m), s = 1/r if `mean` else 1, mix [5, C] and t [C]:

        out[g]   = base + mix[0]·r + mix[1]·m + mix[2]·M + mix[3]·s·Σ_e max(h[e], 0) + mix[4]·Σ_e p[e]
        codes[e] = [h[e] > 0] + 2·[e is the first minimum] + 4·[e is the last maximum] + 8·(elements with h > 0)

    An empty group gives `base`. codes has the dtype `integer_dtype(8 * graph.max_size + 7)`.

Ranks and codes hold all that the backward pass needs from the rest of a group, so it can go source by source.

The Triton back end also has supports(function, graph, values) -> bool, where `function` is one of the four names. What
it does not support runs on the PyTorch back end, as does everything once its `guard.failed` is set.
"""

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType

import torch
from torch import Tensor

from holder.kernels.graph import PreparedGraph
from holder.support.errors import HolderError, check_choice

_MODULES = {"numba": "holder.kernels.numba", "triton": "holder.kernels.triton", "torch": "holder.kernels.pytorch"}


def integer_dtype(largest: int) -> torch.dtype:
    """The dtype of saved ranks or codes that reach `largest`."""
    return torch.int16 if largest < 2**15 else torch.int32


def backend_name(device: torch.device | str) -> str:
    """The back end that serves a device: "numba", "triton" or "torch". HOLDER_BACKEND forces one."""
    kind = (device if isinstance(device, torch.device) else torch.device(device)).type
    forced = forced_backend()
    if not forced:
        native = {"cpu": "numba", "cuda": "triton"}.get(kind, "torch")
        module = _load(native)
        return "torch" if isinstance(module, ImportError) or (native == "triton" and module.guard.failed) else native
    check_choice("HOLDER_BACKEND", forced, _MODULES)
    interpreted = os.environ.get("TRITON_INTERPRET") == "1"
    if (forced == "numba" and kind != "cpu") or (forced == "triton" and kind != "cuda" and not interpreted):
        raise HolderError(f"HOLDER_BACKEND={forced} cannot run on {kind} tensors. Unset it, or change the device.")
    if isinstance(error := _load(forced), ImportError):
        raise HolderError(f"HOLDER_BACKEND={forced} cannot be loaded ({error}). Install it, or unset the variable.")
    return forced


def run(
    function: str, graph: PreparedGraph, values: Tensor, edge: Tensor | None, table: Tensor, *rest: object
) -> tuple:
    """Call one of the contract's functions on the back end that serves these tensors."""
    name = backend_name(values.device)
    if name == "triton" and not _function(name, "supports")(function, graph, values):
        if forced_backend():
            raise HolderError(
                f"HOLDER_BACKEND=triton does not support {function} on {values.dtype} with groups of up to "
                f"{graph.max_size} elements. Unset it to let the PyTorch back end take such calls."
            )
        name = "torch"
    if name == "triton":
        graph.check_lengths()
    elif values.dtype != table.dtype:
        values, edge = values.to(table.dtype), None if edge is None else edge.to(table.dtype)
    return _function(name, function)(graph, values, edge, table, *rest)


def forced_backend() -> str:
    """The value of HOLDER_BACKEND, or an empty string."""
    return os.environ.get("HOLDER_BACKEND", "").strip().lower()


def _function(backend: str, function: str) -> Callable:
    return getattr(_load(backend), function)


@functools.cache
def _load(name: str) -> ModuleType | ImportError:
    try:
        return importlib.import_module(_MODULES[name])
    except ImportError as error:
        return error
