"""Registration of operators under torch.ops.holder."""

from collections.abc import Callable
from typing import Any

import torch

_LIBRARY = torch.library.Library("holder", "FRAGMENT")


def register(name: str, function: Callable, fake: Callable) -> None:
    """Make an annotated function an operator that torch.compile calls as it is. `fake` gives its output's shapes.

    A call through torch.library.custom_op costs several times more, which shows on batches of small graphs.
    """
    _LIBRARY.define(name + torch.library.infer_schema(function, mutates_args=()))
    _LIBRARY.impl(name, function, "CompositeExplicitAutograd")
    torch.library.register_fake(f"holder::{name}", fake, lib=_LIBRARY)


def register_check(name: str, function: Callable, fake: Callable) -> None:
    """Register an operator that reads the values of its first argument. Under vmap it takes one sample at a time."""
    register(name, function, fake)

    def one_by_one(info: Any, dims: tuple, samples: torch.Tensor, *rest: object) -> tuple[torch.Tensor, int]:
        operator = getattr(torch.ops.holder, name)
        return torch.stack([operator(sample, *rest) for sample in samples.unbind(dims[0])]), 0

    torch.library.register_vmap(f"holder::{name}", one_by_one, lib=_LIBRARY)
