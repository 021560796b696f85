"""Graphs, sets and molecules that are handed over in Python."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from holder.data.user.inputs import Chunk, InputSpec
from holder.data.user.readers.pyg.datasets import listed
from holder.data.user.readers.pyg.graph import placed, pyg_graph
from holder.data.user.readers.source import Row, Selection, built
from holder.support.errors import HolderError


def as_graphs(inputs: Any, y: Any = None) -> list[Any]:
    """The single inputs, where a tensor or an array [elements, features] is a set: a graph with no edges.

    `y` has a row for each input, and becomes its label.
    """
    if _is_numbers(inputs) and inputs.ndim != 3:
        raise HolderError(
            f"A tensor of sets has the shape [sets, elements, features], not {list(inputs.shape)}. Add the missing "
            "axis, or give a list with a tensor [elements, features] for each set."
        )
    items = [Data(x=torch.as_tensor(item)) if _is_numbers(item) else item for item in listed(inputs)]
    if y is None:
        return items
    labels = np.atleast_1d(y.detach().cpu() if isinstance(y, torch.Tensor) else y)
    if len(labels) != len(items) or not all(isinstance(item, Data) for item in items):
        raise HolderError(f"y has {len(labels):,} rows for {len(items):,} inputs. Give one for each set or PyG graph.")
    return [copy.copy(item).update({"y": row}) for item, row in zip(items, labels[:, None], strict=True)]


def _is_numbers(value: Any) -> bool:
    return isinstance(value, torch.Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf")


def encode_inputs(inputs: Iterable[Any], spec: InputSpec, size: int = 512) -> Iterator[Chunk]:
    """New PyG graphs, SMILES or RDKit molecules, encoded for a model. A molecule that is unreadable gets a reason."""
    if not (items := listed(inputs)):
        raise HolderError("There are no graphs. Give at least one.")
    selection = spec.reading()
    return spec.chunks((_new_row(number, item, spec, selection) for number, item in enumerate(items)), size)


def _new_row(number: int, item: Any, spec: InputSpec, selection: Selection) -> Row:
    if item is None or (isinstance(item, float) and math.isnan(item)):  # what RDKit and pandas leave for a bad one
        return Row("", number, ("",), reason="The input is missing.", counted="input")
    if isinstance(item, str) or hasattr(item, "GetNumAtoms"):
        if spec.kind != "molecules":
            raise HolderError(f"Input {number} is a molecule, and the model was trained on graphs. Give it PyG graphs.")
        row = Row("", number, (item if isinstance(item, str) else "",), item, counted="input")
        return built(row, spec.molecule_reader())
    row = Row("", number, ("",), item, counted="graph")
    graph = placed(row, partial(pyg_graph, selection=selection))
    if (misfit := spec.misfit(graph)) is not None:
        raise row.refusal(f"{misfit} Give the features that the model was trained on.")
    return replace(row, content=None, graph=graph)
