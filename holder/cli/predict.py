"""holder predict"""

from pathlib import Path
from typing import Annotated

import typer

from holder.cli.options import SmilesColumn, Trust
from holder.support.destinations import check_destination, check_not_input
from holder.support.errors import HolderError


def predict(
    models: Annotated[list[Path], typer.Argument(metavar="RUN_DIR_OR_ZIP…", help="Several form an ensemble.")],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="Molecules or graphs, in any format that trains.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The input's rows, with their predictions.")],
    embeddings: Annotated[Path | None, typer.Option(metavar="FILE.npy", help="Also write each row's vector.")] = None,
    smiles_column: SmilesColumn = None,
    trust: Trust = None,
) -> None:
    """Apply a trained model. Every row is kept, in order: one that cannot be read gets the reason instead."""
    if not source.expanduser().exists():
        raise HolderError(f"There is no file {source}. Check the path; a relative one starts at {Path.cwd()}.")
    out = check_destination(out, ".csv", [source, *models])
    embeddings = embeddings and check_destination(embeddings, ".npy", [source, *models])
    from holder.inference.ensemble import Ensemble
    from holder.inference.prediction import predict_file
    from holder.inference.trained import load_models

    trained = load_models(*models, trust=trust or ())
    for path in filter(None, (out, embeddings)):
        check_not_input(path, trained.training_files)
    for line in predict_file(Ensemble(trained), source, out, embeddings=embeddings, smiles_column=smiles_column):
        typer.echo(line)
