"""From a config to its dataset, and to the parts of it that a fold uses."""

import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor

from holder.config.compose import from_dict
from holder.config.identity import sources_of
from holder.config.registry import SOURCES, TASKS, USER_SOURCE
from holder.config.schema import Config, EncodingConfig
from holder.config.user_classes import import_object, is_import_path
from holder.data.dataset import GraphDataset
from holder.runs.folder import RunFolder
from holder.runs.migrations import earlier_reading
from holder.runs.protocols import protocol_of
from holder.support.errors import HolderError
from holder.support.workers import SendProgress
from holder.training.tasks.base import objective_class, objective_of

if TYPE_CHECKING:
    from holder.data.user.dataset import UserData
    from holder.data.user.inputs import InputSpec


@dataclass(frozen=True)
class LoadedData:
    dataset: GraphDataset
    hash: str
    user: "UserData | None" = None  # the rows behind the graphs, for a user's own data

    @property
    def inputs(self) -> "InputSpec":
        """How these graphs were read."""
        from holder.data.user.inputs import InputSpec

        features = self.dataset.node_features, self.dataset.edge_features
        return self.user.spec if self.user else InputSpec.of_features(*features)


def load_data(config: Config, skipped: Path | None = None) -> LoadedData:
    """The dataset with its positional encoding. A process keeps the last two that it loaded.

    The rows of a user's file that cannot be used are listed in the file `skipped`.
    """
    if config.dataset.source == "memory":
        raise HolderError("This run's graphs were handed to holder.fit, and are not stored. Give them again.")
    options = source_options(config)
    if config.dataset.source == "file":
        options["report"] = skipped and str(skipped)
        if config.dataset.first_reader or (config.run_dir and RunFolder(config.run_dir).release() == 1):
            options = {"chirality": "ogb", "mixed_values": "keep"} | options
        options.setdefault("chirality", "ogb" if config.dataset.name else "cip")
    options |= earlier_reading(config, options)
    # The hashes of files and classes make an edited one load again.
    key = json.dumps([options, asdict(config.encoding), config.python_path, _data_sources(config)])
    return with_task(config, _in_scaffolds(config, _load(config.dataset.source, key)))


def source_options(config: Config) -> dict[str, Any]:
    """The arguments of the function that loads the config's source."""
    dataset, source = config.dataset, SOURCES.get(config.dataset.source, USER_SOURCE)
    options = {source.renamed.get(key, key): getattr(dataset, key) for key in source.keys}
    if dataset.is_own:  # these are split as they are read; folds are drawn later, by the protocol
        protocol = protocol_of(config)
        options |= {"fractions": config.protocol.fractions, "seed": protocol.split_seed}
        options["split"] = "none" if protocol.draws_folds else dataset.split
        release = RunFolder(config.run_dir).release() if config.run_dir else None
        options["as_released"] = dataset.first_reader or release in (1, 2) or None
        if is_import_path(config.model.network or config.model.layer) and not options["as_released"]:
            from holder.training.build.extras import wanted_extras  # it loads PyG

            options["extras"] = wanted_extras(config) or None
    if _names_objective(config):
        options["task"] = objective_class(str(dataset.task), config.python_path).kind
    return {key: value for key, value in options.items() if value is not None}


def with_task(config: Config, data: LoadedData) -> LoadedData:
    """The data with the config's metric, and with the class of `dataset.task` if that does more than read labels."""
    task, name = data.dataset.task, str(config.dataset.task)
    if _names_objective(config):
        task = replace(task, objective=name, metric=objective_class(name, config.python_path).metric or task.metric)
    if config.metric not in (None, task.metric):
        if config.metric not in (choices := objective_of(task).choices()):
            way_out = f"Choose from {', '.join(choices or [task.metric])}"
            way_out += ", or set dataset.task if the labels were misread" if config.dataset.is_own else ""
            raise HolderError(f"metric={config.metric} does not suit this {task.kind} task. {way_out}.")
        task = replace(task, metric=config.metric)
    return replace(data, dataset=replace(data.dataset, task=task))


def encoded_data(data: LoadedData, encoding: EncodingConfig) -> LoadedData:
    if encoding.kind is None:
        return data
    from holder.data.encodings import with_encoding

    return replace(data, dataset=with_encoding(data.dataset, encoding.kind, encoding.size))


def prepare(config: dict[str, Any], report: SendProgress) -> str:
    """A worker's job: put a config's data into the cache, and give their hash."""
    return load_data(from_dict(config)).hash


def parts_of(config: Config, dataset: GraphDataset, fold: int) -> dict[str, Tensor]:
    """The graphs of "train", "val" and, if the protocol has one, "test"."""
    return protocol_of(config).parts(dataset, fold)


def _names_objective(config: Config) -> bool:
    name = config.dataset.task
    return name not in (None, "classification") and (name not in TASKS or TASKS[name].load().kind != name)


def _data_sources(config: Config) -> list[str | None]:
    sources = sources_of(config)
    return [sources.get(key) for key in ("dataset.path", "dataset.test_path", config.dataset.source)]


def _in_scaffolds(config: Config, data: LoadedData) -> LoadedData:
    """For folds by scaffold: the data with each scaffold as one unit."""
    if config.dataset.split != "scaffold" or not protocol_of(config).has_folds:
        return data
    if data.user is None or data.user.scaffolds is None:
        raise HolderError(
            f"Scaffold folds need SMILES or SDF, and {data.dataset.name} has neither. Use dataset.split=kfold."
        )
    return replace(data, dataset=replace(data.dataset, units=data.user.scaffolds))


@lru_cache(maxsize=2)
def _load(source: str, key: str) -> LoadedData:
    options, encoding, roots, (*_, source_hash) = json.loads(key)
    if source == "file":
        loaded = _load_file(**options)
    elif source in SOURCES:
        loaded = SOURCES[source].load()(**options)
    else:
        make, arguments = import_object(source, roots), options.pop("options")
        loaded = USER_SOURCE.load()(make, arguments, version=source_hash or "", **options)
    dataset, user = (loaded, None) if isinstance(loaded, GraphDataset) else (loaded.dataset, loaded)
    suffix = dataset.store.extras_suffix() if dataset.extras else ""
    return encoded_data(LoadedData(dataset, dataset.store.digest()[:16] + suffix, user), EncodingConfig(**encoding))


def _load_file(name: str | None = None, report: str | None = None, **options: Any) -> "UserData":
    """A user's file, or the MoleculeNet table `name`, which is read like one."""
    from holder.data.user.moleculenet import fetch_table

    options |= {"path": fetch_table(name)} if name else {}
    user = SOURCES["file"].load()(**options, report=report and Path(report))
    return replace(user, dataset=replace(user.dataset, name=name)) if name else user
