import errno
import os
import resource
import subprocess
import sys

import pytest

from holder.support.destinations import check_destination, check_folder
from holder.support.errors import HolderError
from holder.support.files import atomic_path, write_json, write_text


@pytest.fixture
def stored(tmp_path):
    for marker in ("run/run.json", "study/study.json", "study/trials/one/run.json"):
        write_json(tmp_path / marker, {"format": 1})
    for name in ("run/predictions.csv", "run/mine.csv", "study/ratios.csv", "graphs/a.csv"):
        write_text(tmp_path / name, "kept")
    (tmp_path / "link.csv").symlink_to(tmp_path / "run/predictions.csv")
    (tmp_path / "alias").symlink_to(tmp_path / "run")
    return tmp_path


@pytest.mark.parametrize(
    "name",
    [
        *("run/predictions.csv", "run/metrics.csv", "run/fits/fold0/metrics.csv", "link.csv", "alias/predictions.csv"),
        *("graphs/../run/predictions.csv", "study/results.csv", "study/ratios.csv", "study/trials/one/skipped.csv"),
    ],
)
def test_no_file_of_a_stored_run_or_study_is_a_destination(stored, name):
    with pytest.raises(HolderError, match=r"would overwrite a file of the (run|study) in"):
        check_destination(stored / name, ".csv")


def test_an_input_is_kept_under_any_name(stored):
    os.link(stored / "graphs/a.csv", stored / "hard.csv")
    for name, source in (("hard.csv", "graphs/a.csv"), ("graphs/a.csv", "graphs")):
        with pytest.raises(HolderError, match="would overwrite"):
            check_destination(stored / name, ".csv", [stored / source])
    with pytest.raises(HolderError, match="would overwrite"):
        check_folder(stored / "graphs", ["a.csv"], [stored / "hard.csv"])
    with pytest.raises(HolderError, match=r"hard\.csv is a file"):
        check_destination(stored / "hard.csv" / "below.csv", ".csv")


def test_an_earlier_output_is_replaced_with_a_word(stored, capsys):
    write_json(stored / "graphs/run.json", {"of": "another program"})
    for name in ("run/new.csv", "study/trials/one/audit/new.csv", "graphs/predictions.csv"):
        check_destination(stored / name, ".csv", [stored / "run"])
    assert capsys.readouterr().err == ""
    check_destination(stored / "run/mine.csv", ".csv", [stored / "run"])
    check_folder(stored / "graphs", ["a.csv", "b.csv"])
    first, second = capsys.readouterr().err.splitlines()
    assert "mine.csv exists, and will be replaced" in first
    assert second.endswith("complete: a.csv.")


def test_a_write_that_runs_out_of_space_names_the_file_and_leaves_the_earlier_one(tmp_path):
    write_text(path := tmp_path / "out.csv", "earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"out\.csv") as raised:
            write_text(path, "x" * 100_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "earlier")]


def test_the_next_write_removes_a_killed_writers_file_and_not_a_living_ones(tmp_path):
    killed = (
        "import os, pathlib, sys; from holder.support.files import atomic_path\n"
        "with atomic_path(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "a.csv"], check=False)
    assert len(list(tmp_path.glob(".partial-*"))) == 1
    with atomic_path(tmp_path / "b.csv") as temporary:
        temporary.write_text("b")
        write_text(tmp_path / "c.csv", "c")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"b.csv": "b", "c.csv": "c"}
