"""Opening a user's file of graphs or molecules, whatever its format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from holder.data.io import graph6
from holder.data.io.archive import Archive, ending_of, read_packed
from holder.data.user.readers.columns import folded
from holder.data.user.readers.grid import workbook_grids
from holder.data.user.readers.jsonl import open_jsonl, open_objects
from holder.data.user.readers.sdf import open_sdf
from holder.data.user.readers.source import Graph, Layout, Row, Selection, Source, both_directions
from holder.data.user.readers.table import is_smi_list, open_delimited, open_smi, open_table
from holder.support.errors import HolderError
from holder.support.text import decode

_WORKBOOKS = (".xlsx", ".xlsm")
_TABLES = (".csv", ".tsv", ".tab")
_SMILES = (".smi", ".smiles", ".ism", ".cxsmiles", ".cxsmi")
_PARQUET = (".parquet", ".pq")
_TORCH = (".pt", ".pth")
_SDF = (".sdf", ".sd", ".mol")
_JSON = (".jsonl", ".ndjson", ".json")
_SUFFIXES = (*_TABLES, ".txt", *_WORKBOOKS, *_PARQUET, *_SMILES, *_SDF, *_JSON, *graph6.SUFFIXES, *_TORCH)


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

    `usual_column` is taken for the SMILES where a table has it. `selection` is for .pt, JSON and SDF. Two more options
    are for TU and OGB folders: the features to lay out as in a trained model, and `read_tu`'s `attributes`. Those and
    .pt files give their targets as columns only if `labelled`.
    """
    path = Path(path).expanduser()
    zipped = ending_of(path.name) == ".zip" and not path.is_dir()
    if path.is_dir() or (zipped and len(Archive(path).data_files()) != 1):
        from holder.data.user.readers.folder import open_folder

        source = open_folder(path, like, labelled, attributes)
    else:
        suffix, content = read_packed(path)
        if suffix not in ("", *_SUFFIXES):
            raise HolderError(
                f"{path}: the format {suffix} is not read. Give a TU or OGB folder, or a file that ends in one"
                f" of: {' '.join(_SUFFIXES)} .zip."
            )
        source = _open_file(path, suffix, content, (smiles_column, usual_column), selection, labelled)
    if selection and (selection.neighbourhoods or selection.extras) and source.unread is None:
        needed = " and ".join(extra.name for extra in selection.extras) or "pos"
        raise HolderError(f"{path} cannot give {needed}. Give PyG graphs in a .pt file, or 3D molecules in an SDF.")
    if not source.count:
        raise HolderError(f"{path} holds no {source.kind}: it is empty, or has only a header. Check how it was saved.")
    return source


def _open_file(
    path: Path,
    suffix: str,
    content: bytes,
    smiles_columns: tuple[str | None, str | None],
    selection: Selection | None,
    labelled: bool,
) -> Source:
    if suffix in _TORCH:
        from holder.data.user.readers.pyg.datasets import open_pt

        return open_pt(path, content, selection or Selection(), labelled)
    if suffix in _WORKBOOKS:
        return open_table(path, workbook_grids(path, content), *smiles_columns)
    if suffix in _PARQUET:
        from holder.data.user.readers.parquet import parquet_grid, parquet_table

        table = parquet_table(path, content)
        nested = {folded(column.name) for column in table.schema if column.type.num_fields}
        if nested & {"edges", "edgeindex"} and not any("smiles" in folded(name) for name in table.column_names):
            return open_objects(path, table.to_pylist(), "row", selection)
        return open_table(path, [parquet_grid(table)], *smiles_columns)
    if content.startswith((b"PK\x03\x04", b"PAR1\x15")):
        raise HolderError(
            f"{path} is Parquet, a workbook or a zip file under another name. End its name in .parquet, .xlsx or .zip."
        )
    text = decode(content, path)
    if suffix in _SDF:
        return replace(open_sdf(path, text), selection=selection, unread=())
    if suffix in _JSON:
        return open_jsonl(path, text, selection)
    if suffix in graph6.SUFFIXES:
        return _open_graph6(path, text)
    if suffix in _SMILES and smiles_columns[0] in (None, "smiles") and is_smi_list(text):
        return open_smi(path, text)
    return open_delimited(path, text, "\t;,|" if suffix in _TABLES else "\t;,| ", *smiles_columns)


def _open_graph6(path: Path, text: str) -> Source:
    def records() -> Iterator[Row]:
        return (Row(str(path), line, (code,), code) for line, code in graph6.graph6_codes(text))

    return Source(path, "graphs", ("graph6",), sum(1 for _ in records()), records, _graph6_graph)


def _graph6_graph(code: str) -> Graph:
    size, edges = graph6.decode_graph6(code)
    if not size:
        raise HolderError("The graph has no nodes.")
    return Graph(size, both_directions(edges)[0])
