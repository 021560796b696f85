import os
import subprocess
import sys
import time

import psutil
import pytest

from holder.support.errors import HolderError, MissingDataError
from holder.support.workers import Job, Pool, Worker, ignore, slot_environments

JOBS = """
import os, time
from holder.support.errors import MissingDataError

def act(what, report):
    print("noise")
    report({"pid": os.getpid()})
    if what == "refuse":
        raise MissingDataError("no file")
    if what == "die":
        os._exit(3)
    time.sleep(60 * (what == "wait"))
    return 1 / (what != "crash")
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "chores.py").write_text(JOBS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda *kinds: [Job("chores:act", {"what": what}, str(tmp_path / "log")) for what in kinds]


def test_a_failing_job_stops_no_other(jobs, tmp_path):
    reports = []
    with Pool([{}]) as pool:
        values = dict(pool.run(jobs("refuse", "crash", "die", "fine"), reports.append))
    assert isinstance(values[0], MissingDataError) and values[3] == 1
    assert isinstance(values[1], HolderError) and "ZeroDivisionError" in str(values[1])
    assert "status 3" in str(values[2])
    first, second, third, _ = (report["pid"] for report in reports)
    assert first == second != third  # only a crash costs a new worker
    assert "Traceback" in (tmp_path / "log").read_text()


def test_workers_stop_when_their_runner_is_killed(jobs):
    program = f"from holder.support.workers import *\nlist(Pool([{{}}]).run({jobs('wait')}, lambda m: print(m['pid'])))"
    with subprocess.Popen([sys.executable, "-uc", program], stdout=subprocess.PIPE) as runner:
        worker = psutil.Process(int(runner.stdout.readline()))
        runner.kill()
    deadline = time.monotonic() + 30
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(worker.pid)
            time.sleep(0.05)


def test_a_closed_worker_starts_no_process(jobs):
    worker = Worker({})
    worker.close()
    with pytest.raises(HolderError, match="stopped"):
        worker.call(*jobs("fine"), ignore)


def test_a_rank_that_fails_alone_ends_so_that_no_other_waits_for_it(jobs):
    rank = Worker({"LOCAL_RANK": "1"}, single=True)
    with pytest.raises(MissingDataError):
        rank.call(*jobs("refuse"), ignore)
    assert rank.process.wait(30) == 1


def test_threads_and_gpus_are_shared_out(monkeypatch):
    monkeypatch.setitem(os.environ, "OMP_NUM_THREADS", "8")
    slots = slot_environments(3, ["4", "5"])
    assert [(slot["OMP_NUM_THREADS"], slot["CUDA_VISIBLE_DEVICES"]) for slot in slots] == [
        ("2", "4"),
        ("2", "5"),
        ("2", "4"),
    ]
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slot_environments(2, list("0123"), 2)] == ["0,1", "2,3"]
