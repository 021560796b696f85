"""When OpenMP's spare team is kept. benchmarks/cores.py measures what it gains."""

import os
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest
import torch

from holder.training import cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the wait policy is changed only on Linux")


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_a_spare_team_exists_just_while_cores_are_short_and_changes_no_result(two_threads, monkeypatch):
    torch.manual_seed(0)
    x = torch.randn(1000, 300)
    alone, seen = (x.T @ x).sum(), []
    usual = {thread.id for thread in psutil.Process().threads()}

    def has_team():
        return len({thread.id for thread in psutil.Process().threads()} - usual) > len(os.sched_getaffinity(0))

    def free_cores(ended):
        for free, expected in [(2.0, False), (1.0, True), (1.5, True), (1.9, False), (1.0, True)]:
            yield free
            deadline = time.monotonic() + 30
            while has_team() != expected and time.monotonic() < deadline:
                time.sleep(0.01)
            seen.append(has_team())
            assert torch.get_num_threads() == 2 and (x.T @ x).sum() == alone

    monkeypatch.setattr(cores, "_free_cores", free_cores)
    cores._watch(2, threading.Event())
    assert seen == [False, True, True, False, True]


def test_our_own_work_and_cores_that_are_not_ours_do_not_count_as_busy(monkeypatch):
    # In the second, one of our two cores is idle for a quarter and we compute for three quarters.
    idle = iter([(0, 0, 0), (0, 1, 0.25)])
    clocks = SimpleNamespace(process_time=iter([0, 0.75]).__next__, monotonic=iter([0, 1]).__next__)
    monkeypatch.setattr(cores, "time", clocks)
    monkeypatch.setattr(cores, "POLL_SECONDS", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 2})
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [SimpleNamespace(idle=t, iowait=0) for t in next(idle)])
    assert next(cores._free_cores(threading.Event())) == 1


@pytest.mark.parametrize(("policy", "watchers"), [(None, 1), ("ACTIVE", 0)])
def test_the_users_policy_wins_and_no_thread_is_left(policy, watchers, two_threads, monkeypatch):
    if policy:
        monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    before = {*threading.enumerate()}
    with cores.sharing_cores():
        assert len({*threading.enumerate()} - before) == watchers
    assert {*threading.enumerate()} <= before
