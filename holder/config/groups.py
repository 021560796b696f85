"""Choices in config groups that are not files of ours: import paths, and the user's experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore

from holder.config.locations import CONFIGS, options, read_yaml
from holder.config.overrides import flatten, parse
from holder.config.user_classes import is_import_path, short_name
from holder.support.errors import HolderError, check_choice

_HINTS = {
    "dataset": " A file is dataset=file dataset.path=FILE, any TU set dataset=tu dataset.name=NAME, and your own "
    "class dataset=module.Class.",
    "model": " Your own is model=module.Class, or for a convolution model=mpnn model.layer=module.Class.",
    "aggregation": " An import path, such as torch_geometric.nn.aggr.SoftmaxAggregation, works too.",
}
_FILE_ENDINGS = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".smi", ".sdf", ".json", ".jsonl", ".pt", ".g6"),
    *(".gz", ".zip", ".py", ".yaml", ".ckpt"),
)


def check_group_choice(group: str, choice: Any, folders: Sequence[Path]) -> None:
    """Refuse an unknown choice. An import path is made known to Hydra, as if it had a file."""
    if choice is None and group not in ("dataset", "model"):
        return
    files = options(group, folders)
    if group in _HINTS and choice not in files and names_code(str(choice)):
        ConfigStore.instance().store(group=group, name=choice, node=_as_file(group, choice), package="_global_")
        return
    if group == "experiment" and not files:
        raise HolderError(f"There is no experiment/{choice}.yaml here, in configs/, or in a --config-dir. Write it.")
    try:
        check_choice(group, choice, files)
    except HolderError as error:
        raise HolderError(f"{error}{_HINTS.get(group, '')}") from None
    if group == "experiment":
        for inner, picked in _picks(files[choice]).items():
            if is_import_path(str(picked)):
                check_group_choice(inner, picked, folders)


def with_experiments(overrides: Sequence[str], folders: list[Path]) -> list[Path]:
    """The config folders. If an experiment is asked for and they have none, ./experiment or ./configs/experiment."""
    if options("experiment", folders) or not any(word.lstrip("+-").startswith("experiment=") for word in overrides):
        return folders
    near = [folder for folder in (Path.cwd(), Path.cwd() / "configs") if (folder / "experiment").is_dir()]
    return [*folders, *(folder for folder in near[:1] if folder != CONFIGS)]


def experiment_keys(arguments: Sequence[str], folders: Sequence[Path]) -> set[str]:
    """The keys and groups that the chosen experiment's file sets. They count as typed by the user."""
    names = [parse(argument)[1] for argument in arguments if argument.lstrip("+").startswith("experiment=")]
    if not names or names[-1] is None:
        return set()
    path = options("experiment", folders)[names[-1]]
    return {*dict(flatten(read_yaml(path))), *_picks(path)}


def names_code(choice: str) -> bool:
    """Whether it is an import path and no file's name: mine.csv has that form too."""
    path = Path(choice)
    return is_import_path(choice) and not path.exists() and path.suffix.lower() not in _FILE_ENDINGS


def _picks(path: Path) -> dict[str, Any]:
    """The choices in a file's defaults list, by group."""
    entries = [entry for entry in read_yaml(path).get("defaults", []) if isinstance(entry, dict)]
    return {key.rpartition("/")[2]: choice for entry in entries for key, choice in entry.items()}


def _as_file(group: str, path: str) -> dict[str, Any]:
    if group == "aggregation":
        return {"defaults": ["_reset", "_self_"], "aggregation": {"name": path}}
    if group == "dataset":
        return {"defaults": ["file", "_self_"], "dataset": {"source": path}}
    return {"model": {"name": short_name(path), "network": path}}
