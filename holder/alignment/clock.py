"""The time limit and the progress of a search."""

import math
from collections.abc import Callable, Iterator
from time import monotonic

from holder.support.errors import HolderError

StageProgress = Callable[[str, int, int], None]  # called with a stage's name, its steps done, and its steps in all


class Clock:
    """Hands out the steps of each stage until `seconds` have passed. A stage that gets no more returns what it has."""

    def __init__(self, seconds: float | None = None, report: StageProgress | None = None) -> None:
        if seconds is not None and not seconds > 0:
            raise HolderError(f"The time limit is a number of seconds above 0, not {seconds:g}.")
        self.deadline = math.inf if seconds is None else monotonic() + seconds
        self.report = report
        self.stopped = False  # whether the limit has cut any work

    def is_up(self) -> bool:
        """Ask only when there is more to do."""
        is_up = self.left() < 0
        self.stopped |= is_up
        return is_up

    def left(self) -> float:
        return self.deadline - monotonic()

    def steps(self, stage: str, count: int) -> Iterator[int]:
        for step in range(count):
            if self.is_up():
                return
            if self.report is not None:
                self.report(stage, step, count)
            yield step
