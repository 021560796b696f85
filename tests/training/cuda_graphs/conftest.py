from contextlib import nullcontext

import pytest
import torch

from holder.training.cuda_graphs.cuda import CudaRecorder
from tests.tape import as_on_a_gpu, tape_recorder


@pytest.fixture
def device():
    """A GPU, or else the CPU on the paths that a GPU takes."""
    with nullcontext() if torch.cuda.is_available() else as_on_a_gpu():
        yield torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


@pytest.fixture
def recorder(device):
    return CudaRecorder(device) if device.type == "cuda" else tape_recorder
