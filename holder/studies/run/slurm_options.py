"""What a job asks Slurm for: the user's --slurm options, and a default for each resource that they leave open."""

import math
import os
import re
from collections.abc import Mapping
from typing import Any

from holder.support.errors import HolderError

DEFAULTS = {"name": "holder", "timeout_min": 240, "cpus_per_task": 4, "mem_gb": 32, "slurm_array_parallelism": 64}
WARNING_SECONDS = 90  # how long before its time limit a job queues itself again

# The other ways to ask for what a default asks for. sbatch refuses most of them beside the default.
_ALTERNATIVES = {
    "name": {"job_name"},
    "cpus_per_task": {"cpus_per_gpu"},
    "mem_gb": {"mem", "mem_per_cpu", "mem_per_gpu", "mem_per_node"},
    "gpus_per_node": {"gpus", "gpus_per_task", "gpus_per_socket", "num_gpus", "tres_per_task"},
    "slurm_array_parallelism": {"array_parallelism"},
}
_TASK_COUNTS = ("nodes", "ntasks", "tasks_per_node", "ntasks_per_node")


def submitit_parameters(given: Mapping[str, Any], gpus: int) -> dict[str, Any]:
    """The parameters of submitit's `AutoExecutor` for a job whose trial uses this many GPUs. Null leaves one out."""
    asked = _by_option(given)
    for option in _TASK_COUNTS:
        if asked.get(option) not in (None, 1):
            raise HolderError(f"Each job is one task on one node. Leave out --slurm {option}={asked[option]}.")
    defaults = {**DEFAULTS, "gpus_per_node": gpus}
    for default, alternatives in _ALTERNATIVES.items():
        if asked.keys() & {default, *alternatives}:
            del defaults[default]
    if "gpu" in str(asked.get("gres")):
        defaults.pop("gpus_per_node", None)
    parameters = {key: value for key, value in {**defaults, **given}.items() if value is not None}
    if parameters.get("gpus_per_node") == 0:  # a cluster with no GPUs may refuse even a request for 0
        del parameters["gpus_per_node"]

    # Submitit computes with the time limit when it queues a job again, so it must get a number of minutes.
    if asked.get("time") is not None:
        parameters = {key: value for key, value in parameters.items() if key not in ("time", "slurm_time")}
        parameters["timeout_min"] = minutes(asked["time"])
    limit = parameters.get("timeout_min")
    if isinstance(limit, int) and limit > 0 and "signal_delay_s" not in asked:
        parameters["slurm_signal_delay_s"] = min(WARNING_SECONDS, limit * 60 // 4)
    return parameters


def withholds_gpus(given: Mapping[str, Any]) -> bool:
    """Whether the options leave a job with no GPU, even if its trial could use one."""
    asked = _by_option(submitit_parameters(given, gpus=1))
    counts = [asked.get(option) for option in ("gpus_per_node", *_ALTERNATIVES["gpus_per_node"])]
    return not any(counts) and "gpu" not in str(asked.get("gres"))


def minutes(limit: Any) -> int:
    """A time limit in any of sbatch's forms, rounded up to minutes as Slurm does. 0 is no limit."""
    text = str(limit)
    if text.upper() in ("UNLIMITED", "INFINITE"):
        return 0
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise HolderError(f"Cannot read the time limit {text!r}. Give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS.")
    days, _, clock = text.rpartition("-")
    numbers = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(numbers) == 3 else (60, 1)
    seconds = sum(number * unit for number, unit in zip(numbers, units, strict=False))
    return int(days or 0) * 24 * 60 + math.ceil(seconds / 60)


def _by_option(given: Mapping[str, Any]) -> dict[str, Any]:
    """All that the user asks for, by sbatch's names: through submitit, past it, and in SBATCH_ variables."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("SBATCH_")}
    asked: dict[str, Any] = {name.removeprefix("SBATCH_").lower(): value for name, value in variables.items()}
    asked |= {key.removeprefix("slurm_"): value for key, value in given.items()}
    additional = asked.pop("additional_parameters", None) or {}
    if not isinstance(additional, Mapping):
        raise HolderError("slurm_additional_parameters takes sbatch's options as a dict, such as '{tmp:10G}'.")
    return asked | {key.replace("-", "_"): value for key, value in additional.items()}
