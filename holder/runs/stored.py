"""Reading the trained weights in a run folder or an export, without building a model.

An export is a zip file. model.json holds the format version and each model's config, and models/N.pt holds the
weights of model N and its data_spec: the task, the targets' scaling, and how to read its input.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from holder.config.compose import from_dict
from holder.config.schema import Config, LoggerConfig
from holder.runs.checkpoints import load_checkpoint
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.runs.records import check_format
from holder.support.errors import HolderError
from holder.support.resources import require_memory

MANIFEST = "model.json"
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError, AttributeError)


@dataclass(frozen=True)
class StoredModel:
    config: Config
    data_spec: dict[str, Any]
    state_dict: dict[str, Any]
    sources: dict[str, str]  # the hash of each class of the user's when it was trained
    path: Path


def read_models(path: Path) -> list[StoredModel]:
    """The chosen fits of a finished run, or the models of an export."""
    if not path.exists():
        raise HolderError(f"There is no {path}. Give a run folder, or a file that `holder export` wrote.")
    return _from_run(RunFolder(path)) if path.is_dir() else _from_export(path)


def portable(config: Config) -> Config:
    """The config without paths, and without what only training reads of the user's set-up."""
    protocol = replace(config.protocol, search=None, trials=None, candidates=[])
    dataset = replace(config.dataset, path=None, test_path=None, options={})
    cleared: dict[str, Any] = {"run_dir": None, "init_from": None, "python_path": [], "callbacks": {}}
    return replace(config, dataset=dataset, protocol=protocol, logger=LoggerConfig(), **cleared)


def _from_run(folder: RunFolder) -> list[StoredModel]:
    config, result = folder.config(), folder.result()
    if result is None:
        raise HolderError(f"The run in {folder.path} has not finished. Run its command again, which resumes it.")
    config = replace(config, run_dir=str(folder.path))  # the folder may have been moved
    models = []
    for name in result["fits"]:
        path = folder.fit_dir(name) / "model.ckpt"
        saved, fit_config = load_checkpoint(path), fits_of(config)[name].config(config)
        models.append(StoredModel(fit_config, saved["blueprint"], saved["state_dict"], result["sources"], path))
    return models


def _from_export(path: Path) -> list[StoredModel]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            require_memory(3.0 * size, f"Loading {path}", "Export fewer models.")
            models = []
            for number, model in enumerate(check_format(json.loads(archive.read(MANIFEST)), path)["models"]):
                saved = load_checkpoint(path, io.BytesIO(archive.read(f"models/{number}.pt")))
                config = portable(from_dict(model["config"]))
                models.append(StoredModel(config, saved["blueprint"], saved["state_dict"], model["sources"], path))
    except HolderError:
        raise
    except _DAMAGE:
        raise HolderError(
            f"{path} is damaged, or `holder export` did not write it. Give such a file, or a run folder."
        ) from None
    if not models:
        raise HolderError(f"{path} holds no model. Export it again.")
    return models
