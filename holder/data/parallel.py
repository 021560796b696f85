"""Work on a long list in chunks, on every core, with a progress bar."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from holder.support.console import progress
from holder.support.resources import cpu_count

T = TypeVar("T")

MAX_WORKERS = 8


def in_chunks(
    work: Callable[[Any], T], items: Sequence[Any], description: str, *, size: int, processes: bool = False
) -> list[T]:
    """`work` of each run of `size` items, in order.

    Threads suit work that releases the GIL. Processes take seconds to start, so ask for them only for long work.
    """
    from joblib import Parallel, delayed

    chunks = [items[start : start + size] for start in range(0, len(items), size)]
    workers = max(1, min(cpu_count(), MAX_WORKERS, len(chunks)))
    pool = Parallel(workers, backend="loky" if processes else "threading", return_as="generator")
    results = []
    with progress(description, len(items)) as advance:
        for chunk, result in zip(chunks, pool(delayed(work)(chunk) for chunk in chunks), strict=True):
            results.append(result)
            advance(len(chunk))
    return results
