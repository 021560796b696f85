"""holder distance"""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from holder.support.console import say
from holder.support.destinations import check_destination
from holder.support.errors import HolderError
from holder.support.files import atomic_path, write_csv
from holder.support.resources import require_memory


def distance(
    data: Annotated[str, typer.Argument(metavar="INPUT", help="A dataset's name, or a file of molecules or graphs.")],
    depth: Annotated[int, typer.Option(min=0, metavar="K", help="The message-passing layers that TMD stands for.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npy", help="The matrix, float64, in the order of the input.")],
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. Default: all cores.")] = None,
    weight: Annotated[list[float] | None, typer.Option(help="The depth weight: once, or once a layer.")] = None,
    norm: Annotated[float, typer.Option(min=1, metavar="P", help="The norm on features, from 1 to inf.")] = 2,
    blank: Annotated[float | None, typer.Option(help="The value of each feature of the padding. Default: 0.")] = None,
    smiles_column: Annotated[str | None, typer.Option(help="Needed only if a table has several.")] = None,
) -> None:
    """The Tree Mover's Distance between all graphs, as a matrix that scikit-learn takes as precomputed."""
    out = check_destination(out, ".npy")
    listing = check_destination(out.with_suffix(".rows.csv"), ".csv", [Path(data)])
    out.parent.mkdir(parents=True, exist_ok=True)

    import numpy as np

    from holder.data.user.dataset import read_graphs
    from holder.distances import tmd_matrix
    from holder.training.build.by_name import named_config, open_dataset

    if named_config(data) is None:
        found = read_graphs(Path(data).expanduser(), smiles_column=smiles_column)
        store, notes, rows = found.store, found.notes, found.rows
    else:
        dataset = open_dataset(data)
        if dataset.task.kind == "alignment":
            raise HolderError("The alignment data are pairs of graphs. Name a dataset of single graphs.")
        store, notes, rows = dataset.store, dataset.notes, []
    for note in notes:
        say(note)
    size = len(store)
    require_memory(8 * size**2, f"A matrix of {size:,} × {size:,} distances", "Give a sample of the graphs.")
    if store.edge_attr is not None:
        say("TMD compares node features and edges. It does not see the edge features.")
    weights = 1.0 if not weight else weight[0] if len(weight) == 1 else weight
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}".replace("set blank=", "set --blank"))
        graphs = map(store.graph, range(size))
        matrix = tmd_matrix(graphs, depth=depth, weights=weights, p=norm, blank=blank, jobs=jobs)
    with atomic_path(out) as temporary, temporary.open("wb") as file:
        np.save(file, matrix)
    typer.echo(f"Written to {out}: {size:,} × {size:,}, TMD at depth {depth}.")
    if rows:
        places = iter(range(size))
        lines = ((row.line, None if row.reason else next(places), row.reason) for row in rows)
        write_csv(listing, (rows[0].counted, "matrix_row", "reason"), lines)
        typer.echo(
            f"{listing} gives each input's row of the matrix" + (": some have none." if size < len(rows) else ".")
        )
