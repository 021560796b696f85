import fcntl
import hashlib
import os
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
import torch

from holder.data.encodings import with_encoding
from holder.data.io import cache, download
from holder.data.io.archive import Archive
from holder.data.io.cache import RemoteFile, cached, fetch
from holder.data.sources.ogb import load_ogb
from holder.data.sources.tu import load_tu
from holder.support.errors import HolderError, MissingDataError
from holder.support.files import remove_abandoned
from tests.full_disk import room_for


def kept(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


def test_a_web_page_or_half_a_file_never_enters_the_cache(publisher, empty_cache, zipped):
    whole = zipped({"a.txt": "data" * 100})
    file = RemoteFile("a.zip", (f"{publisher.url}/a.zip",), check=lambda path: Archive(path).verify())
    for answer, reason in [
        (b"\n<!DOCTYPE html><p>Sign in", "It is a web page"),
        (whole[:60], "a.zip is not a complete zip file"),
        (lambda request: request.send(whole[:60], len(whole)), "broke off"),
        (None, "404"),
    ]:
        publisher.files["a.zip"] = answer
        with pytest.raises(MissingDataError, match=reason) as error:
            fetch(file)
        assert file.urls[0] in str(error.value) and str(empty_cache / "raw" / "a.zip") in str(error.value)
        assert kept(empty_cache) == []
    publisher.files["a.zip"] = whole
    assert fetch(file).read_bytes() == fetch(file).read_bytes() == whole
    assert len(publisher.requests) == 5


def test_a_wrong_checksum_moves_on_from_the_mirror_to_the_publisher(publisher, monkeypatch):
    monkeypatch.setenv("HOLDER_MIRROR", f"{publisher.url}/mirror/")
    publisher.files.update({"mirror/a": b"old", "a": b"new"})
    assert fetch(RemoteFile("a", (f"{publisher.url}/a",), hashlib.md5(b"new").hexdigest())).read_bytes() == b"new"
    assert publisher.requests == ["mirror/a", "a"]


def test_what_a_mirror_folder_gave_needs_no_mirror_again(publisher, tmp_path, monkeypatch):
    (tmp_path / "mirror").mkdir()
    (tmp_path / "mirror" / "once.txt").write_text("here")
    monkeypatch.setenv("HOLDER_MIRROR", str(tmp_path / "mirror"))
    fetch(RemoteFile("once.txt", (), read_again=True))
    monkeypatch.delenv("HOLDER_MIRROR")
    assert fetch(RemoteFile("once.txt", ())).read_text() == "here"


def test_a_mirror_folder_is_searched_with_its_subfolders(publisher, tmp_path, monkeypatch):
    path = tmp_path / "mirror" / "deep" / "a [1].txt"
    monkeypatch.setenv("HOLDER_MIRROR", str(tmp_path / "mirror"))
    with pytest.raises(MissingDataError, match="no such folder"):
        fetch(RemoteFile(path.name, ()))
    path.parent.mkdir(parents=True)
    path.write_text("here")
    assert fetch(RemoteFile(path.name, (publisher.url,))) == path
    monkeypatch.setenv("HOLDER_DATA", str(path / "no folder"))
    assert fetch(RemoteFile(path.name, (publisher.url,), read_again=True)) == path
    assert publisher.requests == []


def test_a_wrong_file_put_there_by_hand_is_refused_and_kept(publisher, empty_cache):
    path = empty_cache / "raw" / "a"
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(HolderError, match=r"MD5 sum is .* Remove it"):
        fetch(RemoteFile("a", (publisher.url,), "0" * 32))
    assert path.read_text() == "mine"


@pytest.fixture
def waits(publisher, monkeypatch):
    """The seconds of each wait between tries, which pass at once."""
    waited = []
    monkeypatch.setattr(download, "BACKOFF", 1.0)
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=waited.append, time=time.time))
    return waited


@pytest.mark.parametrize(
    ("answers", "expected"),
    [([503, 500, 429], [2, 4]), ([(429, "30"), 502], [30, 2]), ([(429, "3600")], [120])],
)
def test_a_busy_server_is_tried_again_later_and_later_and_no_sooner_than_it_asks(publisher, waits, answers, expected):
    publisher.files["a"] = [*answers, b"data"]
    assert fetch(RemoteFile("a", (f"{publisher.url}/a",))).read_bytes() == b"data"
    assert waits == expected


def test_retry_after_may_be_a_date(publisher, waits):
    publisher.files["a"] = [(429, formatdate(time.time() + 100, usegmt=True)), b"data"]
    fetch(RemoteFile("a", (f"{publisher.url}/a",)))
    assert waits == [pytest.approx(90, abs=10)]


