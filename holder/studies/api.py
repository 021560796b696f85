"""`holder.reproduce` and `holder.compare`: studies from Python."""

import base64
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holder.config.overrides import flatten
from holder.config.study.file import read_study, study_of
from holder.config.user_classes import path_of
from holder.studies.gathering import gather
from holder.studies.report import overview
from holder.studies.report.comparison import FILES, PAPER_FILES, Style, write_comparison
from holder.studies.report.paper import DOCUMENT, FOLDER, compile_document, warn_if_stale, write_document
from holder.support.destinations import check_folder
from holder.support.errors import HolderError
from holder.support.tables import Table
from holder.support.workers import Job, Pool, SendProgress, ignore

if TYPE_CHECKING:
    from pandas import DataFrame

Place = str | Path


@dataclass(frozen=True, repr=False)
class Results:
    """A finished study or comparison. A notebook shows its tables and figures."""

    folder: Path
    shown: Table
    main: str  # the file of `table`

    @property
    def table(self) -> "DataFrame":
        """A line for each cell: a study's results.csv, or comparison.csv."""
        return self.read(self.main)

    def read(self, name: str) -> "DataFrame":
        """One of the folder's CSV files, such as "comparison", "summary", "search" or "folds"."""
        import pandas as pd

        if not (path := self.folder / f"{name}.csv").exists():
            there = ", ".join(sorted(path.stem for path in self.folder.glob("*.csv")))
            raise HolderError(f"{self.folder} has no {path.name}. Choose from: {there}.")
        return pd.read_csv(path, dtype={"row": str, "column": str}, keep_default_na=False, na_values=[""])

    def pdf(self) -> Path:
        """Compile the document of `paper=True` with pdflatex."""
        return compile_document(self.folder)

    def __repr__(self) -> str:
        return "\n".join(table.markdown() for table in (self.shown, *self.shown.after))

    def _repr_html_(self) -> str:
        parts = [table.html() for table in (self.shown, *self.shown.after)]
        for name in ("plot", "ranks", "learning_curves", "search"):
            if (path := self.folder / f"{name}.png").exists():
                image = base64.b64encode(path.read_bytes()).decode()
                parts.append(f'<img alt="{name}" src="data:image/png;base64,{image}">')
        return "\n".join(parts)


def reproduce(
    name_or_file: Place | Mapping[str, Any],
    out: Place | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    only: Sequence[str] = (),
    jobs: int | None = None,
    quick: bool = False,
    paper: bool = False,
) -> Results:
    """Run what `holder reproduce` runs. Finished trials are kept, so the same call goes on, or only draws.

    A mapping stands for a study's file, and may hold your classes themselves. Those train in this process.
    """
    import torch

    from holder.studies.reproduction import Reproduction
    from holder.studies.run.runner import local_pool
    from holder.studies.spec.grids import without_meaningless
    from holder.studies.spec.trials import check_reach, picks

    classes: list[str] = []
    if isinstance(name_or_file, Mapping):
        study = study_of(_with_paths(name_or_file, classes), Path("study"))
    else:
        study = read_study(str(name_or_file))
    settings = dict(flatten(_with_paths(overrides or {}, classes)))
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise HolderError(f"`jobs` is a whole number above 0, not {jobs!r}.")
    if classes and jobs not in (None, 1):
        raise HolderError(f"Other processes cannot see {classes[0]}. Leave out jobs, or name it by an import path.")
    check_reach([study], settings)
    picked = picks([without_meaningless(study)], [only] if isinstance(only, str) else only)
    folder = Path(out).expanduser() if out else Path("outputs") / (f"{study.name}-quick" if quick else study.name)
    reproduction = Reproduction(study, folder, only=picked, overrides=settings, quick=quick)
    if not (trials := list(reproduction.trials.values())):
        raise HolderError(f"No trial of {study.name} matches only={only!r}.")
    pool = _ThisProcess([{}]) if classes else local_pool(jobs, trials)
    with pool, torch.random.fork_rng(devices=[]), torch.enable_grad():
        reproduction.run(pool)
    shown, outcome = reproduction.render(paper=paper), reproduction.outcome
    if outcome.failed or all(trial.key in outcome.lacking_data for trial in trials):
        reasons = list((outcome.failed or outcome.lacking_data).values())
        raise HolderError(f"{len(reasons)} trials did not run, and the same call tries them again. One: {reasons[0]}")
    return Results(reproduction.folder.path, shown, "results")


def compare(
    folders: Place | Sequence[Place],
    out: Place = "outputs/compare",
    *,
    baseline: str | None = None,
    paper: bool = False,
) -> Results:
    """Tabulate finished runs and studies with paired tests, as `holder compare` does."""
    out, names = Path(out).expanduser(), [*FILES, *overview.FILES]
    if paper:
        names += [*PAPER_FILES, *(f"{FOLDER}/{name}" for name in overview.FILES), DOCUMENT]
    if out.is_file() or any((out / name).exists() for name in ("study.json", "run.json")):
        raise HolderError(f"{out} is a file, a run or a study. Give --out a folder of its own.")
    if not (out / "comparison.md").exists() and (taken := [name for name in names if (out / name).exists()]):
        raise HolderError(f"{out} holds a {taken[0]} that is no earlier comparison's. Give --out a folder of its own.")
    check_folder(out, names)
    places = [folders] if isinstance(folders, str | Path) else folders
    entries, baseline = gather([Path(place).expanduser() for place in places], baseline)
    title = f"Comparison on {', '.join(dict.fromkeys(entry.records[0]['dataset'] for entry in entries))}"
    shown = write_comparison(title, entries, baseline, out, Style(), paper=paper)
    shown = shown.followed_by(overview.write_overview(title, entries, out, ranked=True, paper=paper))
    if paper:
        write_document(title, out)
    else:
        warn_if_stale(out)
    return Results(out.absolute(), shown, "comparison")


class _ThisProcess(Pool):
    """Runs the jobs here, where the classes of a notebook are."""

    def run(self, jobs: Sequence[Job], report: SendProgress = ignore) -> Iterator[tuple[int, Any]]:
        for number, job in enumerate(jobs):
            try:
                value = pkgutil.resolve_name(job.function)(**job.arguments, report=report)
            except HolderError as error:
                value = error
            yield number, value


def _with_paths(part: Any, classes: list[str]) -> Any:
    """`part` as a file would hold it. The import path of each class or function in it is added to `classes`."""
    if isinstance(part, Mapping):
        return {key: _with_paths(value, classes) for key, value in part.items()}
    if isinstance(part, list | tuple | range):
        return [_with_paths(value, classes) for value in part]
    if callable(part):
        classes.append(path_of(part))
        return classes[-1]
    return str(part) if isinstance(part, Path) else part.tolist() if hasattr(part, "tolist") else part
