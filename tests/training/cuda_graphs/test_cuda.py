"""The order of the calls that capture a graph, on mocks with the signatures of torch.cuda. No GPU takes part."""

import gc
from unittest import mock

import pytest
import torch

from holder.training.cuda_graphs.cuda import CudaRecorder
from holder.training.cuda_graphs.errors import Unsuitable

NAMES = ["Stream", "CUDAGraph", "graph", "graph_pool_handle", "device", "stream", "current_stream"]


@pytest.fixture
def cuda(monkeypatch):
    calls = mock.MagicMock()
    for name in [*NAMES, "get_sync_debug_mode", "set_sync_debug_mode"]:
        part = mock.MagicMock() if name in ("Stream", "CUDAGraph") else mock.create_autospec(getattr(torch.cuda, name))
        calls.attach_mock(part, name)
        monkeypatch.setattr(torch.cuda, name, part)
    for name in ("graph", "device", "stream"):
        getattr(calls, name).return_value = mock.MagicMock(**{"__exit__.return_value": False})
    calls.get_sync_debug_mode.return_value = 0
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", (calls.generator,))
    return calls


def test_a_step_is_warmed_up_twice_and_captured_once(cuda):
    replay = CudaRecorder(torch.device("cuda:0"))(cuda.run)
    watched = ("stream", "run", "set_sync_debug_mode", "graph")
    order = [name for name, *_ in cuda.mock_calls if name in watched]
    assert order == ["stream", "run", "set_sync_debug_mode", "run", "set_sync_debug_mode", "graph", "run"]
    assert replay() is cuda.run.return_value and cuda.CUDAGraph().replay.call_count == 1 and cuda.run.call_count == 3


def test_a_wait_is_refused_before_the_capture_begins(cuda):
    cuda.run.side_effect = [None, RuntimeError("called a synchronizing CUDA operation")]
    with pytest.raises(Unsuitable, match="wait for the GPU"):
        CudaRecorder(torch.device("cuda:0"))(cuda.run)
    assert not cuda.graph.called and cuda.set_sync_debug_mode.call_args == mock.call(0)


def test_a_broken_capture_restores_the_generator_and_the_collector(cuda):
    cuda.run.side_effect = [None, None, RuntimeError("operation not permitted when stream is capturing")]
    with pytest.raises(RuntimeError, match="not permitted"):
        CudaRecorder(torch.device("cuda:0"))(cuda.run)
    cuda.generator.graphsafe_set_state.assert_called_once_with(cuda.generator.clone_state.return_value)
    assert gc.isenabled()
