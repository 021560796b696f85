"""The values that a callback can monitor."""

from pytorch_lightning.callbacks import Callback, EarlyStopping, ModelCheckpoint

from holder.config.schema import Config
from holder.support.errors import check_choice


def check_monitors(callbacks: dict[str, Callback], config: Config, metric: str) -> None:
    """Refuse a `monitor` that nothing logs, unless some other callback or the distortion probe might."""
    if config.stability.every or any(type(one) not in (EarlyStopping, ModelCheckpoint) for one in callbacks.values()):
        return
    logged = ["epoch", "step", "train_loss", "val_loss", f"val_{metric}", "lr", "seconds"]
    for name, callback in callbacks.items():
        check_choice(f"callbacks.{name}.monitor", getattr(callback, "monitor", None) or "epoch", logged)
