"""Trained models, built from a run folder or an export, and written as an export."""

import json
import sys
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

import holder
from holder.config.identity import model_classes
from holder.config.schema import Config
from holder.config.trust import safe_to_build, trusted_paths
from holder.config.user_classes import is_unchanged, source_hash
from holder.data.user.inputs import InputSpec
from holder.nn.aggr import SortAggregation
from holder.runs.checkpoints import checkpoint_bytes
from holder.runs.records import FORMAT
from holder.runs.stored import MANIFEST, StoredModel, portable, read_models
from holder.support.errors import HolderError
from holder.support.files import atomic_path
from holder.training.build.data_spec import DataSpec
from holder.training.build.models import build_model
from holder.training.tasks.base import objective_class


@dataclass(frozen=True)
class Member:
    """One fit's model, on the CPU and in eval mode. Its sort aggregations stretch, to take larger groups."""

    config: Config
    data_spec: DataSpec
    model: nn.Module
    sources: dict[str, str]  # the hash of each class of the user's when it was trained


@dataclass(frozen=True)
class Trained:
    """The chosen fits of one or more runs. `config` and `data_spec` are those of the first."""

    members: tuple[Member, ...]

    @property
    def config(self) -> Config:
        return self.members[0].config

    @property
    def data_spec(self) -> DataSpec:
        return self.members[0].data_spec

    @property
    def models(self) -> list[nn.Module]:
        return [member.model for member in self.members]

    @property
    def training_files(self) -> list[Path]:
        datasets = [member.config.dataset for member in self.members]
        return [Path(path) for dataset in datasets for path in (dataset.path, dataset.test_path) if path]


def load_models(*paths: str | Path, trust: Collection[Any] = ()) -> Trained:
    """The models of finished runs or of exports. Those of several paths must read and predict the same things.

    `trust` holds the user's classes, or their import paths, that the stored models may name.
    """
    trusted = trusted_paths(trust)
    members: list[Member] = []
    for path in dict.fromkeys(Path(path).expanduser().resolve() for path in paths):
        found = [_member(stored) for stored in [_checked(model, trusted, path) for model in read_models(path)]]
        if members and (difference := _difference(members[0].data_spec, found[0].data_spec)):
            raise HolderError(f"{path} and {paths[0]} cannot form an ensemble: their {difference} differ.")
        members += found
    if not members:
        raise HolderError("Give a run folder, or a file that `holder export` wrote.")
    return Trained(tuple(members))


def write_export(trained: Trained, path: Path) -> None:
    """Pack the models into one file, which holds no training rows, no paths and no code."""
    models = [{"config": asdict(portable(member.config)), "sources": member.sources} for member in trained.members]
    manifest = {"format": FORMAT, "holder": holder.__version__, "models": models}
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1))
        for number, member in enumerate(trained.members):
            saved = {"blueprint": member.data_spec.state(), "state_dict": member.model.state_dict()}
            archive.writestr(zipfile.ZipInfo(f"models/{number}.pt"), checkpoint_bytes(saved))


def _checked(stored: StoredModel, trusted: Collection[str], origin: Path) -> StoredModel:
    """The model, if its classes may be built and are those that it was trained with. Nothing is imported for this."""
    task = DataSpec.from_state(stored.data_spec).task
    config = safe_to_build(stored.config, [task.objective, task.kind], trusted, origin)
    roots = [*sys.path, *config.python_path, str(Path.cwd())]  # in the order in which they are imported
    try:
        hashes = {name: source_hash(name, roots) for name in model_classes(config)}
    except HolderError as error:
        raise HolderError(f"This model needs a class from outside holder. {error}") from None
    for name in hashes:  # earlier releases kept no hash of a class that only a search names
        if name in stored.sources and not is_unchanged(name, roots, stored.sources[name]):
            raise HolderError(
                f"The code of {name} has changed since {origin} was trained, so the weights may mean something else "
                "now. Restore it, with the modules of yours that it imports, or train again."
            )
    return replace(stored, config=config, sources={name: digest for name, digest in hashes.items() if digest})


def _member(stored: StoredModel) -> Member:
    config, path = stored.config, stored.path
    data_spec = DataSpec.from_state(stored.data_spec)
    if data_spec.inputs is None:
        inputs = InputSpec.of_features(data_spec.node_features, data_spec.edge_features)
        data_spec = replace(data_spec, inputs=inputs)
    if data_spec.task.objective is not None:
        objective_class(data_spec.task.objective, config.python_path)  # makes its module known
    with torch.random.fork_rng(devices=[]):
        model = build_model(config, data_spec)
    try:
        model.load_state_dict(stored.state_dict)
    except RuntimeError:
        raise HolderError(
            f"The weights in {path} do not fit their model: its config was edited, or holder has changed since "
            "training. Restore that, or train again."
        ) from None
    for module in model.modules():
        if isinstance(module, SortAggregation):
            module.oversize = "stretch"
    return Member(config, data_spec, model.eval(), stored.sources)


def _difference(first: DataSpec, other: DataSpec) -> str | None:
    tasks = [replace(data_spec.task, metric="") for data_spec in (first, other)]
    inputs = [b.inputs and replace(b.inputs, elements=(), smiles_column=None) for b in (first, other)]
    if inputs[0] and inputs[1] and inputs[0].chirality != inputs[1].chirality:
        return "features for chirality (dataset.chirality)"
    return "targets" if tasks[0] != tasks[1] else "input features" if inputs[0] != inputs[1] else None
