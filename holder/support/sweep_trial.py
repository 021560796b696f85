"""How a command ends when wandb's agent started it."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOG_VARIABLE = "HOLDER_SWEEP_LOG"  # a file in which `holder sweep` counts its trials; wandb's agent does not


def under_agent() -> bool:
    return bool(os.environ.get("WANDB_SWEEP_ID"))


@contextmanager
def sweep_trial() -> Iterator[None]:
    """Around a command. A sweep stops a trial with SIGTERM or SIGINT, and either lets it close its wandb run."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _log("started")
    try:
        yield
    except SystemExit as ended:
        if not ended.code:
            _log("finished")
        elif ended.code == 128 + signal.SIGINT:
            _log("stopped")
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)  # the agent counts an exit status as a failure, and a signal as none
        raise


def _log(event: str) -> None:
    with Path(os.environ.get(LOG_VARIABLE, os.devnull)).open("a", encoding="utf-8") as file:
        print(event, file=file)
