"""Messages and progress bars, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, Task, TextColumn, TimeRemainingColumn

LINE_SECONDS = 30  # between progress lines, where there is no terminal to draw a bar on
# Users' text passes through here, so nothing is read as markup.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
stdout = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def say(message: str) -> None:
    stderr.print(message)


def progress_bar() -> Progress:
    """A bar with the time left. It draws only on a terminal, and vanishes when it is done."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not stderr.is_terminal,
    )


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar for the length of the block, and yield the function that advances it by a count.

    With no terminal, as in a log file, it prints a line now and then.
    """
    ended = threading.Event()
    with progress_bar() as bar:
        task = bar.add_task(description, total=total)
        if not stderr.is_terminal:
            threading.Thread(target=_print_lines, args=(bar.tasks[0], ended), daemon=True).start()
        try:
            yield lambda count: bar.advance(task, count)
        finally:
            ended.set()


def _print_lines(task: Task, ended: threading.Event) -> None:
    """They come less often as time passes, so that days of waiting fill no log."""
    start = time.monotonic()
    while not ended.wait(max(LINE_SECONDS, (time.monotonic() - start) / 10)):
        count = f"{task.completed:,.0f}" + (f" of {task.total:,.0f}" if task.total else "")
        say(f"{task.description}: {count} done after {(time.monotonic() - start) / 60:.1f} min")
