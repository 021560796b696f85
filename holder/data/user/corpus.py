"""All graphs of one or two opened files, in one store."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from holder.data.io.cache import cached
from holder.data.molecules import MoleculeArrays, molecule_arrays, molecule_store
from holder.data.parallel import in_chunks
from holder.data.store import GraphStore
from holder.data.user.coding import stacked
from holder.data.user.inputs import InputSpec
from holder.data.user.readers.chemistry import molecule_data, parse_molecule
from holder.data.user.readers.source import Graph, Row, Selection, Source, built
from holder.support.errors import HolderError

if TYPE_CHECKING:
    from rdkit.Chem import Mol

MAX_SCAFFOLD_ATOMS = 1000  # RDKit takes cubic time, so a larger molecule is its own scaffold
PROCESSES_FROM = 20_000  # molecules; fewer are read before a process has started


@dataclass(frozen=True)
class Corpus:
    rows: list[Row]  # every row, without its graph
    store: GraphStore | None  # a graph for each row that has no reason
    spec: InputSpec
    units: Tensor | None = None  # [graphs]: equal for repeats of a molecule
    scaffolds: Tensor | None = None  # [graphs]: equal for one Bemis-Murcko scaffold
    rounded: str | None = None  # names a column of features that loses its differences in `store`
    molecules: GraphStore | None = None  # with OGB's features and their bonds, where `store` has others


def read_corpus(sources: Sequence[Source], *, embed: bool = True, chirality: str = "cip") -> Corpus:
    """With `embed`, the labels of graphs that are not molecules are numbered for an embedding, or else one-hot."""
    first = sources[0]
    if first.kind == "molecules" and first.features is None:
        rows = [row for source in sources for row in source.records()]
        corpus, chosen = _molecules(rows, first, chirality), first.selection or Selection()
        if corpus.store is not None and (chosen.chooses_features or {"z", "pos"} & {*chosen.wanted}):
            return _by_attributes(corpus, rows, chosen)
        return corpus
    rows = [row for source in sources for row in source]
    if first.features is not None:
        spec = InputSpec.of_features(*first.features)
    else:
        rows = _of_one_shape(rows)
        spec = InputSpec.of_graphs([row.graph for row in rows if row.graph is not None], embed=embed)
        spec = replace(spec, selection=(first.selection or Selection()).stored())
    corpus = encoded_corpus(rows, spec)
    graphs = [row.graph for row, checked in zip(rows, corpus.rows, strict=True) if row.graph and not checked.reason]
    nodes, edges = [graph.node_values for graph in graphs], [graph.edge_values for graph in graphs]
    return replace(corpus, rounded=_rounded(stacked(nodes), "node") or _rounded(stacked(edges), "edge"))


def _rounded(values: np.ndarray | None, part: str) -> str | None:
    """A message, if float32 would move a column by over 1% of its spread, because of a large offset."""
    for number, column in enumerate(() if values is None or values.dtype == np.float32 else values.T):
        offset, spread = column.mean(), column.std()
        is_constant = spread < 1e-12 * abs(offset)  # but for rounding
        if abs(offset) > 1000 and not is_constant and np.abs(column.astype(np.float32) - column).max() > 0.01 * spread:
            return (
                f"Column {number + 1} of the {part} features is {offset:.0f} ± {spread:.2g}, and float32 would"
                f" round those differences away. Subtract {offset:.0f} from it, also in the graphs that you predict."
            )
    return None


def encoded_corpus(rows: Iterable[Row], spec: InputSpec) -> Corpus:
    rows = list(map(spec.checked, rows))
    graphs = [row.graph for row in rows if row.graph is not None]
    return Corpus([replace(row, graph=None) for row in rows], spec.encode(graphs) if graphs else None, spec)


def redrawn(graphs: Sequence[Any], spec: InputSpec, numbers: Tensor, seed: int) -> GraphStore:
    """A new draw of these PyG graphs' random transform, without the labels."""
    from holder.data.user.readers.pyg.graph import pyg_graph
    from holder.data.user.readers.pyg.transforms import drawn_again, seeded

    with seeded(seed):
        rows = [Row("", number, (), drawn_again(graphs[number])) for number in numbers.tolist()]
    read = partial(pyg_graph, selection=spec.reading())
    corpus = encoded_corpus((built(row, read) for row in rows), spec)
    if reason := next((row.reason for row in corpus.rows if row.reason), None):
        raise HolderError(f"The dataset's random transform gave a graph that cannot be used. {reason}")
    assert corpus.store is not None
    return corpus.store


