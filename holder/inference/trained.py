"""Trained models, from a run folder or from an export.

An export is a zip file. model.json holds the format version and each model's config, and models/N.pt holds the
weights of model N and its blueprint: the task, the targets' scaling, and how to read its input.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

import holder
from holder.config.compose import from_dict
from holder.config.outside import is_import_path, source_hash
from holder.config.schema import Config, LoggerConfig
from holder.data.user.inputs import InputSpec
from holder.nn.aggr import SortAggregation
from holder.runs.checkpoints import load_checkpoint
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.runs.records import FORMAT, check_format
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.files import atomic_path
from holder.support.resources import require_memory
from holder.training.build.models import Blueprint, build_model

MANIFEST = "model.json"


@dataclass(frozen=True)
class Member:
    """One fit's model, on the CPU and in eval mode. Its sort aggregations stretch, to take groups of any size."""

    config: Config
    blueprint: Blueprint
    model: nn.Module
    sources: dict[str, str]  # the hash of each outside class when it was trained


@dataclass(frozen=True)
class Trained:
    """The chosen fits of one or more runs. `config` and `blueprint` are those of the first."""

    members: tuple[Member, ...]

    @property
    def config(self) -> Config:
        return self.members[0].config

    @property
    def blueprint(self) -> Blueprint:
        return self.members[0].blueprint

    @property
    def models(self) -> list[nn.Module]:
        return [member.model for member in self.members]

    @property
    def training_files(self) -> list[Path]:
        datasets = [member.config.dataset for member in self.members]
        return [Path(path) for dataset in datasets for path in (dataset.path, dataset.test_path) if path]


def load_models(*paths: str | Path) -> Trained:
    """The models of finished runs or of exports. Those of several paths must read and predict the same things."""
    members: list[Member] = []
    for path in dict.fromkeys(Path(path).expanduser().resolve() for path in paths):
        if not path.exists():
            raise HolderError(f"There is no {path}. Give a run folder, or a file that `holder export` wrote.")
        found = _from_run(RunFolder(path)) if path.is_dir() else _from_export(path)
        if members and (difference := _difference(members[0].blueprint, found[0].blueprint)):
            raise HolderError(f"{path} and {paths[0]} cannot form an ensemble: their {difference} differ.")
        members += found
    if not members:
        raise HolderError("Give a run folder, or a file that `holder export` wrote.")
    return Trained(tuple(members))


def write_export(trained: Trained, path: Path) -> None:
    """Pack the models into one file, which holds no training rows and no paths."""
    models = [{"config": asdict(_portable(member.config)), "sources": member.sources} for member in trained.members]
    manifest = {"format": FORMAT, "holder": holder.__version__, "models": models}
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1))
        for number, member in enumerate(trained.members):
            saved = {"format": FORMAT, "blueprint": member.blueprint.state(), "state_dict": member.model.state_dict()}
            torch.save(saved, stream := io.BytesIO())
            archive.writestr(zipfile.ZipInfo(f"models/{number}.pt"), stream.getvalue())


def _portable(config: Config) -> Config:
    protocol = replace(config.protocol, search=None, trials=None, candidates=[])
    dataset = replace(config.dataset, path=None, test_path=None)
    return replace(config, dataset=dataset, protocol=protocol, logger=LoggerConfig(), run_dir=None, python_path=[])


def _from_run(folder: RunFolder) -> list[Member]:
    config, result = folder.config(), folder.result()
    if result is None:
        raise HolderError(f"The run in {folder.path} has not finished. Run its command again, which resumes it.")
    members = []
    for name in result["fits"]:
        path = folder.fit_dir(name) / "model.ckpt"
        fit_config = fits_of(config)[name].config(config)
        members.append(_member(fit_config, load_checkpoint(path), result["sources"], path))
    return members


def _from_export(path: Path) -> list[Member]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            require_memory(3.0 * size, f"Loading {path}", "Export fewer models.")
            members = []
            for number, model in enumerate(check_format(json.loads(archive.read(MANIFEST)), path)["models"]):
                saved = load_checkpoint(path, io.BytesIO(archive.read(f"models/{number}.pt")))
                members.append(_member(_portable(from_dict(model["config"])), saved, model["sources"], path))
    except HolderError:
        raise
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError, AttributeError):
        raise HolderError(
            f"{path} is damaged, or `holder export` did not write it. Give such a file, or a run folder."
        ) from None
    if not members:
        raise HolderError(f"{path} holds no model. Export it again.")
    return members


def _member(config: Config, saved: dict[str, Any], sources: dict[str, str], path: Path) -> Member:
    blueprint = Blueprint.from_state(saved["blueprint"])
    if blueprint.inputs is None:
        inputs = InputSpec.of_features(blueprint.node_features, blueprint.edge_features)
        blueprint = replace(blueprint, inputs=inputs)
    names = [name for name in (config.aggregation.name, config.model.readout) if name and is_import_path(name)]
    changed = _changed_classes(names, sources, config.python_path)
    with torch.random.fork_rng(devices=[]):
        model = build_model(config, blueprint)
    try:
        model.load_state_dict(saved["state_dict"])
    except RuntimeError:
        cause = f"the source of {changed} has changed" if changed else "its config was edited, or holder has changed"
        raise HolderError(
            f"The weights in {path} do not fit their model: {cause} since training. Restore that, or train again."
        ) from None
    for module in model.modules():
        if isinstance(module, SortAggregation):
            module.oversize = "stretch"
    if changed:
        say(f"Warning: the source of {changed} has changed since {path} was trained, so its predictions may have too.")
    return Member(config, blueprint, model.eval(), {name: sources[name] for name in names if name in sources})


def _changed_classes(names: Sequence[str], sources: dict[str, str], roots: Sequence[str]) -> str:
    try:
        hashes = {name: source_hash(name, [*roots, str(Path.cwd())]) for name in names}
    except HolderError as error:
        raise HolderError(f"This model needs a class from outside holder. {error}") from None
    return " and ".join(name for name, now in hashes.items() if now != sources.get(name))


def _difference(first: Blueprint, other: Blueprint) -> str | None:
    tasks = [replace(blueprint.task, metric="") for blueprint in (first, other)]
    inputs = [b.inputs and replace(b.inputs, elements=(), smiles_column=None) for b in (first, other)]
    return "targets" if tasks[0] != tasks[1] else "input features" if inputs[0] != inputs[1] else None
