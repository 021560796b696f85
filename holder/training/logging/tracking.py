"""wandb: one run for each trial, under the user's own wandb settings. It goes offline where it cannot be online."""

import csv
import os
import shlex
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import Timeout

from holder.config.schema import LoggerConfig
from holder.runs.curves import Histories
from holder.runs.records import Record, read_versioned
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.files import locked, write_json
from holder.support.sweep_trial import under_agent
from holder.training.logging.running_score import RunningScore

AGENT_INIT_SECONDS = 600  # how long an agent's trial waits for the server, unless WANDB_INIT_TIMEOUT is set
DEFAULT_PROJECT = "holder"
# The names in a run's summary that a sweep file can ask for, with the keys of a record that they come from.
SUMMARY = {"score": "mean", "score_std": "std", "validation_score": "validation", "parameters": "parameters"}

_FINISHED, _FAILED, _KILLED = 0, 1, 255  # a run's exit code, as wandb reads it
_announced: list[Path] = []  # the folders of this process's commands


class Tracker:
    """Sends rows and results to a wandb run. With no run it does nothing."""

    def __init__(self, run: Any = None, running_score: RunningScore | None = None) -> None:
        self.run, self.running_score, self.lock = run, running_score, threading.Lock()
        self.logged: dict[str, set[float]] = {}  # the epochs of each fit that the run has

    def log(self, fit: str, row: Mapping[str, float]) -> None:
        if self.run is None:
            return
        prefix = "" if fit == "holdout" else f"{fit}/"
        values = {prefix + key: value for key, value in row.items()}
        with self.lock:
            if fit not in self.logged:
                self.run.define_metric(f"{prefix}*", step_metric=f"{prefix}epoch")
                uploaded = self.run.summary.get(f"{prefix}epoch", 0) if self.run.resumed else 0
                self.logged[fit] = set(range(1, int(uploaded) + 1))
            if self.running_score is not None:
                values["validation_score"] = self.running_score.add(fit, row)
            if row["epoch"] not in self.logged[fit]:
                self.logged[fit].add(row["epoch"])
                self.run.log(values)

    def finish(self, record: Record, histories: Histories | None = None) -> None:
        """Log the summary and its table, and any epochs that another process trained."""
        if self.run is None:
            return
        import wandb

        for fit, history in (histories or {}).items():
            for row in history:
                if row["epoch"] not in self.logged.get(fit, ()):
                    self.log(fit, row)
        summary = {name: record[key] for name, key in SUMMARY.items() if record.get(key) is not None}
        self.run.log(summary)
        self.run.summary.update(summary | {key: record[key] for key in ("metric", "protocol") if key in record})
        table = wandb.Table(columns=["fold", record["metric"]], data=[*map(list, enumerate(record["scores"]))])
        try:
            self.run.log({"scores": table})
        except Exception as error:  # unlike a number, a table needs an answer from the server there and then
            say(f"wandb did not take the table of scores: {error}")


@contextmanager
def tracked(
    logger: LoggerConfig, name: str, settings: Mapping[str, Any], folder: Path, score: RunningScore | None = None
) -> Iterator[Tracker]:
    """A tracker whose run is closed when the block ends. A folder that had a run before continues it.

    A run that trains gives its `score`, and a measurement has none.
    """
    with ExitStack() as stack:
        user = stack.enter_context(session()) if logger.name == "wandb" else None
        if user is None or user.mode == "disabled" or not (under_agent() or _claim(folder, stack)):
            yield Tracker()
            return
        run, status = _start_run(logger, user, name, settings, folder), _FAILED
        try:
            tracker = Tracker(run, score)
            for fit, row in _earlier_rows(folder) if score else []:
                tracker.log(fit, row)
            yield tracker
            status = _FINISHED
        except (KeyboardInterrupt, SystemExit):
            status = _KILLED
            raise
        finally:
            run.finish(exit_code=status)


def announce(logger: LoggerConfig, folder: Path) -> None:
    """Say once for a command if wandb is not online, and how to upload the runs in and under `folder` later."""
    if logger.name != "wandb":
        return
    _announced.append(folder)
    with session() as user:
        if user.mode == "disabled":
            say("wandb is disabled by your wandb settings, so nothing is logged to it.")
        elif reason := _why_offline(logger):
            _say_offline(reason, folder)


@contextmanager
def session() -> Iterator[Any]:
    """Yield the user's wandb settings. A service that we start ends with the block, or workers would inherit it."""
    import wandb

    is_ours = "WANDB_SERVICE" not in os.environ
    try:
        yield wandb.setup().settings
    finally:
        if is_ours:
            wandb.teardown()


