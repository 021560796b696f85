"""Limits, read from folders that are laid out as Slurm lays out its cgroups."""

import os
import resource
from types import SimpleNamespace

import pytest

from holder.support import resources

GB = 10**9


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


def test_a_jobs_limits_under_cgroup_v2(cgroups):
    cgroups({"own": "0::/slurm/job_7/step_0", "slurm/job_7/step_0/memory.max": "max", "slurm/cpu.max": "max 100000"})
    assert (resources.available_memory(), resources.cpu_count()) == (500 * GB, 64)
    job = {"memory.max": 8 * GB, "memory.current": 5 * GB, "memory.stat": f"anon 1\ninactive_file {2 * GB}"}
    cgroups({f"slurm/job_7/{name}": value for name, value in (job | {"cpu.max": "250000 100000"}).items()})
    assert (resources.available_memory(), resources.cpu_count()) == (5 * GB, 3)


def test_a_jobs_limits_under_cgroup_v1(cgroups):
    cgroups({"own": "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/", "cpu/cpu.cfs_quota_us": -1})
    cgroups({"cpu/cpu.cfs_period_us": 100000, "memory/slurm/job_7/memory.stat": f"total_active_file {GB}"})
    cgroups({"memory/slurm/job_7/memory.limit_in_bytes": 8 * GB, "memory/slurm/job_7/memory.usage_in_bytes": 3 * GB})
    assert (resources.available_memory(), resources.cpu_count()) == (6 * GB, 64)


def test_slurms_share_of_the_cores_holds_where_it_binds_none(cgroups, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert resources.cpu_count() == 4
    monkeypatch.setattr(os, "environ", {**os.environ, "SLURM_STEP_NUM_TASKS": "2", "SLURM_CPUS_PER_TASK": "2"})
    del os.environ["OMP_NUM_THREADS"]
    resources.limit_threads()
    assert os.environ["OMP_NUM_THREADS"] == "2"


@pytest.mark.parametrize(("kind", "free"), [(resource.RLIMIT_AS, 1 * GB), (resource.RLIMIT_DATA, 3 * GB)])
def test_ulimit_bounds_the_memory(cgroups, monkeypatch, kind, free):
    monkeypatch.setattr(resource, "getrlimit", lambda asked: (4 * GB if asked == kind else resource.RLIM_INFINITY, -1))
    monkeypatch.setattr(resources.psutil.Process, "memory_info", lambda _: SimpleNamespace(vms=3 * GB, data=1 * GB))
    assert resources.available_memory() == free
