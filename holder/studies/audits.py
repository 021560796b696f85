"""From what a user names, a run or a factory and some data, to an audit."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from holder.config.checks import has_stack
from holder.config.outside import import_object
from holder.data.dataset import GraphDataset
from holder.data.encodings import with_encoding
from holder.data.user.dataset import load_file
from holder.data.user.inputs import InputSpec
from holder.inference.trained import load_models
from holder.nn.aggr.sort import SortAggregation
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.stability import Report, audit
from holder.support.errors import HolderError
from holder.training.build.by_name import named_config, open_dataset
from holder.training.build.datasets import load_data, parts_of


class _Embedding(nn.Module):
    """What a trained model's head reads, as a module of a PyG Batch."""

    def __init__(self, predictor: Any) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, batch: Batch) -> Tensor:
        extras = {"edge_attr": batch.edge_attr, "encoding": getattr(batch, "encoding", None)}
        return self.predictor.embed(batch.x, batch.edge_index, batch.batch, **extras, batch_size=batch.num_graphs)


def audit_run(
    path: Path,
    data: str | None,
    targets: list[str] | None,
    depth: int | None,
    smiles_column: str | None = None,
    **options: Any,
) -> Report:
    """Audit the first model of a run or an export. On the run's own data, its splits are checked too."""
    trained = load_models(path)
    config, blueprint, model = trained.config, trained.blueprint, trained.models[0]
    if blueprint.task.kind == "alignment":
        raise HolderError(f"{path} aligns nodes, and an audit needs one row a graph. Give a run that predicts labels.")
    if data is None and config.dataset.source == "file" and config.dataset.path is None:
        raise HolderError(f"{path} is an export, which holds no graphs. Name some with --data.")
    own_file = data is not None and config.dataset.path and Path(data).resolve() == Path(config.dataset.path).resolve()
    if data is None or (own_file and not targets and smiles_column is None):
        dataset = load_data(config).dataset
    else:
        dataset = _open(data, targets, smiles_column, blueprint.inputs)
        fits = dataset.node_features == blueprint.node_features
        if not fits or (model.reads_edge_attr and dataset.edge_features != blueprint.edge_features):
            raise HolderError(
                f"{dataset.name} has other features than those that {path} was trained on. Leave out --data to use "
                "the run's own, or give graphs with the same features."
            )
        if config.encoding.kind:
            dataset = with_encoding(dataset, config.encoding.kind, config.encoding.size)

    notes = []
    if path.is_dir() and (result := RunFolder(path).result()):
        fit = fits_of(RunFolder(path).config())[result["fits"][0]]
        if data is None or own_file or replace(dataset.store, encoding=None).digest().startswith(result["data_hash"]):
            dataset = replace(dataset, split=parts_of(config, dataset, fit.fold))
    if len(trained.models) > 1:
        notes.append(f"This is the first of {len(trained.models)} models, one for each fold or run.")
    if any(isinstance(module, SortAggregation) for module in model.modules()):
        notes.append(
            f"Sort has room for {blueprint.max_degree} neighbours and {blueprint.max_nodes} nodes. Larger groups, in "
            "the data or in the families, are taken by the stretch rule, as in prediction."
        )
    report = _audit(
        _Embedding(model),
        dataset,
        f"{config.model.name} ({path.resolve().name})",
        depth=config.model.depth if depth is None else depth,
        edge_features=bool(model.reads_edge_attr),
        encodings=config.encoding.kind is not None,
        beyond_wl=config.esan.policy is not None or (not has_stack(config) and config.model.layer != "mgnn"),
        **options,
    )
    report.notes += notes
    return report


def audit_factory(
    name: str, data: str, targets: list[str] | None, depth: int | None, smiles_column: str | None = None, **options: Any
) -> Report:
    """Audit what `module:factory` returns, given whichever of in_channels, max_degree and max_nodes it names."""
    factory, dataset = import_object(name), _open(data, targets, smiles_column, None)
    store = dataset.store
    offered = {"in_channels": store.x.shape[1], "max_degree": max(store.max_degree, 1), "max_nodes": store.max_nodes}
    try:
        signature = inspect.signature(factory)
        arguments = {key: value for key, value in offered.items() if key in signature.parameters}
        signature.bind(**arguments)
        built = not isinstance(factory, nn.Module)
    except (TypeError, ValueError):
        built = False
    if built:
        torch.manual_seed(0)
        model = factory(**arguments)
    if not built or not callable(model):
        raise HolderError(
            f"{name} must be a function that returns the model: a module, or a function of a PyG Batch. It may take "
            f"{', '.join(offered)}, and needs a default for any other argument."
        )
    depth = getattr(model, "num_layers", None) if depth is None else depth
    if depth is None:
        raise HolderError(f"Give the number of message-passing layers of {name} with --depth.")
    return _audit(model, dataset, name, depth=depth, **options)


def _open(data: str, targets: list[str] | None, smiles_column: str | None, like: InputSpec | None) -> GraphDataset:
    if not targets:
        return open_dataset(data, like=like, smiles_column=smiles_column)
    if named_config(data) is not None:
        raise HolderError(f"--target names a column of a file, and {data} has its own labels. Leave it out.")
    user = load_file(data, targets=targets, smiles_column=smiles_column, split="none")
    if like is not None and (user.spec.nodes, user.spec.edges) != (like.nodes, like.edges):
        raise HolderError(f"{data} has other node or edge labels than the model's data. Leave out --target.")
    return user.dataset


def _audit(model: Any, dataset: GraphDataset, name: str, **options: Any) -> Report:
    if dataset.task.kind == "alignment":
        raise HolderError("The alignment data are pairs without labels. Name a dataset of graphs.")
    store = dataset.store
    report = audit(
        model,
        [store.graph(place) for place in range(len(store))],
        labels=store.y,
        regression=dataset.task.kind == "regression",
        splits=dataset.split,
        categorical=dataset.node_features.kind == "categorical",
        name=f"{name} on {dataset.name}",
        **options,
    )
    report.notes += dataset.notes
    return report