@cache
def offline_reason() -> str | None:
    """Why wandb cannot be used online, or None if it can."""
    import wandb

    with session() as user:
        if user.mode in ("offline", "dryrun", "disabled"):
            return f"your wandb settings choose the mode {user.mode}"
        if under_agent():  # which has just reached the server, and would never get the result of an offline run
            return None
        try:
            return None if wandb.run or wandb.login(prompt=False) else "there is no account (run `wandb login`)"
        except wandb.Error as error:
            return str(error).rstrip(".")


def _why_offline(logger: LoggerConfig) -> str | None:
    return "logger.offline is set" if logger.offline else offline_reason()


def _files_root(folder: Path) -> str:
    """Where wandb makes its folder of files."""
    return os.environ.get("WANDB_DIR") or str(folder)


def _say_offline(reason: str, folder: Path) -> None:
    # A resumed run has a folder for each start, and the last one must go up last.
    search = f"find {shlex.quote(_files_root(folder))} -type d -name 'offline-run-*' -prune -print0"
    say(f"wandb is offline: {reason}. To upload later: {search} | sort -z | xargs -0 -n 1 wandb sync")


def _claim(folder: Path, stack: ExitStack) -> bool:
    """Whether this process logs the folder's run. When two runners share a folder, the first logs the work of both."""
    try:
        stack.enter_context(locked(folder / "wandb" / "holder.lock", timeout=0))
    except Timeout:
        return False
    return True


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


def _run_id(folder: Path) -> str:
    """The id that the user or an agent gave, or the folder's earlier one, or a new one. The folder keeps it."""
    path = folder / "wandb" / "holder.json"
    # One id cannot serve the many runs of a study or a multirun.
    run_id = os.environ.get("WANDB_RUN_ID") if under_agent() or _announced == [folder] else None
    run_id = run_id or (read_versioned(path).get("run_id") if path.exists() else None) or _new_id()
    write_json(path, {"format": 1, "run_id": run_id})
    return run_id


def _start_run(logger: LoggerConfig, user: Any, name: str, settings: Mapping[str, Any], folder: Path) -> Any:
    """Call wandb.init. A `logger` key that is set comes first, then the user's wandb settings, then our default."""
    import wandb

    run_id, agent = _run_id(folder), under_agent()
    # An agent has chosen the run and its project.
    project = logger.project or user.project or DEFAULT_PROJECT
    place: dict[str, Any] = {} if agent else {"id": run_id, "project": project}
    ours: dict[str, Any] = {"console": "off"} | ({"init_timeout": AGENT_INIT_SECONDS} if agent else {})
    ours = {key: value for key, value in ours.items() if f"WANDB_{key.upper()}" not in os.environ}

    def start(offline: bool) -> Any:
        options: dict[str, Any] = {"mode": "offline"} if offline else {"resume": user.resume or "allow"}
        try:
            return wandb.init(
                entity=None if agent else logger.entity,
                name=logger.run_name or user.run_name or name,
                group=logger.group,
                tags=list(dict.fromkeys([*(user.run_tags or ()), *logger.tags])) or None,
                dir=_files_root(folder),
                config={"holder": dict(settings)},
                settings=wandb.Settings(silent=offline or user.silent, **ours),
                **(place | options),
            )
        except (wandb.errors.UsageError, ValueError) as error:
            raise HolderError(
                f"wandb refused its settings: {error}. Change that `logger` key or WANDB_ variable."
            ) from None

    if (reason := _why_offline(logger)) is None:
        try:
            return start(offline=False)
        except wandb.errors.CommError as error:
            if agent:
                raise HolderError(f"wandb could not start the sweep's run: {error}") from None
            _say_offline(f"the run could not be started ({error})", folder)
            place["id"] = _new_id()  # wandb still holds the other one
    elif not _announced:  # a worker, whose machine may lack the network that the command's had
        _say_offline(reason, folder)
    return start(offline=True)


def _earlier_rows(folder: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """The fits and epochs that were saved before this start."""
    for path in [*folder.glob("metrics.csv"), *sorted(folder.glob("fits/*/metrics.csv"))]:
        with path.open(newline="", encoding="utf-8") as file:
            for cells in csv.DictReader(file):
                fit = cells.pop("fit")
                yield fit, {key: int(cell) if key == "epoch" else float(cell) for key, cell in cells.items() if cell}
