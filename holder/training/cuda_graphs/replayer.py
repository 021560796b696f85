"""Training steps of fixed shapes, each shape checked before it is trusted."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from holder.training.cuda_graphs.cuda import Run
from holder.training.cuda_graphs.errors import Unsuitable
from holder.training.cuda_graphs.padding import Padder
from holder.training.cuda_graphs.shapes import Shape, Shapes
from holder.training.cuda_graphs.step import CapturableStep, Outcome
from holder.training.cuda_graphs.tables import Tables
from holder.training.cuda_graphs.verify import compare, effects, undone, without_dropout
from holder.training.step import StepInput

TOLERANCE, ROUGH_TOLERANCE = 5e-3, 0.1  # of a vector's length: in float32, and in TF32 or bfloat16


class Replayer:
    """Takes `step` on padded batches. With a `recorder` each shape is recorded once and replayed; else run eagerly."""

    def __init__(
        self,
        step: CapturableStep,
        tables: Tables,
        shapes: Shapes,
        recorder: Callable[[Run], Run] | None,
        tolerance: float,
    ) -> None:
        self.step, self.tables, self.shapes, self.recorder, self.tolerance = step, tables, shapes, recorder, tolerance
        self.padders = {shape: Padder(tables, shape) for shape in shapes.all}
        self.replays: dict[Shape, Run] = {}
        self.trusted: set[Shape] = set()

    def __call__(self, graphs: Tensor) -> Tensor | None:
        """Train on these graphs and give their summed loss, or None if they fit no shape.

        The first call of each shape may raise Unsuitable or Mismatch. Like None, these change nothing.
        """
        numbers = graphs.numpy()
        if (shape := self.shapes.fitting(numbers)) is None:
            return None
        if shape not in self.trusted:
            try:
                self._check(shape, numbers)
            except torch.OutOfMemoryError:  # a check needs as much again as the graphs, which keep their memory
                raise Unsuitable("the GPU has no memory for a second step beside the captured one") from None
            self.trusted.add(shape)
        self.padders[shape].load(numbers)
        self.step.rate.fill_(self.step.group["lr"])
        return (self.replays[shape]() if self.recorder else self._padded(shape)).loss.clone()

    def _padded(self, shape: Shape) -> Outcome:
        return self.step.outcome(self.padders[shape].cut())

    def _check(self, shape: Shape, graphs: np.ndarray) -> None:
        """Hold the padded step against the ordinary one, and the replay against the padded one."""
        step, padded = self.step, partial(self._padded, shape)
        labels = self.tables.by_kind["graphs"].values["labels"][graphs].sum().clamp(min=1)
        self.padders[shape].load(graphs)
        with without_dropout(step.model):
            ordinary = effects(step, lambda: step.outcome(StepInput(self.tables.store.cut(graphs), 1 / labels)))
            compare(effects(step, padded), ordinary, self.tolerance, "padding")
        if self.recorder is None:
            return
        if not self.replays:  # the largest first, so that the others fit into its memory
            for each in sorted(self.padders, key=lambda each: -sum(each.rows)):
                self.replays[each] = self._record(self.recorder, each)
            self.padders[shape].load(graphs)
        compare(effects(step, self.replays[shape]), effects(step, padded), self.tolerance, "replaying")

    def _record(self, recorder: Callable[[Run], Run], shape: Shape) -> Run:
        """Record on another batch and at another rate than `_check` tries, so that a value which is baked in shows."""
        self.padders[shape].load(shape.example)
        self.step.rate.zero_()
        buffers = list(self.step.model.buffers())
        try:
            with undone(self.step):
                replay = recorder(partial(self._padded, shape))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise Unsuitable(f"the step cannot be captured ({str(error).strip().splitlines()[0]})") from None
        if list(map(id, buffers)) != list(map(id, self.step.model.buffers())):
            raise Unsuitable("the model replaces a buffer in each step, where it would have to write into it")
        return replay
