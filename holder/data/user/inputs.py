"""What a trained model keeps about its input, so that it reads new graphs as it read those that it learned from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holder.data.geometry import Neighbourhoods
from holder.data.molecules import ATOM_FEATURES, BOND_FEATURES, CHIRALITY_COLUMN
from holder.data.schema import Extra, Features
from holder.data.sources.tu_features import CONSTANT
from holder.data.store import GraphStore
from holder.data.user.coding import Coding, stacked
from holder.data.user.readers.chemistry import molecular_graph
from holder.data.user.readers.rows import read_rows
from holder.data.user.readers.source import Attribute, Graph, Kind, Row, Selection, Source, is_chosen
from holder.support.errors import HolderError
from holder.support.resources import require_memory

FORMAT = 3  # format 1 has no chirality and no selection, and their defaults say how it was read
MAX_CHUNK_SIZE = 200_000  # nodes and edges; it bounds the memory of a stream of large graphs


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of an input, and the graphs of those that a model can take."""

    rows: list[Row]  # all of them, in order; one with no graph has a `reason`
    store: GraphStore | None  # a graph for each row whose reason is None; None if there is no such row
    flags: list[str]  # for each row, what makes its prediction doubtful, or ""


@dataclass(frozen=True)
class InputSpec:
    kind: Kind
    node_features: Features  # what the model takes
    edge_features: Features | None
    nodes: Coding  # how those are made
    edges: Coding
    smiles_column: str | None = None
    elements: tuple[int, ...] = ()  # the atomic numbers seen in training, in a model that a release stored
    # holder.fit names a run's folder by this class's repr, so later fields stay out of it.
    chirality: str = field(default="ogb", repr=False)  # see molecules.py
    selection: Selection = field(default=Selection(), repr=False)

    @classmethod
    def of_graphs(cls, graphs: Sequence[Graph], *, embed: bool = True) -> "InputSpec":
        """The spec that has room for every label and value of these graphs."""
        node_labels, node_values, edge_labels, edge_values = _stacked(graphs)
        nodes, edges = (
            Coding.of(node_labels, node_values, embed=embed),
            Coding.of(edge_labels, edge_values, embed=embed),
        )
        return cls("graphs", nodes.features or CONSTANT, edges.features, nodes, edges)

    @classmethod
    def of_features(cls, nodes: Features, edges: Features | None) -> "InputSpec":
        """The spec of a dataset that is already encoded. Molecules are recognised by their features."""
        codings = Coding.reading(None if nodes == CONSTANT else nodes), Coding.reading(edges)
        return cls("molecules" if nodes == ATOM_FEATURES else "graphs", nodes, edges, *codings)

    @classmethod
    def of_molecules(cls, smiles_column: str | None = None, chirality: str = "ogb") -> "InputSpec":
        return replace(cls.of_features(ATOM_FEATURES, BOND_FEATURES), smiles_column=smiles_column, chirality=chirality)

    def state(self) -> dict[str, Any]:
        """Plain values, for JSON or a checkpoint."""
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "InputSpec":
        if state.get("format") not in range(1, FORMAT + 1):
            raise HolderError(
                f"The model describes its input in format {state.get('format')}, and this version of holder reads"
                f" formats up to {FORMAT}. Use the version that trained it."
            )
        fields = {key: _with_tuples(value) for key, value in state.items() if key != "format"}
        for key, part in (
            ("node_features", Features),
            ("edge_features", Features),
            ("nodes", Coding),
            ("edges", Coding),
        ):
            fields[key] = fields[key] and part(**fields[key])
        if state["format"] == 2 and fields["chirality"] == "cip":
            fields["chirality"] = "first_cip"
        if selection := fields.get("selection"):
            nodes, edges = (tuple(Attribute(**one) for one in selection[part]) for part in ("nodes", "edges"))
            near, extras = selection.get("neighbourhoods"), tuple(Extra(**one) for one in selection.get("extras", ()))
            fields["selection"] = Selection(nodes, edges, near and Neighbourhoods(**near), extras=extras)
        return cls(**fields)

    @property
    def has_atom_codes(self) -> bool:
        """Whether nodes hold OGB's codes as they are. Molecules whose attributes were chosen are coded like graphs."""
        return self.kind == "molecules" and self.selection == Selection()

    def molecule_reader(self) -> Callable[[Any], Graph]:
        selection = None if self.has_atom_codes else self.reading()
        return partial(molecular_graph, chirality=self.chirality, selection=selection)

    def reading(self) -> Selection:
        """How the attributes of a new PyG graph are read."""

        def decided(attributes: tuple[Attribute, ...], coding: Coding) -> tuple[Attribute, ...]:
            labels = bool(coding.vocabularies) and not coding.width
            return attributes if is_chosen(attributes) else tuple(replace(one, labels=labels) for one in attributes)

        own = self.selection
        return replace(own, nodes=decided(own.nodes, self.nodes), edges=decided(own.edges, self.edges))

    def open(self, path: str | Path, *, smiles_column: str | None = None, labelled: bool = False) -> Source:
        """Open a file of new inputs, and refuse it if it is of another kind."""
        like = (self.node_features, self.edge_features)
        source = read_rows(
            path,
            smiles_column=smiles_column,
            usual_column=self.smiles_column,
            like=like,
            labelled=labelled,
            selection=self.reading(),
        )
        if source.kind != self.kind:
            formats = (
                "SMILES in a table, or SDF" if self.kind == "molecules" else "JSON, .pt, graph6, or a TU or OGB folder"
            )
            raise HolderError(
                f"The model was trained on {self.kind}, and {path} holds {source.kind}. Give it {formats}."
            )
        if self.kind != "molecules":
            return source
        if source.features is None:
            return replace(source, build=self.molecule_reader())
        if self.chirality != "ogb":
            raise HolderError(
                f"{path} holds OGB's chirality, and the model was trained on R and S. Give the molecules as SMILES, "
                "such as the folder's mapping/mol.csv.gz, or train with dataset.chirality=ogb."
            )
        return source

    def chunks(self, rows: Iterable[Row], size: int = 512) -> Iterator[Chunk]:
        """Encode a stream of rows. If none of the first graphs has the model's features, the whole input is refused."""
        any_fitted = False
        for group in _groups(rows, size):
            checked = [self.checked(row) for row in group]
            graphs = [row.graph for row in checked if row.graph is not None]
            misfit = next((new for old, new in zip(group, checked, strict=True) if new is not old), None)
            if misfit is not None and not (any_fitted or graphs) and any(map(self.misfit, _graphs(group))):
                raise HolderError(f"{misfit.place}: {misfit.reason} Give the features that the model was trained on.")
            any_fitted = any_fitted or bool(graphs)
            flags = ["" if row.graph is None else self.flags(row.graph) for row in checked]
            yield Chunk(checked, self.encode(graphs) if graphs else None, flags)

    def checked(self, row: Row) -> Row:
        """The row, with a reason in place of its graph if the model cannot take that."""
        reason = row.graph and (self.misfit(row.graph) or self._no_room(row.graph))
        return replace(row, graph=None, reason=reason) if reason else row

    def misfit(self, graph: Graph) -> str | None:
        """How the graph's features differ in kind or width from the model's, if they do."""
        for part, coding, labels, values in self._parts(graph):
            for name, needed, given in (("label", len(coding.vocabularies), labels), ("feature", coding.width, values)):
                found = 0 if given is None else given.shape[1]
                if needed and found != needed:
                    return f"The model reads {part} {name}s of width {needed}, and this graph's have width {found}."
        return None

    def flags(self, graph: Graph) -> str:
        """What the model never saw in training, or does not read."""
        if self.has_atom_codes:
            assert graph.node_labels is not None
            unseen = {code + 1 for code in graph.node_labels[:, 0].tolist()}.difference(self.elements)
            return f"atom types unseen in training: {element_symbols(unseen)}" if unseen and self.elements else ""
        flags = []
        for part, coding, labels, values in self._parts(graph):
            if unknown := _unknown(coding, labels):
                flags.append(f"{part} labels unseen in training: {unknown}")
            if labels is not None and not coding.vocabularies:
                flags.append(f"the model does not read {part} labels")
            if values is not None and not coding.width:
                flags.append(f"the model does not read {part} features")
        for part, features in (("node", self.node_features), ("edge", self.edge_features)):
            if _lacks_label(features, getattr(graph, f"{part}_values")):
                flags.append(f"{part} labels unseen in training")
        return "; ".join(flags)

    def follows_spelling(self, graph: Graph | None) -> bool:
        """Whether this is a molecule whose features may change with the order in which its atoms are written."""
        if not self.has_atom_codes or self.chirality != "ogb" or graph is None or graph.node_labels is None:
            return False
        return bool(graph.node_labels[:, CHIRALITY_COLUMN].any())

    def encode(self, graphs: Sequence[Graph]) -> GraphStore:
        """Collate graphs that fit. Nodes with neither labels nor values get the feature 1."""
        node_counts = torch.tensor([graph.num_nodes for graph in graphs])
        edge_counts = torch.tensor([graph.edge_index.shape[1] for graph in graphs])
        num_nodes, num_edges = int(node_counts.sum()), int(edge_counts.sum())
        require_memory(
            100.0 * (num_nodes + num_edges), f"Collating {num_nodes:,} nodes", "Give fewer or smaller graphs."
        )

        def features(coding: Coding, part: str, rows: int) -> torch.Tensor | None:
            labels = stacked([getattr(graph, f"{part}_labels") for graph in graphs]) if coding.vocabularies else None
            values = stacked([getattr(graph, f"{part}_values") for graph in graphs]) if coding.width else None
            encoded = coding.encode(labels, values, rows)
            return None if encoded is None else torch.from_numpy(encoded)

        x = features(self.nodes, "node", num_nodes)
        edge_index = torch.from_numpy(np.concatenate([graph.edge_index for graph in graphs], axis=1)).long()
        edge_attr = features(self.edges, "edge", num_edges)
        x = torch.ones(num_nodes, 1) if x is None else x
        store = GraphStore.from_local_edges(x, edge_index, node_counts, edge_counts, edge_attr)
        for extra in self.selection.extras:
            rows = torch.from_numpy(np.concatenate([graph.extras[extra.name] for graph in graphs]))
            if extra.level == "edge":  # the store lists edges by target
                rows = rows[(edge_index[1] + store.node_ptr[:-1].repeat_interleave(edge_counts)).argsort(stable=True)]
            store = store.with_columns(extra.level, **{extra.name: rows})
        return store

    def _parts(self, graph: Graph) -> Iterator[tuple[str, Coding, np.ndarray | None, np.ndarray | None]]:
        yield "node", self.nodes, graph.node_labels, graph.node_values
        if graph.edge_index.shape[1]:
            yield "edge", self.edges, graph.edge_labels, graph.edge_values

    def _no_room(self, graph: Graph) -> str | None:
        for part, coding, labels, _ in self._parts(graph):
            if coding.embed and not coding.spare and labels is not None:
                sizes = list(map(len, coding.vocabularies))
                quick = labels.dtype.kind == "i" and labels.min() >= 0 and (labels.max(0) < sizes).all()
                if not quick and (unknown := _unknown(coding, labels)):
                    return f"The model has no room for these {part} labels: {unknown}."
        return None


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value


