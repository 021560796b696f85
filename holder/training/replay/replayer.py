"""Training steps of fixed shapes, each shape checked before it is trusted."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from holder.training.replay.cuda import Run
from holder.training.replay.errors import Unsuitable
from holder.training.replay.padding import Padder, StepInput
from holder.training.replay.shapes import Shape, Shapes
from holder.training.replay.step import Outcome, Step
from holder.training.replay.tables import Tables
from holder.training.replay.trials import compare, effects, undone, without_dropout

# Of a vector's length. Rounding can swap two nearly equal elements in a sort, which changes their gradients.
TOLERANCE, ROUGH_TOLERANCE = 5e-3, 0.1  # in float32, and in TF32 or bfloat16


class Replayer:
    """Takes `step` on padded batches. With a `recorder` each shape is recorded once and replayed; else run eagerly."""

    def __init__(
        self, step: Step, tables: Tables, shapes: Shapes, recorder: Callable[[Run], Run] | None, tolerance: float
    ) -> None:
        self.step, self.tables, self.shapes, self.recorder, self.tolerance = step, tables, shapes, recorder, tolerance
        self.ready: dict[Shape, tuple[Padder, Run]] = {}

    def __call__(self, graphs: Tensor) -> Tensor | None:
        """Train on these graphs and give their summed loss, or None if they fit no shape.

        The first batch of a shape may raise Unsuitable or Mismatch. Like None, that leaves everything as it was.
        """
        numbers = graphs.numpy()
        if (shape := self.shapes.fitting(numbers)) is None:
            return None
        if shape not in self.ready:
            self.ready[shape] = self._prepare(shape, numbers)
        padder, run = self.ready[shape]
        padder.load(numbers)
        self.step.rate.fill_(self.step.group["lr"])
        return run().loss.clone()

    def _prepare(self, shape: Shape, graphs: np.ndarray) -> tuple[Padder, Run]:
        step, padder = self.step, Padder(self.tables, shape)

        def padded() -> Outcome:
            return step(padder.cut())

        labels = self.tables.by_kind["graphs"].values["labels"][graphs].sum().clamp(min=1)
        with without_dropout(step.model):
            ordinary = effects(step, lambda: step(StepInput(self.tables.store.cut(graphs), labels)))
            padder.load(graphs)
            compare(effects(step, padded), ordinary, self.tolerance, "padding")
        if self.recorder is None:
            return padder, padded

        # It is recorded on another batch and at another rate than it is tried on, so a value that is baked in shows.
        padder.load(shape.example)
        step.rate.zero_()
        replay = self._record(self.recorder, padded)
        padder.load(graphs)
        compare(effects(step, replay), effects(step, padded), self.tolerance, "replaying")
        return padder, replay

    def _record(self, recorder: Callable[[Run], Run], run: Run) -> Run:
        buffers = list(self.step.model.buffers())
        try:
            with undone(self.step):
                replay = recorder(run)
        except torch.OutOfMemoryError:
            raise Unsuitable("the GPU has no memory left for the captured step") from None
        except RuntimeError as error:
            raise Unsuitable(f"the step cannot be captured ({str(error).strip().splitlines()[0]})") from None
        if list(map(id, buffers)) != list(map(id, self.step.model.buffers())):
            raise Unsuitable("the model replaces a buffer in each step, where it would have to write into it")
        return replay
