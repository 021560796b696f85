"""A study's folder: its records, its trials' working folders, and the overrides that each cell last ran with.

records/NAME.json   one small file a finished trial; all that is needed to draw the result again
trials/NAME/        a run folder, or a measurement's scratch space
study.json          each cell's overrides, and the hashes of the files and classes that it last ran with
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from holder.config.identity import equivalents, key_of
from holder.runs.folder import RunFolder
from holder.runs.records import FORMAT, Record, read_result, read_versioned
from holder.studies.run.sources import roots_of
from holder.studies.spec.trials import Trial
from holder.support.destinations import STUDY_FILES, check_not_stored
from holder.support.errors import HolderError
from holder.support.files import is_locked, locked, write_json

FAILURE = "failure.txt"
_PARTS = ("records", "trials")
# A study would overwrite these, or mix its files with a run's.
_WRITTEN = ("run.json", *STUDY_FILES, *(f"paper/{name}" for name in STUDY_FILES))


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        if self.path.is_file():
            raise HolderError(f"{path} is a file. Give a folder.")

    def trial_dir(self, trial: Trial) -> Path:
        return self.path / "trials" / trial.name

    def record_path(self, trial: Trial) -> Path:
        return self.path / "records" / f"{trial.name}.json"

    def as_stored(self, trial: Trial, roots: Sequence[str]) -> Trial:
        """The trial, under the equivalent sources that it was finished or begun with here, if it was."""
        if not trial.sources:
            return trial
        same = [
            replace(trial, sources=each) for each in equivalents(trial.config, trial.sources, roots_of(trial, roots))
        ]
        return next((each for part in _PARTS for each in same if any(self.path.glob(f"{part}/*-{each.key}*"))), trial)

    def records(self) -> dict[str, Record]:
        """Every record, by the key of its trial."""
        return {key: record for key, (_, record) in self._files().items()}

    def state(self, trial: Trial) -> str:
        """Of a trial with no record: "running", "failed" or "left"."""
        folder = self.trial_dir(trial)
        if any(map(is_locked, folder.glob("locks/*.lock"))):
            return "running"
        return "failed" if (folder / FAILURE).exists() else "left"

    def set_aside(self, trials: Sequence[Trial]) -> None:
        """Move the trials' records and folders into previous/, so that they run again and nothing is lost."""
        files = self._files()
        for trial in trials:
            if self.state(trial) == "running":
                raise HolderError(f"The trial {trial.name} is running. Let it end, or stop it, before it runs again.")
        for trial in trials:
            paths = [self.trial_dir(trial), *files.pop(trial.key, ())[:1]]
            places = (self.path / "previous" / f"{trial.name}-{number}" for number in itertools.count(1))
            place = next(place for place in places if not place.exists())
            for path in filter(Path.exists, paths):
                place.mkdir(parents=True, exist_ok=True)
                path.rename(place / path.name)
            if trial.config and trial.config.protocol.candidates:
                RunFolder(self.trial_dir(trial)).train_anew()

    def choices(self, study: str) -> dict[str, dict[str, Any]]:
        """For each cell that was asked for here, the `overrides` and `quick` of the last time."""
        file = self.path / "study.json"
        taken = [name for name in _WRITTEN if (self.path / name).exists()]
        if taken and not file.exists():
            raise HolderError(f"{self.path} holds a {taken[0]}, and is no study's folder. Choose another folder.")
        if not file.exists():
            check_not_stored(file)
            return {}
        stored = read_versioned(file)
        if stored["study"] != study:
            raise HolderError(f"{self.path} holds the study {stored['study']!r}, not {study!r}. Choose another folder.")
        return dict(stored["cells"])

    def remember(self, study: str, choices: dict[str, dict[str, Any]]) -> None:
        with locked(self.path / ".lock"):
            cells = self.choices(study) | choices
            write_json(self.path / "study.json", {"format": FORMAT, "study": study, "cells": cells})

    def take(self, study: str, other: "StudyFolder", keys: Iterable[str] | None = None) -> int:
        """Copy another folder's records (or those with these keys), and return how many were new here."""
        theirs, ours = other._files(), self._files()
        if not theirs and keys is None:
            raise HolderError(f"{other.path} has no records. Give a folder that `holder reproduce` wrote or exported.")
        wanted = [key for key in (theirs if keys is None else keys) if key in theirs]
        self._check_committed(theirs[key] for key in wanted if key not in ours or ours[key][1] != theirs[key][1])
        self.remember(study, other.choices(study) | self.choices(study))
        for key in wanted:
            path, record = theirs[key]
            if key not in ours:
                write_json(self.path / "records" / path.name, record)
            elif keys is not None:  # an export brings its target up to date
                write_json(ours[key][0], record)
            elif ours[key][1].get("data_hash") != record.get("data_hash"):
                raise HolderError(f"{path} was made from other data than {ours[key][0]}. Remove the wrong one.")
        return sum(key not in ours for key in wanted)

    def _check_committed(self, new: Iterable[tuple[Path, Record]]) -> None:
        """docs/results takes only records that a commit can make again."""
        edited = [path for path, record in new if "-edited" in str(record["commit"])]
        if edited and ("docs", "results") in itertools.pairwise(self.path.resolve().parts):
            raise HolderError(
                f"{edited[0]} comes from a working tree with uncommitted edits, so nothing was copied to docs/results. "
                f"Commit them, and run such trials again with --rerun. There are {len(edited)}."
            )

    def _files(self) -> dict[str, tuple[Path, Record]]:
        records = {path: read_result(path) for path in sorted(self.path.glob("records/[!.]*.json"))}
        return {key_of(record["settings"], record["sources"]): (path, record) for path, record in records.items()}
