"""Run folders and studies that an earlier release began go on under that release's defaults.

A release is a number in run.json (as `reader`) and in each cell of study.json:

1   a user's molecules have OGB's chirality, and bounds among the labels are kept
2   before the defaults in `earlier_defaults` changed, and with the readers of `earlier_reading`
3   today's
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from holder.config.compose import updated
from holder.config.identity import folder_in, settings_of, sources_of
from holder.config.overrides import to_overrides
from holder.config.schema import DEFAULTS, Config
from holder.runs.folder import RELEASE, RunFolder
from holder.support.console import say

# Earlier releases lack these, and did what the schema's defaults do.
_NEW_KEYS = (
    *("dataset.repeats", "dataset.scale_features", "dataset.mask_unseen"),
    *("protocol.exclude_seen", "schedule.from_zero", "model.sum_norm"),
)


def earlier_defaults(config: Config, overrides: Collection[str]) -> dict[str, Any]:
    """The earlier value of each changed default that reaches `config`, but for the keys that `overrides` set."""
    given = {override.partition("=")[0].lstrip("+~") for override in overrides}
    dataset, earlier = config.dataset, {key: DEFAULTS[key] for key in settings_of(config) if key in _NEW_KEYS}
    if dataset.name is not None and dataset.chirality == "cip":
        earlier["dataset.chirality"] = None
    if dataset.source == "tu" and config.protocol.name == "nested" and "protocol" not in given:
        earlier["protocol.name"] = "xu"
    return {key: value for key, value in earlier.items() if key not in given}


def earlier_reading(config: Config, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a source that give it the graphs that it had then. Only earlier configs lack `repeats`."""
    if config.dataset.repeats is not None or not config.dataset.is_own:
        return {}
    if config.dataset.source != "file":
        return {"train_flag": False}
    return {"chirality": "first_cip"} if options["chirality"] == "cip" else {}


def selections(earlier: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """All of `earlier`, and then fewer, down to none: a user's own config file may have set some of these keys."""
    for count in range(len(earlier), -1, -1):
        yield from map(dict, combinations(earlier.items(), count))


def as_begun(config: Config, overrides: Collection[str], parent: Path = Path("outputs")) -> Config:
    """The config of the run that an earlier release began for this command, if there is one, and else `config`.

    A run with no `run_dir` is looked for in `parent`, under the name that it had then.
    """
    earlier = earlier_defaults(config, overrides)
    if not earlier or config.trainer.fast_dev_run:
        return config
    sources = sources_of(config)
    if config.run_dir is None and (folder_in(parent, config, sources) / "run.json").exists():
        return config
    for changes in filter(None, selections(earlier)):
        then = updated(config, changes)
        folder = RunFolder(config.run_dir or folder_in(parent, then, sources))
        if (folder.release() or RELEASE) < RELEASE:
            stored = DEFAULTS | folder.identity()["settings"]
            if all(stored[key] == value for key, value in changes.items()):
                say(describe_earlier(folder.path, changes, "run_dir"))
                return replace(then, run_dir=str(folder.path))
    return config


def release_of(choice: Mapping[str, Any]) -> int:
    """The release that first ran a cell of study.json."""
    return int(choice.get("release", 2 if "on_gpu" in choice else 1))


def describe_earlier(folder: Path, changes: Mapping[str, Any], place: str) -> str:
    return (
        f"{folder} began under earlier defaults, and keeps them: {' '.join(to_overrides(changes))}. CHANGELOG.md says"
        f" what was wrong with them. For today's defaults, give a new {place}."
    )
