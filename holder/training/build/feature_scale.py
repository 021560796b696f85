"""A warning about node features that are too large to train on as they are."""

from typing import Any

from torch import nn

from holder.data.store import GraphStore
from holder.nn.blocks.stack import LayerStack

LARGE = 10  # a column's root mean square. On COIL-DEL, where it is 76, a sum readout stays near chance


def notes_on_scale(model: nn.Module, store: object) -> list[str]:
    """Features that pass by every norm are summed by the readout at their own size. Only a `GraphStore` has any."""
    stack = getattr(model, "backbone", None)
    if not (isinstance(stack, LayerStack) and isinstance(store, GraphStore) and (settings := _bypasses(stack))):
        return []
    x = store.x
    if not x.is_floating_point() or not x.numel() or (size := float(x.norm(dim=0).max()) / len(x) ** 0.5) <= LARGE:
        return []
    return [
        f"A node feature has a typical size of {size:,.0f}, and reaches the readout unscaled. That can keep a model"
        f" from learning. Rescale the features in your data, or set {' '.join(settings)}."
    ]


def _bypasses(stack: LayerStack) -> list[str]:
    """The settings that would close each way by which the input goes round the layers."""
    if not stack.layers:
        return []
    update: Any = stack.layers[0].update
    ends_in_norm = update.feed_forward is not None and update.feed_forward.norm is not None
    found = {
        "residual_first": update.residual and not ends_in_norm,
        "jumping_input": stack.jump.mode and not stack.jump.first,
    }
    return [f"model.{key}=false" for key, holds in found.items() if holds]
