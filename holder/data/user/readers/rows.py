"""Opening a user's file of graphs or molecules, whatever its format."""

from collections.abc import Iterator
from pathlib import Path

from holder.data.io import graph6
from holder.data.user.readers.grid import workbook_grids
from holder.data.user.readers.jsonl import open_jsonl
from holder.data.user.readers.sdf import open_sdf
from holder.data.user.readers.source import Graph, Layout, Row, Selection, Source, both_directions
from holder.data.user.readers.table import has_header, open_delimited, open_smi, open_table
from holder.support.errors import HolderError
from holder.support.text import read_bytes, read_text

_WORKBOOKS = (".xlsx", ".xlsm")
_TABLES = (".csv", ".tsv", ".tab")
_SMILES = (".smi", ".smiles", ".ism")
_SDF = (".sdf", ".sd", ".mol")
_JSON = (".jsonl", ".ndjson", ".json")
_SUFFIXES = (*_TABLES, ".txt", *_WORKBOOKS, *_SMILES, *_SDF, *_JSON, *graph6.SUFFIXES, ".zip")


def read_rows(
    path: str | Path,
    *,
    smiles_column: str | None = None,
    usual_column: str | None = None,
    like: Layout | None = None,
    labelled: bool = False,
    attributes: bool | None = None,
    selection: Selection | None = None,
) -> Source:
    """Open a file or folder. Its text is held in memory, and its graphs are built as they are asked for.

    `usual_column` is taken for the SMILES where a table has it. The other options are for TU and OGB folders: the
    features to lay out as in a trained model, whether to read the targets as columns, and `read_tu`'s `attributes`.
    """
    path = Path(path).expanduser()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir() or suffix == ".zip":
        from holder.data.user.readers.folder import open_folder

        source = open_folder(path, like, labelled, attributes)
    elif suffix == ".pt":
        from holder.data.user.readers.pyg import open_pt

        source = open_pt(path, read_bytes(path), selection or Selection(), labelled)
    elif suffix in _WORKBOOKS:
        source = open_table(path, workbook_grids(path), smiles_column, usual_column)
    elif path.exists() and suffix not in ("", *_SUFFIXES):
        raise HolderError(
            f"{path}: the format {suffix} is not read. Give a TU or OGB folder, or a file that ends in one of:"
            f" {' '.join(_SUFFIXES)}."
        )
    else:
        source = _open_text(path, suffix, read_text(path), smiles_column, usual_column)
    if not source.count:
        raise HolderError(f"{path} holds no {source.kind}: it is empty, or has only a header. Check how it was saved.")
    return source


def _open_text(path: Path, suffix: str, text: str, smiles_column: str | None, usual_column: str | None) -> Source:
    if text.startswith("PK\x03\x04"):
        raise HolderError(f"{path} is a workbook or a zip file under another name. End its name in .xlsx or .zip.")
    if suffix in _SDF:
        return open_sdf(path, text)
    if suffix in _JSON:
        return open_jsonl(path, text)
    if suffix in graph6.SUFFIXES:
        return _open_graph6(path, text)
    if suffix in _SMILES and smiles_column in (None, "smiles") and not has_header(text):
        return open_smi(path, text)
    return open_delimited(path, text, "\t;,|" if suffix in _TABLES else "\t;,| ", smiles_column, usual_column)


def _open_graph6(path: Path, text: str) -> Source:
    def records() -> Iterator[Row]:
        return (Row(str(path), line, (code,), code) for line, code in graph6.graph6_codes(text))

    return Source(path, "graphs", ("graph6",), sum(1 for _ in records()), records, _graph6_graph)


def _graph6_graph(code: str) -> Graph:
    size, edges = graph6.decode_graph6(code)
    if not size:
        raise HolderError("The graph has no nodes.")
    return Graph(size, both_directions(edges)[0])
