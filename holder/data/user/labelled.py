"""Labelled data for scoring a trained model: graphs as the model reads them, and labels as its task codes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from holder.data.io.numbers import evident_marks, is_missing, marks_of, parse_numbers
from holder.data.schema import Task
from holder.data.user.dataset import target_columns
from holder.data.user.in_memory import encode_inputs
from holder.data.user.inputs import Chunk, InputSpec
from holder.data.user.measurements import screened
from holder.data.user.missing import emptied, label_key, refuse_codes
from holder.data.user.readers.columns import folded
from holder.data.user.readers.pyg.datasets import listed, pyg_source
from holder.data.user.readers.source import Row, Source
from holder.data.user.targets import DECIMALS, LabelOptions
from holder.support.errors import HolderError


@dataclass(frozen=True)
class Labelled:
    chunks: Iterator[Chunk]  # every row, in order; it can be read once
    y: np.ndarray  # [rows, targets]: a value in its units or a class's number, and NaN where it is missing
    notes: tuple[str, ...]


def read_labelled(
    inputs: str | Path | Iterable[Any],
    spec: InputSpec,
    task: Task,
    *,
    targets: Sequence[str] | str | None = None,
    smiles_column: str | None = None,
    decimal: str | None = None,
    mixed_values: str | None = None,
    missing: Sequence[Any] | None = None,
) -> Labelled:
    """Read a file, or PyG graphs with `y`. The labels are checked before any graph is built.

    They are in the columns `targets`, or else in those that are named as in training, or else in those that the format
    marks as targets. A class that the model does not know is an error.
    """
    LabelOptions(None, decimal, mixed_values)
    if isinstance(inputs, str | Path):
        source = spec.open(inputs, smiles_column=smiles_column, labelled=True)
        chunks, notes = spec.chunks(source), source.notes
    else:
        graphs = listed(inputs)
        source = pyg_source({"": graphs}, spec.reading())
        chunks, notes = encode_inputs(graphs, spec), ()
    if task.on_nodes != (source.node_labels is not None):
        raise HolderError(f"The model predicts for {task.level}s. Give y the shape [{task.level}s, targets].")
    if task.on_nodes:
        source = _of_nodes(source)
        notes = source.notes
    columns = _columns(source, task, targets)
    every_row = list(source.needing(columns).records())
    positions = [position for position, row in enumerate(every_row) if row.reason is None]
    rows = [every_row[position] for position in positions]
    measured = screened(source, rows, columns, mixed_values, regression=task.kind == "regression")
    evident = evident_marks(cell for row in rows[:1000] for cell in row.cells)
    y = np.full((len(every_row), len(task.targets)), np.nan)
    for number, (name, written) in enumerate(measured.cells.items()):
        cells = emptied(written, missing)

        def place(row: int, name: str = name) -> str:
            return f"{rows[row].place}, column {name!r}"

        if task.kind == "regression":
            y[positions, number] = parse_numbers(cells, place, decimal=DECIMALS.get(decimal or ""), evident=evident)
        else:
            y[positions, number] = _class_numbers(cells, task.classes[number], place)
    if missing is None and task.kind == "regression":
        refuse_codes(dict(zip(measured.cells, y.T, strict=True)), source.path, "--missing='{}'", regression=True)
    if np.isnan(y).all():
        raise HolderError(f"{source.path}: no readable row has a label in {', '.join(map(repr, measured.cells))}.")
    return Labelled(chunks, y, (*notes, *measured.notes))


def _of_nodes(source: Source) -> Source:
    """The labels, with a row for each node. If masks mark test nodes, the others have none."""
    labels = source.node_labels
    assert labels is not None
    cells, notes = labels.cells, []
    if labels.masks is not None and (is_test := (labels.masks == 2).any(1)).any():
        cells = [own if kept else ("",) * len(own) for own, kept in zip(cells, is_test, strict=True)]
        notes = ["Only the labels under test_mask are read."]
    rows = [Row("", node, own, counted="node") for node, own in enumerate(cells)]
    return replace(source, records=rows.__iter__, notes=tuple(notes))


def _columns(source: Source, task: Task, targets: Sequence[str] | str | None) -> list[int]:
    if not targets:
        names = set(map(folded, source.columns))
        absent = [name for name in task.targets if folded(name) not in names]
        if absent and len(source.targets) != len(task.targets):
            raise HolderError(
                f"{source.path} has no column {absent[0]!r}, which the model predicts. Name the columns of its"
                f" {len(task.targets)} target(s) with --targets. The columns are: {', '.join(source.columns)[:2000]}."
            )
        targets = source.targets if absent else task.targets
    columns = target_columns(source, targets)
    if len(columns) != len(task.targets):
        raise HolderError(
            f"The model predicts {', '.join(task.targets)}. Name a column for each, in order, not {len(columns)}."
        )
    return columns


def _class_numbers(cells: Sequence[str], classes: Sequence[str], place: Callable[[int], str]) -> list[float]:
    numbers = {label_key(name): float(number) for number, name in enumerate(classes)}
    numeric = all(map(marks_of, classes))
    for row, cell in enumerate(cells):
        if label_key(cell) not in numbers and not is_missing(cell, among_numbers=numeric):
            raise HolderError(
                f"{place(row)}: the model does not know the class {cell[:60]!r}. Its classes are"
                f" {', '.join(map(repr, classes[:20]))}. Write one of them, or empty the cell to leave the row out."
            )
    return [numbers.get(label_key(cell), np.nan) for cell in cells]
