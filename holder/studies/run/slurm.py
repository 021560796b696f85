"""A study's jobs on a Slurm cluster, through submitit. One that is pre-empted or times out is queued again."""

import os
import pkgutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import submitit

from holder.studies.run.folder import FAILURE, StudyFolder
from holder.studies.run.jobs import gpus_of, is_finished, trial_of
from holder.studies.run.slurm_options import DEFAULTS, submitit_parameters
from holder.studies.run.slurm_queue import ENDED, SLURM_FOLDER, Submission, read_submissions, states, write_submissions
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.files import locked
from holder.support.workers import Job, SendProgress, ignore, slot_environments

REQUEUES = 100
MAX_ARRAY = 1000  # Slurm's default MaxArraySize
MAX_POLL_SECONDS = 15.0
RESULT_DELAY_SECONDS = 15.0  # a shared file system may show a job's result some time after the job has ended


class _Call(submitit.helpers.Checkpointable):
    """What runs in a job. Submitit queues the same call again, and the trial goes on from its checkpoint."""

    def __call__(self, job: Job) -> Any:
        os.environ.update(slot_environments(1, [])[0])  # where Slurm does not bind cores, torch would take them all
        try:
            return pkgutil.resolve_name(job.function)(**job.arguments, report=ignore)
        except HolderError as error:
            return error


class SlurmLauncher:
    """`parameters` are those of submitit's `AutoExecutor`. The cluster "local" rehearses on this machine."""

    def __init__(self, folder: Path, parameters: Mapping[str, Any], cluster: str = "slurm") -> None:
        if cluster == "slurm" and submitit.SlurmExecutor.affinity() < 0:
            raise HolderError("Slurm's commands are not on this machine. Run on a login node, or use --jobs N.")
        self.study, self.parameters, self.cluster = StudyFolder(folder), dict(parameters), cluster
        self.folder = self.study.path / SLURM_FOLDER
        self._executor(self.folder, gpus=1)  # refuses bad options before any data are prepared

    def run(self, jobs: Sequence[Job], report: SendProgress = ignore) -> Iterator[tuple[int, Any]]:
        """Submit those of the jobs that are not queued yet, and wait for all. They go on if this process ends."""
        if not jobs:
            return
        if self.cluster == "local":
            rehearsals = self._executor(self.folder, gpus=0).map_array(_Call(), jobs)
            yield from enumerate(map(_outcome, rehearsals))
            return
        submissions = self._submit(jobs)
        yield from ((number, True) for number in range(len(jobs)) if number not in submissions)
        yield from self._wait(submissions)

    def _executor(self, folder: Path, gpus: int) -> submitit.AutoExecutor:
        requeues = {f"{self.cluster}_max_num_timeout": REQUEUES}
        executor = submitit.AutoExecutor(folder, cluster=self.cluster, **requeues)
        if self.cluster == "slurm":
            parameters = submitit_parameters(self.parameters, gpus)
        else:
            parameters = {"timeout_min": DEFAULTS["timeout_min"], **self.parameters}
        try:
            executor.update_parameters(**parameters)
        except (NameError, ValueError, AssertionError, TypeError) as error:
            raise HolderError(f"Submitit refuses the --slurm options: {error}") from None
        return executor

    def _submit(self, jobs: Sequence[Job]) -> dict[int, Submission]:
        """The Slurm job of each job that is not finished, by its number."""
        with locked(self.folder / ".lock"):  # a second command waits here, and then sees our jobs
            known, placed = self._in_queue(), dict[int, Submission]()
            by_gpus: dict[int, list[tuple[int, str]]] = {}
            for number, job in enumerate(jobs):
                trial, fits = trial_of(job.arguments["fields"]), job.arguments["fits"]
                if is_finished(self.study, trial, fits):  # after the queue, so a job that just ended is not sent again
                    continue
                name = trial.name
                if queued := next((each for each in known if each.covers(name, fits)), None):
                    placed[number] = queued
                else:
                    by_gpus.setdefault(gpus_of(trial), []).append((number, name))
            already = len(placed)
            for gpus, members in by_gpus.items():
                for start in range(0, len(members), MAX_ARRAY):
                    array = members[start : start + MAX_ARRAY]
                    batch, ids = self._submit_array([jobs[number] for number, _ in array], gpus)
                    for (number, name), job_id in zip(array, ids, strict=True):
                        placed[number] = Submission(job_id, batch, name, jobs[number].arguments["fits"])
                        known.append(placed[number])
                    write_submissions(self.folder, known)
        say(
            f"Jobs submitted: {len(placed) - already}. Already in the queue: {already}. "
            "They go on if you stop this command; --status shows how far they are."
        )
        return placed

    def _in_queue(self) -> list[Submission]:
        """The earlier jobs that may still do their work."""
        earlier = [each for each in read_submissions(self.folder) if not _has_result(self._job(each))]
        try:
            found = states(earlier)
        except HolderError as error:
            raise HolderError(f"{error} Earlier jobs may be in it, so nothing was submitted. Try again.") from None
        return [each for each in earlier if found[each.job_id] not in ENDED]

    def _submit_array(self, jobs: list[Job], gpus: int) -> tuple[str, list[str]]:
        batch = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        for job in jobs:
            Path(job.log).with_name(FAILURE).unlink(missing_ok=True)
        try:
            with _outside_any_allocation():
                submitted = self._executor(self.folder / batch, gpus).map_array(_Call(), jobs)
        except submitit.core.utils.FailedJobError as error:
            reason = " ".join(str(error).split()).rstrip(".")
            raise HolderError(f"Slurm refused the jobs: {reason}. Change them with --slurm KEY=VALUE.") from None
        return batch, [job.job_id for job in submitted]

    def _job(self, submission: Submission) -> submitit.Job:
        return submitit.SlurmJob(self.folder / submission.batch, submission.job_id)

    def _wait(self, submissions: dict[int, Submission]) -> Iterator[tuple[int, Any]]:
        waiting = {number: self._job(each) for number, each in submissions.items()}
        ended_at: dict[int, float] = {}
        pause, warned = 1.0, False
        while waiting:
            time.sleep(pause)
            pause = min(pause * 1.2, MAX_POLL_SECONDS)
            try:
                found = states(submissions[number] for number in waiting)
            except HolderError as error:  # a busy or restarting controller says nothing about the jobs
                if not warned:
                    say(f"{error} Waiting for the jobs all the same.")
                found, warned = {}, True
            for number, job in list(waiting.items()):
                state = found.get(job.job_id)
                if _has_result(job):
                    del waiting[number]
                    yield number, _outcome(job)
                elif state not in ENDED:
                    ended_at.pop(number, None)
                elif time.monotonic() - ended_at.setdefault(number, time.monotonic()) >= RESULT_DELAY_SECONDS:
                    del waiting[number]
                    yield number, _lost(job, str(state))


