import gzip
import os
import pickle

import numpy as np
import pytest
import torch

from holder.data.io import archive
from holder.data.io.archive import Archive
from holder.data.io.unpickle import NUMPY_ARRAYS, PACKED_TENSORS, unpickle
from holder.support.errors import HolderError


def test_reading_writes_nothing_whatever_the_names(tmp_path, zipped):
    path = tmp_path / "inner" / "a.zip"
    path.parent.mkdir()
    path.write_bytes(zipped({"../up.txt": "1", "set\\b.txt": "2", "__MACOSX/set/._b.txt": "junk"}))
    opened = Archive(path)
    assert {name: opened.read(name) for name in opened.ending(".TXT")} == {"../up.txt": b"1", "set/b.txt": b"2"}
    assert set(tmp_path.rglob("*")) == {path.parent, path}


@pytest.mark.parametrize("members", [{"a": bytes(5000)}, {"a.gz": gzip.compress(bytes(5000))}])
def test_a_member_past_the_limit_is_refused(tmp_path, zipped, monkeypatch, members):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 1000)
    (tmp_path / "a.zip").write_bytes(zipped(members))
    with pytest.raises(HolderError, match="the limit for one file"):
        Archive(tmp_path / "a.zip").verify()


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILES", 2)
    for name in "abc":
        (tmp_path / name).touch()
    with pytest.raises(HolderError, match="more than 2 files"):
        Archive(tmp_path)


def test_a_damaged_member_is_named(tmp_path, zipped):
    content = bytearray(zipped({"a.txt": bytes(range(200))}))
    content[60] ^= 1
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(HolderError, match=r"a\.txt in .*a\.zip cannot be read"):
        Archive(tmp_path / "a.zip").verify()


def test_arrays_and_tensors_are_unpickled():
    assert unpickle(pickle.dumps({"a": np.arange(3)}, 4), NUMPY_ARRAYS, "f")["a"].tolist() == [0, 1, 2]
    tensor = torch.arange(12, dtype=torch.int8).reshape(3, 4).T[1:]
    assert unpickle(pickle.dumps(tensor, 3), PACKED_TENSORS, "f").unpack().equal(tensor)
    with pytest.raises(HolderError, match="f is not a complete pickle"):
        unpickle(pickle.dumps(np.arange(3), 4)[:-9], NUMPY_ARRAYS, "f")


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_pickle_runs_nothing_not_even_inside_a_tensor(tmp_path):
    content = pickle.dumps(Call(os.mkdir, str(tmp_path / "ran")), 2)
    for allowed in (NUMPY_ARRAYS, PACKED_TENSORS):
        with pytest.raises(HolderError, match=r"asks to run \w+\.mkdir"):
            unpickle(content, allowed, "f")
    nested = Call(torch._utils._rebuild_tensor_v2, Call(torch.storage._load_from_bytes, content), 0, (1,), (1,))
    with pytest.raises(pickle.UnpicklingError):
        unpickle(pickle.dumps(nested), PACKED_TENSORS, "f").unpack()
    assert not (tmp_path / "ran").exists()
