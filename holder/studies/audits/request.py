"""What `holder audit` is asked for: its options, and the models that it is given by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from holder.config.locations import options as config_names
from holder.config.locations import user_folders
from holder.config.user_classes import is_import_path
from holder.inference.trained import Member, load_models
from holder.runs.stored import portable
from holder.support.errors import HolderError


@dataclass(frozen=True)
class Request:
    """The options of `holder audit`."""

    data: str | None = None
    targets: Sequence[str] | None = None
    depth: int | None = None
    smiles_column: str | None = None
    seeds: int | None = None
    encoding: str | None = None
    settings: Sequence[str] = ()  # overrides of `holder train`, for the models that are built here
    trust: Sequence[str] = ()

    def settings_of(self, *keys: str) -> list[str]:
        """The settings of these keys, and of the keys under them."""
        return [setting for setting in self.settings if re.split("[.=]", setting.lstrip("+~"))[0] in keys]


@dataclass
class Runs:
    """Runs or exports that differ in their seed alone."""

    paths: list[Path]
    members: list[Member]


def read_entries(names: Sequence[str], request: Request) -> list[Runs | str]:
    """The names in their order, with trained models loaded, and those that differ only in their seed put together."""
    entries: dict[object, Runs | str] = {}
    paths = set()
    built_in = config_names("model", user_folders())
    for name in names:
        path = Path(name).expanduser()
        # A folder that merely has a model's name is not taken for a run.
        if path.exists() and (name not in built_in or (path / "config.yaml").exists()):
            if path.resolve() in paths:
                continue
            paths.add(path.resolve())
            members = list(load_models(path, trust=request.trust).members)
            if members[0].data_spec.task.kind == "alignment":
                raise HolderError(f"{path} aligns nodes, and an audit needs one row a graph. Give another run.")
            config, sources = members[0].config, members[0].sources
            key = repr((replace(portable(config), seed=0), config.dataset.path, members[0].data_spec.task, sources))
            runs = entries.setdefault(key, Runs([], []))
            assert isinstance(runs, Runs)
            runs.paths.append(path)
            runs.members += members
        elif name in built_in or ":" in name or (is_import_path(name) and path.suffix != ".zip"):
            entries[name] = name
        else:
            raise HolderError(
                f"There is no {name}. Give a run folder, an export, MODULE.CLASS, MODULE:FACTORY, or one of: "
                f"{', '.join(built_in)}."
            )
    return list(entries.values())
