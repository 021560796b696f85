"""holder reproduce"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from holder.support.errors import HolderError, check_choice

if TYPE_CHECKING:
    from holder.studies.reproduction import Reproduction

Pairs = list[str] | None


def reproduce(
    name: Annotated[str, Argument(metavar="NAME_OR_FILE", help="table1…7, figure1…8, another study, all, or a file.")],
    overrides: Annotated[Pairs, Argument(metavar="[KEY=VALUE]…", help="Settings for every picked cell.")] = None,
    only: Annotated[Pairs, Option(metavar="KEY=VALUE", help="Pick by row, column, seed or any setting.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Trials and folds side by side. Default: one a GPU, or 1.")] = None,
    launcher: Annotated[str, Option(help="local, slurm, or submitit_local to rehearse Slurm here.")] = "local",
    slurm: Annotated[Pairs, Option(metavar="KEY=VALUE", help="A submitit parameter: slurm_partition=gpu.")] = None,
    quick: Annotated[bool, Option("--quick", help="A labelled smoke run of minutes.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the trials with a cost estimate.")] = False,
    status: Annotated[bool, Option("--status", help="Show what is done, running, queued and left.")] = False,
    rerun: Annotated[bool, Option("--rerun", help="Run finished trials again; the old ones are kept.")] = False,
    render: Annotated[bool, Option("--render", help="Draw the result from the records, and run nothing.")] = False,
    merge: Annotated[list[Path] | None, Option(metavar="DIR", help="Add a folder's records, then --render.")] = None,
    export: Annotated[Path | None, Option(metavar="DIR", help="--render, and copy records and result there.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The study's folder. Default: outputs/NAME.")] = None,
    trial: Annotated[bool, Option("--trial", help="For wandb's agents: run cell=ROW/COLUMN seed=N, logged.")] = False,
    paper: Annotated[bool, Option("--paper", help="Also write tables and figures for a paper's column.")] = False,
) -> None:
    """Reproduce a table or figure, or run a study of your own. Interrupt it at any time: the same command goes on."""
    from holder.config.locations import options
    from holder.config.overrides import parse
    from holder.config.study.file import read_study
    from holder.studies import transfer
    from holder.studies.reproduction import Reproduction
    from holder.studies.run.slurm_options import withholds_gpus
    from holder.studies.spec.grids import without_meaningless
    from holder.studies.spec.trials import check_reach, picks

    check_choice("launcher", launcher, ["local", "slurm", "submitit_local"])
    if slurm and launcher == "local":
        raise HolderError("--slurm sets a parameter of Slurm's jobs. Add --launcher slurm, or leave it out.")
    overrides, jobs, out = take_jobs_and_out(overrides, jobs, out)
    every = name == "all"
    studies = [read_study(each) for each in (options("paper") if every else [name])]
    if trial:
        only = [pair for pair in overrides or [] if pair.startswith(("cell=", "seed="))]
        overrides = ["logger=wandb", *(pair for pair in overrides or [] if pair not in only)]
    settings = dict(map(parse, overrides or []))
    check_reach(studies, settings)
    picked = picks(list(map(without_meaningless, studies)), only) if only else {}
    folder_name = "all" if every else studies[0].name
    root = out or Path("outputs") / (f"{folder_name}-quick" if quick else folder_name)
    render = render or bool(merge) or export is not None
    if rerun and (render or status or dry_run):
        raise HolderError("--rerun runs trials. Leave out --render, --merge, --export, --status and --dry-run.")
    if paper and (status or dry_run or trial):
        raise HolderError("--paper draws the result. Leave out --status, --dry-run and --trial.")
    slurm_options = dict(map(parse, slurm or []))
    on_gpu = not withholds_gpus(slurm_options) if launcher == "slurm" else None
    reproductions = []
    for study in studies:
        part = study.name if every else ""
        for source in merge or []:
            if not every or (source / part / "records").is_dir():
                transfer.merge(study, root / part, source / part)
        as_before = (render or status) and not settings and not quick
        choice = {"only": picked, "overrides": settings, "quick": quick, "as_before": as_before}
        choice |= {"on_gpu": on_gpu, "read_only": render or status}
        reproductions.append(Reproduction(study, root / part, **choice))  # type: ignore[arg-type]
    reproductions = [reproduction for reproduction in reproductions if reproduction.trials]
    seeds = {str(each.seed) for reproduction in reproductions for each in reproduction.trials.values()}
    if absent := [f"seed={seed}" for seed in picked.get("seed", []) if seed not in seeds] or (not seeds and only):
        raise HolderError(f"No trial of {name} matches --only {' '.join(absent)}. --dry-run alone lists them all.")
    if status or dry_run:
        for reproduction in reproductions:
            reproduction.status().show()
    elif trial:
        for reproduction in reproductions:
            reproduction.run_here(rerun=rerun)
    elif render:
        for reproduction in reproductions:
            _show(reproduction, paper)
            if export is not None:
                target = export / reproduction.study.name if every else export
                transfer.export(reproduction, target).render(paper=paper)
    else:
        _run(reproductions, jobs, launcher, slurm_options, rerun, paper)


def take_jobs_and_out(
    overrides: Pairs, jobs: int | None, out: Path | None
) -> tuple[list[str], int | None, Path | None]:
    """Read jobs=N and run_dir=DIR, which no single trial would, as --jobs and --out."""
    rest = []
    for override in overrides or []:
        key, _, value = override.partition("=")
        if key not in ("jobs", "run_dir"):
            rest.append(override)
        elif key == "jobs" and jobs is None and value.isdecimal() and int(value) > 0:
            jobs = int(value)
        elif key == "run_dir" and out is None and value:
            out = Path(value).expanduser()
        else:
            raise HolderError(f"Give {'--jobs N' if key == 'jobs' else '--out DIR'} once, in place of {override}.")
    return rest, jobs, out


def _run(
    reproductions: list["Reproduction"], jobs: int | None, launcher: str, slurm: dict, rerun: bool, paper: bool
) -> None:
    from holder.studies.run.runner import local_pool
    from holder.support.workers import Pool

    trials = [trial for each in reproductions for trial in each.trials.values()]
    for trainer in (trial.config.trainer for trial in trials if trial.config):
        if trainer.num_nodes > 1:
            raise HolderError("A study's trial runs on one node. Leave out trainer.num_nodes, or use `holder train`.")
        if launcher == "slurm" and isinstance(trainer.devices, list):
            raise HolderError(f"Slurm chooses a job's GPUs. Give their count: trainer.devices={trainer.device_count}.")
    # With Slurm, this machine only prepares the data, and --jobs caps the jobs that run at once.
    with Pool([{}]) if launcher == "slurm" else local_pool(jobs, trials) as pool:
        for reproduction in reproductions:
            cluster = None
            if launcher != "local":
                from holder.studies.run.slurm import SlurmLauncher

                limit = {"slurm_array_parallelism": jobs} if jobs else {}
                cluster = SlurmLauncher(reproduction.folder.path, limit | slurm, launcher.removeprefix("submitit_"))
            reproduction.run(pool, cluster, rerun=rerun)
            _show(reproduction, paper)
    if failed := sum(len(each.outcome.failed) for each in reproductions):
        raise HolderError(f"{failed} trials failed, as shown above. The same command tries them again.")
    if all(trial.key in each.outcome.lacking_data for each in reproductions for trial in each.trials.values()):
        raise HolderError("Nothing could run: every picked cell lacks its data, as shown above.")


def _show(reproduction: "Reproduction", paper: bool) -> None:
    reproduction.render(paper=paper).show()
    echo(f"Written to {reproduction.folder.path}")
