"""Choosing the accelerator."""

import os

import torch

from holder.config.schema import TrainerConfig
from holder.runs.records import provenance
from holder.support.errors import HolderError
from holder.support.gpus import expected_gpus, gpu_problem
from holder.support.resources import srun_tasks


def choose_accelerator(trainer: TrainerConfig) -> str:
    """cpu, cuda or mps. A run that was given a GPU stops if it cannot use it; any other says why it takes the CPU."""
    wanted, has_mps = trainer.accelerator, torch.backends.mps.is_available()
    if wanted == "cpu":
        found = "cpu"
    elif wanted == "mps" or (has_mps and wanted != "cuda"):
        if not has_mps:
            raise HolderError("trainer.accelerator is mps, and torch finds no Apple GPU. Set it to auto or cpu.")
        found = "mps"
    elif (problem := gpu_problem()) is None:
        found = "cuda"
    elif wanted == "auto" and not expected_gpus():  # it says why, if there is a GPU
        found = "cpu"
    else:
        asked = "CUDA_VISIBLE_DEVICES names a GPU" if wanted == "auto" else f"trainer.accelerator is {wanted}"
        raise HolderError(f"{asked}, but {problem} To train on the CPU, set trainer.accelerator=cpu.")
    _check_devices(trainer.devices, found)
    return found


def _check_devices(devices: int | list[int], accelerator: str) -> None:
    if accelerator == "cpu":
        if isinstance(devices, list):
            raise HolderError(
                f"trainer.devices lists the GPUs {devices}, and this run is on the CPU. "
                f"For CPU processes, give a count: trainer.devices={len(devices)}."
            )
        return
    count = torch.cuda.device_count() if accelerator == "cuda" else 1
    if isinstance(devices, list) and max(devices) >= count:
        raise HolderError(f"trainer.devices names GPU {max(devices)}, and torch sees {count}, numbered from 0.")
    if isinstance(devices, int) and devices > count:
        way_out = "Ask Slurm for GPUs with --gres, so that each task sees all" if srun_tasks() > 1 else "Lower it"
        raise HolderError(f"trainer.devices is {devices}, and torch sees {count}. {way_out}.")


def use_own_gpu(trainer: TrainerConfig) -> None:
    """Make "cuda" mean this rank's GPU. Otherwise each would also take memory on GPU 0, which may be another user's."""
    if choose_accelerator(trainer) == "cuda":
        place = int(os.environ.get("LOCAL_RANK", 0)) if trainer.device_count > 1 else 0
        torch.cuda.set_device(trainer.devices[place] if isinstance(trainer.devices, list) else place)


def device_name(device: torch.device) -> str:
    """As a record gives it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else str(provenance()["device"])
