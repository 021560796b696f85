"""Jobs on a Slurm cluster, through submitit. One that is pre-empted or times out is queued again and resumes."""

import pkgutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import submitit

from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.workers import Job, Report, ignore

DEFAULTS = {"timeout_min": 240, "cpus_per_task": 4, "mem_gb": 32, "slurm_array_parallelism": 64}
REQUEUES = 100


class _Call(submitit.helpers.Checkpointable):
    """Submitit queues the same call again, and the trial goes on from its checkpoint."""

    def __call__(self, job: Job) -> Any:
        try:
            return pkgutil.resolve_name(job.function)(**job.arguments, report=ignore)
        except HolderError as error:
            return error


class SlurmLauncher:
    """`parameters` are those of submitit's `AutoExecutor`. The cluster "local" rehearses on this machine."""

    def __init__(self, folder: Path, parameters: Mapping[str, Any], cluster: str = "slurm") -> None:
        if cluster == "slurm" and submitit.SlurmExecutor.affinity() < 0:
            raise HolderError("Slurm's commands are not on this machine. Run on a login node, or use --jobs N.")
        self.poll_seconds = 10.0 if cluster == "slurm" else 0.5
        requeues = {f"{cluster}_max_num_timeout": REQUEUES}
        self.executor = submitit.AutoExecutor(folder / "slurm", cluster=cluster, **requeues)
        defaults = DEFAULTS if cluster == "slurm" else {"timeout_min": DEFAULTS["timeout_min"]}
        # Null leaves a parameter out. A cluster with no GPUs may refuse even a request for 0.
        given = {key: value for key, value in {"name": "holder", **defaults, **parameters}.items() if value is not None}
        if given.get("gpus_per_node") == 0:
            del given["gpus_per_node"]
        try:
            self.executor.update_parameters(**given)
        except (NameError, ValueError, AssertionError) as error:
            raise HolderError(f"Submitit refuses the --slurm options: {error}") from None

    def run(self, jobs: Sequence[Job], report: Report = ignore) -> Iterator[tuple[int, Any]]:
        """Submit the jobs and wait for them. They go on if this process ends."""
        if not jobs:
            return
        try:
            running = dict(enumerate(self.executor.map_array(_Call(), jobs)))
        except submitit.core.utils.FailedJobError as error:
            raise HolderError(f"Slurm refused the jobs: {error}. Change them with --slurm KEY=VALUE.") from None
        say(f"Jobs submitted: {len(jobs)}. They go on if you stop this command; --status shows how far they are.")
        while running:
            time.sleep(self.poll_seconds)
            for number, job in list(running.items()):
                if job.done():
                    del running[number]
                    failure = HolderError(f"Job {job.job_id} failed. Its output is in {job.paths.stderr}.")
                    yield number, failure if job.exception() else job.result()
