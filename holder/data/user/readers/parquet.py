"""Parquet files. Their encodings store a repeated value once, so a file is measured before it is decoded."""

from collections.abc import Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, parquet

from holder.data.user.readers.grid import Grid, NumberedCells, check_cells
from holder.support import text as texts
from holder.support.errors import HolderError

_DELTA_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}


def parquet_table(path: Path, content: bytes) -> Any:
    """The file as a PyArrow table."""
    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        check_cells(file.metadata.num_rows * file.metadata.num_columns, path)
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        texts.check_size(sum(group.total_byte_size for group in groups), path, texts.MAX_BYTES)
        for size in accumulate(_decoded_sizes(file, groups, content)):
            texts.check_size(size, path, texts.MAX_BYTES)
        return file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise HolderError(f"{path} is not a readable Parquet file ({str(error).strip()}). Save it again.") from None


def _decoded_sizes(file: Any, groups: list[Any], content: bytes) -> Iterator[int]:
    """The bytes of each column, in parts: a slot for each value, and then the texts."""
    for number, column in enumerate(file.schema):
        chunks = [group.column(number) for group in groups]
        values = sum(chunk.num_values for chunk in chunks)
        yield values * max(8, column.length)
        if column.physical_type != "BYTE_ARRAY" or not values:
            continue
        reader, rows = parquet.ParquetFile(pa.BufferReader(content), read_dictionary=[number]), file.metadata.num_rows
        if any(_DELTA_ENCODINGS.intersection(chunk.encodings) for chunk in chunks):
            # Arrow makes no dictionary of these. No text is longer than its pages, so this many rows are safe.
            pages = max(chunk.total_uncompressed_size for chunk in chunks)
            reader, rows = file, max(1, texts.MAX_BYTES // 8 // pages)
        for batch in reader.iter_batches(rows, columns=[column.path], use_threads=False):
            yield sum(map(_text_bytes, batch.columns))


def _text_bytes(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        return int(compute.sum(compute.binary_length(array.dictionary).take(array.indices), min_count=0).as_py())
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def parquet_grid(table: Any) -> Grid:
    """Rows are counted from 1, below the names."""

    def cells(column: Any) -> list[str]:
        try:
            values = column.cast(pa.string()).to_pylist()  # a float32 keeps its shortest spelling
        except pa.ArrowException:  # lists and other nested values
            values = column.to_pylist()
        return ["" if value is None else str(value) for value in values]

    def rows() -> Iterator[NumberedCells]:
        yield 0, table.column_names
        batches = (zip(*map(cells, batch.columns), strict=True) for batch in table.to_batches(1000))
        yield from enumerate(map(list, chain.from_iterable(batches)), 1)

    return Grid(rows, counted="row", has_names=True)
