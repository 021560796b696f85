"""A search takes over the fits that an earlier search has finished.

A fit's result depends on its own settings, its fold and its data, and not on the other candidates.
"""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from holder.config.identity import changed_sources, migrate
from holder.config.schema import Config
from holder.runs.fits import fits_of
from holder.runs.records import Record, read_record
from holder.support.errors import HolderError

CANDIDATES = "protocol.candidates"


def settings_by_candidate(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """All the settings that each candidate trains with. A run with no search has one."""
    shared = {key: value for key, value in settings.items() if key != CANDIDATES}
    return [migrate(shared | changes) for changes in settings.get(CANDIDATES) or [{}]]


def take_fits(folder: Path, config: Config, others: Iterable[Path]) -> int:
    """Copy into the run's `folder` the finished fits of `others` that it would train too. Gives their count."""
    ours, taken = read_record(folder / "run.json"), 0
    wanted = settings_by_candidate(ours["settings"])
    for other in others:
        if (theirs := _comparable(other, ours, config)) is None:
            continue
        offered = settings_by_candidate(theirs["settings"])
        for name, fit in fits_of(config).items():
            if (settings := wanted[fit.candidate or 0]) not in offered:
                continue
            ending = f"-candidate{offered.index(settings)}" if CANDIDATES in theirs["settings"] else ""
            source, target = other / "fits" / (name.partition("-candidate")[0] + ending), folder / "fits" / name
            if (source / "fit.json").exists() and not target.exists():
                target.parent.mkdir(exist_ok=True)
                with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:  # a fit arrives whole, or not
                    shutil.copytree(source, Path(scratch) / name).rename(target)
                taken += 1
    return taken


def _comparable(other: Path, ours: Record, config: Config) -> Record | None:
    """The identity of another run on the same data and classes. An extended run had another schedule."""
    try:
        theirs = read_record(other / "run.json")
    except HolderError:
        return None
    edited = changed_sources(config, ours["sources"], theirs["sources"], config.python_path)
    return None if edited or theirs["data_hash"] != ours["data_hash"] or "extended_from" in theirs else theirs