def _has_result(job: submitit.Job) -> bool:
    return job.paths.result_pickle.exists()


def _outcome(job: submitit.Job) -> Any:
    """The job's value, or its HolderError. It waits for a job that has no result yet."""
    if job.exception():
        return HolderError(f"Job {job.job_id} failed. Its output is in {job.paths.stderr}.")
    return job.result()


def _lost(job: submitit.Job, state: str) -> HolderError:
    """The error for a job that ended without leaving a result."""
    how = "left the queue" if state == "GONE" else f"ended as {state}"
    advice = " Ask for more with --slurm mem_gb=N." if state == "OUT_OF_MEMORY" else ""
    output = f" Its output is in {job.paths.stderr}." if job.paths.stderr.exists() else ""
    return HolderError(f"Job {job.job_id} {how} with no result.{advice}{output}")


@contextmanager
def _outside_any_allocation() -> Iterator[None]:
    """Hide the variables of a job that this command runs in. New jobs would inherit them, and their srun would
    refuse the outer job's memory and cores. Submitit's own `clean_env` also hides how to reach the cluster."""
    keep = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
    names = [name for name in os.environ if name.startswith("SLURM_") and not name.startswith(keep)]
    hidden = {name: os.environ.pop(name) for name in names} if "SLURM_JOB_ID" in names else {}
    try:
        yield
    finally:
        os.environ.update(hidden)
