"""`holder.fit` and `holder.load`, and the model that they return."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from holder.config.compose import GROUPS, compose
from holder.config.overrides import flatten, to_overrides
from holder.config.schema import DEFAULTS
from holder.data.schema import Task
from holder.data.user.dataset import from_graphs
from holder.data.user.in_memory import encode_inputs
from holder.inference.ensemble import Ensemble, Predicted
from holder.inference.trained import Trained, load_models, write_export
from holder.runs.folder import RunFolder
from holder.runs.records import Record
from holder.support.destinations import check_destination
from holder.support.errors import HolderError
from holder.training.answers import Answers, class_names, written
from holder.training.build.datasets import LoadedData, encoded_data, split_options

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained model, or an ensemble. Its inputs are PyG graphs or, if it reads molecules, SMILES or RDKit molecules.

    Each method gives one row for each input. `run_dir` and `result` are None unless it comes from one run folder.
    """

    def __init__(self, trained: Trained, run_dir: Path | None = None) -> None:
        self._trained, self._ensemble, self.run_dir = trained, Ensemble(trained), run_dir
        self.result: Record | None = None if run_dir is None else RunFolder(run_dir).result()

    @property
    def task(self) -> Task:
        """The `kind` of task, and the names of its `targets` and of their `classes`."""
        return self._ensemble.task

    def predict(self, inputs: Iterable[Any]) -> np.ndarray:
        """Values in the targets' units, or classes as they were written: [inputs], or [inputs, targets] for several.

        An input that cannot be read gets NaN, or None among class names, and a warning.
        """
        labels = _warned(self._run(inputs)).answers.labels()
        table = np.stack([written(self.task, number, column) for number, column in enumerate(labels.T)], axis=1)
        table = table if self.task.kind == "regression" else _as_numbers(self.task, table)
        return table[:, 0] if len(self.task.targets) == 1 else table

    def predict_proba(self, inputs: Iterable[Any]) -> np.ndarray:
        """Each class's probability, [inputs, classes]; if multilabel, each positive class's, [inputs, targets]."""
        if self.task.kind == "regression":
            raise HolderError("A regression model has no probabilities. Use predict.")
        mean = _warned(self._run(inputs)).answers.mean
        return np.hstack([1 - mean, mean]) if self.task.kind == "binary" else mean

    def predict_table(self, inputs: Iterable[Any]) -> "pd.DataFrame":
        """The columns that `holder predict` adds: predictions, probabilities, spread, `warning` and `error`."""
        import pandas as pd

        found = self._run(inputs)
        return pd.DataFrame({**found.answers.columns(), "warning": found.warnings, "error": found.errors})

    def embed(self, inputs: Iterable[Any]) -> np.ndarray:
        """The vector that the head reads, [inputs, width]. An ensemble's stand side by side."""
        return _warned(self._run(inputs, embeddings=True)).embeddings

    def export(self, path: str | Path) -> None:
        """Write the file that `holder export` would."""
        write_export(self._trained, check_destination(Path(path), ".zip"))

    def __repr__(self) -> str:
        names = ", ".join(dict.fromkeys(member.config.model.name for member in self._trained.members))
        return f"Model({len(self._trained.members)} of {names}; {self.task.kind} on {', '.join(self.task.targets)})"

    def _run(self, inputs: Iterable[Any], embeddings: bool = False) -> Predicted:
        width = None if embeddings else 0
        chunks = map(self._ensemble.predict, encode_inputs(inputs, self._ensemble.spec))
        parts = [replace(part, rows=[], embeddings=part.embeddings[:, :width].copy()) for part in chunks]
        return Predicted(
            [],
            Answers(self.task, np.concatenate([part.answers.values for part in parts], axis=1)),
            np.concatenate([part.embeddings for part in parts]),
            [text for part in parts for text in part.warnings],
            [text for part in parts for text in part.errors],
        )


def load(path: str | Path, *more: str | Path) -> Model:
    """The model in a run folder or an export. Folds, and the models of `more` paths, act as an ensemble."""
    folder = Path(path).expanduser().absolute()
    return Model(load_models(path, *more), folder if folder.is_dir() and not more else None)


def fit(graphs: Iterable[Any], *, model: str = "sortmpnn", **overrides: Any) -> Model:
    """Train on PyG graphs with `y`, as `holder train dataset=file` does on a file, and in a run folder like its own.

    An override is a key of `holder train`, nested (`trainer={"max_epochs": 5}`), dotted (`**{"model.width": 32}`), or
    by its last part where only one key ends so (`lr=0.01`).
    """
    from holder.training.console import train_and_show

    if isinstance(graphs, str | Path):
        raise HolderError(
            "fit takes PyG graphs, not a file. Run `holder train dataset=file dataset.path=FILE run_dir=DIR` with "
            "dataset.targets=[…], and open the model with holder.load(DIR)."
        )
    settings = _settings(overrides)
    if "dataset" in settings or not isinstance(model, str):
        raise HolderError(
            "fit trains on its graphs, and `model` is a name. Set other keys as in fit(graphs, width=32)."
        )
    config = compose(to_overrides({"dataset": "file", "model": model, **settings, "dataset.source": "memory"}))
    if config.dataset.split == "scaffold":
        raise HolderError("A scaffold split needs SMILES or SDF. Train on a file, or choose another split.")
    user = from_graphs(graphs, task=config.dataset.task, **split_options(config))
    # Class names and vocabularies count too: other labels may have the same numbers.
    contents = repr((user.dataset.store.digest(), user.dataset.task, user.spec))
    digest = hashlib.sha256(contents.encode()).hexdigest()[:16]
    config.dataset.name = f"{config.dataset.name or 'graphs'}-{digest}"
    config.run_dir = str(RunFolder.of(config).path)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        train_and_show(config, encoded_data(LoadedData(user.dataset, digest, user), config.encoding))
    return load(config.run_dir)


def _settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    settings = {}
    for key, value in flatten(overrides):
        endings = [full for full in DEFAULTS if full.endswith(f".{key}")]
        if key == "width":  # not the positional encoding's
            endings = ["model.width"]
        settings[endings[0] if len(endings) == 1 and key not in (*DEFAULTS, *GROUPS) else key] = value
    return settings


def _as_numbers(task: Task, names: np.ndarray) -> np.ndarray:
    """Classes that are all whole numbers come back as such, and with a missing one as floats."""
    classes = {name for target in range(len(task.targets)) for name in class_names(task, target)}
    if classes == {"False", "True"} and None not in names:
        return names == "True"
    if not all(name.removeprefix("-").isdecimal() and str(int(name)) == name and len(name) < 16 for name in classes):
        return names
    numbers = names.astype(np.float64)
    return numbers if np.isnan(numbers).any() else numbers.astype(np.int64)


def _warned(found: Predicted) -> Predicted:
    for texts, what in ((found.errors, "no prediction"), (found.warnings, "a doubtful prediction")):
        if marked := [number for number, text in enumerate(texts) if text]:
            first = f"Input {marked[0]}: {texts[marked[0]].removesuffix('.')}"
            message = f"{len(marked):,} of {len(texts):,} inputs have {what}; predict_table lists them. {first}."
            warnings.warn(message, stacklevel=3)
    return found
