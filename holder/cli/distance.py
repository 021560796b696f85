"""holder distance"""

import csv
import sys
import warnings
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from holder.support.console import say
from holder.support.destinations import check_destination
from holder.support.errors import HolderError
from holder.support.files import atomic_path, spreadsheet_text, write_csv

if TYPE_CHECKING:
    from holder.distances.tree_mover import Options
    from holder.studies.distance_inputs import Collection


def distance(
    data: Annotated[str, typer.Argument(metavar="INPUT", help="A dataset's name, or a file of molecules or graphs.")],
    depth: Annotated[int, typer.Option(min=0, metavar="K", help="The message-passing layers that TMD stands for.")] = 3,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The matrix as .npy, or with --nearest a table as .csv.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. Default: all cores.")] = None,
    weight: Annotated[list[float] | None, typer.Option(help="The depth weight: once, or once a layer.")] = None,
    norm: Annotated[float, typer.Option(min=1, metavar="P", help="The norm on features, from 1 to inf.")] = 2,
    blank: Annotated[float | None, typer.Option(help="Each feature of the padding. Default: 0.")] = None,
    smiles_column: Annotated[str | None, typer.Option(help="Needed only if a table has several.")] = None,
    to: Annotated[str | None, typer.Option(metavar="LIBRARY", help="Compare with these. Default: INPUT.")] = None,
    nearest: Annotated[int | None, typer.Option(min=1, metavar="K", help="List each graph's K nearest.")] = None,
    edge_features: Annotated[bool, typer.Option("--edge-features", help="Compare bonds or edge features too.")] = False,
) -> None:
    """The Tree Mover's Distance: a matrix that scikit-learn takes as precomputed, or each graph's nearest graphs."""
    names = [data] if to is None else [data, to]
    inputs = [Path(name) for name in names]
    listings = []
    if out is not None:
        out = check_destination(out, ".csv" if nearest else ".npy", inputs)
        suffixes = [] if nearest else [".rows.csv", ".columns.csv"][: len(names)]
        listings = [check_destination(out.with_suffix(suffix), ".csv", inputs) for suffix in suffixes]
    elif not nearest:
        raise HolderError("Name a file for the matrix with --out FILE.npy, or ask for the --nearest K graphs.")

    from holder.studies.distance_inputs import open_collections

    collections = open_collections(names, smiles_column, edge_features)
    for collection in collections:
        for note in collection.notes:
            say(note)
    if not edge_features and all(collection.edge_features for collection in collections):
        say("The edge features are left out. Add --edge-features to compare them too.")
    weights = 1.0 if not weight else weight[0] if len(weight) == 1 else weight
    options: Options = {"weights": weights, "p": norm, "blank": blank, "jobs": jobs, "edge_features": edge_features}
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
        if nearest:
            _neighbours(collections, nearest, depth, options, out)
        elif out is not None:
            _matrix(collections, depth, options, out, listings)


def _matrix(collections: "list[Collection]", depth: int, options: "Options", out: Path, listings: list[Path]) -> None:
    import numpy as np

    from holder.distances import tmd_matrix
    from holder.support.resources import require_memory

    rows, columns = len(collections[0].store), len(collections[-1].store)
    what = f"A matrix of {rows:,} × {columns:,} distances"
    require_memory(8 * rows * columns, what, "Give a sample of the graphs, or ask for the --nearest K.")
    matrix = tmd_matrix(*(collection.graphs() for collection in collections), depth=depth, **options)
    with atomic_path(out) as temporary, temporary.open("wb") as file:
        np.save(file, matrix)
    typer.echo(f"Written to {out}: {rows:,} × {columns:,}, TMD at depth {depth}.")
    for collection, listing, side in zip(collections, listings, ("row", "column"), strict=False):
        if collection.rows:
            lines = ((row.line, place, row.reason) for row, place in collection.places())
            write_csv(listing, (collection.rows[0].counted, f"matrix_{side}", "reason"), lines)
            ending = ": some have none." if len(collection.store) < len(collection.rows) else "."
            typer.echo(f"{listing} gives each input's {side} of the matrix{ending}")


def _neighbours(collections: "list[Collection]", k: int, depth: int, options: "Options", out: Path | None) -> None:
    from holder.distances import tmd_nearest
    from holder.studies.distance_inputs import neighbour_table

    queries, library = collections[0], collections[-1]
    found = tmd_nearest(*(collection.graphs() for collection in collections), k=k, depth=depth, **options)
    header, rows = neighbour_table(queries, library, found)
    if out is None:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(map(spreadsheet_text, row) for row in chain([header], rows))
        return
    write_csv(out, header, rows)
    typer.echo(
        f"Written to {out}: for each of {len(queries.store):,} graphs the {k:,} nearest of {len(library.store):,}, "
        f"by TMD at depth {depth}."
    )
