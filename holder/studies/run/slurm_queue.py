"""The jobs that a study has submitted, and what Slurm says of them.

It asks `squeue`, which every cluster has. Submitit asks `sacct`, which needs accounting.
"""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from holder.runs.records import FORMAT, read_versioned
from holder.support.errors import HolderError
from holder.support.files import write_json

SLURM_FOLDER = "slurm"  # inside a study's folder
# In any other state, SUSPENDED among them, a job may still do its work.
ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"}
ENDED |= {"TIMEOUT", "GONE"}  # GONE is our word for a job that Slurm has forgotten, some minutes after its end


@dataclass(frozen=True)
class Submission:
    """One job, or one task of a job array."""

    job_id: str
    batch: str  # the folder of its sbatch call's script and logs, inside slurm/
    trial: str
    fits: list[str] | None  # None is the whole trial

    def covers(self, trial: str, fits: list[str] | None) -> bool:
        return trial == self.trial and self.fits in (None, fits)


def read_submissions(folder: Path) -> list[Submission]:
    """From a study's slurm/ folder."""
    path = folder / "jobs.json"
    return [Submission(**entry) for entry in read_versioned(path)["jobs"]] if path.exists() else []


def write_submissions(folder: Path, submissions: Iterable[Submission]) -> None:
    write_json(folder / "jobs.json", {"format": FORMAT, "jobs": [asdict(each) for each in submissions]})


def states(submissions: Iterable[Submission]) -> dict[str, str]:
    """Slurm's state of each job, by its id."""
    batches = {each.job_id: each.batch for each in submissions}
    if not batches:
        return {}
    arrays = ",".join(sorted({job_id.partition("_")[0] for job_id in batches}))
    command = ["squeue", "--noheader", "--all", "--array", "--states=all", "--format=%i %T %o", f"--jobs={arrays}"]
    # A user's SQUEUE_ variables would filter the list.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HolderError(f"Slurm's queue cannot be read ({error}).") from None
    if answer.returncode != 0 and "Invalid job id" not in answer.stderr:
        raise HolderError(f"Slurm's queue cannot be read ({answer.stderr.strip()}).")
    found = dict.fromkeys(batches, "GONE")
    for line in answer.stdout.splitlines():
        job_id, state, script = line.split(" ", 2)
        if job_id in batches and batches[job_id] in script:  # Slurm may have given the id to another job since
            found[job_id] = state
    return found


def queued_trials(folder: Path) -> dict[str, tuple[str, str]]:
    """The trials that have a job in the queue, by name, with its id and state. A running job is preferred."""
    submissions = read_submissions(folder)
    found, trials = states(submissions), dict[str, tuple[str, str]]()
    for each in submissions:
        state = found[each.job_id]
        if state not in ENDED and (state == "RUNNING" or each.trial not in trials):
            trials[each.trial] = each.job_id, state
    return trials
