import sys

import pytest

from holder.studies.api import _ThisProcess


@pytest.fixture
def no_workers(monkeypatch):
    """A pool's jobs run in this process, which has loaded torch already."""
    monkeypatch.setattr("holder.support.workers.Pool.run", _ThisProcess.run)
    monkeypatch.setattr(sys, "path", [*sys.path])
