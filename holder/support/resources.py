"""What this machine offers, and refusing work that cannot fit."""

import os
import subprocess
from functools import cache
from pathlib import Path

import psutil

from holder.support.errors import HolderError


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> int:
    """Bytes that can still be allocated, within a container's or a Slurm job's limit if there is one."""
    available = int(psutil.virtual_memory().available)
    try:
        return min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return available


def require_memory(needed: float, what: str, way_out: str, *, available: int | None = None) -> None:
    """Refuse `what` if it needs more bytes than are `available` (default: in main memory)."""
    available = available_memory() if available is None else available
    if needed > available:
        raise HolderError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. {way_out}"
        )


def visible_gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them. It does not load torch."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in listed.replace(" ", "").split(",") if gpu not in ("", "-1", "NoDevFiles")]
    return [str(number) for number in range(_installed_gpus())]


@cache
def _installed_gpus() -> int:
    try:
        found = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(line.startswith("GPU ") for line in found.splitlines())
