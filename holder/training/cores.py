"""Training on CPU cores that other processes use too.

Between two operations, torch's OpenMP threads spin for some milliseconds before they sleep. That is the fastest way
on idle cores. On a shared core a spinning thread uses up its turn, and each operation then waits for its next one.

OMP_WAIT_POLICY is read only once, when torch loads. But GNU OpenMP also stops spinning whenever it has more threads
than the process has cores (see GOMP_SPINCOUNT in its manual). So while the cores are shared, we keep a spare team of
sleeping threads. The threads that compute stay the same, and so do the results.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

POLL_SECONDS = 0.25
TOLERATED_CORES = 0.2  # how much of our threads' cores other processes may use before we stop spinning


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Within the block, torch's threads spin only while each has a core to itself. The user's own policy wins."""
    threads = torch.get_num_threads()
    if threads == 1 or sys.platform != "linux" or {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys():
        yield
        return
    with _beside(lambda ended: _watch(threads, ended)):
        yield


def _watch(threads: int, ended: threading.Event) -> None:
    shortages = (free < threads - TOLERATED_CORES for free in _free_cores(ended))
    for is_short in shortages:
        if is_short:
            with _beside(_keep_spare_team):
                while next(shortages, False):
                    pass


def _free_cores(ended: threading.Event) -> Iterator[float]:
    """For each interval until `ended`: how many of our cores other processes left free."""
    cores = os.sched_getaffinity(0)

    def clocks() -> tuple[float, float]:
        idle = [each.idle + each.iowait for core, each in enumerate(psutil.cpu_times(percpu=True)) if core in cores]
        return sum(idle) + time.process_time(), time.monotonic()

    free, now = clocks()
    while not ended.wait(POLL_SECONDS):
        (free_before, before), (free, now) = (free, now), clocks()
        yield (free - free_before) / (now - before)


def _keep_spare_team(ended: threading.Event) -> None:
    """Start an OpenMP team with more threads than we have cores. It sleeps, and ends with the calling thread."""
    start_team = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)  # in the OpenMP that torch links
    if start_team is not None:
        start_team(ctypes.CDLL(None).free, None, len(os.sched_getaffinity(0)) + 1, 0)  # each thread runs free(NULL)
        ended.wait()


@contextmanager
def _beside(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `work` on a thread. Its event is set when the block ends."""
    ended = threading.Event()
    thread = threading.Thread(target=work, args=(ended,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
