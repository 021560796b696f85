"""A sweep on wandb's server, with agents on this machine."""

import os
import shlex
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.gpus import expected_gpus
from holder.support.sweep_trial import LOG_VARIABLE
from holder.support.workers import child_environment, slot_environments
from holder.training.logging.tracking import DEFAULT_PROJECT, offline_reason, session

GRACE_SECONDS = 30  # for a trial to close its wandb run, before it is killed


def run_on_wandb(sweep: Mapping[str, Any], count: int | None, jobs: int | None) -> None:
    """Create the sweep, and run `jobs` agents (default: one for each GPU, or one) until it ends."""
    if reason := offline_reason():
        raise HolderError(f"A sweep on wandb needs its server: {reason}. Add --local to run it without.")
    sweep_path = _create({**sweep, "run_cap": count} if count else sweep)
    say(f"Other machines join with: wandb agent {shlex.quote(sweep_path)}")
    gpus = expected_gpus()
    with TemporaryDirectory() as folder:
        log = Path(folder, "outcomes.txt")
        log.touch()
        slots = slot_environments(jobs or max(1, len(gpus)), gpus)
        agents = [_start_agent(sweep_path, {**slot, LOG_VARIABLE: str(log)}) for slot in slots]
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            broken = sum(agent.wait() != 0 for agent in agents)
        finally:
            signal.signal(signal.SIGTERM, handler)
            _stop([agent for agent in agents if agent.poll() is None])
        trials = Counter(log.read_text(encoding="utf-8").split())
    failed = trials["started"] - trials["finished"] - trials["stopped"]
    say(f"holder's trials here: {trials['finished']} finished, {trials['stopped']} stopped early, {failed} failed.")
    if broken:
        raise HolderError(f"{broken} of {len(agents)} agents failed, as shown above. The sweep stays on wandb.")
    if failed:
        raise HolderError(f"{failed} of {trials['started']} trials failed, as shown above.")


def _create(sweep: Mapping[str, Any]) -> str:
    """Create the sweep on the server, and give its ENTITY/PROJECT/ID."""
    import wandb

    with session() as user:
        # The order of `wandb sweep`: the environment, the sweep file, and then wandb's settings files.
        entity = os.environ.get("WANDB_ENTITY") or sweep.get("entity") or user.entity
        project = os.environ.get("WANDB_PROJECT") or sweep.get("project") or user.project or DEFAULT_PROJECT
        sweep = {key: value for key, value in sweep.items() if key not in ("entity", "project")}
        try:
            sweep_id = wandb.sweep(sweep, entity, project)
        except wandb.Error as error:
            raise HolderError(f"wandb refused the sweep: {error}") from None
    return "/".join(filter(None, [entity or os.environ.get("WANDB_ENTITY"), project, sweep_id]))


def _start_agent(sweep_path: str, slot: Mapping[str, str]) -> subprocess.Popen[bytes]:
    environment = child_environment(slot)
    # An agent starts whichever `python` comes first on the path.
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment.get('PATH', '')}"
    return subprocess.Popen([sys.executable, "-P", "-m", "wandb", "agent", sweep_path], env=environment)


def _stop(agents: list[subprocess.Popen[bytes]]) -> None:
    """End the agents and their trials. At Ctrl-C, an agent by itself would wait for its trial."""
    if not agents:
        return
    say("Stopping the agents and their trials. The sweep stays on wandb.")
    parents = [psutil.Process(agent.pid) for agent in agents]
    processes = [*parents, *(child for parent in parents for child in parent.children())]
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)
        _, processes = psutil.wait_procs(processes, GRACE_SECONDS)
