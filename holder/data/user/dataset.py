"""A user's own graphs or molecules as a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.data.dataset import GraphDataset
from holder.data.io.numbers import evident_marks
from holder.data.molecules import CHIRALITIES
from holder.data.repeats import KEEP_HINT, parent_scaffolds
from holder.data.store import GraphStore
from holder.data.user.corpus import Corpus, encoded_corpus, read_corpus, redrawn
from holder.data.user.inputs import InputSpec
from holder.data.user.measurements import screened
from holder.data.user.missing import emptied
from holder.data.user.nodes import node_dataset
from holder.data.user.readers.chemistry import mostly_smiles
from holder.data.user.readers.columns import find_column, folded
from holder.data.user.readers.rows import read_rows
from holder.data.user.readers.source import Row, Selection, Source, is_chosen
from holder.data.user.repeated import conflict_notes, groups_of, repeat_notes
from holder.data.user.skipped import check_unreadable, listing, write_skipped
from holder.data.user.splits import SplitPlan, check_enough_left, leaking
from holder.data.user.targets import LabelOptions, are_counts, infer_targets
from holder.support.errors import HolderError, check_choice

IGNORE_POS_HINT = "To ignore pos, set 'dataset.node_features=[]'."


@dataclass(frozen=True)
class UserData:
    dataset: GraphDataset
    spec: InputSpec  # what a model keeps to read new inputs
    columns: tuple[str, ...]
    rows: list[Row]  # for each graph: its file, line and cells
    skipped: list[Row]  # the other rows, each with its reason
    scaffolds: Tensor | None  # [graphs], for molecules; as `units`, it gives folds by scaffold


@dataclass(frozen=True)
class UserGraphs:
    store: GraphStore  # a graph for each of `rows` that has no reason
    spec: InputSpec  # with `node_features` and `edge_features`
    columns: tuple[str, ...]
    rows: list[Row]  # every row of the file, in order
    notes: tuple[str, ...]


def load_file(
    path: str | Path,
    *,
    targets: Sequence[str] | str | None = None,
    smiles_column: str | None = None,
    task: str | None = None,
    split: str | None = None,
    repeats: str | None = None,
    split_column: str | None = None,
    test_path: str | Path | None = None,
    fractions: Sequence[float] = (0.8, 0.1, 0.1),
    seed: int = 0,
    max_unreadable: float = 0.05,
    decimal: str | None = None,
    attributes: bool | None = None,
    report: Path | None = None,
    chirality: str | None = None,
    mixed_values: str | None = None,
    missing: Sequence[Any] | None = None,
    as_released: bool = False,
    node_features: Sequence[str] | None = None,
    edge_features: Sequence[str] | None = None,
    radius: float | None = None,
    neighbours: int | None = None,
    extras: Sequence[str] = (),
) -> UserData:
    """Read a labelled file, infer its task and split it. docs/reference/file-formats.md gives the rules.

    The rows that are not used are written to the CSV file `report`, if there are any, even when they are too many.
    Molecules get R and S as their chirality, unless `chirality` is "ogb".
    """
    plan = SplitPlan.of(split, split_column, test_path is not None, fractions, seed, repeats)
    options = LabelOptions(task, decimal, mixed_values, missing, as_released)
    chirality = chirality or "cip"
    check_choice("chirality", chirality, CHIRALITIES)
    selection = Selection.of(node_features, edge_features, radius, neighbours, extras)
    first = read_rows(path, smiles_column=smiles_column, labelled=True, attributes=attributes, selection=selection)
    if first.selection is None and selection.chooses_features:
        raise HolderError(
            f"{path} has no named attributes to choose from, as .pt, JSON and SDF files do. Leave out"
            " dataset.node_features and dataset.edge_features."
        )
    columns = target_columns(first, targets)
    plan, sources = plan.for_source(first), [first]
    if test_path is not None:
        second = read_rows(
            test_path, usual_column=first.smiles_column, like=first.features, labelled=True, selection=first.selection
        )
        sources.append(_aligned(second, first, columns))
    sources = [source.needing(columns) for source in sources]
    return _labelled(sources, read_corpus(sources, chirality=chirality), columns, plan, options, max_unreadable, report)


def from_graphs(
    graphs: Iterable[Any],
    *,
    task: str | None = None,
    split: str | None = None,
    repeats: str | None = None,
    fractions: Sequence[float] = (0.8, 0.1, 0.1),
    seed: int = 0,
    node_features: Sequence[str] | None = None,
    edge_features: Sequence[str] | None = None,
    radius: float | None = None,
    neighbours: int | None = None,
    extras: Sequence[str] = (),
    missing: Sequence[Any] | None = None,
    as_released: bool = False,
    val: Iterable[Any] | None = None,
    test: Iterable[Any] | None = None,
) -> UserData:
    """As `load_file`, for PyG graphs with `y`. A faulty graph is an error; a row's `line` is its position.

    `node_features` and `edge_features` name the attributes that are read: by default `x` and `edge_attr`.
    `radius` and `neighbours` build edges from `pos`. `extras` name attributes that a user's model takes as they are.
    `val` and `test` are those parts of the split; one that is not given is drawn from `graphs`. `graphs` may also be a
    dict of the parts, which `split` may override.
    """
    from holder.data.user.readers.pyg.datasets import parts_of, pyg_source
    from holder.data.user.readers.pyg.transforms import is_random

    plan = SplitPlan.of(split, None, False, fractions, seed, repeats)
    given = {name: part for name, part in (("val", val), ("test", test)) if part is not None}
    if given and (split is not None or isinstance(graphs, Mapping)):
        raise HolderError(
            f"Giving {' and '.join(given)} fixes the split, so no other split and no folds can be drawn. Leave those"
            " settings out, or give all graphs in one list."
        )
    parts = parts_of({"train": graphs, **given} if given else graphs)
    source = pyg_source(parts, Selection.of(node_features, edge_features, radius, neighbours, extras))
    columns = list(range(len(source.columns)))
    options = LabelOptions(task, "point", "keep", missing, as_released)
    data = _labelled([source], read_corpus([source]), columns, plan.for_source(source), options, None, None)
    used = [parts[row.file][row.line] for row in data.rows]
    if as_released or not any(map(is_random, used)):
        return data
    note = "The transform is random: training graphs are drawn anew in each epoch, and held-out graphs once."
    dataset = replace(data.dataset, redraw=partial(redrawn, used, data.spec), notes=(*data.dataset.notes, note))
    return replace(data, dataset=dataset)


def read_graphs(
    path: str | Path, *, smiles_column: str | None = None, like: InputSpec | None = None, max_unreadable: float = 0.05
) -> UserGraphs:
    """A file's graphs without labels: encoded as for the model of `like`, or else with categories one-hot.

    Molecules keep their categorical features. Unreadable rows stay in `rows`, and a note lists them.
    """
    if like is None:
        source = read_rows(path, smiles_column=smiles_column)
        corpus = read_corpus([source], embed=False)
    else:
        source = like.open(path, smiles_column=smiles_column)
        corpus = encoded_corpus(source, like)
    notes = check_unreadable(corpus.rows, max_unreadable, None)
    notes += _unused_smiles(source, corpus.rows, [])
    assert corpus.store is not None
    return UserGraphs(corpus.store, corpus.spec, source.columns, corpus.rows, (*source.notes, *notes))


def target_columns(source: Source, targets: Sequence[str] | str | None) -> list[int]:
    names = [targets] if isinstance(targets, str) else [str(name) for name in targets or source.targets]
    if source.columns == ("graph6",):
        raise HolderError(
            f"{source.path}: graph6 has no labels to train on. Write the graphs as JSON Lines, with a target."
        )
    if not names:
        raise HolderError(
            f"Name what to predict, with dataset.targets=[…]. The columns of {source.path} are:"
            f" {', '.join(source.columns)}."
        )
    columns = []
    for name in names:
        entries = [i for i, column in enumerate(source.columns) if folded(column).startswith(f"{folded(name)}[")]
        listed = entries and source.columns[entries[0]] in source.targets  # `target` stands for target[0], target[1]…
        columns += entries if listed else [find_column(name, source.columns, source.path)]
    if source.smiles_column in [source.columns[column] for column in columns]:
        raise HolderError(f"The column {source.smiles_column!r} holds the molecules, and cannot be a target too.")
    return list(dict.fromkeys(columns))


def _aligned(second: Source, first: Source, targets: list[int]) -> Source:
    """The second file, with its cells in the first one's columns."""
    if second.kind != first.kind or (second.features is None) != (first.features is None):
        raise HolderError(f"{second.path} and {first.path} hold different kinds of input. Give both in one format.")
    positions = {folded(name): position for position, name in enumerate(second.columns)}
    order = [positions.get(folded(name)) for name in first.columns]
    for column in targets:
        order[column] = find_column(first.columns[column], second.columns, second.path)
    if first.smiles_column and second.smiles_column:
        order[first.columns.index(first.smiles_column)] = second.columns.index(second.smiles_column)
    rows = [replace(row, cells=tuple("" if i is None else row.cells[i] for i in order)) for row in second.records()]
    return replace(second, columns=first.columns, records=rows.__iter__)


