"""holder compare"""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR…", help="Runs, studies, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the tables and figures.")] = Path("outputs/compare"),
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="A row, model or folder.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Also write them for a paper's column.")] = False,
) -> None:  # fmt: skip
    """Tabulate finished runs, with paired tests against the first. They must share data, protocol and splits."""
    from holder.studies import api

    results = api.compare(folders, out, baseline=baseline, paper=paper)
    results.shown.show()
    typer.echo(f"Written to {results.folder}")
