"""Predictions for a file, written as they are made."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from holder.data.user.readers.columns import distinct
from holder.data.user.readers.source import Row
from holder.data.user.skipped import listing
from holder.inference.ensemble import Ensemble, Warnings
from holder.support.console import progress, say
from holder.support.errors import HolderError
from holder.support.files import atomic_path, write_csv
from holder.training.tasks.answers import column_names


def predict_file(
    ensemble: Ensemble, path: Path, out: Path, *, embeddings: Path | None = None, smiles_column: str | None = None
) -> list[str]:
    """Write a row to `out`, and to `embeddings`, for each row of the input, or each of its nodes. Gives a summary."""
    source = ensemble.spec.open(path, smiles_column=smiles_column)
    for note in source.notes:
        say(note)
    failed: dict[str, Row] = {}  # by place
    warned = Warnings()

    def rows(array: Any) -> Iterator[tuple[str, ...]]:
        with progress("Predicting", len(source)) as advance:
            for chunk in ensemble.spec.chunks(source):
                found = ensemble.predict(chunk)
                if array is not None:
                    array.write(found.embeddings.astype("<f4").tobytes())
                for row, cells, warning, error in zip(
                    found.rows, found.answers.cells(), found.warnings, found.errors, strict=True
                ):
                    if error:
                        failed[row.place] = Row(row.file, row.line, (), reason=error, counted=row.counted)
                    yield *row.cells, *cells, warning, error
                warned.add(found, ensemble.spec)
                advance(len(chunk.rows))
        if len(failed) == len(source):
            place, row = next(iter(failed.items()))
            raise HolderError(f"No row can be predicted, so nothing was written. {place}: {row.reason}")

    with ExitStack() as stack:
        array = None
        if embeddings is not None:
            array = stack.enter_context(stack.enter_context(atomic_path(embeddings)).open("wb"))
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(source), ensemble.width)}
            np.lib.format.write_array_header_1_0(array, header)
            start = array.tell()
        added = ["node"] * ensemble.task.on_nodes + column_names(ensemble.task, len(ensemble.members))
        write_csv(out, distinct([*source.columns, *added, "warning", "error"]), rows(array))
        if array is not None:  # the nodes are counted only now; NumPy's header has room for a longer number
            header["shape"] = ((array.tell() - start) // (4 * ensemble.width), ensemble.width)
            array.seek(0)
            np.lib.format.write_array_header_1_0(array, header)

    models = f", by an ensemble of {len(ensemble.members)}" if len(ensemble.members) > 1 else ""
    unit = "graphs, node by node" if ensemble.task.on_nodes else "rows"
    lines = [f"Predicted {len(source) - len(failed):,} of {len(source):,} {unit}{models}. Written to {out}"]
    if failed:
        lines.append(f"Rows with no prediction: {listing(list(failed.values()))}. The column `error` says why.")
    return lines + warned.notes()
