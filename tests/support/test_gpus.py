"""There is no GPU in these tests: the driver's tool and torch's answers are stand-ins."""

from pathlib import Path

import pytest
import torch
import yaml

from holder.config.compose import compose
from holder.config.schema import TrainerConfig
from holder.support import gpus, resources
from holder.support.errors import HolderError
from holder.training.devices import choose_accelerator, use_own_gpu


@pytest.fixture
def machine(monkeypatch):
    def build(cuda, driver, works=False, capability=(8, 6)):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(resources, "_installed_gpus", lambda: 4 if driver else 0)
        monkeypatch.setattr(gpus, "nvidia_smi", lambda *arguments: driver)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: works)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "sm_100"])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        gpus._say_once.cache_clear()

    return build


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (("13.0", "550.54.15"), "driver 580 or later, and this machine has 550. Install a build of torch for CUDA 12"),
        ((None, "580.65"), "a build without CUDA. Install a build of torch for CUDA 13"),
        (("13.0", "580.65"), "it finds no GPU. Check nvidia-smi"),
        (("13.0", "580.65", True, (7, 0)), "no kernels for a GPU of compute capability 7.0"),
        (("12.6", "580.65", True, (12, 0)), "capability 12.0. Install a build of torch for a later CUDA"),
    ],
)
def test_an_unusable_gpu_is_explained_once_and_stops_a_run_that_was_given_it(
    state, message, machine, capsys, monkeypatch
):
    machine(*state)
    assert (choose_accelerator(TrainerConfig()), gpus.usable_gpus()) == ("cpu", [])
    assert capsys.readouterr().err.count(message) == 1
    with pytest.raises(HolderError, match=message):
        choose_accelerator(TrainerConfig(accelerator="gpu"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(HolderError, match=message):
        choose_accelerator(TrainerConfig())
    assert choose_accelerator(TrainerConfig(accelerator="cpu")) == "cpu"


@pytest.mark.parametrize(("works", "count", "pairs"), [(False, 0, 1000), (True, 4, 20000)])
def test_agents_and_a_recipes_budget_count_only_gpus_that_work(works, count, pairs, machine):
    machine("13.0", "580.65", works)
    assert len(gpus.expected_gpus()) == count
    assert compose(["model=fgnn", "dataset=alignment", "trainer.accelerator=auto"]).dataset.train_pairs == pairs


def test_a_machine_with_no_gpu_takes_the_cpu_quietly(machine, capsys):
    machine("13.0", "")
    assert choose_accelerator(TrainerConfig()) == "cpu" and not capsys.readouterr().err
    with pytest.raises(HolderError, match=r"give a count: trainer\.devices=2"):
        choose_accelerator(TrainerConfig(devices=[2, 3]))


@pytest.mark.parametrize(("devices", "local_rank", "own"), [([2, 3], 1, 3), ([2], 1, 2), (4, 3, 3), (1, 1, 0)])
def test_a_rank_takes_its_own_gpu(devices, local_rank, own, machine, monkeypatch):
    machine("13.0", "580.65", works=True)
    monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    monkeypatch.setattr(torch.cuda, "set_device", (chosen := []).append)
    use_own_gpu(TrainerConfig(devices=devices))
    assert chosen == [own]


def test_listed_gpus_must_exist(machine):
    machine("13.0", "580.65", works=True)
    assert choose_accelerator(TrainerConfig(devices=[2, 3])) == "cuda" and len(gpus.usable_gpus()) == 4
    with pytest.raises(HolderError, match="names GPU 4, and torch sees 4"):
        choose_accelerator(TrainerConfig(devices=[3, 4]))


@pytest.mark.parametrize(
    ("built", "capability", "works"),
    [
        ("sm_80 sm_86", (8, 9), True),
        ("sm_86 sm_90a", (8, 0), False),
        ("sm_86 sm_100", (9, 0), False),
        ("sm_90 compute_90", (12, 0), True),
        ("sm_90 compute_90", (8, 6), False),
        ("gfx942", (9, 4), True),
    ],
)
def test_a_gpu_needs_kernels_of_its_generation_or_code_that_its_driver_compiles(
    built, capability, works, machine, monkeypatch
):
    machine("13.0", "580.65", True, capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    assert (gpus.gpu_problem() is None) == works


@pytest.mark.parametrize(
    "listed", ["0,-1,1", "-1,0", "2, 0", "0,,1", "1,none,2", "", "NoDevFiles", "GPU-8f3a,GPU-11", "MIG-8f3a,-1,MIG-11"]
)
def test_visible_gpus_end_at_the_first_invalid_entry_as_in_torch(listed, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert resources.visible_gpus() == list(map(str, torch.cuda._parse_visible_devices()))


def test_conda_leaves_torch_to_pip_whose_build_does_not_depend_on_the_installing_machine():
    *from_conda, from_pip = yaml.safe_load((Path(__file__).parents[2] / "environment.yml").read_text())["dependencies"]
    assert {name.partition("=")[0] for name in from_conda} == {"python", "make", "pip"}
    assert "--editable ." in from_pip["pip"]
