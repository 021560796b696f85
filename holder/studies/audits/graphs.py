"""The graphs of an audit: a run's own, or those of --data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data

from holder.config.registry import SOURCES
from holder.config.schema import Config, EncodingConfig
from holder.config.trust import require_consent
from holder.data.dataset import GraphDataset
from holder.data.encodings import with_encoding
from holder.data.molecules import ATOM_FEATURES
from holder.data.user.dataset import load_file, read_graphs
from holder.data.user.inputs import InputSpec
from holder.data.user.readers.source import Row
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.stability.auditing import check_size
from holder.studies.audits.request import Request, Runs
from holder.support.errors import HolderError
from holder.training.build.by_name import named_config, unlabelled
from holder.training.build.datasets import LoadedData, load_data, parts_of


@dataclass(frozen=True)
class Graphs:
    """A dataset without encodings, and a name for each graph if it comes from a file."""

    dataset: GraphDataset
    names: Sequence[str] = ()
    read_by_run: bool = False  # with the settings of the run that it was trained in


class Audited:
    """The graphs of an audit. Models with the same features and encoding share one list, and so their distances."""

    def __init__(self, first: Graphs) -> None:
        if first.dataset.task.kind == "alignment":
            raise HolderError("The alignment data are pairs without labels. Name a dataset of graphs.")
        if first.dataset.task.on_nodes:
            raise HolderError("The audit compares whole graphs, and these data have labels on nodes. Name others.")
        check_size(first.dataset.store.max_nodes)
        self.dataset, self.names = first.dataset, first.names
        self.notes: list[str] = []
        self._lists: dict[object, list[Data]] = {}

    def graphs(self, dataset: GraphDataset, encoding: EncodingConfig | None = None) -> list[Data]:
        store = dataset.store
        key = store.digest(), encoding and encoding.kind and (encoding.kind, encoding.size)
        if key not in self._lists:
            self._lists[key] = [store.graph(place) for place in range(len(store))]
        return self._lists[key]

    def holds(self, dataset: GraphDataset) -> bool:
        """Whether these are the same graphs in the same order, perhaps with other features of the same kind."""
        ours, theirs = self.dataset.store, dataset.store
        same_nodes = torch.equal(ours.node_ptr, theirs.node_ptr) and ours.x.dtype == theirs.x.dtype
        return same_nodes and torch.equal(ours.edges.edge_index, theirs.edges.edge_index)


def encoded(dataset: GraphDataset, encoding: EncodingConfig) -> GraphDataset:
    return with_encoding(dataset, encoding.kind, encoding.size) if encoding.kind else dataset


def own_splits(path: Path, config: Config, graphs: Graphs) -> dict[str, torch.Tensor]:
    """The splits of a run's first model, if these are exactly the graphs that it was trained on."""
    result, dataset = RunFolder(path).result() if path.is_dir() else None, graphs.dataset
    if result is None or not dataset.store.digest().startswith(result["data_hash"]):
        return {}
    if config.dataset.is_own and not graphs.read_by_run:  # a user's data are split as the run reads them
        return {}
    return parts_of(config, dataset, fits_of(RunFolder(path).config())[result["fits"][0]].fold)


def graphs_of(runs: Runs, request: Request) -> Graphs:
    """A trained model's own graphs, or those of --data as it reads them."""
    path, first = runs.paths[0], runs.members[0]
    config, data_spec, model = first.config, first.data_spec, first.model
    if data_spec.task.on_nodes:
        raise HolderError(f"The audit compares whole graphs, and {path} predicts for nodes. Audit a model of graphs.")
    data, stored = request.data, config.dataset
    loadable = path.is_dir() or (stored.source in SOURCES and (stored.source != "file" or stored.name is not None))
    if data is None and not loadable:
        raise HolderError(f"{path} is an export, which holds no graphs. Name some with --data.")
    if data is None and stored.source == "memory":
        raise HolderError(f"{path} was trained by holder.fit, which stores no graphs. Name some with --data.")
    if data is None or (loadable and _is_own(data, config) and not request.targets and request.smiles_column is None):
        require_consent(config, [stored.source], request.trust, path)
        return replace(_loaded(load_data(config)), read_by_run=True)
    found = open_graphs(request, data_spec.inputs)
    dataset = found.dataset
    other_edges = model.reads_edge_attr and dataset.edge_features != data_spec.edge_features
    if dataset.node_features != data_spec.node_features or other_edges:
        raise HolderError(
            f"{dataset.name} has other features than those that {path} was trained on. Leave out --data to use "
            "the run's own, or give graphs with the same features."
        )
    return found


