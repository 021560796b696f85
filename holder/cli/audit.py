"""holder audit"""

from pathlib import Path
from typing import Annotated

import typer

from holder.cli.options import Trust
from holder.support.destinations import check_folder
from holder.support.errors import HolderError, check_choice

_MODELS = "Runs, exports, built-in models such as sortmpnn, MODULE.CLASS or MODULE:FACTORY."
_SEEDS = "Sets of initial weights for each untrained model (default: 5). If given, runs are also audited untrained."


def audit(
    names: Annotated[list[str], typer.Argument(metavar="MODEL…", help=_MODELS)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where audit.html and audit.json go.")] = Path("audit"),
    data: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Graphs. Default: the run's own.")] = None,
    depth: Annotated[int | None, typer.Option(min=0, help="The depth of TMD, and of models that are built.")] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A file's labels.")] = None,
    max_pairs: Annotated[int, typer.Option(min=1, help="Past this, a sample and the nearest pairs.")] = 50_000,
    smiles_column: Annotated[str | None, typer.Option(help="Needed only if a table has several.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, metavar="N", help=_SEEDS)] = None,
    encoding: Annotated[str | None, typer.Option(metavar="rwse|lappe", help="For untrained models.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="For untrained models: model.width=32")
    ] = None,
    trust: Trust = None,
) -> None:
    """Report how far apart models keep graphs: distortion by layer and over seeds, collapsed pairs and exponents."""
    if (target or smiles_column) and data is None:
        raise HolderError("--target and --smiles-column name columns of the file in --data. Give that file.")
    if encoding is not None:
        check_choice("encoding", encoding, ("rwse", "lappe"))
    out = check_folder(out, ("audit.html", "audit.json"), [Path(name) for name in (*names, data) if name])

    from holder.studies.audits import Request, audit_named

    request = Request(data, target, depth, smiles_column, seeds, encoding, settings or (), trust or ())
    comparison = audit_named(names, request, max_pairs=max_pairs)
    page = comparison.save(out)
    typer.echo(f"{comparison.summary()}\nWritten to {page}")
