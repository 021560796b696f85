"""Whole training steps, with the share of matrix products, against the same job on PyG's stock layers.

The graphs are generated, with the sizes of NCI1, peptides-func and ZINC. A step is forward, loss, backward, clipping
and the optimiser. Ours also cuts its batch from the store, builds its bags and numbers their trees; the peer's
are collated beforehand.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.timing import Options, Row, Step, median_seconds
from benchmarks.workloads import WORKLOADS, Workload, our_step, training_step
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.products import tiles
from holder.nn.blocks.linear import with_our_products

PRODUCTS = torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.addmm_


def products_of(step: Step) -> Step:
    """A function that does only the matrix products of `step`, by the same code on matrices of the same shapes."""
    calls: list[Step] = []
    matrices: dict[tuple, Tensor] = {}
    inside_tiles = False

    def like(role: int, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [like(role, entry) for entry in value]
        if not isinstance(value, Tensor):
            return value
        key = (role, value.shape, value.stride())
        if key not in matrices:
            matrices[key] = torch.randn_like(value.detach())
        return matrices[key]

    def recorded(function: Callable, *args: Any) -> Any:
        nonlocal inside_tiles
        calls.append(partial(function, *(like(role, value) for role, value in enumerate(args))))
        inside_tiles = True
        out = function(*args)
        inside_tiles = False
        return out

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
            out = function(*args, **(kwargs or {}))
            if function.overloadpacket in PRODUCTS and not inside_tiles:
                calls.append(partial(torch.mm, like(0, args[-2]), like(1, args[-1]), out=like(2, out)))
            return out

    recorders = {name: partial(recorded, getattr(tiles, name)) for name in ("products", "parameter_gradients")}
    with Recorder(), mock.patch.multiple(tiles, **recorders):
        step()

    def replay() -> int:
        for call in calls:
            call()
        return len(calls)

    return replay


def compare(workload: Workload, options: Options) -> Iterator[Row]:
    torch.manual_seed(0)
    graphs, device = workload.one_batch(options.quick), options.device
    store, batch = workload.store(graphs).to(device), workload.collate(graphs).to(device)
    peer, helped = workload.peer().to(device), with_our_products(workload.peer()).to(device)
    steps: dict[Any, Step] = {
        "peer": training_step(peer, lambda: peer(batch)),
        "helped": training_step(helped, lambda: helped(batch)),
    }
    for name, build in workload.models.items():
        steps[name] = our_step(build().to(device), store)
        steps[name, "products"] = products_of(steps[name])
    times = median_seconds(steps, options, 5)
    yield {"Sized like": workload.name, "Model": workload.peer_name, "ms": 1e3 * times["peer"]}
    for name in workload.models:
        yield {
            "Sized like": workload.name,
            "Model": name,
            "ms": 1e3 * times[name],
            "Share of products": f"{times[name, 'products'] / times[name]:.0%}",
            "÷ PyG": times[name] / times["peer"],
            "÷ PyG on our products": times[name] / times["helped"],
        }


def measure(options: Options) -> Iterator[Row]:
    keep_freed_memory()
    for workload in WORKLOADS.values():
        yield from compare(workload, options)
