"""holder data"""

from pathlib import Path
from typing import Annotated

import typer

from holder.support.errors import HolderError


def data(
    name: Annotated[str | None, typer.Argument(metavar="NAME_OR_FILE", help="mutag, ENZYMES, or a path.")] = None,
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]…", help="dataset.targets=[y]")] = None,
    study: Annotated[str | None, typer.Option("--for", metavar="STUDY", help="A study's name or file, or all.")] = None,
) -> None:
    """Fetch, prepare and describe a dataset. After `--for STUDY`, that study runs with no network."""
    if (name is None) == (study is None):
        raise HolderError("Give either a dataset, as in `holder data mutag`, or a study, as in `--for table3`.")
    if study is not None:
        _fetch(study)
        return
    from rich.table import Table
    from rich.text import Text

    from holder.support.console import stdout
    from holder.training.build.by_name import description

    assert name is not None
    table = Table(show_header=False)
    table.add_column(overflow="fold")
    table.add_column(overflow="fold")
    for label, text in description(name, overrides or []):
        table.add_row(Text(label), Text(text))
    stdout.print(table)


def _fetch(name: str) -> None:
    from holder.config.locations import options
    from holder.config.study.file import read_study
    from holder.studies.run.fetching import fetch_for

    every = name == "all" and not Path(name).is_file()
    studies = [read_study(each) for each in (options("paper") if every else [name])]
    lacking = 0
    for label, outcome in fetch_for(studies):
        if isinstance(outcome, HolderError):
            lacking += 1
            typer.echo(f"{label}: MISSING. {outcome}")
        else:
            typer.echo(f"{label}: {outcome}")
    if lacking:
        raise HolderError(f"Missing, as shown above: {lacking}. The other cells have their data, and can run.")
    typer.echo(f"{name} now needs no network.")
