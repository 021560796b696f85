"""The models that `holder audit` takes: trained ones, architectures by name or class, and factories."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from holder.config.schema import Config
from holder.config.user_classes import import_object
from holder.data.dataset import GraphDataset
from holder.data.schema import Task
from holder.inference.subjects import batch_size_of, configured_subject
from holder.inference.trained import Member
from holder.nn.aggr.sort import SortAggregation
from holder.stability import Subject
from holder.support.errors import HolderError
from holder.training.build.data_spec import DataSpec
from holder.training.build.models import build_model, make_data_spec
from holder.training.tasks.answers import Answers


def trained_subject(name: str, members: Sequence[Member]) -> Subject:
    return configured_subject(name, members[0].config, [member.model for member in members])


def untrained_subject(name: str, config: Config, data_spec: DataSpec, seeds: int) -> Subject:
    """The architecture with the initial weights of the seeds 0, 1, …"""
    models = _seeded(lambda: build_model(config, data_spec), seeds)
    for module in (module for model in models for module in model.modules()):
        if isinstance(module, SortAggregation):
            module.oversize = "stretch"  # as a trained model does on larger graphs than its own
    return replace(configured_subject(name, config, models), untrained=True)


def architecture_subject(name: str, config: Config, dataset: GraphDataset, seeds: int) -> Subject:
    """A built-in model or a class of the user's, built for this dataset as `holder train` would build it."""
    if not dataset.task.targets:
        dataset = replace(dataset, task=Task("regression", "mae", ("output",)))
    data_spec = make_data_spec(config, dataset)
    if config.model.network is not None:
        target = import_object(config.model.network, config.python_path)
        if callable(target) and "out_channels" in inspect.signature(target).parameters:
            # If the model has no head, its output is the embedding, and one column would say little.
            data_spec = replace(data_spec, task=Task("regression", "mae", tuple(map(str, range(data_spec.width)))))
    return untrained_subject(name, config, data_spec, seeds)


def needs_training_arguments(name: str) -> bool:
    """Whether `module:factory` is written for `holder train model=…`, and cannot be called as an audit's factory."""
    factory = import_object(name)
    if not inspect.isfunction(factory) and not inspect.isclass(factory):
        return False
    required = {key for key, found in inspect.signature(factory).parameters.items() if found.default is found.empty}
    return bool(required & {"hidden_channels", "out_channels", "num_layers", "dropout", "deg"})


def factory_subject(name: str, dataset: GraphDataset, depth: int | None, seeds: int) -> Subject:
    """What `module:factory` returns, given the sizes that it names. It gets the dataset's features as they are."""
    factory, store = import_object(name), dataset.store
    offered = {
        "in_channels": store.x.shape[1],
        "max_degree": max(store.max_degree, 1),
        "max_nodes": store.max_nodes,
        "edge_dim": None if store.edge_attr is None else store.edge_attr.shape[1],
        "encoding_dim": store.columns["encoding"].shape[1] if "encoding" in store.columns else 0,
    }
    try:
        signature = inspect.signature(factory)
        arguments = {key: value for key, value in offered.items() if key in signature.parameters}
        if "edge_dim" in arguments and signature.parameters["edge_dim"].default is not inspect.Parameter.empty:
            del arguments["edge_dim"]  # a default may mean that the model is to read no edge features
        signature.bind(**arguments)
        callable_so = not isinstance(factory, nn.Module)
    except (TypeError, ValueError):
        callable_so = False
    models = _seeded(lambda: factory(**arguments), seeds) if callable_so else []
    if not models or not callable(models[0]):
        raise HolderError(
            f"{name} must be a function that returns the model: a module, or a function of a PyG Batch. It may take "
            f"{', '.join(offered)}, and needs a default for any other argument."
        )
    depth = getattr(models[0], "num_layers", None) if depth is None else depth
    if depth is None:
        raise HolderError(f"Give the number of message-passing layers of {name} with --depth.")
    # A factory may load trained weights, and only a second seed can show that it does not.
    return Subject(name, models, depth, untrained=seeds > 1)


@torch.no_grad()
def predictions_of(member: Member, dataset: GraphDataset) -> np.ndarray:
    """[graphs, targets]: values in the targets' units, or numbers of classes."""
    parts = torch.arange(len(dataset)).split(batch_size_of(member.config))
    outputs = torch.cat([dataset.store.cut(part).feed(member.model) for part in parts])
    return Answers.of(member.data_spec.task, member.data_spec.in_units(outputs).double().numpy()[None]).labels()


def _seeded(build: Callable[[], Any], seeds: int) -> list[Any]:
    models = []
    with torch.random.fork_rng(devices=[]):
        for seed in range(seeds):
            torch.manual_seed(seed)
            models.append(build())
    return models
