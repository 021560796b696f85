"""These tests talk to a real Slurm: `make test-slurm` starts one."""

import os
import subprocess
import time

import pytest


class Cluster:
    def command(self, *words):
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    def jobs(self, *options, columns="%i"):
        """A line for each task of an array."""
        return self.command("squeue", "--noheader", "--array", f"--format={columns}", *options).splitlines()

    def hold(self, held):
        """While it is held, the cluster takes jobs and starts none."""
        self.command("scontrol", "update", "PartitionName=gpu", f"State={'DOWN' if held else 'UP'}")

    def wait_until(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.command("squeue", "--states=all")
            time.sleep(0.1)


@pytest.fixture
def cluster():
    if "HOLDER_TEST_CLUSTER" not in os.environ:  # the tests cancel jobs, so they never touch another cluster
        pytest.fail("Run these tests with `make test-slurm`.")
    cluster = Cluster()
    yield cluster
    cluster.command("scancel", "--partition=gpu")
    cluster.hold(False)
    cluster.wait_until(lambda: not cluster.jobs())