def _labelled(
    sources: list[Source],
    corpus: Corpus,
    columns: list[int],
    plan: SplitPlan,
    options: LabelOptions,
    max_unreadable: float | None,
    report: Path | None,
) -> UserData:
    first, inferred = sources[0], options.task is None
    if corpus.rounded and not options.as_released:
        raise HolderError(corpus.rounded)
    if corpus.store is not None and not options.as_released:
        _check_positions(first, corpus.store, corpus.spec.selection)
    if any(source.node_labels for source in sources):
        dataset = replace(node_dataset(sources, corpus, columns, plan, options), extras=corpus.spec.selection.extras)
        return UserData(dataset, corpus.spec, first.columns, corpus.rows, [], None)
    write_skipped(report, first.columns, corpus.rows)
    notes = [note for source in sources for note in source.notes]
    notes += check_unreadable(corpus.rows, max_unreadable, report)
    positions = np.array([i for i, row in enumerate(corpus.rows) if row.reason is None])
    readable = [corpus.rows[i] for i in positions]
    task = options.task or first.task_hint
    if inferred and task == "classification" and first.task is None and not options.as_released:
        task = None if are_counts(emptied([row.cells[columns[0]] for row in readable], options.missing)) else task
    measured = screened(first, readable, columns, options.mixed_values, regression=task in (None, "regression"))
    notes += [*measured.notes, *_unused_smiles(first, readable, columns)]
    found = infer_targets(
        measured.cells,
        lambda i: readable[i].place,
        str(first.path),
        task=task,
        inferred=inferred,
        decimal=options.decimal,
        missing=options.missing,
        as_released=options.as_released,
        evident=evident_marks(cell for row in readable[:1000] for cell in row.cells),
    )
    every_row = list(corpus.rows)

    def leave_out(graphs: np.ndarray, reason: str, summary: str) -> None:
        for graph in graphs:
            every_row[positions[graph]] = replace(readable[graph], reason=reason)
        if len(graphs):
            notes.append(f"{summary}: {listing([readable[graph] for graph in graphs])}.")

    unlabelled = np.isnan(found.y).all(1)
    dropped = np.isin(np.arange(len(readable)), list(measured.reasons)) & unlabelled
    for graph in np.flatnonzero(dropped):
        every_row[positions[graph]] = replace(readable[graph], reason=measured.reasons[int(graph)])
    leave_out(np.flatnonzero(unlabelled & ~dropped), "The row has no label.", "Rows without any label are not used")
    kept = np.flatnonzero(~unlabelled)
    sides = plan.sides(first, [readable[graph] for graph in kept], positions[kept])
    groups, noun = groups_of(corpus, plan.repeats), corpus.spec.kind.removesuffix("s")
    if plan.repeats == "group" and groups is not None and len(groups) > 1 and not groups.any():
        raise HolderError(" ".join([f"All {len(groups):,} {noun}s repeat the first.", *first.notes, KEEP_HINT]))
    if sides is not None:
        leaks = leaking(sides, _at(groups, kept))
        if plan.repeats == "group":
            check_enough_left(sides, leaks)
        summary = f"Rows that repeat a held-out {noun} are not used, lest they give its label away"
        leave_out(kept[leaks], f"The {noun} is in a held-out part too.", summary)
        kept, sides = kept[~leaks], sides[~leaks]
    write_skipped(report, first.columns, every_row)

    rows, units, y = [readable[graph] for graph in kept], _at(groups, kept), torch.from_numpy(found.y[kept])
    copies = units if corpus.units is None else corpus.units[kept]  # a variant may well have another label
    notes = [*found.notes, *notes, *repeat_notes(noun, units), *conflict_notes(noun, rows, copies, found.y[kept])]
    own_metric = first.task is not None and inferred and first.task.metric == "ap"
    dataset = GraphDataset(
        name=Path(first.path.name.removesuffix(".gz")).stem or first.path.resolve().name,
        store=_graphs(corpus, kept).with_columns(y=y[:, 0].long() if found.task.kind == "multiclass" else y),
        task=replace(found.task, metric="ap") if own_metric else found.task,
        node_features=corpus.spec.node_features,
        edge_features=corpus.spec.edge_features,
        units=units,
        notes=tuple(notes),
        extras=corpus.spec.selection.extras,
    )
    scaffolds = _at(corpus.scaffolds, kept)
    if plan.repeats == "group" and scaffolds is not None and plan.method in ("scaffold", "none"):  # "none" is for folds
        scaffolds = parent_scaffolds(corpus.molecules.subset(kept) if corpus.molecules else dataset.store)
    dataset = plan.apply(dataset, sides, scaffolds)
    skipped = [row for row in every_row if row.reason]
    return UserData(dataset, corpus.spec, first.columns, rows, skipped, scaffolds)