def test_each_address_is_given_up_in_the_end(publisher, waits):
    publisher.files.update({"busy": 503, "odd": (429, "soon")})
    with pytest.raises(MissingDataError, match=r"(?s)busy: .*503.*odd: .*Retry-After.*absent: .*404"):
        fetch(RemoteFile("a", tuple(f"{publisher.url}/{name}" for name in ("busy", "odd", "absent"))))
    assert publisher.requests == ["busy", "busy", "busy", "busy", "odd", "absent"]


def test_a_download_says_that_holder_asks(publisher):
    publisher.files["a"] = lambda request: request.send(request.headers["User-Agent"].encode(), None)
    assert fetch(RemoteFile("a", (f"{publisher.url}/a",))).read_text().startswith("holder")


@pytest.mark.parametrize("md5", [None, hashlib.md5(b"1,2,3").hexdigest()])
@pytest.mark.parametrize("source", ["publisher", "mirror folder"])
def test_a_damaged_raw_file_is_fetched_again_and_kept_aside(publisher, tmp_path, monkeypatch, capsys, md5, source):
    publisher.files["a.csv"] = b"1,2,3"
    file = RemoteFile("a.csv", (f"{publisher.url}/a.csv",), md5)
    path = fetch(file)
    path.write_bytes(b"1,2,7")
    if source == "mirror folder":
        (tmp_path / "mirror").mkdir()
        (tmp_path / "mirror" / "a.csv").write_bytes(publisher.files.pop("a.csv"))
        monkeypatch.setenv("HOLDER_MIRROR", str(tmp_path / "mirror"))
    assert fetch(file) == fetch(file) == path and path.read_bytes() == b"1,2,3"
    assert capsys.readouterr().err.count("is damaged, and is fetched again") == 1
    assert path.with_name("a.csv.damaged").read_bytes() == b"1,2,7"


def test_a_raw_file_with_no_checksum_beside_it_is_used(empty_cache):
    (empty_cache / "raw").mkdir(parents=True)
    (empty_cache / "raw" / "a.csv").write_text("by hand")
    assert fetch(RemoteFile("a.csv", ())).read_text() == "by hand"


def test_a_full_disk_gives_one_message_and_leaves_no_partial_file(publisher, empty_cache):
    publisher.files["a"] = bytes(3_000_000)
    file = RemoteFile("a", (f"{publisher.url}/a", f"{publisher.url}/second"))
    for write in (lambda: fetch(file), lambda: cached({"name": "x"}, lambda: torch.rand(1_000_000))):
        with room_for(2_000_000), pytest.raises(HolderError) as error:
            write()
        assert str(error.value) == (
            f"Cannot write to the cache {empty_cache} (File too large). "
            "Set HOLDER_DATA to a writable folder with free space."
        )
        assert not isinstance(error.value, MissingDataError) and kept(empty_cache) == []
    assert publisher.requests == ["a"] and fetch(file).stat().st_size == 3_000_000


def test_a_silent_server_and_a_closed_port_are_given_up(publisher, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.1)
    done = threading.Event()
    publisher.files["a"] = lambda _: done.wait(10)
    with socket.socket() as closed, pytest.raises(MissingDataError) as error:
        closed.bind(("127.0.0.1", 0))
        fetch(RemoteFile("a", (f"{publisher.url}/a", f"http://127.0.0.1:{closed.getsockname()[1]}/a")))
    done.set()
    assert str(error.value).count("no answer within 0.1 s") == 2


@pytest.mark.parametrize("length", [200_000, None])
def test_an_oversized_download_is_stopped(publisher, empty_cache, monkeypatch, length):
    monkeypatch.setattr(download, "MAX_BYTES", 100_000)
    publisher.files["a"] = lambda request: request.send(bytes(200_000), length)
    with pytest.raises(MissingDataError, match="the limit of a download"):
        fetch(RemoteFile("a", (f"{publisher.url}/a",)))
    assert kept(empty_cache) == []


