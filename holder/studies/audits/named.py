"""From what a user names, some models and some data, to an audit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from holder.config.compose import compose
from holder.config.overrides import literal
from holder.config.schema import EncodingConfig
from holder.data.schema import Task
from holder.nn.aggr.sort import SortAggregation
from holder.stability import Comparison, Subject, audit_models
from holder.stability.formatting import Legend
from holder.stability.seeds import Seeds
from holder.studies.audits import subjects
from holder.studies.audits.graphs import Audited, Graphs, element_symbols, encoded, graphs_of, open_graphs, own_splits
from holder.studies.audits.request import Request, Runs, read_entries
from holder.support.errors import HolderError
from holder.training.build.by_name import named_config

DEFAULT_SEEDS = 5


def audit_named(names: Sequence[str], request: Request, **options: Any) -> Comparison:
    """Audit runs, exports, built-in models, `module.Class` and `module:factory` on the same pairs of graphs."""
    entries = read_entries(names, request)
    runs = [entry for entry in entries if isinstance(entry, Runs)]
    if not runs and request.data is None:
        raise HolderError("An untrained model needs graphs to be audited on. Name them with --data.")
    _check_settings(request, entries)
    own = [graphs_of(entry, request) for entry in runs]
    audited = Audited(own[0] if own else open_graphs(request, None))
    found: list[Subject] = []
    for entry in entries:
        if isinstance(entry, Runs):
            found += _trained(entry, own.pop(0), audited, request, runs)
        else:
            found.append(_untrained(entry, audited, request, str(request.data or runs[0].paths[0])))
    if request.depth is not None:
        found = [replace(subject, depth=request.depth) for subject in found]

    dataset = audited.dataset
    comparison = audit_models(
        found,
        audited.graphs(dataset),
        labels=dataset.store.y,
        regression=dataset.task.kind == "regression",
        splits=dataset.split,
        categorical=dataset.node_features.kind == "categorical",
        **options,
    )
    comparison.name += f" on {dataset.name}"
    for subject, model in zip(found, comparison.models, strict=True):
        model.reports[0].name += f" on {dataset.name}"
        if request.encoding and subject.untrained and model.detailed and not model.reports[0].encodings:
            audited.notes.append(f"{model.name} does not read the encoding, which is the attribute `encoding`.")
    comparison.notes += audited.notes
    comparison.data_notes += dataset.notes
    comparison.legend = Legend(audited.names, dataset.task.targets, dataset.task.classes, element_symbols(dataset))
    return comparison


def measure_distortion(
    model: str | Path,
    data: str | None = None,
    *,
    seeds: int | None = None,
    settings: Sequence[str] = (),
    max_pairs: int = 5000,
) -> Seeds:
    """The distortion alone, of anything that `holder audit` takes. `settings` are its --set."""
    request = Request(data, seeds=seeds, settings=settings)
    return audit_named([str(model)], request, max_pairs=max_pairs, distortion_only=True).models[0]


def _check_settings(request: Request, entries: Sequence[Runs | str]) -> None:
    """Refuse the settings that would have no effect, or would make a model other than the one that is named."""
    untrained = [entry for entry in entries if isinstance(entry, str)]
    if not untrained and (request.encoding or request.settings):
        raise HolderError("--encoding and --set build untrained models, and a run keeps its own settings. Drop them.")
    if any(setting.lstrip("+").startswith(("model=", "dataset=")) for setting in request.settings):
        raise HolderError("--set does not choose the model or the data. Give models as arguments, and data as --data.")
    if request.settings_of("dataset") and (len(untrained) < len(entries) or named_config(str(request.data)) is None):
        raise HolderError("--set dataset.… applies only to a dataset that --data gives by name, with no run beside it.")
    if len(request.settings_of("dataset", "encoding")) < len(request.settings) and all(map(_is_factory, untrained)):
        raise HolderError(f"{untrained[0]} builds its own model, so --set can change only dataset.… and encoding.….")


def _is_factory(name: str) -> bool:
    return ":" in name and not subjects.needs_training_arguments(name)


def _trained(runs: Runs, own: Graphs, audited: Audited, request: Request, all_runs: Sequence[Runs]) -> list[Subject]:
    """The trained model and, if seeds were asked for, its architecture with that many sets of initial weights."""
    first, path = runs.members[0], runs.paths[0]
    config, data_spec, dataset = first.config, first.data_spec, own.dataset
    if not audited.holds(dataset):
        raise HolderError(
            f"{path} and {all_runs[0].paths[0]} were trained on different graphs. Choose some with --data."
        )
    ambiguous = sum(other.paths[0].resolve().name == path.resolve().name for other in all_runs) > 1
    more = f" and {len(runs.paths) - 1} more" if len(runs.paths) > 1 else ""
    origin = f"{path if ambiguous else path.resolve().name}{more}"
    name = origin if origin == config.model.name else f"{config.model.name} ({origin})"
    splits = own_splits(path, config, own)
    dataset = encoded(dataset, config.encoding)
    graphs = audited.graphs(dataset, config.encoding)

    predictions, task = None, audited.dataset.task
    if _predicts(data_spec.task, task, renamed=bool(request.targets)):
        predictions = subjects.predictions_of(first, dataset)
        if data_spec.task.targets != task.targets:
            audited.notes.append(
                f"{name} predicts {data_spec.task.targets[0]}, which is held against {task.targets[0]}."
            )
    elif task.targets:
        audited.notes.append(f"{name} was trained on other labels than these, so its errors are not shown.")
    if len(runs.members) > len(runs.paths):
        audited.notes.append(f"The seeds of {name} are its {len(runs.members)} folds or members.")
    larger = dataset.store.max_degree > data_spec.max_degree or dataset.store.max_nodes > data_spec.max_nodes
    if larger and any(isinstance(module, SortAggregation) for module in first.model.modules()):
        audited.notes.append(
            f"{name} has room for {data_spec.max_degree} neighbours and {data_spec.max_nodes} nodes. Larger groups are "
            "taken by the stretch rule, as in prediction."
        )
    found = [
        replace(subjects.trained_subject(name, runs.members), graphs=graphs, predictions=predictions, splits=splits)
    ]
    if request.seeds:
        untrained = subjects.untrained_subject(name, config, data_spec, request.seeds)
        found.append(replace(untrained, graphs=graphs, detailed=False))
    return found


def _untrained(name: str, audited: Audited, request: Request, origin: str) -> Subject:
    seeds = request.seeds or DEFAULT_SEEDS
    factory = _is_factory(name)
    overrides = [] if factory else [f"model={name}"]
    overrides += [] if factory or request.depth is None else [f"model.depth={request.depth}"]
    overrides += [f"encoding.kind={request.encoding}"] if request.encoding else []
    overrides += request.settings_of("encoding") if factory else request.settings
    config = named_config(origin, overrides) or compose(["dataset=file", f"dataset.path={literal(origin)}", *overrides])
    encoding = EncodingConfig() if factory and not overrides else config.encoding
    dataset = encoded(audited.dataset, encoding)
    if factory:
        subject = subjects.factory_subject(name, dataset, request.depth, seeds)
    else:
        subject = subjects.architecture_subject(name, config, dataset, seeds)
    return replace(subject, graphs=audited.graphs(dataset, encoding))


def _predicts(trained: Task, given: Task, renamed: bool) -> bool:
    """Whether a model's outputs can be held against these labels. With --target, one column may have another name."""
    named_alike = trained.targets == given.targets or (renamed and len(trained.targets) == len(given.targets) == 1)
    return named_alike and (trained.kind, trained.classes) == (given.kind, given.classes)