def _check_positions(source: Source, store: GraphStore, selection: Selection) -> None:
    """Refuse graphs of which the model would see nothing but their size or their bare edges."""
    if selection.neighbourhoods and store.edge_attr is None:
        raise HolderError("No two nodes are near enough for an edge. Raise dataset.radius, which is in pos's units.")
    is_bare = store.edge_attr is None and not selection.extras and bool((store.x == store.x[:1]).all())
    if "pos" in (source.unread or ()) and is_bare and not is_chosen(selection.nodes):
        raise HolderError(
            "The graphs have pos and no features, so the model would not see where their nodes are. Build edges from"
            " pos with dataset.radius=R or dataset.neighbours=K, or read it with 'dataset.node_features=[pos]'."
            f" {IGNORE_POS_HINT}"
        )


def _unused_smiles(source: Source, rows: Sequence[Row], targets: list[int]) -> list[str]:
    """A note on each other column of molecules, such as a solvent, on which the labels may depend."""
    if source.smiles_column is None:
        return []
    return [
        f"The column {name!r} holds SMILES too, and is not used: the model sees only {source.smiles_column!r}."
        for column, name in enumerate(source.columns)
        if name != source.smiles_column and column not in targets
        if mostly_smiles([row.cells[column] for row in rows[:30]])
    ]


def _graphs(corpus: Corpus, kept: np.ndarray) -> GraphStore:
    assert corpus.store is not None
    return corpus.store if len(kept) == len(corpus.store) else corpus.store.subset(kept)


def _at(values: Tensor | None, kept: np.ndarray) -> Tensor | None:
    return None if values is None else values[kept]
