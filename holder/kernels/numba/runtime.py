"""How kernels are compiled, and the threads that run them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numba
import torch

_pool: tuple[int, ThreadPoolExecutor] | None = None


def kernel(function: Callable) -> Callable:
    """Compile a serial kernel that releases the GIL and allocates nothing. It is cached where a folder is writable.

    numba renews the cache when the kernel's own file changes. After editing a part that it inlines from another file,
    delete __pycache__.
    """
    options: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)


def inlined(function: Callable) -> Callable:
    """Compile a part of a kernel."""
    options: dict[str, Any] = {
        "_nrt": False,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": True,
    }
    return numba.njit(forceinline=True, **options)(function)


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
