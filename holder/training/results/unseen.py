"""The flag of a graph that holds a category, or a value in a constant column, that a model's training part lacks."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import nn

from holder.data.molecules import BOND_FEATURES
from holder.data.store import GraphStore
from holder.data.user.inputs import InputSpec, element_symbols
from holder.training.build.data_spec import DataSpec

_ATOM_COLUMNS = ("type", "chirality", "degree", "charge", "hydrogens", "radicals", "hybridisation", "aromatic", "ring")
_BOND_COLUMNS = ("type", "stereo", "conjugation")


def unseen_flags(models: Iterable[tuple[DataSpec, nn.Module]], inputs: InputSpec, store: GraphStore) -> list[str]:
    """For each graph, what any of these models never saw, or ""."""
    found: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(len(store))]
    for data_spec, model in models:
        parts = [("node", data_spec.node_columns, store.x, store.node_ptr)]
        if store.edge_attr is not None and model.reads_edge_attr:
            parts.append(("edge", data_spec.edge_columns, store.edge_attr, store.edge_ptr))
        for part, columns, rows, ptr in parts:
            row, column = columns.unseen(rows).T.contiguous()
            graph = torch.searchsorted(ptr, row, right=True) - 1
            for number, place, value in {
                *zip(graph.tolist(), column.tolist(), rows[row, column].tolist(), strict=True)
            }:
                if named := _name(inputs, part, place, value):
                    found[number][named[0]].add(named[1])
    return [
        "; ".join(f"{kind} unseen in training: {', '.join(sorted(names)[:10])}" for kind, names in sorted(own.items()))
        for own in found
    ]


def _name(inputs: InputSpec, part: str, column: int, value: int) -> tuple[str, str] | None:
    """The kind and the name of an entry. A label that is in no vocabulary has none: `InputSpec.flags` names it."""
    features, coding = (inputs.node_features, inputs.nodes) if part == "node" else (inputs.edge_features, inputs.edges)
    if inputs.has_atom_codes and part == "node":
        return ("atom features", _ATOM_COLUMNS[column]) if column else ("atom types", element_symbols({value + 1}))
    if inputs.has_atom_codes and features == BOND_FEATURES:
        return "bond features", _BOND_COLUMNS[column]
    if coding.embed:
        known = coding.vocabularies[column]
        return (f"{part} labels", known[value]) if value < len(known) else None
    one_hot = [name for known in coding.vocabularies for name in known]
    if column < len(one_hot):
        return f"{part} labels", one_hot[column]
    named = features.columns if features else ()
    return f"{part} features", named[column] if named else f"column {column - len(one_hot) + 1}"
