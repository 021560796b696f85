import os
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from matplotlib.figure import Figure

from holder.support.resources import spare_full_collections

spare_full_collections()
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"

settings.register_profile(
    "holder", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("holder")

# Only tests that ask for the mirror may see it. pytest-xdist's workers inherit it under the second name.
_given = os.environ.pop("HOLDER_MIRROR", str(Path(__file__).parents[2] / "shared" / "data"))
MIRROR = Path(os.environ.setdefault("MIRROR_FOR_TESTS", _given)).resolve()


def pytest_collection_modifyitems(items):
    lines = (Path(__file__).parent / "slow.txt").read_text().splitlines()
    slow = tuple(f"tests/{line}" for line in lines if line and not line.startswith("#"))
    for item in items:
        if item.nodeid.startswith(slow):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep tests out of the user's cache, and off the network: their proxy is a port of ours that refuses all."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        own = tmp_path_factory.getbasetemp()  # pytest-xdist's workers each have one, side by side, and share a cache
        patch.setenv("HOLDER_DATA", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            patch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "127.0.0.1,localhost")
        yield


@pytest.fixture(scope="session", autouse=True)
def figures_without_layout():
    """Figures are drawn and saved without spacing their panels, which takes most of their time.

    Tests that start a process, or ask for `real_layout`, still get it.
    """
    save = Figure.savefig

    def save_without_layout(figure, *arguments, **options):
        figure.set_layout_engine(None)
        save(figure, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", save_without_layout)
        yield save


@pytest.fixture
def real_layout(figures_without_layout, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", figures_without_layout)


@pytest.fixture
def mirror(monkeypatch):
    """The folder of real data, set as HOLDER_MIRROR."""
    if not MIRROR.is_dir():
        reason = "needs the real data: set HOLDER_MIRROR to a folder that holds it"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    monkeypatch.setenv("HOLDER_MIRROR", str(MIRROR))
    return MIRROR


@pytest.fixture
def holder_command(capsys):
    """Run the command line in this process. Gives its exit status and all that it printed."""
    from holder.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run


@pytest.fixture
def tiny():
    """Overrides of an experiment that takes a fraction of a second."""
    sizes = ["dataset.height=3", "dataset.pairs=20", "model.width=8", "batch_size=8", "trainer.max_epochs=3"]
    return ["dataset=eps_trees", *sizes, "shuffle=true", "trainer.accelerator=cpu"]
