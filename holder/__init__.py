"""Graph networks that keep different graphs far apart.

Importing this package loads nothing else: each name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holder import distances, nn, stability, testing
    from holder.inference.api import Model, load
    from holder.inference.training import fit, train
    from holder.kernels.allocator import keep_freed_memory
    from holder.studies.api import compare, reproduce
    from holder.support.errors import HolderError

__version__ = "0.1.0"
__all__ = [
    "HolderError",
    "Model",
    "compare",
    "distances",
    "fit",
    "keep_freed_memory",
    "load",
    "nn",
    "reproduce",
    "stability",
    "testing",
    "train",
]

_HOMES = {
    "HolderError": "holder.support.errors",
    "keep_freed_memory": "holder.kernels.allocator",
    **dict.fromkeys(("Model", "load"), "holder.inference.api"),
    **dict.fromkeys(("fit", "train"), "holder.inference.training"),
    **dict.fromkeys(("compare", "reproduce"), "holder.studies.api"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name) if name in _HOMES else import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
