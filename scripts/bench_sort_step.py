"""Hold a training step of SortMPNN on peptides-func against its GPU targets: PyG's GCN, and the padded formula.

    python scripts/bench_sort_step.py [--device cuda] [--quick]

The graphs are generated. Steps are timed in runs of ten, as in training, where the host need not wait for the device.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).parents[1]))

from holder.kernels import reference
from scripts.bench_steps import Step, median_seconds, training_step
from scripts.step_models import WORKLOADS, peptides_sort, predict

SORT, GCN, PADDED = "Sort 4×165", "PyG GCN 6×235", "Sort 4×165, padded formula"
TARGETS = [("time", GCN, 0.8), ("time", PADDED, 0.25), ("memory", PADDED, 1 / 3)]


def make_steps(device: torch.device, quick: bool, precision: torch.dtype) -> dict[str, Step]:
    torch.manual_seed(0)
    workload = WORKLOADS["peptides-func"]
    graphs = workload.graphs(4 if quick else workload.batch_size)
    store, indices = workload.store(graphs).to(device), torch.arange(len(graphs))
    batch = workload.collate(graphs).to(device)

    def fused(model: nn.Module) -> Tensor:
        return predict(model, store.cut(indices))

    def padded(model: nn.Module) -> Tensor:
        with mock.patch("holder.nn.aggr.sort.sorted_sum", reference.sorted_sum):
            return fused(model)

    def step(model: nn.Module, forward: Callable[[nn.Module], Tensor]) -> Step:
        cast = torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16)
        return training_step(model.to(device), lambda: cast(forward)(model))

    return {
        SORT: step(peptides_sort(), fused),
        GCN: step(workload.peer(), lambda model: model(batch)),
        PADDED: step(peptides_sort(), padded),
    }


def repeated(step: Step, times: int) -> Step:
    return lambda: [step() for _ in range(times)]


def peak_megabytes(step: Step, device: torch.device) -> float:
    """The most that a step allocates beyond what is held between steps."""
    if device.type != "cuda":
        return float("nan")
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    step()
    return (torch.cuda.max_memory_allocated(device) - before) / 1e6


def report(device: torch.device, quick: bool, precision: torch.dtype) -> None:
    steps, run = make_steps(device, quick, precision), 1 if quick else 10
    runs = {name: repeated(step, run) for name, step in steps.items()}
    found = {
        "time": {name: 1e3 * time / run for name, time in median_seconds(runs, device, 0 if quick else 3).items()},
        "memory": {name: peak_megabytes(step, device) for name, step in steps.items()},
    }
    print(f"| {'float32' if precision == torch.float32 else 'bf16-mixed'} | ms | Peak MB |\n|---|--:|--:|")
    for name in steps:
        print(f"| {name} | {found['time'][name]:,.2f} | {found['memory'][name]:,.0f} |")
    print()
    for measure, peer, target in TARGETS:
        ratio = found[measure][SORT] / found[measure][peer]
        verdict = "not judged" if quick or device.type != "cuda" else "met" if ratio <= target else "missed"
        print(f"- Sort's {measure} ÷ that of {peer}: {ratio:.2f} (target {target:.2f}: {verdict})")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--quick", action="store_true", help="four graphs, and three steps")
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"One training step on {4 if options.quick else 200} generated graphs of the peptides' sizes.\n")
    for precision in (torch.float32, torch.bfloat16):
        report(options.device, options.quick, precision)


if __name__ == "__main__":
    main()
