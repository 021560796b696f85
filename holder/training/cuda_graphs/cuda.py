"""Capturing a function as a CUDA graph."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from holder.training.cuda_graphs.errors import Unsuitable
from holder.training.cuda_graphs.step import Outcome

Run = Callable[[], Outcome]


class CudaRecorder:
    """Turns steps into CUDA graphs. They share one pool of memory, so an outcome lasts only until the next replay."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream, self.pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def __call__(self, run: Run) -> Run:
        """A function that repeats the device's work in `run`. Warming up calls `run` twice, with all its effects."""
        with torch.cuda.device(self.device):
            self.stream.wait_stream(torch.cuda.current_stream())
            try:
                with torch.cuda.stream(self.stream):
                    run()  # compiles kernels, and makes cuBLAS's workspace for this stream
                    with _refusing_waits():  # found here, a wait does not leave a capture broken
                        run()
                    graph, outcome = self._capture(run)
            finally:
                torch.cuda.current_stream().wait_stream(self.stream)

        def replay() -> Outcome:
            graph.replay()
            return outcome

        return replay

    def _capture(self, run: Run) -> tuple[torch.cuda.CUDAGraph, Outcome]:
        graph, generator = torch.cuda.CUDAGraph(), torch.cuda.default_generators[torch.cuda.current_device()]
        usable, collects = generator.clone_state(), gc.isenabled()
        gc.disable()  # freeing an earlier fit's graph would end the capture
        try:
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                outcome = run()
        except RuntimeError:
            generator.graphsafe_set_state(usable)  # a broken capture can leave the generator refusing to draw
            raise
        finally:
            if collects:
                gc.enable()
        return graph, outcome


@contextmanager
def _refusing_waits() -> Iterator[None]:
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    except RuntimeError as error:
        if "synchronizing CUDA operation" not in str(error):
            raise
        raise Unsuitable("the model or its loss makes the host wait for the GPU, as .item() or x[mask] does") from None
    finally:
        torch.cuda.set_sync_debug_mode(before)
