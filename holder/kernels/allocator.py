"""Freed memory: keeping it in the process between training steps, and counting it on a GPU."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_freed_memory() -> bool:
    """Make glibc reuse large freed blocks, and say whether it will. For a process that trains on the CPU.

    By default they go back to the system, and every step pays the page faults of all its activations again. The setting
    is for the whole process and cannot be undone, so holder's modules never make it by themselves.
    """
    if platform.libc_ver()[0] != "glibc":
        return False
    mallopt = ctypes.CDLL(None).mallopt
    return bool(mallopt(_M_MMAP_MAX, 0) and mallopt(_M_TRIM_THRESHOLD, 2**31 - 1))


def free_on(device: torch.device) -> int | None:
    """The bytes that torch can still allocate on a CUDA device; None for one that uses main memory."""
    if device.type != "cuda":
        return None
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
