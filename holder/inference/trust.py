"""Which classes an export may name. It holds no code, but importing a module runs it, and so does calling a factory."""

import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import nn

from holder.config.identity import model_classes
from holder.config.schema import Config
from holder.config.user_classes import is_import_path, path_of, short_name, source_text
from holder.support.errors import HolderError
from holder.training.build.data_spec import DataSpec

_LIBRARIES = ("holder.nn", "torch_geometric.nn")


def allowed_paths(trust: Collection[Any]) -> set[str]:
    entries = [trust] if isinstance(trust, str) or callable(trust) else trust
    return {entry if isinstance(entry, str) else path_of(entry) for entry in entries}


def check_allowed(config: Config, data_spec: DataSpec, allowed: Collection[str], export: Path) -> None:
    """Refuse an export that names code which is neither a layer of holder or PyG nor `allowed`.

    An aggregation needs no permission, since released versions load them. Its module must mention aggregations, and
    nothing but a subclass of PyG's `Aggregation` is ever called.
    """
    model, objective = config.model, data_spec.task.objective
    only_aggregations = {config.aggregation.name, model.readout} - {model.layer, model.network, objective}
    for path in dict.fromkeys([*model_classes(config), *filter(is_import_path, [objective or ""])]):
        if path in allowed or _is_library_module(path):
            continue
        if path in only_aggregations and _mentions_aggregations(path):
            continue
        raise HolderError(
            f"{export} needs {path}, which is not part of holder or PyG, and importing it runs its code. If you trust "
            f"it, add --trust {path}, or in Python trust=[{path!r}]."
        )


def _is_library_module(path: str) -> bool:
    """Whether the path leads to a torch module's class in holder.nn or torch_geometric.nn."""
    name = short_name(path)
    home = path[: -len(name) - 1]
    if ":" in home or not any(f"{home}.".startswith(f"{library}.") for library in _LIBRARIES):
        return False
    for library in _LIBRARIES:
        import_module(library)
    found = getattr(sys.modules.get(home), name, None)
    return isinstance(found, type) and issubclass(found, nn.Module)


def _mentions_aggregations(path: str) -> bool:
    try:
        return "Aggregation" in source_text(path, [str(Path.cwd())])
    except HolderError as error:
        raise HolderError(f"This model needs a class from outside holder. {error}") from None
