"""A study's `search`: the same number of settings for every model, tried inside its run and chosen on validation.

search: 8                                                   8 random points of DEFAULT_SPACE
search: {optimizer.lr: [0.001, 0.003], model.depth: [2, 4]}    every point; with `trials: N`, N random ones
search: my_sweep.yaml                                       the points of a sweep file
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from holder.config.checks import MeaninglessError, check
from holder.config.compose import SEARCHABLE, candidates, updated, with_python_path
from holder.config.schema import Config
from holder.config.search import read_sweep
from holder.config.study.file import Study
from holder.support.errors import HolderError

DEFAULT_SPACE = {
    "optimizer.lr": {"distribution": "log_uniform_values", "min": 3e-4, "max": 1e-2},
    "optimizer.weight_decay": [0, 0.01, 0.1],
    "model.dropout": [0, 0.1, 0.2],
    "model.depth": [2, 3, 4, 5],
}


def with_search(study: Study, config: Config, pinned: Collection[str]) -> Config:
    """`config` with its candidates. It searches neither the `pinned` keys nor those that its model does not read."""
    if study.search is None or config.protocol.search is not None:
        return config
    sweep = sweep_of(study)
    space = {key: entry for key, entry in sweep["parameters"].items() if key not in pinned}
    if config.model.budget is not None:
        space.pop("model.width", None)
    while True:
        points = candidates(sweep | {"parameters": space}, None)
        try:
            for point in points:
                check(updated(config, point))
        except MeaninglessError as error:
            if space.pop(error.key, None) is None:
                raise
        else:
            protocol = replace(config.protocol, candidates=[point for point in points if point])
            return with_python_path(replace(config, protocol=protocol), study.folders)


def sweep_of(study: Study) -> dict[str, Any]:
    """The study's search as a sweep: `method`, `parameters` and `run_cap`."""
    search = study.search
    if type(search) is int or isinstance(search, str):
        search = {"file" if isinstance(search, str) else "trials": search}
    if not isinstance(search, Mapping) or not search:
        raise HolderError("`search` must be a count, a sweep file, or settings with lists of values.")
    search = dict(search)
    method, count = "random" if "trials" in search else "grid", search.pop("trials", None)
    if file := search.pop("file", None):
        beside = study.path.parent / str(file)
        stored = read_sweep(str(beside if beside.is_file() else file))[1]
        method, count = stored["method"], stored.get("run_cap") if count is None else count
        # What a sweep file holds fixed names its own experiment, and is no part of the space.
        search = {
            key: entry for key, entry in stored["parameters"].items() if not _names_experiment(key, entry)
        } | search
    if count is not None and (type(count) is not int or count < 1):
        raise HolderError(f"The search's `trials` must be a whole number above 0, not {count!r}.")
    space = _space(search)
    for key in space:
        if not key.startswith(SEARCHABLE):
            raise HolderError(f"A search cannot vary {key!r}. It can vary: {', '.join(SEARCHABLE)}.")
        if key in (study.settings or {}):
            raise HolderError(f"{key!r} is in `settings` and in `search`. Keep it in one of them.")
    return {"method": method, "parameters": space or _space(DEFAULT_SPACE), "run_cap": count}


def _names_experiment(key: str, entry: Any) -> bool:
    return not key.startswith(SEARCHABLE) and isinstance(entry, Mapping) and "value" in entry


def _space(written: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys with wandb's specification of each."""
    space: dict[str, Any] = {}
    for key, entry in written.items():
        if not isinstance(entry, Mapping):
            space[f"{prefix}{key}"] = {"values": entry} if isinstance(entry, list) else {"value": entry}
        elif {"value", "values", "min", "max"} & set(entry):
            space[f"{prefix}{key}"] = entry
        else:
            space |= _space(entry, f"{prefix}{key}.")
    return space
