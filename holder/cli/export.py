"""holder export"""

from pathlib import Path
from typing import Annotated

import typer

from holder.cli.options import Trust
from holder.support.destinations import check_destination, check_not_input


def export(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR…", help="Finished runs, or earlier exports.")],
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The file to write.")],
    trust: Trust = None,
) -> None:
    """Pack trained models into one file, with no training rows and no paths. Folds and runs form an ensemble."""
    out = check_destination(out, ".zip", runs)
    from holder.inference.trained import load_models, write_export

    trained = load_models(*runs, trust=trust or ())
    check_not_input(out, trained.training_files)
    write_export(trained, out)
    count = len(trained.members)
    models = "1 model" if count == 1 else f"{count} models"
    typer.echo(f"{models} written to {out} ({out.stat().st_size / 1e6:.2f} MB)")
    for name in dict.fromkeys(name for member in trained.members for name in member.sources):
        typer.echo(f"Hand over the module of {name} too: the model needs it, and the file holds no code.")
