"""wandb: one run for each trial, online where that is possible and otherwise offline."""

import os
import shlex
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from holder.config.schema import LoggerConfig
from holder.runs.curves import Histories
from holder.runs.records import Record
from holder.support.console import say

CONNECT_SECONDS = 3
# The names in a run's summary that a sweep file can ask for, with the keys of a record that they come from.
SUMMARY = {"score": "mean", "score_std": "std", "validation_score": "validation", "parameters": "parameters"}


class Tracker:
    """Sends rows and results to a wandb run. With no run it does nothing."""

    def __init__(self, run: Any = None) -> None:
        self.run, self.logged, self.lock = run, dict[str, set[float]](), threading.Lock()

    def log(self, fit: str, row: Mapping[str, float]) -> None:
        if self.run is None:
            return
        prefix = "" if fit == "holdout" else f"{fit}/"
        with self.lock:
            if fit not in self.logged:
                self.run.define_metric(f"{prefix}*", step_metric=f"{prefix}epoch")
            if row["epoch"] not in self.logged.setdefault(fit, set()):
                self.logged[fit].add(row["epoch"])
                self.run.log({prefix + key: value for key, value in row.items()})

    def finish(self, record: Record, histories: Histories | None = None) -> None:
        """Log the summary and its table, and the epochs from before a resume."""
        if self.run is None:
            return
        import wandb

        for fit, history in (histories or {}).items():
            for row in history:
                self.log(fit, row)
        summary = {name: record[key] for name, key in SUMMARY.items() if record.get(key) is not None}
        table = wandb.Table(columns=["fold", record["metric"]], data=[*map(list, enumerate(record["scores"]))])
        self.run.log({**summary, "scores": table})
        self.run.summary.update(summary | {key: record[key] for key in ("metric", "protocol") if key in record})


@contextmanager
def tracked(logger: LoggerConfig, name: str, settings: Mapping[str, Any], folder: Path) -> Iterator[Tracker]:
    """A tracker whose run is closed, as failed if need be, when the block ends."""
    if logger.name != "wandb":
        yield Tracker()
        return
    import wandb

    offline = logger.offline or offline_reason() is not None
    folder.mkdir(parents=True, exist_ok=True)
    # An agent has named the run that it waits for; any other trial gets an id of its own.
    run_id = None if os.environ.get("WANDB_SWEEP_ID") else uuid.uuid4().hex[:12]
    names = {"project": logger.project, "entity": logger.entity} if run_id else {}
    run = wandb.init(
        id=run_id,
        name=name,
        group=logger.group,
        dir=str(folder),
        config={"holder": dict(settings)},
        mode="offline" if offline else "online",
        settings=wandb.Settings(silent=offline, console="off"),
        **names,  # type: ignore[arg-type]
    )
    status = 1
    try:
        yield Tracker(run)
        status = 0
    finally:
        run.finish(exit_code=status)


def announce(logger: LoggerConfig, folder: Path) -> None:
    """Say once for a command that wandb is offline, and how to upload the runs in and under `folder` later."""
    if logger.name == "wandb" and (reason := "logger.offline is set" if logger.offline else offline_reason()):
        os.environ["WANDB_MODE"] = "offline"  # spares every worker the same wait
        search = f"find {shlex.quote(str(folder))} -type d -name 'offline-run-*' -prune -exec wandb sync {{}} +"
        say(f"wandb is offline: {reason}. To upload later: {search}")


@cache
def offline_reason() -> str | None:
    """Why wandb cannot be used online, or None if it can. It answers within seconds."""
    if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        return f"WANDB_MODE is {os.environ['WANDB_MODE']}"
    import requests
    from wandb.sdk.wandb_setup import singleton

    address = os.environ.get("WANDB_BASE_URL") or singleton().settings.base_url
    if not (os.environ.get("WANDB_API_KEY") or requests.utils.get_netrc_auth(address)):
        return "there is no account (run `wandb login`)"
    answered = threading.Event()

    def ask() -> None:  # in a thread, since a timeout does not cover the look-up of the host's name
        try:
            requests.head(address, timeout=CONNECT_SECONDS)
        except requests.RequestException:
            return
        answered.set()

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(CONNECT_SECONDS + 1)
    return None if answered.is_set() else f"{address} does not answer"
