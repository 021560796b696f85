"""The run folder. It needs no torch, so a wrong folder is refused at once.

config.yaml        the resolved settings
run.json           what identifies the experiment
fits/NAME/         last.ckpt (and previous.ckpt) to resume from; model.ckpt, outputs.pt and fit.json once it has ended
metrics.csv        a row for each fit and epoch
curves.png
predictions.csv    each graph's split and held-out prediction; parity.png, roc.png or confusion.png draws them
skipped.csv        the rows of a user's file that are not used, and why
result.json        written last
earlier/N/         what the run held when it was planned for N epochs, if it was extended
earlier/search-*/  what it held before candidates were added to its search
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from holder.config.compose import from_dict
from holder.config.identity import changed_sources, differences, folder_in, folder_name, key_of, settings_of, sources_of
from holder.config.locations import as_yaml, read_yaml
from holder.config.overrides import literal
from holder.config.schema import DEFAULTS, Config
from holder.config.trust import mark_as_own
from holder.runs.fits import fits_of
from holder.runs.records import FORMAT, Record, read_record, read_result, read_versioned
from holder.runs.reuse import CANDIDATES, settings_by_candidate, take_fits
from holder.support.console import say
from holder.support.destinations import check_not_input
from holder.support.errors import HolderError
from holder.support.files import is_locked, locked, write_json, write_text

# What may be in a folder before its run has begun.
_BOOKKEEPING = ("locks", "log.txt", "failure.txt", "config.yaml", "skipped.csv", "wandb")
# What a run that failed before its first checkpoint may have left beside those.
_LEFT_BY_FAILURE = ("fits", "tensorboard")
_EPOCH_KEYS = {"trainer.max_epochs", "schedule.graph_budget"}
_NOT_KEPT = shutil.ignore_patterns("earlier", "locks", "wandb", "tensorboard")
_ANEW = "locks/anew"  # its presence says that the run takes over no fits
RELEASE = 3  # migrations.py says what each did differently
_ELSEWHERE = "Choose another run_dir, or move that folder away."


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()

    @classmethod
    def of(cls, config: Config) -> "RunFolder":
        """The folder of this experiment, whether or not it exists. One that holds anything else is refused."""
        sources = sources_of(config)
        folder = cls(config.run_dir or folder_in(Path("outputs"), config, sources))
        if folder.path.is_file():
            raise HolderError(f"{folder.path} is a file. {_ELSEWHERE}")
        names = [path.name for path in folder.path.glob("[!.]*")]
        if "run.json" in names:
            stored = read_record(folder.path / "run.json")
            changed = {} if folder.grows_to(config) else differences(stored["settings"], settings_of(config))
            changes = [f"{key} is {literal(old)} there and {literal(new)} here" for key, (old, new) in changed.items()]
            if not changes:
                edited = changed_sources(config, sources, stored["sources"], config.python_path)
                changes = [f"the contents of {key} have changed" for key in edited]
            if changes:
                raise HolderError(f"{folder.path} holds a different experiment: {'; '.join(changes[:4])}. {_ELSEWHERE}")
            if "config.yaml" in names:
                folder.config()  # refuses an edited one
        elif not folder._is_unclaimed(names):
            raise HolderError(f"{folder.path} is not empty, and is not a run folder. {_ELSEWHERE}")
        check_not_input(folder.skipped, map(Path, filter(None, (config.dataset.path, config.dataset.test_path))))
        return folder

    def begin(self, config: Config, data_hash: str) -> list[str]:
        """Create the folder, or check that it was begun on the same data and extend it if need be. Gives notes."""
        try:
            lock = locked(self.path / "locks" / "folder")
        except OSError as error:
            raise HolderError(f"Cannot create {self.path}: {error.strerror}. Choose another run_dir.") from None
        with lock:
            RunFolder.of(config)  # another process may have begun here meanwhile
            begun = (self.path / "run.json").exists()
            if begun and self.identity()["data_hash"] != data_hash:
                raise HolderError(f"{self.path} was begun on other data than the cache holds now. {_ELSEWHERE}")
            if has_grown := self._adds_candidates(config):
                self._widen_search(config)
            start = self._start_for(config)
            notes = self._change_epochs(start, config) if start else []
            if not begun or not (self.path / "config.yaml").exists():
                write_text(self.path / "config.yaml", as_yaml(asdict(config)))
            if not begun:
                identity = {"settings": settings_of(config), "sources": sources_of(config), "data_hash": data_hash}
                release = 1 if config.dataset.first_reader else RELEASE
                write_json(self.path / "run.json", {"format": FORMAT, **identity, "reader": release})
            if config.protocol.candidates and (has_grown or not begun):
                self._take_fits(config)
        for fit in fits_of(config).values():
            if fit.fold == 0:  # a search's candidates may name other classes and options
                mark_as_own(fit.config(config))
        return notes

    def grows_to(self, config: Config) -> bool:
        """Whether `config` is this folder's experiment with other epochs or more candidates, which it can go on to."""
        return self._start_for(config) is not None or self._adds_candidates(config)

    def train_anew(self) -> None:
        """Have the run that begins here train every fit, though a run beside it may have the same."""
        write_text(self.path / _ANEW, "")

    def _adds_candidates(self, config: Config) -> bool:
        if not (self.path / "run.json").exists() or self._changes(config) != {CANDIDATES}:
            return False
        then, now = (settings_by_candidate(each) for each in (self.identity()["settings"], settings_of(config)))
        return bool(config.protocol.candidates) and all(candidate in now for candidate in then)

    def _widen_search(self, config: Config) -> None:
        """Keep what the folder holds in earlier/, and make it the empty folder of the larger search."""
        if self._has_busy_fit():
            raise HolderError(f"Another process is training in {self.path}. Add candidates when that has ended.")
        identity = self.identity()
        earlier = self.path / "earlier" / f"search-{key_of(identity['settings'], {})}"
        shutil.copytree(self.path, earlier, ignore=_NOT_KEPT, dirs_exist_ok=True)
        for name in ("result.json", "config.yaml"):
            (self.path / name).unlink(missing_ok=True)
        if (self.path / "fits").exists():
            with tempfile.TemporaryDirectory(prefix=".", dir=self.path) as scratch:  # no half of a fit is left
                (self.path / "fits").rename(Path(scratch) / "fits")
        identity.pop("extended_from", None)
        identity["sources"] = sources_of(config) | identity["sources"]  # a new candidate may name a class
        write_json(self.path / "run.json", identity | {"settings": settings_of(config)})
        say(f"What the folder held is kept in {earlier}.")

    def _take_fits(self, config: Config) -> None:
        """From earlier/ and, where holder named the folder, from the runs of this model and data beside it."""
        others, own_name = sorted(self.path.glob("earlier/search-*")), folder_name(config, self.identity()["sources"])
        if self.path.name == own_name and not (self.path / _ANEW).exists():
            others += sorted(self.path.parent.glob(f"{own_name.rpartition('-')[0]}-*"))
        if taken := take_fits(self.path, config, others):
            say(f"{taken} of the {len(fits_of(config))} fits are kept from an earlier search.")

    def _start_for(self, config: Config) -> "RunFolder | None":
        """What a run with other epochs goes on from: this folder, or one of earlier/.

        An extension that has not ended may be a mistake, so it does not bar the way back to fewer epochs.
        """
        if not (self.path / "run.json").exists() or not self._changes(config):
            return None
        if not self._is_shorter(config) and (self.path / "result.json").exists():
            return None
        kept = (RunFolder(path.parent) for path in self.path.glob("earlier/*/run.json"))
        states = [self, *sorted(kept, key=RunFolder._planned_epochs, reverse=True)]
        same = [state for state in states if not state._changes(config)]
        return next(iter(same or [state for state in states if state._is_shorter(config)]), None)

    def _changes(self, config: Config) -> set[str]:
        return set(differences(self.identity()["settings"], settings_of(config)))

    def _is_shorter(self, config: Config) -> bool:
        """Whether `config` is this experiment with more epochs."""
        if not self._changes(config) <= _EPOCH_KEYS or config.schedule.graph_budget is not None:
            return False
        return config.trainer.max_epochs > self._planned_epochs()

    @contextmanager
    def released_on_failure(self) -> Iterator[None]:
        """If the block fails before anything was trained, give up the folder for a corrected command."""
        try:
            yield
        except Exception:
            with locked(self.path / "locks" / "folder"):
                if not self._has_progress() and not self._has_busy_fit():
                    (self.path / "config.yaml").unlink(missing_ok=True)
                    (self.path / "run.json").unlink(missing_ok=True)
            raise

    def _has_progress(self) -> bool:
        return any(any(self.path.glob(pattern)) for pattern in ("result.json", "fits/*/*.ckpt", "fits/*/fit.json"))

    def _has_busy_fit(self) -> bool:
        """Whether another process trains one of the fits."""
        return any(map(is_locked, (self.path / "locks").glob("*.lock")))

    def _is_unclaimed(self, names: list[str]) -> bool:
        if "locks" not in names:
            return {*names} <= {*_BOOKKEEPING} - {"config.yaml"}
        return {*names} <= {*_BOOKKEEPING, *_LEFT_BY_FAILURE} and not self._has_progress()

    def _planned_epochs(self) -> int:
        """trainer.max_epochs or, for a finished run on which schedule.graph_budget acted, the epochs that it ran."""
        settings, result = DEFAULTS | self.identity()["settings"], self.result()
        if settings["schedule.graph_budget"] is None or result is None or not all(map(self.is_done, result["fits"])):
            return int(settings["trainer.max_epochs"])
        return max(len(self.summary(name)["history"]) for name in result["fits"])

    def _change_epochs(self, start: "RunFolder", config: Config) -> list[str]:
        """Keep what the folder holds in earlier/, and go on from `start`. Gives notes."""
        if self._has_busy_fit():
            raise HolderError(f"Another process is training in {self.path}. Extend the run when that has ended.")
        if extends := start._changes(config):
            start._check_extendable()
        earlier = self.path / "earlier" / str(self._planned_epochs())
        shutil.copytree(self.path, earlier, ignore=_NOT_KEPT, dirs_exist_ok=True)
        notes = [] if start is self else [self._restore(start)]
        notes += [self._extend(config)] if extends else []
        return [*notes, f"What the folder held is kept in {earlier}."]

    def _check_extendable(self) -> None:
        from holder.runs.checkpoints import LAST, load_checkpoint  # it loads torch

        for summary in self.path.glob("fits/*/fit.json"):
            try:
                load_checkpoint(summary.with_name(LAST))
            except HolderError as error:
                raise HolderError(f"The run cannot be extended. {error}") from None

    def _restore(self, earlier: "RunFolder") -> str:
        """run.json goes first and comes last, so that a folder that was left halfway is not taken for a run."""
        for name in ("run.json", "result.json"):
            (self.path / name).unlink(missing_ok=True)
        if (self.path / "fits").exists():
            shutil.rmtree(self.path / "fits")
        shutil.copytree(earlier.path, self.path, ignore=shutil.ignore_patterns("run.json"), dirs_exist_ok=True)
        write_json(self.path / "run.json", read_versioned(earlier.path / "run.json"))
        return f"Returning to the run of {earlier._planned_epochs()} epochs."

    def _extend(self, config: Config) -> str:
        """Make this the folder of the longer run. The old result goes before the new identity is written."""
        epochs, identity = self._planned_epochs(), self.identity()
        for path in (self.path / "result.json", *self.path.glob("fits/*/fit.json"), self.path / "config.yaml"):
            path.unlink(missing_ok=True)
        extended_from = [*identity.get("extended_from", []), epochs]
        write_json(self.path / "run.json", identity | {"settings": settings_of(config), "extended_from": extended_from})
        return f"Extending the run from {epochs} to {config.trainer.max_epochs} epochs."

    def release(self) -> int | None:
        """The release whose rules the run began under, and keeps. None if it has not begun."""
        return int(self.identity().get("reader", 1)) if (self.path / "run.json").exists() else None

    def identity(self) -> Record:
        return read_record(self.path / "run.json")

    def config(self) -> Config:
        """The stored settings. An edit of config.yaml that would have changed the result is refused."""
        if not (self.path / "run.json").is_file():
            raise HolderError(f"{self.path} is not a run folder: it has no run.json. Give the run_dir of a run.")
        path = self.path / "config.yaml"
        way_out = "Restore it, or remove it and repeat the run's command, which writes it again."
        if not path.exists():
            raise HolderError(f"{path} is missing. Restore it, or repeat the run's command, which writes it again.")
        try:
            config = from_dict(read_yaml(path, stored=True))
        except HolderError as error:
            raise HolderError(f"Cannot use {path}. {error} {way_out}") from None
        if changed := differences(self.identity()["settings"], settings_of(config)):
            edits = [f"{key} was {literal(old)} and is now {literal(new)}" for key, (old, new) in changed.items()]
            raise HolderError(f"{path} was edited after the run began: {'; '.join(edits[:4])}. {way_out}")
        return config

    def result(self) -> Record | None:
        path = self.path / "result.json"
        return read_result(path) if path.exists() else None

    @property
    def skipped(self) -> Path:
        return self.path / "skipped.csv"

    def fit_dir(self, name: str) -> Path:
        return self.path / "fits" / name

    def summary(self, name: str) -> dict[str, Any]:
        return read_versioned(self.fit_dir(name) / "fit.json")

    def is_done(self, name: str) -> bool:
        return (self.fit_dir(name) / "fit.json").exists()
