"""Whether torch can use this machine's NVIDIA GPUs, and if not, why. Torch is loaded only where there is a GPU."""

import os
import re
import warnings
from functools import cache

from holder.support.console import say
from holder.support.resources import nvidia_smi, visible_gpus

MIN_DRIVERS = {11: 450, 12: 525, 13: 580}  # by CUDA's major version
_HOW = "In a clone, `make setup TORCH_INDEX=URL` takes it from the index that PyTorch's instructions give."


def usable_gpus() -> list[str]:
    """The visible GPUs if torch can train on them. Otherwise none, and the user is told why, once."""
    gpus = visible_gpus()
    if gpus and (problem := gpu_problem()):
        _say_once(f"This machine's GPU is not used: {problem}")
        return []
    return gpus


def expected_gpus() -> list[str]:
    """The GPUs of trainer.accelerator=auto. Any in CUDA_VISIBLE_DEVICES count even if unusable: the run stops."""
    return visible_gpus() if "CUDA_VISIBLE_DEVICES" in os.environ else usable_gpus()


def gpu_problem() -> str | None:
    """Why torch cannot train on an NVIDIA GPU here, and what to install. None if it can."""
    import torch

    build = f"torch {torch.__version__}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of the same causes, without the way out
        if torch.cuda.is_available():
            return _missing_kernels(build, torch.cuda.get_arch_list(), *torch.cuda.get_device_capability(0))
    driver = _driver_version()
    if driver is None and not visible_gpus():
        return "no NVIDIA GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or ask Slurm for a GPU."
    supported = [cuda for cuda, lowest in MIN_DRIVERS.items() if driver is not None and driver >= lowest]
    fitting = f"a build of torch for CUDA {max(supported)}" if supported else "a CUDA build of torch"
    if torch.version.cuda is None:
        return f"{build} is a build without CUDA. Install {fitting}. {_HOW}"
    needed = MIN_DRIVERS.get(int(torch.version.cuda.partition(".")[0]))
    needs = f"{build} is built for CUDA {torch.version.cuda}"
    if needed is not None:
        needs += f", which needs NVIDIA's driver {needed} or later"
    if driver is not None and needed is not None and driver < needed:
        return f"{needs}, and this machine has {driver}. Install {fitting}, or update the driver. {_HOW}"
    return (
        f"{needs}, and it finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES. With an earlier driver, "
        f"install a build of torch for an earlier CUDA. {_HOW}"
    )


def _missing_kernels(build: str, architectures: list[str], major: int, minor: int) -> str | None:
    """Code for sm_XY runs on X.Y and the later X.*. The driver can compile compute_XY for any later GPU."""
    built = [(kind, int(number)) for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(architectures))]
    reached = [(kind, number) for kind, number in built if number <= 10 * major + minor]
    if not built or any(kind == "compute" or number // 10 == major for kind, number in reached):
        return None
    return (
        f"{build} has no kernels for a GPU of compute capability {major}.{minor}. "
        f"Install a build of torch for {'a later' if reached else 'an earlier'} CUDA. {_HOW}"
    )


def _driver_version() -> int | None:
    found = re.match(r"\d+", nvidia_smi("--query-gpu=driver_version", "--format=csv,noheader"))
    return int(found[0]) if found else None


@cache
def _say_once(message: str) -> None:
    say(message)
