"""holder evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from holder.cli.options import SmilesColumn, Trust
from holder.runs.scores import format_score
from holder.support.console import say
from holder.support.destinations import check_destination, check_not_input
from holder.support.errors import HolderError
from holder.support.files import write_json

_WHICH = {"unseen": ", unseen in training", "seen": ", seen in training", "all": ""}


def evaluate(
    models: Annotated[list[Path], typer.Argument(metavar="RUN_DIR_OR_ZIP…", help="Several form an ensemble.")],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="Labelled molecules or graphs.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Also write the scores here.")] = None,
    targets: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A label's column, once a target. Default: as in training.")
    ] = None,
    smiles_column: SmilesColumn = None,
    decimal: Annotated[str | None, typer.Option(metavar="point|comma", help="Where the numbers do not tell.")] = None,
    mixed_values: Annotated[
        str | None, typer.Option(metavar="drop|keep", help="What to do with bounds, and values in other units.")
    ] = None,
    missing: Annotated[
        str | None, typer.Option(metavar="CELL,…", help="Cells that mean no label. Default: as in training.")
    ] = None,
    trust: Trust = None,
) -> None:
    """Score a trained model on a labelled file, by the metric that it was trained for and by the task's others."""
    if not source.expanduser().exists():
        raise HolderError(f"There is no file {source}. Check the path; a relative one starts at {Path.cwd()}.")
    out = out and check_destination(out, ".json", [source, *models])
    from holder.inference import evaluation
    from holder.inference.ensemble import Ensemble
    from holder.inference.trained import load_models

    trained = load_models(*models, trust=trust or ())
    if out:
        check_not_input(out, trained.training_files)
    reading = {"targets": targets, "smiles_column": smiles_column, "decimal": decimal, "mixed_values": mixed_values}
    result = evaluation.evaluate(
        Ensemble(trained), source, missing=None if missing is None else missing.split(","), **reading
    )
    if out:
        write_json(out, result)

    for note in result["notes"]:
        say(note)
    metric, count = result["metric"], len(result["scores"])
    score = format_score(metric, result["mean"], result["std"] if count > 1 else None)
    typer.echo(f"{metric} {score} on {result['scored_rows']:,} of {result['rows']:,} rows{_WHICH[result['of']]}")
    if count > 1:
        typer.echo(f"That is the mean over {count} models. As an ensemble: {format_score(metric, result['ensemble'])}")
    if others := result["other_metrics"]:
        typer.echo("Other metrics: " + ", ".join(f"{name} {format_score(name, mean)}" for name, mean in others.items()))
    for target, value in result.get("by_target", {}).items():
        typer.echo(f"{metric} of {target}: {'undefined' if value is None else format_score(metric, value)}")
    if seen := result.get("seen"):
        score = format_score(metric, seen["mean"], seen["std"] if count > 1 else None)
        typer.echo(f"{metric} {score} on {seen['scored_rows']:,} rows{_WHICH['seen']}")
