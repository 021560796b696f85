"""Registration of operators under torch.ops.holder."""

from collections.abc import Callable

import torch

_LIBRARY = torch.library.Library("holder", "FRAGMENT")


def register(name: str, function: Callable, fake: Callable) -> None:
    """Make an annotated function an operator that torch.compile calls as it is. `fake` gives its output's shapes.

    A call through torch.library.custom_op costs several times more, which shows on batches of small graphs.
    """
    _LIBRARY.define(name + torch.library.infer_schema(function, mutates_args=()))
    _LIBRARY.impl(name, function, "CompositeExplicitAutograd")
    torch.library.register_fake(f"holder::{name}", fake, lib=_LIBRARY)
