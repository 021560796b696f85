"""The clock, and rivals that take turns."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Step = Callable[[], object]
Row = dict[str, Any]  # of a benchmark's table, by the headings of its columns
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Options:
    device: torch.device = CPU
    quick: bool = False


def timed(step: Step, device: torch.device = CPU) -> float:
    """Seconds. One CPU thread is timed by its CPU time, which a busy machine disturbs less."""
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    step()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return clock() - start


def median_seconds(steps: dict[Any, Step], options: Options, seconds: float = 3) -> dict[Any, float]:
    """Take the steps in turn, so that a busy moment slows them all: three rounds, and more until `seconds` are up."""
    for step in [*steps.values()] * (10 if options.device.type == "cuda" else 1):
        timed(step, options.device)
    rounds = [[timed(step, options.device) for step in steps.values()]]
    while not options.quick and (len(rounds) < 3 or sum(map(sum, rounds)) < seconds):
        rounds.append([timed(step, options.device) for step in steps.values()])
    return {name: statistics.median(times) for name, times in zip(steps, zip(*rounds, strict=True), strict=True)}


def peak_gpu_megabytes(step: Step, device: torch.device) -> float:
    """The most that a step allocates beyond what is held between steps."""
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    step()
    return (torch.cuda.max_memory_allocated(device) - before) / 1e6
