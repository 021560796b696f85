"""A CPU's stand-in for a CUDA graph: a record of torch's operations, which can be run again on the same memory."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

T = TypeVar("T")
aten = torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_ALLOCATING = (aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided)


class Call(NamedTuple):
    function: Any
    args: tuple
    kwargs: dict
    outputs: list[Tensor]


class Tape(TorchDispatchMode):
    """Records the operations that compute or move data, and the names of those that would make a GPU's host wait."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.waits: list[str] = []

    def __torch_dispatch__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        if _waits(function, args, kwargs):
            self.waits.append(str(function))
        outputs = [value for value in tree_leaves(result) if isinstance(value, Tensor)]
        only_shapes = (
            function.is_view or function is aten._unsafe_view.default or torch.Tag.inplace_view in function.tags
        )
        idle = function.namespace == "profiler" or function.overloadpacket in _ALLOCATING
        if not (only_shapes or idle):  # `detach` keeps each tensor's memory, and its present shape
            self.calls.append(Call(function, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, outputs))))
        return result

    def record(self, run: Callable[[], T]) -> T:
        def noted(name: str) -> Any:
            method = getattr(Tensor, name)

            def call(*args: Any, **kwargs: Any) -> Any:
                self.waits.append(f"Tensor.{name}")
                return method(*args, **kwargs)

            return mock.patch.object(Tensor, name, call)

        with noted("tolist"), noted("numpy"), noted("cpu"), self:  # on a CPU, these are not operations
            return run()

    @torch.no_grad()
    def replay(self) -> None:
        """No Python of the recorded function runs: every size and number is the one that was recorded."""
        for function, args, kwargs, outputs in self.calls:
            results = [value for value in tree_leaves(function(*args, **kwargs)) if isinstance(value, Tensor)]
            for output, result in zip(outputs, results, strict=True):
                if output.shape != result.shape:
                    raise RuntimeError(f"{function} gave the shape {result.shape}, and {output.shape} when recorded.")
                if output.data_ptr() != result.data_ptr():
                    output.copy_(result)


def count_operations(step: Callable[[], object]) -> int:
    """How many operations a step dispatches that compute or move data. An aggregation's kernels count as one."""
    step()  # the optimiser makes its state
    tape = Tape()
    tape.record(step)
    return len(tape.calls)


def _waits(function: Any, args: tuple, kwargs: dict) -> bool:
    if function.overloadpacket in _INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if function is aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    if function is aten.lift_fresh.default:  # a tensor of Python's numbers, which would be copied to the device
        return args[0].dim() > 0
    reads_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.intersection(function.tags)
    return bool(reads_values) or function.name().startswith(("holder::check", "holder::expand_ptr"))


def tape_recorder(run: Callable[[], T]) -> Callable[[], T]:
    """Does what `CudaRecorder` does, and like a capture it fails on a wait."""
    tape = Tape()
    outcome = tape.record(run)
    if tape.waits:
        raise RuntimeError(f"{tape.waits[0]} would wait for the device")

    def replay() -> T:
        tape.replay()
        return outcome

    return replay


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Make holder take a GPU's paths on CPU tensors. An aggregation's kernel is then one operation, as it is there."""
    with mock.patch.object(Tensor, "is_cpu", False), mock.patch.dict(os.environ, HOLDER_BACKEND="torch"):
        yield