def _lacks_label(features: Features | None, values: np.ndarray | None) -> bool:
    """Whether the TU reader left a one-hot label all zeros, as it does with one that the model has no column for."""
    if features is None or values is None:
        return False
    labels = {i: name.partition(" = ")[0] for i, name in enumerate(features.columns) if " = " in name}
    return bool((values[:, list(labels)].sum(1) < len(set(labels.values()))).any())


def _stacked(graphs: Sequence[Graph]) -> list[np.ndarray | None]:
    parts = ("node_labels", "node_values", "edge_labels", "edge_values")
    return [stacked([getattr(graph, part) for graph in graphs]) for part in parts]


def _graphs(rows: Iterable[Row]) -> Iterator[Graph]:
    return (row.graph for row in rows if row.graph is not None)


def _groups(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    group: list[Row] = []
    load = 0
    for row in rows:
        group.append(row)
        load += 0 if row.graph is None else row.graph.num_nodes + row.graph.edge_index.shape[1]
        if len(group) >= size or load >= MAX_CHUNK_SIZE:
            yield group
            group, load = [], 0
    if group:
        yield group


def _unknown(coding: Coding, labels: np.ndarray | None) -> str:
    if labels is None or not coding.vocabularies:
        return ""
    return " ".join(map(str, np.unique(labels[coding.codes(labels) < 0])[:10].tolist()))


def element_symbols(atomic_numbers: set[int]) -> str:
    from rdkit.Chem import GetPeriodicTable

    return " ".join(GetPeriodicTable().GetElementSymbol(n if n < 119 else 0) for n in sorted(atomic_numbers))
