"""A sweep on wandb's server, with agents on this machine."""

import os
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from holder.studies import agent_process
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.gpus import expected_gpus
from holder.support.workers import child_environment, slot_environments
from holder.training.tracking import DEFAULT_PROJECT, offline_reason, user_settings

CONNECT_SECONDS = 30  # longer than a run waits, since a sweep cannot go offline


def run_on_wandb(sweep: Mapping[str, Any], count: int | None, jobs: int | None) -> None:
    """Create the sweep, and run `jobs` agents (default: one for each GPU, or one) until it ends."""
    if reason := offline_reason(CONNECT_SECONDS):
        raise HolderError(f"A sweep on wandb needs its server, and {reason}. Add --local to run it without.")
    sweep_path = _create({**sweep, "run_cap": count} if count else sweep)
    say(f"Other machines join with: wandb agent {shlex.quote(sweep_path)}")
    gpus = expected_gpus()
    with TemporaryDirectory() as folder:
        log = Path(folder, "outcomes.txt")
        log.touch()
        agents = [_start_agent(sweep_path, log, slot) for slot in slot_environments(jobs or max(1, len(gpus)), gpus)]
        try:
            broken = sum(agent.wait() != 0 for agent in agents)
        finally:
            _stop(agents)
        outcomes = Counter(log.read_text(encoding="utf-8").splitlines())
    say(f"Trials on this machine: {', '.join(f'{outcomes[name]} {name}' for name in agent_process.OUTCOMES)}.")
    if broken:
        raise HolderError(f"{broken} of {len(agents)} agents failed, as shown above. The sweep stays on wandb.")
    if outcomes["failed"]:
        raise HolderError(f"{outcomes['failed']} of {outcomes.total()} trials failed, as shown above.")


def _create(sweep: Mapping[str, Any]) -> str:
    """Create the sweep on the server, and give its ENTITY/PROJECT/ID."""
    import wandb

    # The order of `wandb sweep`: the environment, the sweep file, and then wandb's settings files.
    user = user_settings()
    entity = os.environ.get("WANDB_ENTITY") or sweep.get("entity") or user.entity
    project = os.environ.get("WANDB_PROJECT") or sweep.get("project") or user.project or DEFAULT_PROJECT
    sweep = {key: value for key, value in sweep.items() if key not in ("entity", "project")}
    try:
        sweep_id = wandb.sweep(sweep, entity, project)
    except wandb.Error as error:
        raise HolderError(f"wandb refused the sweep: {error}") from None
    finally:
        wandb.teardown()  # otherwise the agents inherit this process's wandb service, which the first to end shuts down
    return "/".join(filter(None, [entity or os.environ.get("WANDB_ENTITY"), project, sweep_id]))


def _start_agent(sweep_path: str, log: Path, slot: Mapping[str, str]) -> subprocess.Popen[bytes]:
    environment = child_environment(slot)
    # An agent starts whichever `python` comes first on the path.
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment.get('PATH', '')}"
    command = [sys.executable, "-P", "-m", agent_process.__name__, sweep_path, str(log)]
    # In a session of its own, Ctrl-C does not reach it. wandb's agent would answer by waiting for its trial.
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, start_new_session=True)


def _stop(agents: list[subprocess.Popen[bytes]]) -> None:
    """Close each agent's input, at which it ends its trial and itself, and wait for that."""
    if any(agent.poll() is None for agent in agents):
        say("Stopping the agents and their trials. The sweep stays on wandb.")
    for agent in agents:
        assert agent.stdin is not None
        agent.stdin.close()
    for agent in agents:
        agent.wait()
