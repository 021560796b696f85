"""A dataset in a few plain lines."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from holder.data.dataset import GraphDataset
from holder.data.schema import Features

_SHOWN = 20  # targets, and classes of one target


def describe(dataset: GraphDataset) -> list[tuple[str, str]]:
    """Rows of (label, text). The text may hold the user's own words: print it as it is, not as markup."""
    store, task = dataset.store, dataset.task
    degrees = store.edges.ptr.diff()
    rows = [
        ("Name", dataset.name),
        ("Graphs", f"{len(store):,}"),
        ("Nodes a graph", _spread(store.node_ptr.diff())),
        ("Directed edges a graph", _spread(store.edge_ptr.diff())),
        ("Neighbours a node", _spread(degrees)),
        ("Nodes with no neighbour", f"{int((degrees == 0).sum()):,}"),
        ("Node features", _features(dataset.node_features)),
        ("Edge features", _features(dataset.edge_features)),
    ]
    if (encoding := store.columns.get("encoding")) is not None:
        kind = "RWSE, {} steps" if encoding.dim() == 2 else "LapPE, {} eigenvectors"
        rows.append(("Encoding", kind.format(encoding.shape[1])))
    if store.y is None:
        rows.append(("Task", "none: the graphs have no labels"))
    else:
        rows += [
            ("Task", f"{task.kind}{' on nodes' * task.on_nodes}, scored by {task.metric}"),
            *_targets(dataset, store.y),
        ]
    if dataset.split is not None:
        rows.append(("Split", ", ".join(f"{name} {len(part):,}" for name, part in dataset.split.items())))
    if len(dataset.folds) > 1:
        rows.append(("Splits like that one", str(len(dataset.folds))))
    if dataset.units is not None and (units := len(dataset.units.unique())) < len(store):
        rows.append(("Groups that no split parts", f"{units:,}"))
    rows.append(("Memory", f"{store.nbytes / 1e6:,.1f} MB"))
    return rows + [("Note", note) for note in dataset.notes]


def _spread(counts: Tensor) -> str:
    if not len(counts):
        return "none"
    return f"mean {counts.double().mean():,.2f}, from {int(counts.min()):,} to {int(counts.max()):,}"


def _features(features: Features | None) -> str:
    if features is None:
        return "none"
    sizes = f", with {', '.join(map(str, features.cardinalities))} values" if features.cardinalities else ""
    return f"{features.width} {features.kind.replace('_', '-')}{sizes}"


def _targets(dataset: GraphDataset, y: Tensor) -> Iterator[tuple[str, str]]:
    task = dataset.task
    for number, name in enumerate(task.targets[:_SHOWN]):
        column = (y if y.dim() == 1 else y[:, number]).double()
        known = column[column >= 0 if task.kind == "multiclass" else ~column.isnan()]
        if not len(known):
            text = "no values"
        elif task.kind == "regression":
            text = (
                f"mean {known.mean():.4g}, std {known.std(correction=0):.4g}, "
                f"from {known.min():.4g} to {known.max():.4g}"
            )
        else:
            text = _class_counts(known, task.classes[number] if task.classes else ("0", "1"))
        missing = len(column) - len(known)
        yield f"Target {name}", text + (f"; {missing:,} missing" if missing else "")
    if len(task.targets) > _SHOWN:
        yield "More targets", f"{len(task.targets) - _SHOWN:,}"


def _class_counts(labels: Tensor, names: Sequence[str]) -> str:
    counts = labels.long().bincount(minlength=len(names)).tolist()
    text = ", ".join(f"{count:,} of {name!r}" for name, count in zip(names[:_SHOWN], counts, strict=False))
    return text + (f", and {len(names) - _SHOWN:,} more classes" if len(names) > _SHOWN else "")