def test_values_come_back_bit_for_bit_from_narrow_files(empty_cache):
    value = {
        "small": torch.arange(100).repeat(1000),
        "one_hot": torch.eye(100).repeat(10, 1),
        "bounds": {str(n): torch.tensor([n]) for n in (127, 128, -129, 2**15, 2**31, -(2**40))},
        "floats": {str(n): torch.tensor([1.0, n]) for n in (0.5, -0.0, torch.nan, torch.inf, 2.0**31)},
        "empty": torch.empty(2, 0).long(),
    }
    cached({"name": "x"}, lambda: value)
    again = cached({"name": "x"}, None)
    torch.testing.assert_close(again, value, rtol=0, atol=0, equal_nan=True)
    assert again["floats"]["-0.0"][1].signbit()
    (path,) = empty_cache.rglob("*.pt")
    assert path.stat().st_size < 210_000 and torch.load(path, weights_only=True)["format"] == cache.FORMAT


def test_another_key_or_format_and_a_damaged_file_are_built_again(empty_cache, monkeypatch):
    builds = iter(range(9))
    assert cached({"name": "../x", "size": 1}, builds.__next__) == 0
    (path,) = (empty_cache / "prepared").glob("*.pt")
    for content, expected in [(path.read_bytes()[:200], 1), (b"", 2), (b"some text", 3)]:
        path.write_bytes(content)
        assert cached({"name": "../x", "size": 1}, builds.__next__) == expected
    assert [cached({"name": "../x", "size": size}, builds.__next__) for size in (2, 1)] == [4, 3]
    monkeypatch.setattr(cache, "FORMAT", cache.FORMAT + 1)
    assert cached({"name": "../x", "size": 1}, builds.__next__) == 5


def test_no_damaged_byte_of_a_prepared_file_changes_its_values(empty_cache, capsys):
    value = {"x": torch.rand(8, generator=torch.Generator().manual_seed(0)), "name": "text"}
    cached({"name": "x"}, lambda: value)
    (path,) = empty_cache.rglob("*.pt")
    whole = path.read_bytes()
    for place in [*range(0, len(whole), 7), *range(whole.index(b"PK\x01\x02"), len(whole))]:  # all of the directory
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        loaded = cache._load(path, '{"name": "x"}')
        assert loaded is None or (loaded["value"]["x"].equal(value["x"]) and loaded["value"]["name"] == "text"), place
    path.write_bytes(whole.replace(value["x"].numpy().tobytes(), bytes(32)))
    assert cached({"name": "x"}, lambda: value)["x"].equal(value["x"])
    assert "is damaged, and is prepared again" in capsys.readouterr().err


def test_no_writer_takes_anothers_unfinished_file_for_abandoned(empty_cache, monkeypatch):
    folder, flock = empty_cache / "prepared", fcntl.flock
    folder.mkdir(parents=True)
    (folder / ".partial-0123abcd.pt").write_text("of the first release, which takes no lock")

    def late_lock(file, how):
        if how == fcntl.LOCK_EX:
            remove_abandoned(folder)  # another writer comes just before the lock
            assert os.fstat(file.fileno()).st_nlink == 1
        flock(file, how)

    monkeypatch.setattr(fcntl, "flock", late_lock)
    assert cached({"name": "x"}, lambda: 1) == cached({"name": "x"}, None) == 1
    assert [path.name for path in folder.glob("*partial*")] == [".partial-0123abcd.pt"]


def test_a_cache_that_cannot_be_written_names_the_way_out(empty_cache):
    empty_cache.write_text("a file, not a folder")
    with pytest.raises(HolderError, match="Set HOLDER_DATA"):
        cached({"name": "x"}, lambda: 1)


CHILD = """
import sys, time
for name in ("pandas", "requests", "ogb", "rdkit", "scipy", "sklearn", "joblib", "torch_geometric"):
    sys.modules[name] = None
from holder.data.sources import peptides
from holder.data import splits
from holder.data.sources import synthetic
from holder.data.sources import tu
from holder.data.sources import zinc
from holder.data.io.cache import cached
from holder.data.encodings import with_encoding
from holder.data.sources.ogb import load_ogb
tu.URL = sys.argv[1]

def build():
    print("building", flush=True)
    time.sleep(0.5)
    return with_encoding(tu.load_tu("MUTAG"), "rwse", 4).store.digest() + load_ogb("ogbg-molesol").store.digest()

print(cached({"name": "shared"}, build))
"""


def test_two_processes_build_once_and_prepared_data_needs_no_source_or_reader(mirror, publisher):
    expected = with_encoding(load_tu("MUTAG"), "rwse", 4).store.digest() + load_ogb("ogbg-molesol").store.digest()
    environment = os.environ | {"HOLDER_MIRROR": publisher.url, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", CHILD, publisher.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        assert child.stdout.readline() == "building\n"
        assert cached({"name": "shared"}, lambda: "built twice") == expected == child.stdout.read().strip()
    assert publisher.requests == []
