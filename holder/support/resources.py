"""What this machine offers, and refusing work that cannot fit."""

import atexit
import gc
import math
import os
import re
import resource
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

import psutil

from holder.support.errors import HolderError

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# In cgroup v2 and v1: the files of the limit and of the use, and the prefix of the group's totals in memory.stat.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


def cpu_count() -> int:
    """The cores that this process may use, within a container's quota or a Slurm job's share."""
    counts = [_bound_cores()]
    if allocated := os.environ.get("SLURM_CPUS_ON_NODE"):
        counts.append(int(allocated))
    if srun_tasks() > 1:
        counts.append(int(os.environ.get("SLURM_CPUS_PER_TASK", 1)))
    for group in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the other version's files, or "max"
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def srun_tasks() -> int:
    """How many copies of this command srun started. A batch script is one, and so is a shell under `srun --pty`."""
    return 1 if "SLURM_PTY_PORT" in os.environ else int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


def limit_threads() -> None:
    """Before torch loads: keep it within a quota or a job's share. It counts only the cores that it may run on."""
    if "OMP_NUM_THREADS" not in os.environ and (allowed := cpu_count()) < _bound_cores():
        os.environ["OMP_NUM_THREADS"] = str(allowed)


def _bound_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> int:
    """Bytes that can still be allocated, within the limits of a container, a Slurm job and `ulimit`."""
    available = [int(psutil.virtual_memory().available)]
    for kind, field in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):  # ulimit -v and -d
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            available.append(limit - getattr(psutil.Process().memory_info(), field, 0))
    for group in _cgroups("memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version's files, or "max"
                limit = int((group / limit_file).read_text())
                available.append(limit)
                counters = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                # The kernel gives up cached files before it kills a process.
                cached = sum(int(counters.get(f"{prefix}{kind}", 0)) for kind in ("active_file", "inactive_file"))
                available.append(limit - int((group / use_file).read_text()) + cached)
    return max(0, min(available))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it. Slurm sets a job's limit some levels above a task."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers == "" or controller in controllers.split(","):
            root, own = CGROUP_ROOT / controller if controllers else CGROUP_ROOT, Path(path.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))


def require_memory(needed: float, what: str, way_out: str, *, available: int | None = None) -> None:
    """Refuse `what` if it needs more bytes than are `available` (default: in main memory)."""
    available = available_memory() if available is None else available
    if needed > available:
        raise HolderError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. {way_out}"
        )


def visible_gpus() -> list[str]:
    """The NVIDIA GPUs that this process may see, as CUDA_VISIBLE_DEVICES names them. It does not load torch.

    Whether torch can use them is decided in `holder.support.gpus`.
    """
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA reads up to the first entry that is no GPU's number or UUID.
        return list(takewhile(re.compile(r"\d|GPU-|MIG-").match, listed.replace(" ", "").split(",")))
    return [str(number) for number in range(_installed_gpus())]


def nvidia_smi(*arguments: str) -> str:
    """What the driver's tool prints; nothing where it is missing or fails."""
    try:
        return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


@cache
def _installed_gpus() -> int:
    return sum(line.startswith("GPU ") for line in nvidia_smi("-L").splitlines())


@cache
def spare_full_collections() -> None:
    """For a process of our own. Python would search torch's million objects for garbage many times as it loads them,
    and several more as it exits, which is a third of a short command's time."""
    gc.set_threshold(*gc.get_threshold()[:2], 300)
    atexit.register(gc.freeze)
    atexit.register(gc.collect)  # runs first, so that files among the garbage are still closed
