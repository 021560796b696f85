"""Time whole training steps, as ratios to their own matrix products and to the same job on PyG's stock layers.

    python scripts/bench_steps.py [--device cuda] [--threads N] [--quick] [--only NCI1]

The graphs are generated, with the sizes of NCI1, peptides-func and ZINC. A step is forward, loss, backward, clipping
and the optimiser. Ours also cuts its batch from the store and builds its bags; the peer's are collated beforehand.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

sys.path.insert(0, str(Path(__file__).parents[1]))

from holder.data.store import GraphStore
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.dispatch import backend_name
from scripts.step_models import WORKLOADS, Workload, predict

Step = Callable[[], object]


def training_step(model: nn.Module, forward: Callable[[], Tensor]) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        forward().abs().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    return step


def products_of(step: Step) -> Step:
    """A function that does only the matrix products of `step`, on matrices of the same shapes and layouts."""
    products = []
    matrices: dict[tuple, Tensor] = {}

    def like(role: int, tensor: Tensor) -> Tensor:
        key = (role, tensor.shape, tensor.stride())
        if key not in matrices:
            matrices[key] = torch.randn_like(tensor)
        return matrices[key]

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
            out = function(*args, **(kwargs or {}))
            if function.overloadpacket in (torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.addmm_):
                products.append([like(role, tensor.detach()) for role, tensor in enumerate([*args[-2:], out])])
            return out

    with Recorder():
        step()
    return lambda: [torch.mm(left, right, out=out) for left, right, out in products]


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
    steps: dict[Any, Step] = {"peer": training_step(peer, lambda: peer(batch))}

    def ours(model: nn.Module, store: GraphStore) -> Step:
        return training_step(model, lambda: predict(model, store.cut(indices)))

    for name, build in workload.models.items():
        steps[name] = ours(build().to(device), store)
        steps[name, "products"] = products_of(steps[name])
    times = median_seconds(steps, device, 0 if quick else 5)
    rows = [f"| {workload.name} | {workload.peer_name} | {times['peer'] * 1e3:,.1f} | | 1.00 |"]
    for name in workload.models:
        ratios = f"{times[name] / times[name, 'products']:.2f} | {times[name] / times['peer']:.2f}"
        rows.append(f"| | {name} | {times[name] * 1e3:,.1f} | {ratios} |")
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
    print(f"torch {torch.__version__}, float32, freed memory {'kept' if kept else 'not kept'}.\n")
    print("| Sized like | Model | ms | ÷ its matrix products | ÷ PyG |\n|---|---|--:|--:|--:|")
    for name in [options.only] if options.only else WORKLOADS:
        print("\n".join(measure(WORKLOADS[name], device, options.quick)), flush=True)


if __name__ == "__main__":
    main()