def _by_attributes(corpus: Corpus, rows: list[Row], selection: Selection) -> Corpus:
    """The same molecules, read as PyG graphs that also have `z` and `pos`."""
    from holder.data.user.readers.pyg.datasets import pyg_source
    from holder.data.user.readers.pyg.graph import placed

    rows = [row for row, read in zip(rows, corpus.rows, strict=True) if read.reason is None]
    rows = [replace(row, content=molecule_data(row.content, corpus.spec.chirality)) for row in rows]
    if selection.neighbourhoods or "pos" in (*selection.wanted, *(one.name for one in selection.nodes)):
        for row in (row for row in rows if "pos" not in row.content):
            raise row.refusal("The molecule is a 2D drawing, and has no pos. Give 3D coordinates, marked as 3D.")
    source = pyg_source({"": [row.content for row in rows]}, selection, labelled=False)
    assert source.selection is not None
    graphs = [placed(row, source.build) for row in rows]
    spec = replace(InputSpec.of_graphs(graphs), kind="molecules", chirality=corpus.spec.chirality)
    spec = replace(spec, selection=source.selection.stored())
    return replace(corpus, store=spec.encode(graphs), spec=spec, molecules=corpus.store)


def _of_one_shape(rows: list[Row]) -> list[Row]:
    """Give a reason to the graphs whose labels and features differ in width from those of most graphs."""

    def widths(graph: Graph | None, part: str) -> tuple[int, ...] | None:
        if graph is None or (part == "edge" and not graph.edge_index.shape[1]):
            return None
        tables = getattr(graph, f"{part}_labels"), getattr(graph, f"{part}_values")
        return tuple(0 if table is None else table.shape[1] for table in tables)

    rows = list(rows)
    for part in ("node", "edge"):
        shapes = [widths(row.graph, part) for row in rows]
        for usual, _ in Counter(filter(None, shapes)).most_common(1):
            for i, shape in enumerate(shapes):
                if shape is not None and shape != usual:
                    reason = (
                        f"Its {part}s have {shape[0]} labels and {shape[1]} features each, where those of most graphs"
                        f" have {usual[0]} and {usual[1]}."
                    )
                    rows[i] = replace(rows[i], graph=None, reason=reason)
    return rows


def _molecules(rows: list[Row], source: Source, chirality: str) -> Corpus:
    from rdkit import __version__ as rdkit_version

    texts = [row.content for row in rows if row.reason is None]
    digest = hashlib.sha256()
    for text in texts:
        digest.update(f"{type(text).__name__} {len(text)} {text}".encode())
    key = {"kind": "molecules", "content": digest.hexdigest(), "rdkit": rdkit_version, "chirality": chirality}
    saved = cached(key, lambda: _featurise_all(texts, chirality))
    reasons = iter(saved["reasons"])
    rows = [replace(row, content=None, reason=row.reason or next(reasons)) for row in rows]
    store = saved["store"] and GraphStore.from_local_edges(**saved["store"])
    spec = InputSpec.of_molecules(source.smiles_column, chirality)
    return Corpus(rows, store, spec, saved["units"], saved["scaffolds"])


def _featurise_all(texts: list[str], chirality: str) -> dict[str, Any]:
    work = partial(_featurise, chirality=chirality)
    chunks = in_chunks(work, texts, "Reading molecules", size=500, processes=len(texts) > PROCESSES_FROM)
    results = [result for chunk in chunks for result in chunk]
    good = [result for result in results if not isinstance(result, str)]
    return {
        "reasons": [result if isinstance(result, str) else None for result in results],
        "store": molecule_store([arrays for arrays, _, _ in good]).state() if good else None,
        "units": _numbered([canonical for _, canonical, _ in good]),
        "scaffolds": _numbered([scaffold for _, _, scaffold in good]),
    }


def _featurise(texts: Sequence[str], chirality: str) -> list[tuple[MoleculeArrays, str, str] | str]:
    """For each molecule its features, canonical SMILES and scaffold, or the reason why it has none."""
    from rdkit import Chem, rdBase

    results: list[tuple[MoleculeArrays, str, str] | str] = []
    for text in texts:
        try:
            molecule = parse_molecule(text)
            arrays = molecule_arrays(molecule, chirality)
        except HolderError as error:
            results.append(str(error))
            continue
        with rdBase.BlockLogs():
            for atom in molecule.GetAtoms() if ":" in text or "\n" in text else ():
                atom.SetAtomMapNum(0)  # numbered atoms do not make another molecule
            canonical = Chem.MolToSmiles(molecule)
            results.append(
                (arrays, canonical, _scaffold(molecule) if len(arrays[0]) <= MAX_SCAFFOLD_ATOMS else canonical)
            )
    return results


def _scaffold(molecule: "Mol") -> str:
    from rdkit import Chem
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    Chem.RemoveStereochemistry(molecule)  # a double bond that loses a neighbour cannot keep it
    return MurckoScaffoldSmiles(mol=molecule)


def _numbered(names: list[str]) -> Tensor:
    numbers: dict[str, int] = {}
    return torch.tensor([numbers.setdefault(name, len(numbers)) for name in names], dtype=torch.int64)
