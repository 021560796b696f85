"""Random numbers that belong to one fit, so that several fits and the caller can share a process."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derived_seed(*parts: int) -> int:
    return int(np.random.SeedSequence([len(parts), *parts]).generate_state(1)[0])


class RandomState:
    """The states of torch's default generators, on the CPU and on `device`."""

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        devices = {torch.device("cpu"), torch.device(device)}
        self.states = {each: torch.Generator(each).manual_seed(seed).get_state() for each in devices}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside the block torch draws from these states. After it, the process has its own again."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for device, state in self.states.items():
            if device.type == "cpu":
                self.states[device] = torch.get_rng_state()
                torch.set_rng_state(state)
            else:
                self.states[device] = torch.get_device_module(device).get_rng_state(device)
                torch.get_device_module(device).set_rng_state(state, device)
