"""holder compare"""

from pathlib import Path
from typing import Annotated

import typer

from holder.support.errors import HolderError


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR…", help="Runs, studies, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the tables and figures.")] = Path("outputs/compare"),
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="A row, model or folder.")] = None,
) -> None:  # fmt: skip
    """Tabulate finished runs, with paired tests against the first. They must share data, protocol and splits."""
    from holder.studies.gathering import gather
    from holder.studies.report.comparison import Style, write_comparison

    if out.is_file() or any((out / name).exists() for name in ("study.json", "run.json")):
        raise HolderError(f"{out} is a file, a run or a study. Give --out a folder of its own.")
    entries, baseline = gather(folders, baseline)
    datasets = dict.fromkeys(entry.records[0]["dataset"] for entry in entries)
    write_comparison(f"Comparison on {', '.join(datasets)}", entries, baseline, out, Style()).show()
    typer.echo(f"Written to {out.absolute()}")
