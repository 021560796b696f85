"""The graphs that a model has trained on, and keeping them out of a test score."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.config.registry import SOURCES
from holder.config.schema import Config
from holder.config.user_classes import is_import_path
from holder.data.dataset import GraphDataset
from holder.data.repeats import KEEP_HINT, repeat_groups, repeat_hashes, row_hashes
from holder.data.schema import Features
from holder.data.store import GraphStore
from holder.runs.checkpoints import load_checkpoint
from holder.runs.folder import RunFolder
from holder.runs.protocols import protocol_of
from holder.support.errors import HolderError
from holder.training.build.datasets import load_data, parts_of
from holder.training.build.starting import Start
from holder.training.tasks.base import objective_of


@lru_cache(maxsize=1)  # every fit of a run asks for them
def _hashes(store: GraphStore, node_features: Features) -> Tensor:
    return row_hashes(store, node_features, on_nodes=store.levels["y"] == "node")


def unseen_parts(config: Config, dataset: GraphDataset, fold: int) -> dict[str, Tensor]:
    """The fold's parts. Those that are held out lack the graphs that the model of `init_from` trained on."""
    parts = parts_of(config, dataset, fold)
    if not config.protocol.exclude_seen or dataset.task.level == "pair":
        return parts
    if (seen := _seen_by_start(config)) is None:
        raise HolderError(
            f"{config.init_from} has no record of the graphs that it trained on, so they cannot be left out of the test"
            " score. Train it again, or start from its run folder with its data in place. If it saw none of these"
            " graphs, add protocol.exclude_seen=false."
        )
    is_seen = torch.isin(_hashes(dataset.store, dataset.node_features), seen)
    # A model of nodes counts its validation nodes as seen, and they may validate again.
    names = [protocol_of(config).scored] if dataset.task.on_nodes else ["test", "val"]
    held_out = {name: parts[name][~is_seen[parts[name]]] for name in names if name in parts}
    for name, unseen in held_out.items():
        if not len(unseen) or not _has_score(dataset, unseen):
            raise HolderError(
                f"{config.init_from} trained on {len(parts[name]) - len(unseen):,} of these {len(parts[name]):,}"
                f" {name} {dataset.task.level}s, and too few are left for a score. Use one split, with that run's"
                " protocol.split_seed or seed, or give new graphs. To score them anyway, add"
                " protocol.exclude_seen=false."
            )
    return parts | held_out


def seen_hashes(config: Config, dataset: GraphDataset, train: Tensor) -> Tensor | None:
    """The hashes of `train`, and of all that earlier models of `init_from` trained on. None if those are unknown."""
    if dataset.task.level == "pair":
        return None
    own = _hashes(dataset.store, dataset.node_features)[train]
    earlier = _seen_by_start(config) if config.init_from else own
    return None if earlier is None else torch.cat([own, earlier]).unique()


def check_groups(config: Config, dataset: GraphDataset) -> None:
    """Refuse classes that are copies of one graph each, as in CSL: no test graph's class would be in training."""
    if config.dataset.repeats != "group" or dataset.task.kind != "multiclass" or dataset.task.on_nodes:
        return
    assert dataset.store.y is not None and dataset.units is not None
    labels = dataset.store.y.flatten()
    rows, distinct = labels.bincount(), torch.stack([labels, dataset.units]).unique(dim=1)[0].bincount()
    if 2 * rows[(distinct == 1) & (rows > 1)].sum() > len(labels):
        raise HolderError(
            f"Most classes of {dataset.name} are a single group of graphs that stays on one side of a split, such as"
            f" copies of one graph, so no test graph's class would be in training. {KEEP_HINT}"
        )


def describe_splits(config: Config, dataset: GraphDataset) -> dict[str, Any]:
    """What result.json says of the scored graphs.

    `splits` has a hash of them for each fold, by which comparisons pair scores. `repeated` is the share that repeat a
    training graph, and `seen` counts those that were left out because the model of `init_from` trained on them.
    For nodes, whose masks may hold any share, `overlap` is the scored ones over the others, for the paired test.
    """
    protocol = protocol_of(config)
    folds = [unseen_parts(config, dataset, fold) for fold in range(protocol.folds)]
    scored = [parts[protocol.scored].long().sort().values for parts in folds]
    found: dict[str, Any] = {"splits": [hashlib.sha256(part.numpy().tobytes()).hexdigest()[:8] for part in scored]}
    if dataset.task.level == "pair":
        return found
    groups = dataset.units if config.dataset.repeats == "group" else None
    if dataset.task.on_nodes:
        groups, rows = _hashes(dataset.store, dataset.node_features), sum(map(len, folds[0].values()))
        found |= {"level": "node", "overlap": len(scored[0]) / (rows - len(scored[0]))}
    groups = repeat_groups(dataset.store, dataset.node_features) if groups is None else groups
    repeats = [torch.isin(groups[parts[protocol.scored]], groups[parts["train"]]) for parts in folds]
    found["repeated"] = float(np.concatenate(repeats).mean())
    if config.init_from is not None:
        whole = sum(len(parts_of(config, dataset, fold)[protocol.scored]) for fold in range(protocol.folds))
        found["seen"] = whole - sum(map(len, scored)) if config.protocol.exclude_seen else None
    return found


def _has_score(dataset: GraphDataset, graphs: Tensor) -> bool:
    assert dataset.store.y is not None
    try:
        objective_of(dataset.task).score(torch.zeros(len(graphs), dataset.task.out_channels), dataset.store.y[graphs])
    except HolderError:  # a ranking needs both classes
        return False
    return True


def _seen_by_start(config: Config) -> Tensor | None:
    start = Start.of(config)
    return _seen_by_earlier_run(start) if start.trained.seen is None else start.trained.seen


def _seen_by_earlier_run(start: Start) -> Tensor | None:
    """A run of an earlier release has no hashes, but its data may still be there. No code of the user's is run."""
    config = start.stored.config
    runs_code = config.dataset.source not in SOURCES or is_import_path(config.dataset.task)
    if config.run_dir is None or config.init_from is not None or runs_code:
        return None
    try:
        data = load_data(replace(config, encoding=Config().encoding, model=Config().model))
    except HolderError:
        return None
    if data.hash != RunFolder(config.run_dir).identity()["data_hash"]:
        return None
    train = load_checkpoint(start.stored.path.with_name("outputs.pt"))["parts"]["train"]
    return repeat_hashes(data.dataset.store.subset(train), data.dataset.node_features)
