"""`holder.fit` and `holder.train`: training from Python."""

import hashlib
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from torch_geometric.data import Data, Dataset

from holder.config.compose import GROUPS, compose, updated
from holder.config.identity import all_classes
from holder.config.overrides import flatten, to_overrides
from holder.config.schema import DEFAULTS, Config
from holder.config.user_classes import path_of
from holder.data.user.dataset import from_graphs
from holder.data.user.in_memory import as_graphs
from holder.data.user.readers.pyg.transforms import first_draw, has_transform, is_random, seeded
from holder.inference.api import Model, load
from holder.inference.trained import load_models
from holder.runs.folder import RunFolder
from holder.runs.migrations import as_begun, earlier_defaults
from holder.runs.protocols import protocol_of
from holder.support.errors import HolderError
from holder.training.build.datasets import LoadedData, encoded_data, source_options, with_task
from holder.training.build.node_tasks import with_own_folds
from holder.training.callbacks import hand_over
from holder.training.experiment import run_experiment
from holder.training.logging.console import watch


def fit(
    graphs: Iterable[Any],
    y: Any = None,
    *,
    model: Any = None,
    val: Iterable[Any] | None = None,
    test: Iterable[Any] | None = None,
    verbose: bool = True,
    **overrides: Any,
) -> Model:
    """Train on PyG graphs with `y`, as `holder train dataset=file` does on a file, and in a run folder like its own.

    Or train on sets, each a tensor [elements, features], with a row of `y` for each; `val` and `test` are then pairs
    (sets, y). `verbose=False` prints nothing, and `callbacks=[…]` takes Lightning's callback objects.

    `model` is a name, by default "sortmpnn", or your own class or factory, whose arguments are `options={…}`.
    With `val` or `test`, those graphs are held out. An override is a key of `holder train`, nested
    (`trainer={"max_epochs": 5}`), dotted (`**{"model.width": 32}`), or by its last part where only one key ends so
    (`lr=0.01`, `layer=GATv2Conv`, `node_features=["x", "pos"]`).
    """
    if isinstance(graphs, str | Path):
        raise HolderError(
            "fit takes PyG graphs, not a file. Use holder.train(dataset='file', path=FILE, targets=[…]), or run "
            "`holder train dataset=file dataset.path=FILE run_dir=DIR` and open the model with holder.load(DIR)."
        )
    if isinstance(model, Mapping) or "dataset" in (settings := _settings(overrides)):
        raise HolderError(
            "fit trains on its graphs, and `model` is a name or a class. Set other keys as in fit(graphs, width=32)."
        )
    named = {} if model is None else {"model": _as_setting(model)}
    words = to_overrides({"dataset": "file", **named, **settings, "dataset.source": "memory"})
    config = compose(words)
    if config.dataset.split == "scaffold":
        raise HolderError("A scaffold split needs SMILES or SDF. Train on a file, or choose another split.")
    if (val is not None or test is not None) and protocol_of(config).has_folds:
        raise HolderError(f"protocol={config.protocol.name} draws its own folds. Leave out val and test.")
    graphs, val, test = map(_drawn, (graphs, val, test))
    if y is None:
        parts = [part if part is None or isinstance(part, Mapping) else as_graphs(part) for part in (graphs, val, test)]
    elif all(part is None or (isinstance(part, tuple) and len(part) == 2) for part in (val, test)):
        parts = [None if pair is None else as_graphs(*pair) for pair in ((graphs, y), val, test)]
    else:
        raise HolderError("Beside y, held-out data are a pair, as in test=(sets, y).")
    # The folder's name depends on the data, and an earlier release may have split them otherwise.
    named_config, data = _in_memory(as_begun(config, words) if config.run_dir else config, *parts)
    if not config.run_dir:
        named_then = named_config
        if val is not None or test is not None:  # the name then holds the split, which repeats change
            name = _in_memory(updated(config, earlier_defaults(config, words)), *parts)[0].dataset.name
            named_then = _named(config, name)
        if (then := as_begun(named_then, words)) is not named_then:
            named_config, data = _in_memory(_named(then, config.dataset.name), *parts)
    return _run(with_own_folds(named_config, words, data), data, verbose)