def _is_own(data: str, config: Config) -> bool:
    """Whether --data names the file, or the MoleculeNet table, that the run was trained on."""
    if config.dataset.source != "file":
        return False
    if (named := named_config(data)) is not None:
        return named.dataset.source == "file" and named.dataset.name == config.dataset.name
    return config.dataset.path is not None and Path(data).expanduser().resolve() == Path(config.dataset.path).resolve()


def open_graphs(request: Request, like: InputSpec | None) -> Graphs:
    data, smiles_column = str(request.data), request.smiles_column
    if (config := named_config(data, request.settings_of("dataset"))) is not None:
        if request.targets:
            raise HolderError(f"--target names a column of a file, and {data} has its own labels. Leave it out.")
        return _named(replace(config, encoding=EncodingConfig()), like)
    if not request.targets:
        found = read_graphs(data, smiles_column=smiles_column, like=like)
        return Graphs(unlabelled(Path(data), found), _names(found.rows, found.columns, found.spec))
    reading: dict[str, Any] = {"chirality": like.chirality if like else "cip"}
    for part in ("node", "edge"):
        attributes = getattr(like and like.selection, f"{part}s", ())
        if attributes and all(attribute.chosen for attribute in attributes):
            reading[f"{part}_features"] = [attribute.name for attribute in attributes]
    user = load_file(data, targets=request.targets, smiles_column=smiles_column, split="none", **reading)
    if like is not None and (user.spec.nodes, user.spec.edges) != (like.nodes, like.edges):
        raise HolderError(f"{data} has other node or edge labels than the model's data. Leave out --target.")
    return Graphs(user.dataset, _names(user.rows, user.columns, user.spec))


def _named(config: Config, like: InputSpec | None) -> Graphs:
    """A named dataset, with the model's kind of chirality if it comes as SMILES."""
    if like is None or like.kind != "molecules":
        return _loaded(load_data(config))
    if config.dataset.source == "file":
        return _loaded(load_data(replace(config, dataset=replace(config.dataset, chirality=like.chirality))))
    graphs = _loaded(load_data(config))
    if like.chirality != "ogb" and graphs.dataset.node_features == ATOM_FEATURES:
        raise HolderError(
            f"{graphs.dataset.name} comes with OGB's chirality, and the model was trained on R and S. Give the "
            "molecules as SMILES or SDF, or train with dataset.chirality=ogb."
        )
    return graphs


def _loaded(data: LoadedData) -> Graphs:
    dataset, user = data.dataset, data.user
    if dataset.task.kind != "alignment":
        dataset = replace(dataset, store=dataset.store.with_columns(encoding=None))
    return Graphs(dataset, _names(user.rows, user.columns, user.spec) if user else ())


def _names(rows: Sequence[Row], columns: Sequence[str], spec: InputSpec) -> list[str]:
    """Where each graph stands in its file, and its SMILES if it has one."""
    column = columns.index(spec.smiles_column) if spec.smiles_column in columns else None
    read = [row for row in rows if row.reason is None]
    return [f"({row.counted} {row.line})" + ("" if column is None else f" {row.cells[column]}") for row in read]


def element_symbols(dataset: GraphDataset) -> dict[int, str]:
    """For molecules, the element of each first feature."""
    if dataset.node_features != ATOM_FEATURES:
        return {}
    from rdkit.Chem import GetPeriodicTable

    return {code: GetPeriodicTable().GetElementSymbol(code + 1) for code in range(118)}
