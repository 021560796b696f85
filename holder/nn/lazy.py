"""Layers built with in_channels=-1, which take their width from their first input, as PyG's do."""

from typing import Any

import torch
from torch.nn import Module, Parameter
from torch.nn.parameter import UninitializedParameter, is_lazy

from holder.support.errors import HolderError

LAZY = -1


def new_parameter(*shape: int) -> Any:
    """An empty parameter, or one without a shape if a width is not known yet."""
    return UninitializedParameter() if LAZY in shape else Parameter(torch.empty(shape))


def materialize(parameter: Any, *shape: int) -> None:
    """Give the parameter its shape, if it has none. It stays the same object, which an optimiser may already hold."""
    if is_lazy(parameter):
        with torch.inference_mode(False):  # the first call may be a validation step, and training follows
            parameter.materialize(shape)


class SavesLazyParameters(Module):
    """A module whose state can be saved while some of its parameters have no shape."""

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        lazy = any(isinstance(parameter, UninitializedParameter) for parameter in self._parameters.values())
        super()._save_to_state_dict(destination, prefix, keep_vars or lazy)  # such a parameter cannot be detached


class Pending(SavesLazyParameters):
    """Stands for a part of a layer until its widths are known, and holds that part's one parameter until then."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = UninitializedParameter()
        self.loaded = False

    def reset_parameters(self) -> None:
        """Forget a loaded value: the part will draw its own."""
        self.loaded = False

    def become(self, part: Module) -> Module:
        """Move the held parameter into the finished part. A value that was loaded replaces the one the part drew."""
        ((name, drawn),) = part.named_parameters()
        ((_, held),) = self.named_parameters()
        materialize(held, *drawn.shape)
        if held.shape != drawn.shape:
            raise HolderError(
                f"The loaded weights have shape {list(held.shape)}, but this input needs {list(drawn.shape)}. "
                "Give the layer features of the width that it was trained on."
            )
        if not self.loaded:
            held.detach().copy_(drawn.detach())
        setattr(part, name, held)
        return part

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        for name in ("weight", "alpha"):  # which of them a combine has can depend on the widths
            value = state_dict.get(prefix + name)
            if value is not None and not is_lazy(value):
                _, held = self._parameters.popitem()
                materialize(held, *value.shape)
                self.register_parameter(name, held)
                self.loaded = True
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
