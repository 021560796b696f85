import pytest

from holder.kernels import dispatch
from holder.support.errors import HolderError


@pytest.fixture(autouse=True)
def unforced(monkeypatch):
    monkeypatch.delenv("HOLDER_BACKEND", raising=False)
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)


def test_the_device_picks_the_back_end():
    assert (dispatch.backend_name("cpu"), dispatch.backend_name("mps")) == ("numba", "torch")


@pytest.mark.parametrize(
    ("forced", "device", "message"),
    [("numbba", "cpu", "Did you mean 'numba'"), ("numba", "cuda", "cannot run on cuda"), ("triton", "cpu", "on cpu")],
)
def test_a_forced_back_end_that_cannot_serve_is_an_error(monkeypatch, forced, device, message):
    monkeypatch.setenv("HOLDER_BACKEND", forced)
    with pytest.raises(HolderError, match=message):
        dispatch.backend_name(device)


def test_a_missing_back_end_falls_back_unless_it_is_forced(monkeypatch):
    monkeypatch.setattr(dispatch, "_load", lambda name: ImportError("no such module"))
    assert dispatch.backend_name("cuda") == "torch"
    monkeypatch.setenv("HOLDER_BACKEND", "triton")
    with pytest.raises(HolderError, match=r"cannot be loaded \(no such module\)"):
        dispatch.backend_name("cuda")
