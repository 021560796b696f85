"""holder audit"""

from pathlib import Path
from typing import Annotated

import typer

from holder.support.errors import HolderError


def audit(
    model: Annotated[
        str, typer.Argument(metavar="RUN_DIR_OR_MODULE:FACTORY", help="A run, an export, or what builds a model.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where audit.html and audit.json go.")],
    data: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Graphs. Default: the run's own.")] = None,
    depth: Annotated[int | None, typer.Option(min=0, help="The depth of TMD. Default: the model's layers.")] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A file's labels (ceiling).")] = None,
    max_pairs: Annotated[int, typer.Option(min=1, help="Past this, a sample and the nearest pairs.")] = 50_000,
    smiles_column: Annotated[str | None, typer.Option(help="Needed only if a table has several.")] = None,
) -> None:
    """Report how far apart a model keeps graphs: distortion, collapsed pairs, exponents and the dataset's ceiling."""
    path = Path(model).expanduser()
    if not path.exists() and ":" not in model:
        raise HolderError(f"There is no {model}. Give a run folder, an export, or MODULE:FACTORY such as my_gnn:build.")
    if not path.exists() and data is None:
        raise HolderError("A factory needs graphs to be audited on. Name them with --data.")
    if (target or smiles_column) and data is None:
        raise HolderError("--target and --smiles-column name columns of the file in --data. Give that file.")
    out.mkdir(parents=True, exist_ok=True)

    from holder.studies.audits import audit_factory, audit_run

    if path.exists():
        report = audit_run(path, data, target, depth, smiles_column, max_pairs=max_pairs)
    else:
        report = audit_factory(model, str(data), target, depth, smiles_column, max_pairs=max_pairs)
    page = report.save(out)
    typer.echo(f"{report.summary()}\nWritten to {page}")
