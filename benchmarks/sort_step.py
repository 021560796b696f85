"""A training step of SortMPNN on peptides-func, against its peers on a GPU: PyG's GCN, and the padded formula.

The graphs are generated. Steps are timed in runs of ten, as in training, where the host need not wait for the device.
"""

from collections.abc import Callable, Iterator
from unittest import mock

import torch
from torch import Tensor, nn

from benchmarks.timing import Options, Row, Step, median_seconds, peak_gpu_megabytes
from benchmarks.workloads import WORKLOADS, peptides_sort, predict, training_step
from tests import padded as padded_formulas

SORT, GCN, PADDED = "Sort 4×165", "PyG GCN 6×235", "Sort 4×165, padded formula"


def make_steps(device: torch.device, quick: bool, precision: torch.dtype) -> dict[str, Step]:
    torch.manual_seed(0)
    workload = WORKLOADS["peptides-func"]
    graphs = workload.one_batch(quick)
    store, indices = workload.store(graphs).to(device), torch.arange(len(graphs))
    batch = workload.collate(graphs).to(device)

    def fused(model: nn.Module) -> Tensor:
        return predict(model, store.cut(indices))

    def padded(model: nn.Module) -> Tensor:
        with mock.patch("holder.nn.aggr.sort.sorted_sum", padded_formulas.sorted_sum):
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


def measure(options: Options) -> Iterator[Row]:
    run = 1 if options.quick else 10
    for label, precision in {"float32": torch.float32, "bf16-mixed": torch.bfloat16}.items():
        steps = make_steps(options.device, options.quick, precision)
        times = median_seconds({name: repeated(step, run) for name, step in steps.items()}, options)
        for name, step in steps.items():
            yield {
                "Precision": label,
                "Model": name,
                "ms": 1e3 * times[name] / run,
                "Sort's time ÷ this": times[SORT] / times[name],
                "Peak MB": peak_gpu_megabytes(step, options.device) if options.device.type == "cuda" else "",
            }
