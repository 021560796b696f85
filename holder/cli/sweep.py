"""holder sweep"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from holder.cli.reproduce import reproduce, take_jobs_and_out
from holder.support.errors import HolderError


def sweep(
    file: Annotated[str, Argument(metavar="FILE", help="A wandb sweep file, or the name of one in configs/sweep/.")],
    overrides: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]…", help="For every point.")] = None,
    local: Annotated[bool, Option("--local", help="Run a grid or random sweep here, with no account.")] = False,
    count: Annotated[int | None, Option(min=1, help="How many points. Default: the file's run_cap, or all.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Agents or workers. Default: one a GPU, or 1.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="With --local. Default: outputs/NAME.")] = None,
) -> None:
    """Run a wandb sweep: on wandb with an agent for each GPU, or with --local resumably and ending in a ranking."""
    from holder.config.search import read_sweep
    from holder.studies.sweeps import fixed_overrides, for_agents, run_local, swept_study, swept_trials

    path, content = read_sweep(file)
    if local:
        overrides, jobs, out = take_jobs_and_out(overrides, jobs, out)
    if not local:
        from holder.studies.agents import run_on_wandb

        if out is not None:
            raise HolderError("--out is for --local. An agent's runs go into outputs/.")
        run_on_wandb(for_agents(content, overrides or []), count, jobs)
    elif study := swept_study(content):
        only = [f"trial={label}" for label in swept_trials(content, count)]
        reproduce(study, [*fixed_overrides(content), *(overrides or [])], only=only, jobs=jobs, out=out)
    else:
        out = out or Path("outputs") / path.stem
        table, outcome = run_local(path.stem, content, out, count, jobs, overrides or [])
        table.show()
        echo(f"Written to {out.absolute()}")
        if failed := len(outcome.failed) + len(outcome.lacking_data):
            raise HolderError(f"{failed} points failed, as shown above. The same command tries them again.")