def _named(config: Config, name: str | None) -> Config:
    return replace(config, dataset=replace(config.dataset, name=name))


def _drawn(part: Any) -> Any:
    """A dataset's random transform gives the same first draw in each call, so that a fit can resume."""
    if isinstance(part, Mapping):
        return {name: _drawn(own) for name, own in part.items()}
    with seeded(0):
        loaded = part.dataset if isinstance(part, DataLoader) else None
        if has_transform(loaded) and any(map(is_random, first_draw(loaded))):
            raise HolderError("A loader would give only one draw of its random transform. Give loader.dataset.")
        return first_draw(part) if has_transform(part) else part


def _in_memory(config: Config, graphs: Any, val: Any, test: Any) -> tuple[Config, LoadedData]:
    """The config with a hash of the graphs in its dataset's name, and those graphs."""
    options = {key: value for key, value in source_options(config).items() if key != "name"}
    user = from_graphs(graphs, val=val, test=test, **options)
    # Class names and vocabularies count too: other labels may have the same numbers.
    contents = repr((user.dataset.store.digest(), user.dataset.task, user.spec))
    if val is not None or test is not None:
        contents += repr({name: part.tolist() for name, part in (user.dataset.split or {}).items()})
    digest = hashlib.sha256(contents.encode()).hexdigest()[:16] + user.dataset.store.extras_suffix()
    config = _named(config, f"{config.dataset.name or 'graphs'}-{digest}")
    return config, with_task(config, encoded_data(LoadedData(user.dataset, digest, user), config.encoding))


def train(*overrides: str, verbose: bool = True, **settings: Any) -> Model:
    """Run what `holder train` runs with these overrides. `settings` are written as in `fit`."""
    words = [*overrides, *to_overrides(_settings(settings))]
    return _run(with_own_folds(as_begun(compose(words), words), words), None, verbose)


def _run(config: Config, data: LoadedData | None, verbose: bool) -> Model:
    shown, classes = watch if verbose else None, all_classes(config)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        if not config.trainer.fast_dev_run:
            config.run_dir = str(RunFolder.of(config).path)
            run_experiment(config, data=data, watch=shown)
            return load(config.run_dir, trust=classes)
        with tempfile.TemporaryDirectory() as scratch:  # kept until the model is loaded from it
            config = replace(config, run_dir=scratch, trainer=replace(config.trainer, fast_dev_run=False))
            run_experiment(config, data=data, watch=shown)
            return Model(load_models(scratch, trust=classes))


def _settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    settings = {}
    if not isinstance(callbacks := overrides.get("callbacks") or {}, Mapping):
        objects = callbacks if isinstance(callbacks, list | tuple) else [callbacks]
        overrides = {**overrides, "callbacks": {f"object{n}": hand_over(one) for n, one in enumerate(objects)}}
    for key, value in flatten(overrides):
        if _is_data(value):
            raise HolderError(
                f"{key} is given data, and settings take numbers, text and lists. In fit, labels are y, held-out data "
                "are val and test, and other tensors are attributes of the graphs, named in node_features."
            )
        endings = [full for full in DEFAULTS if full.endswith(f".{key}")]
        if key in _MEANS:
            endings = [_MEANS[key]]
        elif key.startswith("options."):
            endings = [f"model.{key}"]
        settings[endings[0] if len(endings) == 1 and key not in (*DEFAULTS, *GROUPS) else key] = _as_setting(value)
    if isinstance(settings.get("dataset.edge_features", []), str | None):  # how the model reads them, not which
        settings["model.edge_features"] = settings.pop("dataset.edge_features")
    return settings


# Last parts that several keys share.
_MEANS = {"width": "model.width", "edge_features": "dataset.edge_features"}


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_data, value))
    return isinstance(value, Data | Dataset) or (hasattr(value, "shape") and not isinstance(value, np.generic))


def _as_setting(value: Any) -> Any:
    return path_of(value) if callable(value) else value
