"""The process of one agent that `holder sweep` starts: wandb's own agent, with two additions.

wandb's agent exits with 0 whatever became of its trials, and leaves them running when it is terminated. This one
writes each trial's outcome to a log, and ends its trial when `holder sweep` ends, however that ends. wandb has no hook
for either, so its class for a trial's process is replaced by a subclass.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

OUTCOMES = ("finished", "stopped early", "failed")
GRACE_SECONDS = 30  # for a trial to close its wandb run, before it is killed


def run_agent(sweep_path: str, log: Path) -> None:
    """Run trials of the sweep ENTITY/PROJECT/ID until it ends, or until the standard input closes."""
    import wandb
    from wandb import wandb_agent

    trials: list[Any] = []
    starting = threading.Lock()

    class TrialProcess(wandb_agent.AgentProcess):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self.stopped = self.logged = False
            with starting:
                super().__init__(*arguments, **options)
                trials.append(self)

        def terminate(self) -> None:
            self.stopped = True
            super().terminate()

        def poll(self) -> int | None:
            if (status := super().poll()) is None:
                return None
            # The server stops a trial through the agent, or through the trial's own run, which acts as Ctrl-C does.
            stopped = self.stopped or status in (-signal.SIGINT, 128 + signal.SIGINT)
            if not self.logged:
                self.logged = True
                with log.open("a", encoding="utf-8") as file:
                    print("stopped early" if stopped else "failed" if status else "finished", file=file)
            return 0 if stopped else status  # the agent gives up after a few failures, and a stop is none

    def end_with_the_command() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        with starting:
            try:
                _end([trial for trial in trials if not trial.logged])
            finally:
                os._exit(1)

    wandb_agent.AgentProcess = TrialProcess  # type: ignore[misc]
    threading.Thread(target=end_with_the_command, daemon=True).start()
    *place, sweep_id = sweep_path.split("/")
    wandb.agent(sweep_id, entity=place[0] if len(place) == 2 else None, project=place[-1])


def _end(trials: list[Any]) -> None:
    for trial in trials:
        trial.logged = True  # the log may be gone with the command
        trial.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline and any(trial.poll() is None for trial in trials):
        time.sleep(0.1)
    for trial in trials:
        trial.kill()


if __name__ == "__main__":
    run_agent(sys.argv[1], Path(sys.argv[2]))
