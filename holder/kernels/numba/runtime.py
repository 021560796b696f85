"""How kernels are compiled, and the threads that run them."""

import functools
import hashlib
import inspect
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch

_pool: tuple[int, ThreadPoolExecutor] | None = None


def kernel(function: Callable) -> Callable:
    """Compile a serial kernel that releases the GIL and allocates nothing. It is cached where a folder is writable.

    numba renews a cache only when the kernel's own file changes, and kernels inline parts from other files. So the
    cache is stamped with the source of this folder and of the kernel's too.
    """
    options: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled: Any = numba.njit(cache=True, **options)(function)
        index = compiled._cache._cache_file
        index._source_stamp = (
            index._source_stamp,
            _digest(Path(__file__).parent, Path(inspect.getfile(function)).parent),
        )
    except (RuntimeError, AttributeError, OSError):  # no folder is writable, or this numba keeps its stamp elsewhere
        return numba.njit(**options)(function)
    return compiled


@functools.cache
def _digest(*folders: Path) -> str:
    files = (file for folder in folders for file in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def inlined(function: Callable) -> Callable:
    """Compile a part of a kernel."""
    options: dict[str, Any] = {
        "_nrt": False,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": True,
    }
    return numba.njit(forceinline=True, **options)(function)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that begin on a cache line. A vector across two lines is slow to read back after it is written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, space, -space.__array_interface__["data"][0] % 64)


def run_chunks(task: Callable[[int], None], count: int) -> None:
    """Call task(0) to task(count − 1) on as many threads as torch uses, this one included."""
    chunks = iter(range(count))
    helpers = min(torch.get_num_threads(), count) - 1

    def work() -> None:
        for chunk in chunks:
            task(chunk)

    if helpers == 0:
        work()
        return
    futures = [_threads(helpers).submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()


def _threads(count: int) -> ThreadPoolExecutor:
    global _pool
    if _pool is None or _pool[0] < count:
        _pool = count, ThreadPoolExecutor(count, thread_name_prefix="holder-kernel")
    return _pool[1]


def _forget_threads() -> None:
    global _pool
    _pool = None


if hasattr(os, "register_at_fork"):  # a forked child has the pool but not its threads, and would wait for ever
    os.register_at_fork(after_in_child=_forget_threads)
