"""holder compare"""

from pathlib import Path
from typing import Annotated

import typer

from holder.support.destinations import check_folder
from holder.support.errors import HolderError


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR…", help="Runs, studies, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the tables and figures.")] = Path("outputs/compare"),
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="A row, model or folder.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Also write them for a paper's column.")] = False,
) -> None:  # fmt: skip
    """Tabulate finished runs, with paired tests against the first. They must share data, protocol and splits."""
    from holder.studies.gathering import gather
    from holder.studies.report.comparison import FILES, PAPER_FILES, Style, write_comparison
    from holder.studies.report.paper import warn_if_stale

    out, names = out.expanduser(), (*FILES, *PAPER_FILES) if paper else FILES
    if out.is_file() or any((out / name).exists() for name in ("study.json", "run.json")):
        raise HolderError(f"{out} is a file, a run or a study. Give --out a folder of its own.")
    if not (out / "comparison.md").exists() and (taken := [name for name in names if (out / name).exists()]):
        raise HolderError(f"{out} holds a {taken[0]} that is no earlier comparison's. Give --out a folder of its own.")
    check_folder(out, names)
    entries, baseline = gather(folders, baseline)
    datasets = dict.fromkeys(entry.records[0]["dataset"] for entry in entries)
    title = f"Comparison on {', '.join(datasets)}"
    write_comparison(title, entries, baseline, out, Style(), paper=paper).show()
    if not paper:
        warn_if_stale(out)
    typer.echo(f"Written to {out.absolute()}")
