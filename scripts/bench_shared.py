"""An epoch of `holder train` on two cores, when they are idle and when another process keeps one busy. Linux only.

The settings take turns. Each time is the median epoch, on the wall clock, so the machine must be otherwise quiet.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from unittest.mock import patch

EPOCHS = 4
BUSY_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


def epochs(overrides, threads, adapts):
    import torch

    from holder.config.compose import compose
    from holder.runs.fits import fits_of
    from holder.training import experiment

    torch.set_num_threads(threads)
    ends = []
    sharing = experiment.sharing_cores if adapts else nullcontext
    with tempfile.TemporaryDirectory() as folder, patch.object(experiment, "sharing_cores", sharing):
        config = compose([*overrides, f"run_dir={folder}", f"trainer.max_epochs={EPOCHS + 1}"])
        first = [next(iter(fits_of(config)))]
        experiment.run_experiment(config, only=first, report=lambda m: "row" in m and ends.append(time.perf_counter()))
    return [end - start for start, end in pairwise(ends)]


@contextmanager
def busy_core():
    with subprocess.Popen([sys.executable, "-c", BUSY_LOOP]) as process:
        try:
            yield
        finally:
            process.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="of `holder train`; by default SortMPNN on NCI1")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # before torch loads, since OpenMP counts the cores
    overrides = ["model=sortmpnn", "dataset=nci1", "trainer.accelerator=cpu", *arguments.overrides]

    settings = {"one thread": (1, False), "two threads that always spin": (2, False), "holder's two threads": (2, True)}
    machines = {"idle": nullcontext, "beside a busy core": busy_core}
    times = {(name, machine): [] for name in settings for machine in machines}
    for _ in range(arguments.rounds):
        for machine, load in machines.items():
            with load():
                for name, setting in settings.items():
                    times[name, machine] += epochs(overrides, *setting)
    one, spinning, ours = ([statistics.median(times[name, machine]) for machine in machines] for name in settings)
    print(f"| seconds an epoch | {' | '.join(machines)} |\n|---|--:|--:|")
    for name, (idle, busy) in zip(settings, (one, spinning, ours), strict=True):
        print(f"| {name} | {idle:.2f} | {busy:.2f} |")
    print(f"\nIdle, holder over threads that always spin: {ours[0] / spinning[0]:.2f}")
    print(f"Beside a busy core, holder over one thread: {ours[1] / one[1]:.2f}")


if __name__ == "__main__":
    main()
