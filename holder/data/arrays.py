"""The few array operations that cutting a batch needs: in NumPy, whose calls cost less, and in torch for a GPU."""

import numpy as np
import torch
from torch import Tensor


class HostArrays:
    """On the CPU. Tensors and arrays share their memory."""

    arange = staticmethod(np.arange)
    tensor = staticmethod(torch.from_numpy)

    def sent(self, values: np.ndarray) -> np.ndarray:
        return values

    def spread(self, values: np.ndarray, counts: np.ndarray, total: int) -> list[np.ndarray]:
        """The rows of `values`, with column g repeated counts[g] times, which makes `total` columns."""
        return [row.repeat(counts) for row in values]

    def take(self, tensor: Tensor, rows: np.ndarray) -> np.ndarray:
        return tensor.numpy().take(rows, 0)

    def append(self, values: np.ndarray, last: int) -> np.ndarray:
        return np.concatenate((values, (last,)))


class DeviceArrays:
    """On any device. Every size is known beforehand and every copy is asynchronous, so the host never waits."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)

    def tensor(self, values: Tensor) -> Tensor:
        return values

    def sent(self, values: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(np.ascontiguousarray(values))
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def spread(self, values: np.ndarray, counts: np.ndarray, total: int) -> list[Tensor]:
        return list(self.sent(values).repeat_interleave(self.sent(counts), dim=1, output_size=total))

    def take(self, tensor: Tensor, rows: Tensor) -> Tensor:
        return tensor.index_select(0, rows)

    def append(self, values: Tensor, last: int) -> Tensor:
        return torch.cat([values, values.new_full((1,), last)])
