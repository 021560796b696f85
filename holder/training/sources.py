"""From what a user types, a name or a file, to a dataset."""

from dataclasses import replace
from pathlib import Path

from holder.config.compose import compose
from holder.config.locations import options, user_folders
from holder.config.overrides import literal
from holder.config.schema import Config
from holder.data.dataset import GraphDataset
from holder.data.inputs import InputSpec
from holder.data.schema import Task
from holder.data.user import read_graphs
from holder.support.errors import HolderError
from holder.training.datasets import load_data

UNLABELLED = Task("regression", "mae", ())  # the task of a file whose labels were not read
_NEED_MORE = ("file", "ogb", "tu")  # configs that name no dataset by themselves


def open_dataset(
    name_or_file: str | Path, *, like: InputSpec | None = None, smiles_column: str | None = None
) -> GraphDataset:
    """A dataset by the name of its config, by its name in TU or OGB, or from a user's file or folder.

    A file's labels are not read, and its graphs are encoded as for the model whose `blueprint.inputs` is `like`.
    """
    config = named_config(name_or_file)
    if config is not None:
        return load_data(config).dataset
    path = Path(name_or_file).expanduser()
    found = read_graphs(path, smiles_column=smiles_column, like=like)
    features = found.spec.node_features, found.spec.edge_features
    return GraphDataset(path.resolve().name, replace(found.store, y=None), UNLABELLED, *features, notes=found.notes)


def named_config(name_or_file: str | Path) -> Config | None:
    """The default config of the dataset of this name, or None if it is a file or folder."""
    name, path = str(name_or_file), Path(name_or_file).expanduser()
    configs = [config for config in options("dataset", user_folders()) if config not in _NEED_MORE]
    if isinstance(name_or_file, str) and name in configs:
        return compose([f"dataset={name}"])
    if path.exists():
        return None
    if isinstance(name_or_file, Path) or path.suffix or path.name != name or name in _NEED_MORE:
        raise HolderError(
            f"There is no file {name}. Give a path, the name of a TU or OGB dataset, or one of: {', '.join(configs)}."
        )
    if name.lower().replace("-", "_") in configs:
        return compose([f"dataset={name.lower().replace('-', '_')}"])
    source = "ogb" if name.lower().startswith("ogb") else "tu"
    return compose([f"dataset={source}", f"dataset.name={literal(name)}"])
