"""The inputs of `holder distance`: one collection of graphs, or two whose features mean the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from holder.data.molecules import ATOM_FEATURES, CHIRALITY_COLUMN
from holder.data.schema import Features
from holder.data.sources.tu_features import Columns, laid_out
from holder.data.store import GraphStore
from holder.data.user.corpus import read_corpus
from holder.data.user.readers.columns import distinct, folded
from holder.data.user.readers.rows import read_rows
from holder.data.user.readers.source import Row, Source
from holder.data.user.skipped import check_unreadable
from holder.distances import Neighbours
from holder.distances.graphs import Graph
from holder.support.errors import HolderError
from holder.training.build.by_name import named_config
from holder.training.build.datasets import load_data

MAX_UNREADABLE = 0.05  # the share of a file's rows


@dataclass(frozen=True)
class Collection:
    """The graphs of a named dataset or of a file."""

    name: str
    store: GraphStore
    node_features: Features
    edge_features: Features | None
    notes: tuple[str, ...]
    columns: tuple[str, ...] = ()
    rows: Sequence[Row] = ()  # every row of a file; those without a reason have a graph

    def graphs(self) -> list[Graph]:
        batches = (self.store.cut([place]) for place in range(len(self.store)))
        return [
            Graph(num_nodes=len(one.x), edge_index=one.edges.edge_index, x=one.x, edge_attr=one.edge_attr)
            for one in batches
        ]

    def places(self) -> Iterator[tuple[Row, int | None]]:
        """Each row of a file, with the place of its graph."""
        places = iter(range(len(self.store)))
        return ((row, None if row.reason else next(places)) for row in self.rows)


def open_collections(names: Sequence[str], smiles_column: str | None, edge_features: bool) -> list[Collection]:
    """Open one or two inputs. A label gets the same column in both, even if only one of them has it."""
    # Of two tables, one may need its column to be named while the other has no such column.
    required = smiles_column if len(names) == 1 else None
    configs = list(map(named_config, names))
    sources = [
        None if config else read_rows(name, smiles_column=required, usual_column=smiles_column)
        for name, config in zip(names, configs, strict=True)
    ]
    files = [source for source in sources if source is not None]
    if (
        len(names) > 1
        and smiles_column
        and not any(folded(file.smiles_column or "") == folded(smiles_column) for file in files)
    ):
        raise HolderError(f"--smiles-column names {smiles_column!r}, and no input is a table with such a column.")
    # Folders and most named datasets come encoded, with OGB's chirality. A file that is compared with one must match.
    unencoded = all(file.features is None for file in files) and all(
        config.dataset.source == "file" for config in configs if config
    )
    chirality = "cip" if unencoded else "ogb"
    if unencoded and len(files) == len(names) and all(file.kind == "graphs" for file in files):
        found = _read(files, chirality)
    else:
        found = [
            _read([source], chirality)[0] if source is not None else _named(name, chirality)
            for name, source in zip(names, sources, strict=True)
        ]
    found = found if unencoded else list(map(_without_chirality, found))
    for collection in found:
        if edge_features and collection.edge_features is None and collection.store.edges.edge_index.numel():
            raise HolderError(f"{collection.name} has no edge features. Leave out --edge-features.")
    return found if len(found) == 1 else _in_one_layout(found[0], found[1], edge_features)


def neighbour_table(
    queries: Collection, library: Collection, found: Neighbours
) -> tuple[Sequence[str], Iterator[Sequence[object]]]:
    """The header and the rows of a table with a row for each neighbour, and one for each query that was not read."""

    def heading(side: str, collection: Collection) -> list[str]:
        counted = [collection.rows[0].counted] if collection.rows else []
        return [f"{side}_{column}" for column in (*counted, *collection.columns)]

    def entries(collection: Collection) -> list[tuple[int | None, tuple[object, ...], str | None]]:
        if not collection.rows:
            return [(place, (), None) for place in range(len(collection.store))]
        return [(place, (row.line, *row.cells), row.reason) for row, place in collection.places()]

    details = heading("neighbour", library)
    cells_of = {place: cells for place, cells, _ in entries(library)}

    def rows() -> Iterator[Sequence[object]]:
        for place, cells, reason in entries(queries):
            if place is None:
                yield None, None, None, None, *cells, *[None] * len(details), reason
                continue
            nearest = zip(found.indices[place].tolist(), found.distances[place].tolist(), strict=True)
            for rank, (neighbour, distance) in enumerate(nearest, 1):
                yield place, rank, neighbour, distance, *cells, *cells_of[neighbour], None

    return distinct(["query", "rank", "neighbour", "distance", *heading("query", queries), *details, "error"]), rows()


def _without_chirality(collection: Collection) -> Collection:
    """OGB's chirality follows the order of a molecule's atoms, and would set a molecule apart from itself."""
    if collection.node_features != ATOM_FEATURES:
        return collection
    x = collection.store.x.clone()
    x[:, CHIRALITY_COLUMN] = 0
    note = f"The chirality of {collection.name} is left out. Give all molecules as SMILES or SDF to compare R and S."
    return replace(collection, store=collection.store.with_columns(x=x), notes=(*collection.notes, note))


def _named(name: str, chirality: str) -> Collection:
    config = named_config(name)
    assert config is not None
    if config.dataset.source == "file":
        config.dataset.chirality = chirality
    if config.dataset.is_own:
        config.dataset.split, config.dataset.repeats = "none", "keep"  # drawing a split is slow, and none is needed
    data = load_data(config)
    dataset = data.dataset
    if dataset.task.kind == "alignment":
        raise HolderError("The alignment data are pairs of graphs. Name a dataset of single graphs.")
    found = Collection(name, dataset.store, dataset.node_features, dataset.edge_features, dataset.notes)
    return found if data.user is None else replace(found, columns=tuple(data.user.columns), rows=data.user.rows)


def _read(sources: Sequence[Source], chirality: str) -> list[Collection]:
    """Files that are read together share their vocabularies."""
    corpus, found = read_corpus(sources, embed=False, chirality=chirality), []
    first_row = first_graph = 0
    for source in sources:
        rows = corpus.rows[first_row : first_row + len(source)]
        notes = (*source.notes, *check_unreadable(rows, MAX_UNREADABLE, None))
        count = sum(row.reason is None for row in rows)
        assert corpus.store is not None
        store = corpus.store.subset(np.arange(first_graph, first_graph + count))
        features = corpus.spec.node_features, corpus.spec.edge_features
        found.append(Collection(str(source.path), store, *features, notes, source.columns, rows))
        first_row, first_graph = first_row + len(rows), first_graph + count
    return found


def _in_one_layout(first: Collection, second: Collection, edge_features: bool) -> list[Collection]:
    def joined(what: str, parts: list[tuple[Tensor | None, Features | None]]) -> list[Tensor | None]:
        columns = [Columns(values, features) for values, features in parts if values is not None and features]
        if len(columns) < 2 or columns[0].features == columns[1].features:
            return [values for values, _ in parts]
        names = [part.features.columns for part in columns]
        origins = [{name.partition(" = ")[0] for name in own} for own in names]
        if not origins[0] or origins[0] != origins[1]:
            raise HolderError(
                f"{first.name} and {second.name} have different {what} features, so their graphs cannot be compared. "
                "Give both in one format, with the same features."
            )
        union = tuple(dict.fromkeys([*names[0], *names[1]]))
        layout = Features("float", len(union), columns=union)
        return [laid_out(part, layout, len(part.values), what, []).values for part in columns]

    both = first, second
    xs = joined("node", [(each.store.x, each.node_features) for each in both])
    attrs = joined("edge", [(each.store.edge_attr if edge_features else None, each.edge_features) for each in both])
    stores = (
        each.store.with_columns(x=x, edge_attr=attr)
        for each, x, attr in zip(both, xs, attrs, strict=True)
        if x is not None
    )
    return [replace(each, store=store) for each, store in zip(both, stores, strict=True)]
