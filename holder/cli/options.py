"""Options that several commands share."""

from typing import Annotated

import typer

Trust = Annotated[
    list[str] | None,
    typer.Option(metavar="MODULE.CLASS", help="Let a run or an export build this class. Repeat it for several."),
]
SmilesColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Default: found by itself.")]
