"""A PyG dataset from the user's own class or function."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Mapping, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from holder.data.dataset import PARTS
from holder.data.io.cache import cache_dir
from holder.data.user.dataset import UserData, from_graphs
from holder.data.user.readers.pyg.datasets import listed
from holder.data.user.readers.pyg.transforms import has_transform, seeded
from holder.support.errors import HolderError, unknown
from holder.support.files import locked


def from_factory(
    make: Callable[..., Any],
    options: Mapping[str, Any] | None = None,
    *,
    version: str = "",
    train_flag: bool = True,
    **reading: Any,
) -> UserData:
    """Call `make` with `options`, and read what it gives with `from_graphs`, whose keywords are `reading`.

    If it names `root`, it gets a folder in the cache, which is its own for each set of options and each `version` of
    its source: PyG would otherwise load what it processed before. If it names `split`, it is called for each part.
    If it names `train`, as ModelNet does, it is called for the training and the test part; stored runs that began
    without that have no `train_flag`.
    """
    name = getattr(make, "__name__", type(make).__name__)
    if not callable(make):
        raise HolderError(
            f"The dataset is a {type(make).__name__} object. Name its class, or a function that makes it."
        )
    parameters, arguments = inspect.signature(make).parameters, dict(options or {})
    root = _root(make, name, arguments, version)
    if "root" in parameters:
        arguments.setdefault("root", str(root))
    calls: dict[str, dict[str, Any]] = {}  # for each part, the argument that asks for it
    if "split" in parameters and "split" not in arguments and _takes_parts(parameters["split"]):
        calls = {part: {"split": part} for part in PARTS}
    elif train_flag and "train" in parameters and "train" not in arguments and _is_flag(parameters["train"]):
        calls = {"train": {"train": True}, "test": {"train": False}}
    _check_arguments(name, parameters, {*arguments, *calls.get("train", ())})
    # The jobs of a study start together, and only one of them may download and process.
    try:
        lock = locked(root.with_name(f".{root.name}.lock")).acquire()
    except OSError as error:
        raise HolderError(f"Cannot write to {root.parent} ({error}). Set HOLDER_DATA to a writable folder.") from None
    with lock, seeded(0):  # random graphs must be the same in every job and on resuming, whatever the run's seed
        if "root" in parameters:
            Path(arguments["root"]).expanduser().mkdir(parents=True, exist_ok=True)
        if calls:
            graphs: Any = {part: _graphs(make(**arguments, **call), name) for part, call in calls.items()}
        else:
            graphs = _with_own_split(make(**arguments), name)
    try:
        data = from_graphs(graphs, **reading)
    except HolderError as error:
        raise HolderError(f"{name}: {error}") from None
    return replace(data, dataset=replace(data.dataset, name=name))


def _root(make: Any, name: str, options: Mapping[str, Any], version: str) -> Path:
    key = json.dumps([getattr(make, "__module__", ""), name, options, version], sort_keys=True, default=repr)
    label = re.sub(r"\W+", "_", name)
    return cache_dir() / "datasets" / f"{label}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def _takes_parts(split: inspect.Parameter) -> bool:
    """Some of PyG's datasets use the name for something else, as in split="public"."""
    return split.default in (inspect.Parameter.empty, None, "all", *PARTS)


def _is_flag(train: inspect.Parameter) -> bool:
    """The name may also stand for a number of graphs."""
    return isinstance(train.default, bool) or (train.default is train.empty and train.annotation in (bool, "bool"))


def _check_arguments(name: str, parameters: Mapping[str, inspect.Parameter], given: set[str]) -> None:
    named = {key: one for key, one in parameters.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    if not takes_any and (extra := sorted(given - set(named))):
        raise HolderError(f"{name} does not take dataset.options.{extra[0]}. {unknown('option', extra[0], named)}")
    if missing := [key for key, one in named.items() if one.default is one.empty and key not in given]:
        settings = " ".join(f"dataset.options.{key}=VALUE" for key in missing)
        raise HolderError(f"{name} needs a value for {' and '.join(missing)}. Add {settings}.")


def _with_own_split(made: Any, name: str) -> list[Any] | dict[str, list[Any]]:
    if isinstance(made, Mapping):
        return {part: _graphs(graphs, name) for part, graphs in made.items()}
    graphs = _graphs(made, name)
    if hasattr(made, "get_idx_split"):  # OGB's datasets
        return {part: [graphs[int(number)] for number in numbers] for part, numbers in made.get_idx_split().items()}
    return graphs


def _graphs(made: Any, name: str) -> list[Any]:
    if isinstance(made, str) or not (hasattr(made, "__iter__") or hasattr(made, "__getitem__")):
        raise HolderError(
            f"{name} gave a {type(made).__name__}. It must give a sequence of Data, or a dict of train, val and test."
        )
    is_indexed = isinstance(made, torch.utils.data.Dataset) and isinstance(made, Sized)
    if is_indexed and not hasattr(made, "__iter__") and not has_transform(made):
        made = [made[number] for number in range(len(made))]  # it need not raise an IndexError past its end
    return listed(made)
