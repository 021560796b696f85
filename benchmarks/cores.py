"""An epoch of `holder train` on two cores, when they are idle and when another process keeps one busy. Linux only.

Each time is the median epoch, on the wall clock, so the machine must be otherwise quiet.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest import mock

import torch

from benchmarks.epoch import holder_epochs
from benchmarks.timing import Options, Row
from holder.training import experiment

BUSY_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"
SETTINGS = {"One thread": (1, False), "Two threads that always spin": (2, False), "holder's two threads": (2, True)}


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", BUSY_LOOP]) as process:
        try:
            yield
        finally:
            process.kill()


def measure(options: Options) -> list[Row]:
    if len(os.sched_getaffinity(0)) != 2:
        sys.exit("This benchmark needs exactly two cores: taskset -c 0,1 make bench ARGS=cores")
    overrides = ["model=sortmpnn", f"dataset={'mutag' if options.quick else 'nci1'}", "trainer.accelerator=cpu"]
    rows = []
    for name, (threads, adapts) in SETTINGS.items():
        torch.set_num_threads(threads)
        rows.append({"Setting": name})
        for machine, load in {"Idle": nullcontext, "Beside a busy core": busy_core}.items():
            sharing = experiment.sharing_cores if adapts else nullcontext
            with load(), mock.patch.object(experiment, "sharing_cores", sharing):
                rows[-1][machine] = statistics.median(holder_epochs(overrides, time.perf_counter))
    return rows
