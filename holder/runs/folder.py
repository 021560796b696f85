"""The run folder. It needs no torch, so a wrong folder is refused at once.

config.yaml        the resolved settings
run.json           what identifies the experiment
fits/NAME/         last.ckpt (and previous.ckpt) to resume from; model.ckpt, outputs.pt and fit.json once it has ended
metrics.csv        a row for each fit and epoch
curves.png
predictions.csv    each graph's split and held-out prediction; parity.png, roc.png or confusion.png draws them
skipped.csv        the rows of a user's file that are not used, and why
result.json        written last
"""

from dataclasses import asdict
from pathlib import Path

from holder.config.compose import from_dict
from holder.config.identity import differences, folder_name, settings_of, sources_of
from holder.config.locations import as_yaml, read_yaml
from holder.config.overrides import literal
from holder.config.schema import Config
from holder.runs.records import FORMAT, Record, read_record, read_result
from holder.support.destinations import check_not_input
from holder.support.errors import HolderError
from holder.support.files import locked, write_json, write_text

# What may be in a folder before its run has begun.
_BOOKKEEPING = ("locks", "log.txt", "failure.txt", "config.yaml", "skipped.csv", "wandb")
_ELSEWHERE = "Choose another run_dir, or move that folder away."


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()

    @classmethod
    def of(cls, config: Config) -> "RunFolder":
        """The folder of this experiment, whether or not it exists. One that holds anything else is refused."""
        sources = sources_of(config)
        folder = cls(config.run_dir or Path("outputs") / folder_name(config, sources))
        if folder.path.is_file():
            raise HolderError(f"{folder.path} is a file. {_ELSEWHERE}")
        names = [path.name for path in folder.path.glob("[!.]*")]
        if "run.json" in names:
            stored = read_record(folder.path / "run.json")
            changed = differences(stored["settings"], settings_of(config)).items()
            changes = [f"{key} is {literal(old)} there and {literal(new)} here" for key, (old, new) in changed]
            changes = changes or [
                f"the contents of {key} have changed" for key in differences(stored["sources"], sources)
            ]
            if changes:
                raise HolderError(f"{folder.path} holds a different experiment: {'; '.join(changes[:4])}. {_ELSEWHERE}")
            if "config.yaml" in names:
                folder.config()  # refuses an edited one
        elif {*names} - {*_BOOKKEEPING} or ("config.yaml" in names and "locks" not in names):
            raise HolderError(f"{folder.path} is not empty, and is not a run folder. {_ELSEWHERE}")
        check_not_input(folder.skipped, map(Path, filter(None, (config.dataset.path, config.dataset.test_path))))
        return folder

    def begin(self, config: Config, data_hash: str) -> None:
        """Create the folder, or check that it was begun on the same data."""
        try:
            lock = locked(self.path / "locks" / "folder")
        except OSError as error:
            raise HolderError(f"Cannot create {self.path}: {error.strerror}. Choose another run_dir.") from None
        with lock:
            RunFolder.of(config)  # another process may have begun here meanwhile
            begun = (self.path / "run.json").exists()
            if begun and self.identity()["data_hash"] != data_hash:
                raise HolderError(f"{self.path} was begun on other data than the cache holds now. {_ELSEWHERE}")
            if not begun or not (self.path / "config.yaml").exists():
                write_text(self.path / "config.yaml", as_yaml(asdict(config)))
            if not begun:
                identity = {"settings": settings_of(config), "sources": sources_of(config), "data_hash": data_hash}
                write_json(self.path / "run.json", {"format": FORMAT, **identity})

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

    def is_done(self, name: str) -> bool:
        return (self.fit_dir(name) / "fit.json").exists()
