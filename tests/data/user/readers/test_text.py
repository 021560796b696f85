import gzip

import pytest

from holder.support import text
from holder.support.errors import HolderError

NOISE = "hzKWWKB?W@_B?B?@_?W?B??K??W\nCCC1=[O+][Cu-3]2([O+]=C(CC)C1)\n"


@pytest.mark.parametrize(
    "word", ["é", "Éthanol", "IC50 (µM)", "1\xa0234", "−3", "侈挡", "Мате", "👩‍🔧", "€", "coding: cp1252 é"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_comes_back_as_written(word, encoding):
    for written in (word + NOISE, NOISE + word, word + "\n"):
        written = written.encode(encoding, "replace").decode(encoding)
        assert text.decode(written.encode(encoding), "file") == written


def test_lines_are_counted_as_an_editor_counts_them():
    assert list(text.lines(text.decode(b"a\r\nb\x0cc\rd\n\ne", "file"))) == ["a\n", "b\x0cc\n", "d\n", "\n", "e"]


def test_the_size_limit_holds_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b"C" * 1001))
    with pytest.raises(HolderError, match="more than the limit"):
        text.read_text(tmp_path / "big.gz")


def test_files_that_cannot_be_read_say_why(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"CCO\n" * 100)[:-9])
    for name, message in (("cut.gz", "damaged gzip"), ("absent", "There is no file"), ("", "cannot be read")):
        with pytest.raises(HolderError, match=message):
            text.read_text(tmp_path / name)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_the_memory_cannot_hold_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("holder.support.resources.available_memory", lambda: 10_000_000)
    (tmp_path / "big.gz").write_bytes(pack(b"C" * 3_000_000))
    with pytest.raises(HolderError, match=r"Reading .*big\.gz needs about .* of memory"):
        text.read_text(tmp_path / "big.gz")
