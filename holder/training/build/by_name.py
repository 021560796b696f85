"""From what a user types, a name or a file, to a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from holder.config.compose import compose
from holder.config.groups import names_code
from holder.config.locations import options, user_folders
from holder.config.overrides import literal
from holder.config.schema import Config
from holder.config.user_classes import short_name
from holder.data.dataset import GraphDataset
from holder.data.describe import describe
from holder.data.repeats import KEEP_HINT
from holder.data.schema import Task
from holder.data.user.dataset import IGNORE_POS_HINT, UserGraphs, read_graphs
from holder.data.user.readers.rows import read_rows
from holder.data.user.readers.source import Row
from holder.support.errors import HolderError
from holder.training.build.datasets import load_data

LISTED_ROWS = 30
_NEED_MORE = ("file", "ogb", "tu")  # configs that name no dataset by themselves


def description(name_or_file: str, overrides: Sequence[str] = ()) -> list[tuple[str, str]]:
    """What `holder data` prints. A file's labels are described if `overrides` name them, or if it marks them itself."""
    config, path = named_config(name_or_file, overrides), Path(name_or_file).expanduser()
    if config is not None:
        return _labelled_description(config)
    config = compose(["dataset=file", f"dataset.path={literal(path)}", *overrides])
    if config.dataset.targets:
        return _labelled_description(config)
    task = "not read; add dataset.targets=[…] to see it"
    try:
        if read_rows(path, smiles_column=config.dataset.smiles_column, labelled=True).targets:
            return _labelled_description(config)
    except HolderError as error:  # graphs that cannot be trained on may still be there to be predicted
        task = f"none, since training would stop: {error}"
    found = read_graphs(path, smiles_column=config.dataset.smiles_column, max_unreadable=1)
    rows = [(label, task if label == "Task" else text) for label, text in describe(unlabelled(path, found))]
    return rows + _file_rows(found.columns, found.rows)


def _labelled_description(config: Config) -> list[tuple[str, str]]:
    try:
        data = load_data(config)
    except HolderError as error:
        if IGNORE_POS_HINT in str(error):
            lenient = replace(config.dataset, node_features=[], repeats="keep")
        elif KEEP_HINT in str(error) and config.dataset.repeats == "group":
            lenient = replace(config.dataset, repeats="keep")
        else:
            raise
        rows = _labelled_description(replace(config, dataset=lenient))
        return [*rows, ("Training would stop", str(error))]
    return describe(data.dataset) + (_file_rows(data.user.columns, data.user.skipped) if data.user else [])


def unlabelled(path: Path, found: UserGraphs) -> GraphDataset:
    """A file's graphs as a dataset with no targets."""
    task, features = Task("regression", "mae", ()), (found.spec.node_features, found.spec.edge_features)
    return GraphDataset(path.resolve().name, found.store.with_columns(y=None), task, *features, notes=found.notes)


def _file_rows(columns: Sequence[str], rows: Sequence[Row]) -> list[tuple[str, str]]:
    unused = [(f"Not used: {row.counted} {row.line}", row.reason) for row in rows if row.reason]
    more = [("Not used", f"{len(unused) - LISTED_ROWS:,} more rows")] * (len(unused) > LISTED_ROWS)
    return [("Columns", ", ".join(columns)), *unused[:LISTED_ROWS], *more]


def named_config(name_or_file: str | Path, overrides: Sequence[str] = ()) -> Config | None:
    """The default config of the dataset of this name, or None if it is a file or folder."""
    name, path = str(name_or_file), Path(name_or_file).expanduser()
    configs = [config for config in options("dataset", user_folders()) if config not in _NEED_MORE]
    is_class = names_code(name) and (":" in name or short_name(name)[0].isupper())  # graphs.dat is a missing file
    if isinstance(name_or_file, str) and (name in configs or is_class):
        return compose([f"dataset={name}", *overrides])
    if path.exists():
        return None
    if isinstance(name_or_file, Path) or path.suffix or path.name != name or name in _NEED_MORE:
        raise HolderError(
            f"There is no file {name}. Give a path, the name of a TU or OGB dataset, or one of: {', '.join(configs)}."
        )
    if name.lower().replace("-", "_") in configs:
        return compose([f"dataset={name.lower().replace('-', '_')}", *overrides])
    source = "ogb" if name.lower().startswith("ogb") else "tu"
    return compose([f"dataset={source}", f"dataset.name={literal(name)}", *overrides])
