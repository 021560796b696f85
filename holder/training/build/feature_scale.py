"""A warning about node features that are too large to train on as they are."""

from holder.config.schema import ModelConfig
from holder.data.store import GraphStore

LARGE = 10  # a column's root mean square. On COIL-DEL, where it is 76, a sum readout stays near chance


def notes_on_scale(model: ModelConfig, store: object) -> list[str]:
    """The first layer's residual carries the features past every norm, so the readout sums them at their own size."""
    if model.network is not None or not (model.residual and model.residual_first and isinstance(store, GraphStore)):
        return []
    x = store.x
    if not x.is_floating_point() or not x.numel() or (size := float(x.norm(dim=0).max()) / len(x) ** 0.5) <= LARGE:
        return []
    return [
        f"A node feature has a typical size of {size:,.0f}, and the first layer's residual carries it to the readout"
        " unscaled. That can keep a model from learning. Standardise the features, or set model.residual_first=false."
    ]
