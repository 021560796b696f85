"""A user's PyG graphs with labels on their nodes, as a dataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from holder.data.dataset import GraphDataset
from holder.data.repeats import repeat_groups
from holder.data.splits import split_off
from holder.data.user.corpus import Corpus
from holder.data.user.missing import emptied
from holder.data.user.readers.source import Source
from holder.data.user.splits import SplitPlan, check_enough_left, leaking
from holder.data.user.targets import LabelOptions, Targets, are_counts, infer_targets
from holder.support.errors import HolderError


def node_dataset(
    sources: Sequence[Source], corpus: Corpus, columns: list[int], plan: SplitPlan, options: LabelOptions
) -> GraphDataset:
    """It is split by its masks, or else by its given parts or by seed. Without masks, each graph stays whole."""
    source, store, labels = sources[0], corpus.store, sources[0].node_labels
    if len(sources) > 1 or plan.column is not None:
        raise HolderError("Labels on nodes take no test_path or split_column. Give masks, or a dict of the parts.")
    for row in corpus.rows:
        if row.reason is not None:
            raise row.refusal(row.reason)
    assert store is not None and labels is not None
    masks = labels.masks if plan.method is None else None
    if masks is not None and source.split is not None:
        raise HolderError("The graphs come in parts, and have masks too. Give them in one list, or remove the masks.")
    found = _targets(source, columns, masks, options)
    y = torch.from_numpy(found.y)
    store = store.with_columns("node", y=y[:, 0].nan_to_num(-1).long() if found.task.kind == "multiclass" else y)
    features, notes = (corpus.spec.node_features, corpus.spec.edge_features), (*found.notes, *source.notes)
    dataset = GraphDataset(source.path.stem, store, replace(found.task, on_nodes=True), *features, notes=notes)
    labelled = ~np.isnan(found.y).all(1)
    if masks is not None:
        dataset = replace(dataset, store=store.with_columns("node", masks=torch.from_numpy(masks)))
        folds = [_by_mask(dataset, plan, sides, labelled) for sides in masks.T]
        return replace(folds[0], folds=tuple(fold.split or {} for fold in folds))
    if len(store) == 1:
        return plan.apply(dataset, None, None)

    graph = torch.repeat_interleave(store.node_ptr.diff())
    groups = repeat_groups(store, dataset.node_features) if plan.repeats == "group" else torch.arange(len(store))
    dataset = replace(dataset, units=groups[graph])
    if (sides := plan.sides(source, corpus.rows, np.arange(len(store)))) is None:
        return plan.apply(dataset, None, None)
    if (leaks := leaking(sides, groups)).any():
        check_enough_left(sides, leaks)
        note = f"Graphs that repeat a held-out one are not used, lest they give its labels away: {leaks.sum():,}."
        dataset = replace(dataset, notes=(*notes, note))
    return plan.apply(dataset, np.where(labelled, np.where(leaks, -1, sides)[graph.numpy()], -1), None)


def _targets(source: Source, columns: list[int], masks: np.ndarray | None, options: LabelOptions) -> Targets:
    """Where masks give a test part, the labels of nodes in no mask are not read: they are often stand-ins."""
    assert source.node_labels is not None
    nodes = source.node_labels.cells
    if masks is not None and (masks == 2).any():
        nodes = [own if part >= 0 else ("",) * len(own) for own, part in zip(nodes, masks.max(1), strict=True)]
    cells = {source.columns[column]: [own[column] for own in nodes] for column in columns}
    task = options.task or source.task_hint
    if options.task is None and task == "classification" and are_counts(emptied(cells["y"], options.missing)):
        task = None
    place, inferred = "Node {}".format, options.task is None
    found = infer_targets(cells, place, str(source.path), task=task, inferred=inferred, missing=options.missing)
    for classes in found.task.classes if options.missing is None else ():
        if classes[0].startswith("-") and "0" in classes:
            raise HolderError(
                f"Some nodes have the class {classes[0]}, which often stands for no label. If it does, set"
                f" 'dataset.missing=[{classes[0]}]'. If it is a class, set 'dataset.missing=[]'."
            )
    return found


def _by_mask(dataset: GraphDataset, plan: SplitPlan, sides: np.ndarray, labelled: np.ndarray) -> GraphDataset:
    """With no test mask, the labelled nodes in no mask fill the parts that are lacking."""
    rest, sides = np.flatnonzero(labelled & (sides < 0)), np.where(labelled, sides, -1)
    if len(rest) and not (sides == 2).any():
        dataset = replace(dataset, notes=(*dataset.notes, "There is no test_mask, so nodes in no mask are held out."))
        sides[rest] = 2
        if not (sides == 1).any():
            share = plan.fractions[1] / sum(plan.fractions[1:])
            sides[split_off(dataset, torch.from_numpy(rest), share, plan.seed)[1].numpy()] = 1
    return plan.apply(dataset, sides, None)
