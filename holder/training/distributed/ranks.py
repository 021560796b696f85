"""Ranks that torchrun or srun started: each is a copy of the user's command.

Rank 0 runs the experiment as a lone process would, and alone writes files and talks to wandb. The other ranks wait for
it to name a fit, and train that fit with it.
"""

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from pytorch_lightning.plugins.environments import SLURMEnvironment

from holder.config.identity import differences
from holder.config.schema import Config
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.resources import srun_tasks
from holder.training.devices import choose_accelerator, use_own_gpu

STEP_TIMEOUT = timedelta(minutes=10)  # for all ranks to start, and for one exchange within training
IDLE_TIMEOUT = timedelta(days=7)  # for rank 0 to prepare data, or to wait for another process's fit
FIRST_PORT, PORTS = 15_000, 15_000  # below the ports that Linux hands out


@dataclass(frozen=True)
class Launch:
    """This process's place among those that a launcher started, and where they meet."""

    launcher: str
    nodes: int
    per_node: int
    node: int
    local_rank: int
    address: str
    port: str

    @property
    def rank(self) -> int:
        return self.node * self.per_node + self.local_rank

    def applied_to(self, config: Config) -> Config:
        """The config with the launcher's counts. A count that the user gave must be the same."""
        trainer, started = config.trainer, f"{self.launcher} started {self.per_node} on each of {self.nodes} nodes"
        if trainer.devices != 1 and trainer.device_count != self.per_node:
            option = "--nproc_per_node" if self.launcher == "torchrun" else "--ntasks-per-node"
            raise HolderError(
                f"trainer.devices asks for {trainer.device_count} ranks on a node, and {started}. "
                f"Give {self.launcher} {option}={trainer.device_count}, or change trainer.devices."
            )
        if trainer.num_nodes not in (1, self.nodes):
            raise HolderError(f"trainer.num_nodes is {trainer.num_nodes}, and {started}. Make them agree.")
        if config.jobs > 1:
            raise HolderError(f"Under {self.launcher}, the ranks train one fit at a time. Leave out jobs.")
        devices = self.per_node if trainer.devices == 1 else trainer.devices
        return replace(config, trainer=replace(trainer, devices=devices, num_nodes=self.nodes))


def find_launch(config: Config) -> Launch | None:
    """None if this process is no rank. srun also starts unrelated tasks, so there the config must ask for ranks."""
    launch, tasks = _from_torchrun(), srun_tasks()
    if launch is None and tasks > 1:
        if config.trainer.has_ranks:
            launch = _from_srun(tasks)
        elif os.environ["SLURM_PROCID"] == "0":
            say(f"srun's {tasks} tasks each train on their own. To make them ranks of one model, set trainer.devices.")
    if launch is not None and launch.nodes * launch.per_node > 1:
        return launch
    if config.trainer.num_nodes > 1:
        raise HolderError(
            f"trainer.num_nodes is {config.trainer.num_nodes}, and this command is not one of several ranks. Start it "
            f"with `srun --nodes={config.trainer.num_nodes} --ntasks-per-node={config.trainer.device_count}`, "
            "or with torchrun on each node."
        )
    return None


def _from_torchrun() -> Launch | None:
    names = ("WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE", "GROUP_RANK", "LOCAL_RANK")
    if not all(name in os.environ for name in names):
        return None
    ranks, per_node, nodes, node, local_rank = (int(os.environ[name]) for name in names)
    if ranks != nodes * per_node:
        raise HolderError("Every node must have the same number of ranks. Give each torchrun one --nproc_per_node.")
    return Launch("torchrun", nodes, per_node, node, local_rank, os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"])


def _from_srun(tasks: int) -> Launch:
    names = ("STEP_NUM_NODES", "NODEID", "LOCALID", "JOB_ID", "STEP_ID")
    nodes, node, local_rank, job, step = (int(os.environ[f"SLURM_{name}"]) for name in names)
    if not re.fullmatch(r"\d+(\(x\d+\))?", os.environ["SLURM_STEP_TASKS_PER_NODE"]):  # such as 4(x2), but not 4,3
        raise HolderError("Every node must have the same number of ranks. Give srun --ntasks-per-node.")
    first_node = SLURMEnvironment.resolve_root_node_address(os.environ["SLURM_STEP_NODELIST"])
    address = os.environ.get("MASTER_ADDR", first_node if nodes > 1 else "127.0.0.1")
    port = os.environ.get("MASTER_PORT", str(FIRST_PORT + (101 * job + step) % PORTS))  # its own for each step
    return Launch("srun", nodes, tasks // nodes, node, local_rank, address, port)


class Ranks:
    """Messages between the ranks. They go over the CPU, in a group that can wait for long."""

    def __init__(self, launch: Launch, config: Config) -> None:
        self.launch, self.has_failed = launch, False
        # Lightning reads a rank's place from these, and uses the process group that it finds.
        os.environ.update(NODE_RANK=str(launch.node), LOCAL_RANK=str(launch.local_rank))
        os.environ.update(MASTER_ADDR=launch.address, MASTER_PORT=launch.port)
        backend = "nccl" if choose_accelerator(config.trainer) == "cuda" else "gloo"
        use_own_gpu(config.trainer)
        size = launch.nodes * launch.per_node
        try:
            dist.init_process_group(backend, rank=launch.rank, world_size=size, timeout=STEP_TIMEOUT)
            self.group: Any = dist.new_group(backend="gloo", timeout=IDLE_TIMEOUT)
        except RuntimeError as error:
            raise HolderError(
                f"The {size} ranks could not meet at {launch.address}:{launch.port} ({_first_line(error)}). Look for "
                "another rank's message, or set MASTER_ADDR, MASTER_PORT or GLOO_SOCKET_IFNAME."
            ) from None
        atexit.register(self._close)

    @property
    def is_first(self) -> bool:
        return self.launch.rank == 0

    def from_first(self, message: Any = None) -> Any:
        """Rank 0's message, on every rank."""
        return self._exchange(message)[0]

    def check_same(self, facts: dict[str, Any], way_out: str) -> None:
        first, *others = self._exchange(facts)
        for rank, theirs in enumerate(others, 1):
            if keys := differences(first, theirs):
                raise HolderError(f"Ranks 0 and {rank} differ in {', '.join(keys)}. {way_out}")

    def _exchange(self, message: Any) -> list[Any]:
        messages = [None] * dist.get_world_size()
        dist.all_gather_object(messages, message, self.group)
        return messages

    def _close(self) -> None:
        if not self.has_failed:  # NCCL would wait for the other ranks
            dist.destroy_process_group()


_ranks: Ranks | None = None  # a process joins once, and may then make several runs


@contextmanager
def joined(launch: Launch, config: Config) -> Iterator[Ranks]:
    """The ranks of one run. A rank that fails tells the others by exiting, which closes its connections."""
    global _ranks
    _ranks = ranks = _ranks or Ranks(launch, config)
    if ranks.has_failed:
        raise HolderError("An earlier run of these ranks failed, so they are out of step. Start the command again.")
    ranks.has_failed = True
    try:
        yield ranks
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):
            raise
        raise HolderError(
            f"Rank {launch.rank} lost the other ranks ({_first_line(error)}). Look for another rank's message."
        ) from None
    ranks.has_failed = False


def _first_line(error: Exception) -> str:
    """Without the place in torch's source that it begins with."""
    return re.sub(r"^\[.*?\] ", "", str(error)).splitlines()[0].partition(". ")[0].rstrip(".")
