"""Time whole training steps, with the share of matrix products, against the same job on PyG's stock layers.

    python scripts/bench_steps.py [--device cuda] [--threads N] [--quick] [--only NCI1]

The graphs are generated, with the sizes of NCI1, peptides-func and ZINC. A step is forward, loss, backward, clipping
and the optimiser. Ours also cuts its batch from the store, builds its bags and numbers their trees; the peer's
are collated beforehand.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

sys.path.insert(0, str(Path(__file__).parents[1]))

from holder.data.store import GraphStore
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.dispatch import backend_name
from holder.kernels.products.choice import library_for, preferred_here
from holder.nn.blocks.linear import with_our_products
from scripts.step_models import WORKLOADS, Workload, predict

Step = Callable[[], object]
PRODUCTS = torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.addmm_


def training_step(model: nn.Module, forward: Callable[[], Tensor]) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        forward().abs().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    return step


def products_of(step: Step) -> Step:
    """A function that does only the matrix products of `step`, by the same code on matrices of the same shapes."""
    calls: list[Step] = []
    matrices: dict[tuple, Tensor] = {}
    inside_library = False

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
        nonlocal inside_library
        calls.append(partial(function, *(like(role, value) for role, value in enumerate(args))))
        inside_library = True
        out = function(*args)
        inside_library = False
        return out

    def recording_library(*shapes: Any) -> Any:
        names, library = ("products", "parameter_gradients"), library_for(*shapes)
        return library and recorders.setdefault(
            library, SimpleNamespace(**{name: partial(recorded, getattr(library, name)) for name in names})
        )

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
            out = function(*args, **(kwargs or {}))
            if function.overloadpacket in PRODUCTS and not inside_library:
                calls.append(partial(torch.mm, like(0, args[-2]), like(1, args[-1]), out=like(2, out)))
            return out

    recorders: dict[Any, Any] = {}
    with Recorder(), mock.patch("holder.kernels.products.library_for", recording_library):
        step()

    def replay() -> int:
        for call in calls:
            call()
        return len(calls)

    return replay


def median_seconds(steps: dict[Any, Step], device: torch.device, seconds: float) -> dict[Any, float]:
    """Take the steps in turn, so that a busy moment slows them all. One CPU thread is timed by its CPU time."""
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter

    def timed(step: Step) -> float:
        start = clock()
        step()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return clock() - start

    for step in [*steps.values()] * (10 if device.type == "cuda" else 1):
        timed(step)
    rounds: list[list[float]] = []
    while len(rounds) < 3 or sum(map(sum, rounds)) < seconds:
        rounds.append([timed(step) for step in steps.values()])
    return {name: statistics.median(times) for name, times in zip(steps, zip(*rounds, strict=True), strict=True)}


def measure(workload: Workload, device: torch.device, quick: bool) -> list[str]:
    """The table rows of one workload."""
    torch.manual_seed(0)
    graphs = workload.graphs(workload.batch_size // 10 if quick else workload.batch_size)
    store, indices = workload.store(graphs).to(device), torch.arange(len(graphs))
    peer, batch = workload.peer().to(device), workload.collate(graphs).to(device)
    helped = with_our_products(workload.peer()).to(device)
    steps: dict[Any, Step] = {
        "peer": training_step(peer, lambda: peer(batch)),
        "helped": training_step(helped, lambda: helped(batch)),
    }

    def ours(model: nn.Module, store: GraphStore) -> Step:
        return training_step(model, lambda: predict(model, store.cut(indices)))

    for name, build in workload.models.items():
        steps[name] = ours(build().to(device), store)
        steps[name, "products"] = products_of(steps[name])
    times = median_seconds(steps, device, 0 if quick else 5)
    stock = f"{times['peer'] * 1e3:,.1f} | | 1.00 | {times['peer'] / times['helped']:.2f}"
    rows = [f"| {workload.name} | {workload.peer_name} | {stock} |"]
    for name in workload.models:
        ratios = " | ".join(f"{times[name] / times[other]:.2f}" for other in ("peer", "helped"))
        rows.append(f"| | {name} | {times[name] * 1e3:,.1f} | {times[name, 'products'] / times[name]:.0%} | {ratios} |")
    return rows


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="a tenth of each batch, and three rounds")
    parser.add_argument("--only", choices=list(WORKLOADS))
    parser.add_argument("--stock-allocator", action="store_true", help="do not call keep_freed_memory")
    options = parser.parse_args(arguments)
    torch.set_num_threads(options.threads)
    device = options.device
    kept = not options.stock_allocator and keep_freed_memory()
    machine = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{options.threads} CPU thread(s)"
    scale = "a tenth of the recipes' batches" if options.quick else "the recipes' batches"
    print(f"Training steps on generated graphs, {scale}; {machine}, {backend_name(device)} back end, ", end="")
    print(f"torch {torch.__version__}, float32, freed memory {'kept' if kept else 'not kept'}", end="")
    print(f", large products by {preferred_here()}.\n" if device.type == "cpu" else ".\n")
    print("| Sized like | Model | ms | Products | ÷ PyG | ÷ PyG on our products |\n|---|---|--:|--:|--:|--:|")
    for name in [options.only] if options.only else WORKLOADS:
        print("\n".join(measure(WORKLOADS[name], device, options.quick)), flush=True)


if __name__ == "__main__":
    main()
