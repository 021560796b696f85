import pkgutil
import sys

import pytest

from holder.support.errors import HolderError


@pytest.fixture
def no_workers(monkeypatch):
    """A pool's jobs run in this process, which has loaded torch already."""

    def run(pool, jobs, report=lambda message: None):
        for number, job in enumerate(jobs):
            try:
                value = pkgutil.resolve_name(job.function)(**job.arguments, report=report)
            except HolderError as error:
                value = error
            yield number, value

    monkeypatch.setattr("holder.support.workers.Pool.run", run)
    monkeypatch.setattr(sys, "path", [*sys.path])
