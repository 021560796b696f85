"""A sweep on wandb's server, with agents on this machine."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.resources import visible_gpus
from holder.support.workers import child_environment, slot_environments
from holder.training.tracking import offline_reason


def run_on_wandb(sweep: Mapping[str, Any], count: int | None, jobs: int | None) -> None:
    """Create the sweep, and run `jobs` agents (default: one for each GPU, or one) until it ends."""
    if reason := offline_reason():
        raise HolderError(f"A sweep on wandb needs its server, and {reason}. Add --local to run it without.")
    import wandb

    project = sweep.get("project", "holder")
    try:
        sweep_id = wandb.sweep({**sweep, **({"run_cap": count} if count else {})}, sweep.get("entity"), project)
    except wandb.Error as error:
        raise HolderError(f"wandb refused the sweep: {error}") from None
    place = ["--project", project, *(["--entity", sweep["entity"]] if "entity" in sweep else [])]
    say(f"Other machines join with: wandb agent {' '.join(place)} {sweep_id}")
    gpus = visible_gpus()
    agents = []
    for slot in slot_environments(jobs or max(1, len(gpus)), gpus):
        environment = child_environment(slot)
        # An agent starts whichever `python` comes first on the path.
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment.get('PATH', '')}"
        agents.append(subprocess.Popen([sys.executable, "-m", "wandb", "agent", *place, sweep_id], env=environment))
    try:
        failures = sum(agent.wait() != 0 for agent in agents)
    finally:
        for agent in agents:
            agent.terminate()
    if failures:
        raise HolderError(f"{failures} of {len(agents)} agents failed, as shown above. The sweep stays on wandb.")
