"""`holder.load`, and the model that it returns."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from torch_geometric.data import Data

from holder.config.schema import EncodingConfig
from holder.data.encodings import encoded
from holder.data.schema import Task
from holder.data.user.in_memory import as_graphs, encode_inputs
from holder.data.user.readers.chemistry import molecule_data
from holder.data.user.readers.pyg.datasets import listed
from holder.inference.ensemble import Ensemble, Predicted, spelling_note
from holder.inference.evaluation import evaluate
from holder.inference.modules import TrainedModule
from holder.inference.trained import Trained, load_models, write_export
from holder.runs.folder import RunFolder
from holder.runs.records import Record
from holder.support.destinations import check_destination
from holder.support.errors import HolderError
from holder.training.tasks.answers import Answers
from holder.training.tasks.base import objective_of
from holder.training.tasks.classification import Classification

if TYPE_CHECKING:
    import pandas as pd

    from holder.stability import Subject


class Model:
    """A trained model, or an ensemble. It takes PyG graphs and, if it was trained on such, sets or molecules.

    Each method gives one row for each input, or for each node of each if the labels were on nodes.
    `run_dir` and `result` are None unless it comes from one run folder.
    """

    def __init__(self, trained: Trained, run_dir: Path | None = None) -> None:
        self._trained, self._ensemble, self.run_dir = trained, Ensemble(trained), run_dir
        self.result: Record | None = None if run_dir is None else RunFolder(run_dir).result()

    @property
    def task(self) -> Task:
        """The `kind` of task, and the names of its `targets` and of their `classes`."""
        return self._ensemble.task

    @cached_property
    def modules(self) -> list[TrainedModule]:
        """Each fold's network, as a torch module of a PyG Batch. They are copies, so this model stays as it is."""
        return [TrainedModule(member) for member in self._trained.members]

    def graphs(self, inputs: Iterable[Any]) -> list[Data]:
        """The inputs as the PyG graphs that `modules` take. Molecules get this model's features."""
        items = self._listed(inputs)
        if (spec := self._ensemble.spec).kind == "molecules" and not spec.has_atom_codes:
            items = [item if isinstance(item, Data) else molecule_data(item, spec.chirality) for item in items]
        return items if all(isinstance(item, Data) for item in items) else self._encoded(items, None)

    def predict(self, inputs: Iterable[Any]) -> np.ndarray:
        """Values in the targets' units, or classes as they were written: [inputs], or [inputs, targets] for several.

        An input that cannot be read gets NaN, or None among class names, and a warning.
        """
        labels = _warned(self._run(inputs)).answers.labels()
        objective = objective_of(self.task)
        table = np.stack([objective.written(number, column) for number, column in enumerate(labels.T)], axis=1)
        table = _as_numbers(objective, table) if isinstance(objective, Classification) else table
        return table[:, 0] if len(self.task.targets) == 1 else table

    def predict_proba(self, inputs: Iterable[Any]) -> np.ndarray:
        """Each class's probability, [inputs, classes]; if multilabel, each positive class's, [inputs, targets]."""
        objective = objective_of(self.task)
        if not isinstance(objective, Classification):
            raise HolderError("A regression model has no probabilities. Use predict.")
        return objective.probability_table(_warned(self._run(inputs)).answers.mean)

    def predict_table(self, inputs: Iterable[Any]) -> "pd.DataFrame":
        """The columns that `holder predict` adds: predictions, probabilities, spread, `warning` and `error`."""
        import pandas as pd

        found = self._run(inputs)
        return pd.DataFrame({**found.answers.columns(), "warning": found.warnings, "error": found.errors})

    def evaluate(self, graphs: str | Path | Iterable[Any], y: Any = None, **reading: Any) -> Record:
        """What `holder evaluate` writes, for a file, labelled graphs, or sets and `y`: `metric`, `mean` and more.

        `reading` are that command's options: `targets`, `smiles_column`, `decimal`, `mixed_values` and `missing`.
        """
        if y is not None or not isinstance(graphs, str | Path):
            graphs = as_graphs(self._listed(graphs), y)
        result = evaluate(self._ensemble, graphs, **reading)
        left_out = result["rows"] - result["scored_rows"] - result.get("seen", {}).get("scored_rows", 0)
        if left_out or result["of"] == "seen" or result["warnings"]:
            count = [f"{left_out:,} of {result['rows']:,} are not scored."] if left_out else []
            warnings.warn(" ".join([*count, *result["notes"]]), stacklevel=2)
        return result

    def embed(self, inputs: Iterable[Any]) -> np.ndarray:
        """The vector that the head reads, [inputs, width]. An ensemble's stand side by side."""
        return _warned(self._run(inputs, embeddings=True)).embeddings

    def export(self, path: str | Path) -> None:
        """Write the file that `holder export` would."""
        write_export(self._trained, check_destination(Path(path), ".zip", keep=self._trained.training_files))

    def audit_subject(self, inputs: Iterable[Any]) -> "Subject":
        """For `holder.stability.audit`: the first fold's network, with the inputs as it reads them."""
        from holder.inference.subjects import configured_subject

        if self.task.on_nodes:
            raise HolderError("The audit compares whole graphs, and this model predicts for nodes. Audit another.")
        first, items = self._trained.members[0], self._listed(inputs)
        graphs = self._encoded(items, first.config.encoding)
        for graph, item in zip(graphs, items, strict=True):
            graph.y = getattr(item, "y", None)
        return replace(configured_subject("model", first.config, [first.model]), graphs=graphs)

    def __repr__(self) -> str:
        names = ", ".join(dict.fromkeys(member.config.model.name for member in self._trained.members))
        return f"Model({len(self._trained.members)} of {names}; {self.task.kind} on {', '.join(self.task.targets)})"

    def _listed(self, inputs: Any) -> list[Any]:
        """A tensor is a set only to a model that was trained with no edges."""
        return as_graphs(inputs) if len(self._trained.data_spec.degrees) == 1 else listed(inputs)

    def _encoded(self, items: list[Any], encoding: EncodingConfig | None) -> list[Data]:
        graphs: list[Data] = []
        for chunk in encode_inputs(items, self._ensemble.spec):
            if refused := [row for row in chunk.rows if row.reason]:
                raise refused[0].refusal(f"{refused[0].reason} Leave it out.")
            assert chunk.store is not None
            store = encoded(chunk.store, encoding.kind, encoding.size) if encoding and encoding.kind else chunk.store
            graphs += map(store.graph, range(len(store)))
        return graphs

    def _run(self, inputs: Iterable[Any], embeddings: bool = False) -> Predicted:
        width, spec = None if embeddings else 0, self._ensemble.spec
        parts, chiral = [], 0
        for part in map(self._ensemble.predict, encode_inputs(self._listed(inputs), spec)):
            chiral += sum(spec.follows_spelling(row.graph) for row in part.rows)
            parts.append(replace(part, rows=[], embeddings=part.embeddings[:, :width].copy()))
        if chiral:
            warnings.warn(spelling_note(chiral), stacklevel=3)
        return Predicted(
            [],
            Answers(self.task, np.concatenate([part.answers.values for part in parts], axis=1)),
            np.concatenate([part.embeddings for part in parts]),
            [text for part in parts for text in part.warnings],
            [text for part in parts for text in part.errors],
            np.concatenate([part.outputs for part in parts], axis=1),
        )


def load(path: str | Path, *more: str | Path, trust: Collection[Any] = ()) -> Model:
    """The model in a run folder or an export. Folds, and the models of `more` paths, act as an ensemble.

    `trust` holds the classes, or their import paths, that may be built. Your own runs need none.
    """
    folder = Path(path).expanduser().absolute()
    return Model(load_models(path, *more, trust=trust), folder if folder.is_dir() and not more else None)


def _as_numbers(objective: Classification, names: np.ndarray) -> np.ndarray:
    """Classes that are all whole numbers come back as such, and with a missing one as floats."""
    classes = {name for target in range(len(objective.task.targets)) for name in objective.class_names(target)}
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
