"""Running the trials that have no record yet, on this machine or through Slurm."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from holder.config.identity import data_key
from holder.runs.fits import fits_of
from holder.runs.records import describe_score, read_record
from holder.studies.run.folder import FAILURE, StudyFolder
from holder.studies.run.jobs import gpus_of, trial_job
from holder.studies.spec.trials import Trial
from holder.support.console import progress, say
from holder.support.errors import HolderError, MissingDataError
from holder.support.files import write_text
from holder.support.gpus import usable_gpus
from holder.support.workers import Job, Pool, SendProgress, slot_environments
from holder.training.logging.tracking import announce


class Launcher(Protocol):
    def run(self, jobs: Sequence[Job], report: SendProgress = ...) -> Iterator[tuple[int, Any]]: ...


@dataclass
class Outcome:
    """Why trials have no record, by their keys."""

    failed: dict[str, str] = field(default_factory=dict)
    lacking_data: dict[str, str] = field(default_factory=dict)


def local_pool(jobs: int | None, trials: Sequence[Trial] = ()) -> Pool:
    """`jobs` workers; by default one for each GPU, or one that has every core."""
    per_job = max(map(gpus_of, trials), default=1)
    # A trial that lists its GPUs by number must see them all.
    listed = any(isinstance(trial.config.trainer.devices, list) for trial in trials if trial.config)
    gpus = usable_gpus() if per_job and not listed else []
    return Pool(slot_environments(jobs or max(1, len(gpus) // (per_job or 1)), gpus, per_job))


def prepare_data(folder: StudyFolder, trials: Sequence[Trial], pool: Pool) -> dict[str, str | HolderError]:
    """Fetch and prepare each dataset once. Gives each trial that has one its data's hash, or why there is none."""
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        if config := trial.config:
            groups.setdefault(data_key(config), []).append(trial)
    members, log = list(groups.values()), str(folder.path / "trials" / "data.txt")
    prepare = "holder.training.build.datasets:prepare"
    jobs = [Job(prepare, {"config": asdict(group[0].config)}, log) for group in members]  # type: ignore[arg-type]
    with progress("Preparing data", len(jobs)) as advance:
        hashes = dict[str, str | HolderError]()
        for number, value in pool.run(jobs):
            hashes |= {trial.key: value for trial in members[number]}
            advance(1)
    return hashes


def run_trials(
    folder: StudyFolder,
    trials: dict[str, Trial],
    pool: Pool,
    *,
    launcher: Launcher | None = None,
    roots: Sequence[str] = (),
) -> Outcome:
    """Run the trials, given by their labels, that the folder has no record of. One that fails stops no other."""
    labels = {trial.key: label for label, trial in reversed(trials.items())}
    unique = [trials[label] for label in trials if labels[trials[label].key] == label]
    hashes, records, outcome = prepare_data(folder, unique, pool), folder.records(), Outcome()
    waiting = []
    for trial in unique:
        found, record = hashes.get(trial.key), records.get(trial.key)
        if record is not None and isinstance(found, str) and record.get("data_hash") != found:
            say(f"{labels[trial.key]}: its record was made from other data. It moves to previous/ and runs again.")
            folder.set_aside([trial])
            record = None
        if record is None and isinstance(found, HolderError):
            _note(folder, outcome, trial, labels[trial.key], found)
        elif record is None:
            waiting.append(trial)
    if waiting:
        announce(waiting[0].logger, folder.path)
    shared = [(trial, fits) for trial in waiting if not trial.exclusive for fits in _parts(trial)]
    alone = [[(trial, None)] for trial in waiting if trial.exclusive]
    # Slurm gives every job a GPU of its own; here a timing waits until the others have ended.
    rounds: list[Any] = [shared, *alone] if launcher is None else [shared + [part for (part,) in alone]]
    left = Counter(trial.key for parts in rounds for trial, _ in parts)
    with progress("Trials and folds", left.total()) as advance:
        for parts in rounds:
            jobs = [trial_job(folder, trial, list(roots), fits) for trial, fits in parts]
            for number, value in (launcher or pool).run(jobs):
                trial = parts[number][0]
                left[trial.key] -= 1
                advance(1)
                if isinstance(value, HolderError):
                    _note(folder, outcome, trial, labels[trial.key], value)
                elif not left[trial.key] and folder.record_path(trial).exists():
                    record = read_record(folder.record_path(trial))
                    if record.get("data_hash") == hashes.get(trial.key):
                        say(f"{labels[trial.key]}: {describe_score(record)}")
                    else:
                        folder.set_aside([trial])
                        changed = HolderError("The cached data changed during the study. Repeat the command.")
                        _note(folder, outcome, trial, labels[trial.key], changed)
    return outcome


def _parts(trial: Trial) -> list[list[str] | None]:
    """A trial's folds run side by side, unless they go into one wandb run."""
    if trial.measure is not None or trial.config is None or trial.config.logger.name == "wandb":
        return [None]
    return [[name] for name in fits_of(trial.config)]


def _note(folder: StudyFolder, outcome: Outcome, trial: Trial, label: str, error: HolderError) -> None:
    lacking = isinstance(error, MissingDataError)
    reasons = outcome.lacking_data if lacking else outcome.failed
    if trial.key not in reasons and not (lacking and str(error) in reasons.values()):
        say(f"{label} {'lacks its data' if lacking else 'failed'}: {error}")
    reasons[trial.key] = str(error)
    if not lacking:  # a worker that was killed, or that could not read the data, has written no reason for --status
        write_text(folder.trial_dir(trial) / FAILURE, f"{error}\n")
